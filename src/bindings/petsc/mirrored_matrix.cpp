#include "mirrored_matrix.hpp"

#include <petsc/private/petscimpl.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <utility>

namespace krait::petsc {
namespace {

struct Rows {
  std::vector<PetscInt> offsets{0};
  std::vector<PetscInt> columns;
  std::vector<PetscScalar> values;
};

bool on_any_rank(Mat matrix, bool holds) {
  int any = holds ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_LOR, PetscObjectComm(as_object(matrix)));
  return any != 0;
}

void require_whole_rows(Mat matrix) {
  MatType type = nullptr;
  PetscBool has_rows = PETSC_FALSE;
  check(MatGetType(matrix, &type));
  check(MatHasOperation(matrix, MATOP_GET_ROW, &has_rows));
  const std::string name = type != nullptr ? type : "unset";
  if (has_rows == PETSC_TRUE && name.find("sbaij") == std::string::npos) return;
  throw Error(Error::Kind::bad_input, "a matrix of type " + name +
                                          " does not store its whole rows. Use aij, baij or dense, "
                                          "or one of PETSc's own solvers");
}

/// A program may change values in an array that the matrix works in, which PETSc does not count as
/// a new state. This shows it, for far less than comparing all rows would cost.
std::vector<PetscScalar> product_with_noise(Mat matrix) {
  Vec x = nullptr;
  Vec y = nullptr;
  check(MatCreateVecs(matrix, &x, &y));
  const auto destroy = [](Vec* vector) { static_cast<void>(VecDestroy(vector)); };
  const std::unique_ptr<Vec, decltype(destroy)> own_x(&x);
  const std::unique_ptr<Vec, decltype(destroy)> own_y(&y);
  {
    const Entries<PetscScalar> entries(x);
    std::minstd_rand random(entries.span().size());
    for (PetscScalar& entry : entries.span()) {
      entry =
          1 + (static_cast<PetscReal>(random()) / static_cast<PetscReal>(std::minstd_rand::max()));
    }
  }
  check(MatMult(matrix, x, y));
  const Entries<const PetscScalar> product(y);
  return {product.span().begin(), product.span().end()};
}

Rows rows_of(Mat matrix) {
  PetscInt first = 0;
  PetscInt last = 0;
  check(MatGetOwnershipRange(matrix, &first, &last));
  Rows rows;
  for (PetscInt row = first; row < last; ++row) {
    PetscInt length = 0;
    const PetscInt* columns = nullptr;
    const PetscScalar* values = nullptr;
    check(MatGetRow(matrix, row, &length, &columns, &values));
    rows.columns.insert(rows.columns.end(), columns, columns + length);
    rows.values.insert(rows.values.end(), values, values + length);
    rows.offsets.push_back(static_cast<PetscInt>(rows.columns.size()));
    check(MatRestoreRow(matrix, row, &length, &columns, &values));
  }
  return rows;
}

}  // namespace

bool MirroredMatrix::update(const Context& context, Mat source) {
  PetscObjectId id = 0;
  PetscObjectState state = 0;
  check(PetscObjectGetId(as_object(source), &id));
  check(PetscObjectStateGet(as_object(source), &state));
  require_whole_rows(source);
  std::vector<PetscScalar> product = product_with_noise(source);
  // Bytes are compared, since a NaN differs even from itself.
  const bool has_same_values =
      std::ranges::equal(std::as_bytes(std::span(product)), std::as_bytes(std::span(product_)));
  const bool has_changed =
      on_any_rank(source, !matrix_ || id != id_ || state != state_ || !has_same_values);
  const bool is_new = has_changed && copy_from(context, source);
  id_ = id;
  state_ = state;
  product_ = std::move(product);

  MatNullSpace modes = nullptr;
  check(MatGetNearNullSpace(source, &modes));
  near_null_space_.update(modes, matrix_->shape().rows,
                          [&](const auto& vectors) { matrix_->set_near_null_space(vectors); });
  return is_new;
}

bool MirroredMatrix::copy_from(const Context& context, Mat source) {
  Rows rows = rows_of(source);
  PetscInt block_size = 1;
  check(MatGetBlockSize(source, &block_size));
  const bool is_alike =
      matrix_ && block_size == block_size_ && rows.offsets == offsets_ && rows.columns == columns_;
  if (!on_any_rank(source, !is_alike)) {
    matrix_->set_values(rows.values);
    return false;
  }

  PetscInt height = 0;
  PetscInt width = 0;
  check(MatGetLocalSize(source, &height, &width));
  const Shape shape(RowLayout::from_local_size(context, height, static_cast<int>(block_size)),
                    RowLayout::from_local_size(context, width));
  matrix_ = std::make_unique<CsrMatrix<PetscScalar>>(
      CsrMatrix<PetscScalar>::from_csr(shape, rows.offsets, rows.columns, rows.values));
  block_size_ = block_size;
  offsets_ = std::move(rows.offsets);
  columns_ = std::move(rows.columns);
  near_null_space_ = WatchedSpace();
  return true;
}

}  // namespace krait::petsc
