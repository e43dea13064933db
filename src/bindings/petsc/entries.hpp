#pragma once

// The entries of PETSc's matrices, whatever their type.

#include <petscmat.h>

#include <vector>

#include "objects.hpp"

namespace krait::petsc {

/// The global row and column of each entry that a rank lists. The rows may be another rank's.
struct Positions {
  std::vector<PetscInt> rows;
  std::vector<PetscInt> columns;

  bool operator==(const Positions&) const = default;
};

struct Entries {
  Positions positions;
  std::vector<PetscScalar> values;
};

/// Null unless `matrix` only stands for the transpose of another.
Mat untransposed(Mat matrix);

struct NestBlock {
  Mat matrix;
  IS rows;
  IS columns;
};

/// The blocks that are not zero.
std::vector<NestBlock> nest_blocks(Mat nest);

/// False for a matrix that offers only products.
bool has_entries(Mat matrix);

/// Read on the host. Collective.
Entries entries_of(Mat matrix);

/// Calls `use` with the number, length, columns and values of each of this rank's rows.
template <class Use>
void for_each_row(Mat matrix, const Use& use) {
  const auto [first, last] = get_all(MatGetOwnershipRange, matrix);
  for (PetscInt row = first; row < last; ++row) {
    PetscInt length = 0;
    const PetscInt* columns = nullptr;
    const PetscScalar* values = nullptr;
    check(MatGetRow(matrix, row, &length, &columns, &values));
    use(row, length, columns, values);
    check(MatRestoreRow(matrix, row, &length, &columns, &values));
  }
}

/// Calls `use` with the CSR pattern that a sequential `aij` or `baij` matrix keeps on the host.
template <class Use>
void with_pattern(Mat block, const Use& use, bool is_baij = false) {
  const PetscBool of_blocks = is_baij ? PETSC_TRUE : PETSC_FALSE;
  PetscInt height = 0;
  const PetscInt* offsets = nullptr;
  const PetscInt* columns = nullptr;
  PetscBool is_done = PETSC_FALSE;
  check(MatGetRowIJ(block, 0, PETSC_FALSE, of_blocks, &height, &offsets, &columns, &is_done));
  use(height, offsets, columns);
  check(MatRestoreRowIJ(block, 0, PETSC_FALSE, of_blocks, &height, &offsets, &columns, &is_done));
}

/// One of the sequential matrices that a rank's part of an `aij` matrix consists of.
struct AijBlock {
  Mat matrix;
  const PetscInt* global_columns;  ///< Null for the block on the diagonal.
  PetscInt entries;
};

/// Empty unless the matrix is `aij`, or a nest of only `aij` matrices.
std::vector<AijBlock> aij_blocks(Mat matrix);

/// In the order of the values of aij_blocks(). Moves no values to the host. Collective.
Positions positions_of(Mat matrix);

}  // namespace krait::petsc
