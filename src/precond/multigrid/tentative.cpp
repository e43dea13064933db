#include "precond/multigrid/aggregates.hpp"

#include <cmath>
#include <utility>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/block_pattern.hpp"
#include "matrix/entry_list.hpp"

namespace krait::detail {
namespace {

RowLayout coarse_layout(const RowLayout& fine, std::vector<GlobalIndex> counts, int block_size) {
  for (GlobalIndex& count : counts) count *= block_size;
  return make_layout({.runtime = state_of(fine).runtime,
                      .partition = Partition(counts),
                      .block_size = block_size});
}

Buffer<Index> aggregated_rows(const RowLayout& rows, int block_size, const GlobalIndex* of_node) {
  return select(device_of(rows), rows.local_size(), [=] KRAIT_HOST_DEVICE(Index row) {
    return of_node[row / block_size] != Aggregates::none;
  });
}

/// Whether products with the matrix can go block by block, if the other factor has whole blocks
/// too.
bool has_block_products(const Pattern& fine, int block_size) {
  const RowLayout& rows = fine.shape.rows;
  return state_of(rows).block_size == block_size && block_height_for(block_size) > 1 &&
         is_made_of({block_size, block_size}, device_of(rows), fine.without_values());
}

/// `fills_blocks` stores the zeros of each block, which adds no entry to a product with whole ones.
template <class T>
std::shared_ptr<SparseMatrix<T>> piecewise_constant(const Shape& shape, int block_size,
                                                    bool fills_blocks, const GlobalIndex* of_node) {
  Device& device = device_of(shape.rows);
  const Buffer<Index> aggregated = aggregated_rows(shape.rows, block_size, of_node);
  const Index* rows = aggregated.data();
  const GlobalIndex first = shape.rows.first_row();
  const int row_length = fills_blocks ? block_size : 1;
  const EntryList<T> entries(device, row_length * aggregated.count());
  const auto write = entries.writer();
  for_each(device, row_length * aggregated.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) {
      const Index row = rows[p / row_length];
      const int field = fills_blocks ? p % row_length : row % block_size;
      write(p, first + row, (of_node[row / block_size] * block_size) + field,
            field == row % block_size ? T{1} : T{});
    }
  });
  return entries.assemble(shape);
}

/// Transposed, so that an aggregate's vectors lie together, on its own rank.
template <class T>
std::shared_ptr<SparseMatrix<T>> transposed_prolongator(const Shape& shape, int block_size,
                                                        const GlobalIndex* of_node,
                                                        const NearNullSpace<T>& modes) {
  const Runtime& runtime = runtime_of(shape.rows);
  const Buffer<Index> aggregated = aggregated_rows(shape.rows, block_size, of_node);
  const int count = modes.count;
  runtime.communicator->share_errors(
      [&] { require_entries_fit(GlobalIndex{count} * aggregated.count()); });
  const Index* rows = aggregated.data();
  const GlobalIndex first = shape.rows.first_row();
  const std::size_t stride = shape.rows.local_size();
  const T* values = modes.entries.data();
  const EntryList<T> entries(*runtime.device, count * aggregated.count());
  const auto write = entries.writer();
  for_each(*runtime.device, count * aggregated.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) {
      const Index row = rows[p / count];
      const int mode = p % count;
      write(p, (of_node[row / block_size] * count) + mode, first + row,
            values[(mode * stride) + row]);
    }
  });
  return entries.assemble({shape.columns, shape.rows});
}

/// The QR factorisation of the near-null space on one aggregate. Q replaces the vectors.
template <class T>
struct AggregateQr {
  T* entries;
  Index length;
  int count;
  T* triangle;
  std::size_t stride;  // between its columns
  Team team;           // each of whose members keeps to its own rows

  KRAIT_HOST_DEVICE T dot(int j, int k) const {
    T sum{};
    for (Index p = team.member; p < length; p += team.size)
      sum += entries[(j * length) + p] * conjugate(entries[(k * length) + p]);
    return team.sum(sum);
  }

  /// Modified Gram-Schmidt. In a small aggregate a vector may depend on others, and becomes zero.
  KRAIT_HOST_DEVICE void orthonormalize(int j) const {
    T* column = entries + (j * length);
    const auto set_part = [&](int k, T part) {
      if (team.member == 0) triangle[(j * stride) + k] = part;
    };
    const Real<T> whole = std::sqrt(magnitude(dot(j, j)));
    for (int k = 0; k < j; ++k) {
      const T part = dot(j, k);
      set_part(k, part);
      for (Index p = team.member; p < length; p += team.size)
        column[p] -= part * entries[(k * length) + p];
    }
    const Real<T> rest = std::sqrt(magnitude(dot(j, j)));
    const bool is_new = rest > 100 * epsilon<T> * whole;
    for (int k = j; k < count; ++k) set_part(k, k == j && is_new ? rest : 0);
    for (Index p = team.member; p < length; p += team.size)
      column[p] = is_new ? column[p] / rest : T{};
  }
};

/// Returns the coarse modes.
template <class T>
NearNullSpace<T> orthonormalize(SparseMatrix<T>& by_rows, int count) {
  Device& device = device_of(by_rows.shape().rows);
  const std::size_t rows = by_rows.pattern().rows();
  NearNullSpace<T> coarse{.count = count, .entries = Buffer<T>(device, rows * count)};
  const Index* offsets = reading(by_rows.pattern().offsets);
  T* values = updating(by_rows.values());
  T* triangles = coarse.entries.data();
  for_each_in_teams(device, by_rows.pattern().rows() / count, by_rows.pattern().mean_length() / 2,
                    [=] KRAIT_HOST_DEVICE(Index aggregate, Team team) {
                      const Index row = aggregate * count;
                      const AggregateQr<T> qr{values + offsets[row],
                                              offsets[row + 1] - offsets[row],
                                              count,
                                              triangles + row,
                                              rows,
                                              team};
                      for (int j = 0; j < count; ++j) qr.orthonormalize(j);
                    });
  return coarse;
}

}  // namespace

template <class T>
TentativeProlongator<T> tentative_prolongator(const Pattern& fine, int block_size,
                                              const NearNullSpace<T>* modes,
                                              const Aggregates& aggregates) {
  const RowLayout& rows = fine.shape.rows;
  const Event event(device_of(rows), "PCGAMGProl", Event::whole_scope);
  count_work(device_of(rows), SetUpStep::interpolation,
             1.0 * fine.rows() * (modes != nullptr ? modes->count : 1));
  const Shape shape(
      rows, coarse_layout(rows, aggregates.counts, modes != nullptr ? modes->count : block_size));
  const GlobalIndex* of_node = aggregates.of_node.data();
  if (modes == nullptr) {
    const bool fills_blocks = has_block_products(fine, block_size);
    return {piecewise_constant<T>(shape, block_size, fills_blocks, of_node), nullptr};
  }

  const auto by_rows = transposed_prolongator(shape, block_size, of_node, *modes);
  auto coarse = std::make_shared<const NearNullSpace<T>>(orthonormalize(*by_rows, modes->count));
  return {by_rows->transpose().shared(), std::move(coarse)};
}

KRAIT_INSTANTIATE_FUNCTION(tentative_prolongator)

}  // namespace krait::detail
