#include "matrix/product_form.hpp"

#include <algorithm>
#include <limits>

#include "backend/event.hpp"
#include "backend/indices.hpp"

namespace krait::detail {
namespace {

// Beyond either, CSR with several lanes to a row is the better form.
constexpr double most_padding = 1.5;
constexpr Index longest_sliced_row = 128;

/// The non-zero entries of some rows.
struct Survey {
  Index entries = 0;
  Index longest_row = 0;
  Index reach = 0;  // the furthest that one lies from the diagonal

  KRAIT_HOST_DEVICE Survey operator+(const Survey& other) const {
    return {.entries = entries + other.entries,
            .longest_row = std::max(longest_row, other.longest_row),
            .reach = std::max(reach, other.reach)};
  }
};

template <class T>
Survey survey_rows(Device& device, const SparseRows<T>& block, Index* lengths) {
  return reduce<Survey>(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Survey all;
    for (const Index row : rows) {
      Index length = 0;
      Index reach = 0;
      for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
        if (block.values[p] == T{}) continue;
        ++length;
        reach = std::max(reach, std::abs(block.columns[p] - row));
      }
      lengths[row] = length;
      all = all + Survey{.entries = length, .longest_row = length, .reach = reach};
    }
    return all;
  });
}

/// Returns the padded columns of all slices.
Index lay_out_slices(Device& device, const Index* lengths, Index rows, int height, Index* starts) {
  return lay_out(device, (rows + height - 1) / height, starts, [=] KRAIT_HOST_DEVICE(Index slice) {
    Index longest = 0;
    for (Index row = slice * height; row < std::min(rows, (slice + 1) * height); ++row) {
      longest = std::max(longest, lengths[row]);
    }
    return longest;
  });
}

template <class T, class Offset>
void fill_slices(Device& device, const SparseRows<T>& block, Index columns, int height,
                 const Index* starts, Offset* offsets, T* values) {
  const Index padded_rows = (block.rows + height - 1) / height * height;
  for_each(device, padded_rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      std::size_t to = (static_cast<std::size_t>(starts[row / height]) * height) + (row % height);
      const std::size_t end = static_cast<std::size_t>(starts[(row / height) + 1]) * height;
      const auto store = [&](Index column, T value) {
        offsets[to] = static_cast<Offset>(column - row);
        values[to] = value;
      };
      if (row < block.rows) {
        for (Index p = block.begins[row]; p < block.ends[row]; ++p) {
          if (block.values[p] == T{}) continue;
          store(block.columns[p], block.values[p]);
          to += height;
        }
      }
      for (; to < end; to += height) store(std::min(row, columns - 1), T{});
    }
  });
}

}  // namespace

template <class T>
ProductForm<T>::ProductForm(Device& device, const SparseRows<T>& block, Index entries,
                            Index columns)
    : block_(block),
      entries_(entries),
      bytes_(bytes_of<T>(entries) + bytes_of<Index>(static_cast<double>(entries) + block.rows)) {
  const int height = device.is_cuda() ? cuda_slice_rows : cpu_slice_rows;
  const Buffer<Index> lengths(device, block.rows);
  const Survey survey = survey_rows(device, block, lengths.data());
  if (survey.entries == 0 || survey.longest_row > longest_sliced_row) return;

  Buffer<Index> starts(device, ((block.rows + height - 1) / height) + 1);
  const std::size_t padded =
      static_cast<std::size_t>(height) *
      lay_out_slices(device, lengths.data(), block.rows, height, starts.data());
  if (static_cast<double>(padded) > most_padding * entries) return;

  starts_ = std::move(starts);
  values_ = Buffer<T>(device, padded);
  const auto fill = [&]<class Offset>(Buffer<Offset>& offsets) {
    offsets = Buffer<Offset>(device, padded);
    fill_slices(device, block, columns, height, starts_.data(), offsets.data(), values_.data());
    bytes_ = static_cast<double>((padded * (sizeof(T) + sizeof(Offset))) +
                                 (starts_.size() * sizeof(Index)));
  };
  const Index padding_reach = block.rows + height - columns;
  if (std::max(survey.reach, padding_reach) <= std::numeric_limits<std::int16_t>::max()) {
    kind_ = Kind::narrow_slices;
    fill(narrow_offsets_);
  } else {
    kind_ = Kind::wide_slices;
    fill(wide_offsets_);
  }
}

template <class T>
void ProductForm<T>::multiply(Device& device, const T* x, T* y) const {
  const auto multiply_slices = [&]<class Offset>(const Buffer<Offset>& offsets) {
    run(device, SlicedProduct<T, Offset>{.rows = block_.rows,
                                         .starts = starts_.data(),
                                         .offsets = offsets.data(),
                                         .values = values_.data(),
                                         .x = x,
                                         .y = y});
  };
  if (kind_ == Kind::narrow_slices) {
    multiply_slices(narrow_offsets_);
  } else if (kind_ == Kind::wide_slices) {
    multiply_slices(wide_offsets_);
  } else {
    run(device, CsrProduct<T>{.matrix = block_, .entries = entries_, .x = x, .y = y});
  }
}

template <class T>
std::string_view ProductForm<T>::name() const {
  if (kind_ == Kind::csr) return "CSR";
  return kind_ == Kind::narrow_slices ? "slices without zeros, 16-bit columns"
                                      : "slices without zeros, 32-bit columns";
}

#define KRAIT_INSTANTIATE(T) template class ProductForm<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
