#include "matrix/field_couplings.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "backend/indices.hpp"
#include "matrix/small_block.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// What some cells add to the measures of one field.
struct FieldTally {
  double diffusion = 0;
  double imbalance = 0;
  double pairs = 0;  // of cells that the field couples
  double cells = 0;
  double singular_cells = 0;

  FieldTally operator+(const FieldTally& other) const {
    return {diffusion + other.diffusion, imbalance + other.imbalance, pairs + other.pairs,
            cells + other.cells, singular_cells + other.singular_cells};
  }
};

template <class T>
struct TallyCells {
  static constexpr int blocks_per_sample = 4;

  SparseRows<T> a;
  SmallBlock<T> room;
  Index* pivot_rows;
  FieldTally* tallies;  // of each sample, for each field

  KRAIT_HOST_DEVICE void operator()(IndexRange samples) const {
    const Index cells = a.rows / room.size;
    for (const Index sample : samples) tally(index_of_sample(sample, cells) * room.size, sample);
  }

  /// Cells go by their first rows.
  KRAIT_HOST_DEVICE void tally(Index cell, Index sample) const {
    const int size = room.size;
    const SmallBlock<T> inverse = room[blocks_per_sample * sample];
    const SmallBlock<T> other_inverse = inverse[1];
    const SmallBlock<T> there = inverse[2];
    const SmallBlock<T> back = inverse[3];
    Index* pivots = pivot_rows + (sample * size);
    FieldTally* fields = tallies + (sample * size);

    inverse.load(a, cell, cell);
    const bool is_regular = inverse.invert(pivots);
    for (int j = 0; j < size; ++j) fields[j] = FieldTally{0, 0, 0, 1, is_regular ? 0.0 : 1.0};
    for (Index other = next_neighbour(cell, 0); is_regular && other < a.rows;
         other = next_neighbour(cell, other + size)) {
      other_inverse.load(a, other, other);
      if (other == cell || !other_inverse.invert(pivots)) continue;
      there.load(a, cell, other);
      back.load(a, other, cell);
      for (int j = 0; j < size; ++j) {
        const double product = real_part(inverse.row_times(j, &there(0, j), size) *
                                         other_inverse.row_times(j, &back(0, j), size));
        if (product > 0) fields[j].diffusion += std::sqrt(std::min(product, 1.0));
        add_imbalance(there, back, j, fields[j]);
      }
    }
  }

  KRAIT_HOST_DEVICE static void add_imbalance(SmallBlock<T> there, SmallBlock<T> back, int field,
                                              FieldTally& sum) {
    double difference = 0;
    double whole = 0;
    for (int i = 0; i < there.size; ++i) {
      difference += magnitude(there(i, field) - back(i, field));
      whole += magnitude(there(i, field)) + magnitude(back(i, field));
    }
    if (whole == 0) return;
    sum.imbalance += difference / whole;
    sum.pairs += 1;
  }

  /// The first cell from `first` on that `cell` has an entry for, or the number of rows.
  KRAIT_HOST_DEVICE Index next_neighbour(Index cell, Index first) const {
    Index least = a.rows;
    for (Index row = cell; row < cell + room.size; ++row) {
      const Index p = lower_bound(a.columns, a.begins[row], a.ends[row], first);
      if (p < a.ends[row]) least = std::min(least, a.columns[p]);
    }
    return least - (least % room.size);
  }
};

/// A cell's measure lies within about 0.3 of the mean, so 400 cells give the mean to 0.015. Large
/// blocks get fewer, since each costs the cube of its size.
Index samples_for(Index cells, int block_size) {
  const double affordable = 1e6 / std::pow(block_size, 3);
  return std::min(cells, static_cast<Index>(std::clamp(affordable, 8.0, 400.0)));
}

}  // namespace

template <class T>
std::vector<FieldCoupling> measure_fields(const SparseMatrix<T>& matrix, int block_size) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  Device& device = *runtime.device;
  const SparseRows<T> a = matrix.local_block();
  const Index samples = samples_for(a.rows / block_size, block_size);
  const std::size_t rows = static_cast<std::size_t>(samples) * block_size;
  const Buffer<T> room(device, TallyCells<T>::blocks_per_sample * rows * block_size);
  const Buffer<Index> pivot_rows(device, rows);
  const Buffer<FieldTally> tallies(device, rows);
  for_each(device, samples,
           TallyCells<T>{a, {room.data(), block_size}, pivot_rows.data(), tallies.data()});

  std::vector<FieldTally> totals(block_size);
  for (std::size_t k = 0; const FieldTally& tally : tallies.to_host()) {
    FieldTally& total = totals[k++ % block_size];
    total = total + tally;
  }
  runtime.communicator->sum(std::as_writable_bytes(std::span(totals)),
                            Communicator::Precision::full);
  std::vector<FieldCoupling> fields(block_size);
  for (int j = 0; j < block_size; ++j) {
    const FieldTally& total = totals[j];
    if (total.pairs > 0 && total.singular_cells == 0)
      fields[j] = FieldCoupling{total.diffusion / total.cells, total.imbalance / total.pairs};
  }
  return fields;
}

int most_diffusive(const std::vector<FieldCoupling>& fields) {
  return static_cast<int>(std::ranges::max_element(fields, {}, &FieldCoupling::diffusion) -
                          fields.begin());
}

KRAIT_INSTANTIATE_FUNCTION(measure_fields)

}  // namespace krait::detail
