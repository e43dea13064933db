#include "mirrored_matrix.hpp"

#include <list>
#include <utility>

#include "grid_layout.hpp"
#include "internals/members.hpp"

namespace krait::petsc {
namespace {

/// The values of a block on the host, for a scope.
class HostValues {
 public:
  explicit HostValues(const AijBlock& block)
      : block_(block), values_(get(MatSeqAIJGetArrayRead, block.matrix)) {}
  HostValues(const HostValues&) = delete;
  HostValues& operator=(const HostValues&) = delete;
  ~HostValues() { static_cast<void>(MatSeqAIJRestoreArrayRead(block_.matrix, &values_)); }

  std::span<Scalar> entries() const { return scalars(values_, block_.entries); }

 private:
  AijBlock block_;
  const PetscScalar* values_;
};

/// Puts the values of a block into `place`, which is on the device.
void copy_values(const Context& context, const AijBlock& block, std::span<Scalar> place) {
  const std::optional<DeviceRows> on_device = device_rows(context, block.matrix);
  std::optional<HostValues> on_host;
  const Vector from = on_device
                          ? over(context, scalars(on_device->values, block.entries), Memory::device)
                          : over(context, on_host.emplace(block).entries(), Memory::host);
  Vector to = Vector<Scalar>::wrap(from.layout(), place, Memory::device);
  to = from;
}

}  // namespace

Shape shape_of(const Context& context, Mat matrix) {
  const auto [height, width] = get_all(MatGetLocalSize, matrix);
  const auto block_size = static_cast<int>(get(MatGetBlockSize, matrix));
  const RowLayout rows = RowLayout::from_local_size(context, height, block_size);
  const RowLayout columns = RowLayout::from_local_size(context, width);
  return {rows, columns == rows ? rows : columns};
}

bool MirroredMatrix::update(const Context& context, Mat source) {
  std::vector<Origin> origins;
  bool is_on_host = false;
  bool is_on_device = false;
  for (const AijBlock& block : aij_blocks(source)) {
    origins.push_back({id_of(block.matrix), get(MatGetNonzeroState, block.matrix), block.entries,
                       device_rows(context, block.matrix)});
    is_on_host = is_on_host || !origins.back().arrays;
    is_on_device = is_on_device || origins.back().arrays;
  }
  is_on_host = on_any_rank(source, is_on_host || origins.empty());
  Fingerprint fingerprint = fingerprint_of(context, source);
  const PetscObjectState state = state_of(source);

  const bool has_same_origin = matrix_ && id_of(source) == id_ && origins == origins_;
  const bool has_same_values = state == state_ && fingerprint == fingerprint_;
  if (!on_any_rank(source, !has_same_origin || !has_same_values)) return false;

  if (matrix_ && matrix_->shape().rows.block_size() != get(MatGetBlockSize, source))
    matrix_.reset();
  // On the host the patterns themselves are compared.
  const bool has_same_pattern = !on_any_rank(source, is_on_host || !has_same_origin || !matrix_);
  bool is_new = false;
  if (origins.empty()) {
    auto [positions, values] = entries_of(source);
    is_new = take(context, source, std::move(positions), scalars(values.data(), values.size()),
                  Memory::host);
  } else if (!is_on_host && origins.size() == 1 && type_of(source) != MATNEST) {
    is_new = take_device_rows(context, source, has_same_pattern);
  } else if (!on_any_rank(source, is_on_device)) {
    is_new = take_host_blocks(context, source);
  } else {
    is_new = take_blocks(context, source, has_same_pattern);
  }
  wait_for_krait(context);  // reading PETSc's device arrays has only been queued
  origins_ = std::move(origins);
  id_ = id_of(source);
  state_ = state;
  fingerprint_ = std::move(fingerprint);
  return is_new;
}

Shape MirroredMatrix::shape_for(const Context& context, Mat source) const {
  const std::optional<RowLayout> grid =
      use_.needs_grid ? grid_layout_of(context, source) : std::nullopt;
  return grid ? Shape(*grid) : shape_of(context, source);
}

bool MirroredMatrix::take_device_rows(const Context& context, Mat source, bool has_same_pattern) {
  const AijBlock block = aij_blocks(source).front();
  const DeviceRows rows = device_rows(context, block.matrix).value_or(DeviceRows());
  const std::span values = scalars(rows.values, block.entries);
  if (has_same_pattern) {
    matrix_->set_values(values, Memory::device);
    return false;
  }
  const Shape shape = shape_for(context, source);
  const std::span offsets(rows.offsets, shape.rows.local_size() + 1);
  const std::span columns(rows.columns, values.size());
  matrix_ = std::make_unique<CsrMatrix<Scalar>>(
      use_.may_borrow
          ? CsrMatrix<Scalar>::wrap(shape, offsets, columns, values, Memory::device)
          : CsrMatrix<Scalar>::from_csr(shape, offsets, columns, values, Memory::device));
  positions_.reset();
  return true;
}

bool MirroredMatrix::take_host_blocks(const Context& context, Mat source) {
  std::list<HostValues> lent;
  ValueArrays<Scalar> values;
  for (const AijBlock& block : aij_blocks(source))
    values.append(lent.emplace_back(block).entries());
  return take(context, source, positions_of(source), values, Memory::host);
}

/// The pattern comes from the host, where PETSc always has it, and the values from where they are.
bool MirroredMatrix::take_blocks(const Context& context, Mat source, bool has_same_pattern) {
  const std::vector<AijBlock> blocks = aij_blocks(source);
  GlobalIndex entries = 0;
  for (const AijBlock& block : blocks) entries += block.entries;
  Vector<Scalar> joined(RowLayout::from_local_size(context, entries));
  const View values = joined.write(Memory::device);
  for (std::span<Scalar> rest = values; const AijBlock& block : blocks) {
    copy_values(context, block, rest.first(block.entries));
    rest = rest.subspan(block.entries);
  }

  const Memory side = context.uses_cuda() ? Memory::device : Memory::host;
  if (!has_same_pattern) return take(context, source, positions_of(source), values, side);
  matrix_->set_values(values, side);
  return false;
}

bool MirroredMatrix::take(const Context& context, Mat source, Positions positions,
                          const ValueArrays<Scalar>& values, Memory side) {
  const Shape shape = shape_for(context, source);
  const bool is_alike = matrix_ && positions == positions_ && shape.rows == matrix_->shape().rows &&
                        shape.columns == matrix_->shape().columns;
  const bool is_new = on_any_rank(source, !is_alike);
  if (is_new) {
    // Assembly takes all its arrays from one side.
    const std::vector<Scalar> zeros(side == Memory::host ? 0 : values.size());
    matrix_ = std::make_unique<CsrMatrix<Scalar>>(CsrMatrix<Scalar>::from_coo(
        shape, positions.rows, positions.columns, side == Memory::host ? values : zeros));
    positions_ = std::move(positions);
  }
  if (!is_new || side == Memory::device) matrix_->set_values(values, side);
  return is_new;
}

}  // namespace krait::petsc
