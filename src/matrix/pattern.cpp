#include "matrix/pattern.hpp"

#include <utility>

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

struct RowLengths {
  Index nonempty = 0;
  Index longest = 0;

  KRAIT_HOST_DEVICE RowLengths operator+(RowLengths other) const {
    return {nonempty + other.nonempty, std::max(longest, other.longest)};
  }
};

}  // namespace

void require_entries_fit(GlobalIndex entries) {
  if (entries > max_local_count) {
    reject("a matrix would have {} entries on one rank, which holds at most {}. Use more ranks",
           entries, max_local_count);
  }
}

Pattern::Pattern(Shape matrix_shape, Index entries, std::vector<GlobalIndex> ghost_columns)
    : shape(std::move(matrix_shape)),
      offsets(device_of(shape.rows), rows() + 1, matrix_copies),
      columns(device_of(shape.rows), entries, matrix_copies),
      ghosts(std::move(ghost_columns)) {}

Pattern::Pattern(Shape matrix_shape, Index entries, const Index* own_offsets,
                 const Index* own_columns)
    : shape(std::move(matrix_shape)),  // and neither array is ever written
      offsets(device_of(shape.rows), rows() + 1, matrix_copies, {const_cast<Index*>(own_offsets)}),
      columns(device_of(shape.rows), entries, matrix_copies, {const_cast<Index*>(own_columns)}) {}

Pattern::Pattern(Shape matrix_shape, std::shared_ptr<const Pattern> on_host)
    : shape(std::move(matrix_shape)),  // and neither array is ever written
      offsets(device_of(shape.rows), rows() + 1, matrix_copies,
              {const_cast<Index*>(reading(on_host->offsets)), Memory::host}),
      columns(device_of(shape.rows), on_host->entries(), matrix_copies,
              {const_cast<Index*>(reading(on_host->columns)), Memory::host}),
      ghosts(on_host->ghosts),
      halo(std::make_shared<HaloPlan>(runtime_of(shape.rows), *on_host->halo)),
      boundary_rows(device_of(shape.rows), on_host->boundary_rows.to_host()),
      nonempty_rows(on_host->nonempty_rows),
      longest_row(on_host->longest_row),
      total_entries(on_host->total_entries),
      local_ends_(device_of(shape.rows), on_host->local_ends_.to_host()),
      device_ghosts_(device_of(shape.rows), ghosts),
      on_host_(std::move(on_host)) {}

const Mirrored<GlobalIndex>& Pattern::wide_offsets() const {
  if (wide_offsets_) return *wide_offsets_;
  Device& device = device_of(shape.rows);
  auto copy = std::make_unique<Mirrored<GlobalIndex>>(device, offsets.size(), matrix_copies);
  const Index* from = reading(offsets);
  GlobalIndex* to = writing(*copy);
  for_each(device, rows() + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) to[row] = from[row];
  });
  return *(wide_offsets_ = std::move(copy));
}

void Pattern::complete() {
  Device& device = device_of(shape.rows);
  const Index* offset = reading(offsets);
  const Index* column = reading(columns);
  const auto lengths = reduce<RowLengths>(device, rows(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    RowLengths found;
    for (const Index row : range) {
      const Index length = offset[row + 1] - offset[row];
      found = found + RowLengths{length > 0 ? 1 : 0, length};
    }
    return found;
  });
  nonempty_rows = lengths.nonempty;
  longest_row = lengths.longest;

  total_entries = runtime_of(shape.rows).communicator->total(entries());
  halo = HaloPlan::for_ghosts(shape.columns, ghosts);
  if (ghosts.empty()) return;
  device_ghosts_ = Buffer<GlobalIndex>(device, ghosts);
  local_ends_ = Buffer<Index>(device, rows());
  Index* local_end = local_ends_.data();
  const Index own_columns = shape.columns.local_size();
  for_each(device, rows(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      local_end[row] = lower_bound(column, offset[row], offset[row + 1], own_columns);
    }
  });
  boundary_rows = select(device, rows(), [=] KRAIT_HOST_DEVICE(Index row) {
    return local_end[row] < offset[row + 1];
  });
}

std::shared_ptr<const Pattern> block_diagonal_pattern(const Shape& shape, int height, int width) {
  const Index rows = shape.rows.local_size();
  runtime_of(shape.rows).communicator->share_errors([&] {
    require_entries_fit(GlobalIndex{rows} * width);
  });
  auto pattern = std::make_shared<Pattern>(shape, rows * width, std::vector<GlobalIndex>());
  Index* offsets = writing(pattern->offsets);
  Index* columns = writing(pattern->columns);
  for_each(device_of(shape.rows), rows + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      offsets[row] = row * width;
      for (int k = 0; k < width && row < rows; ++k)
        columns[(row * width) + k] = (row / height * width) + k;
    }
  });
  pattern->complete();
  return pattern;
}

}  // namespace krait::detail
