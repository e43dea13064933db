#pragma once

// The entries of PETSc's matrices, whatever their type.

#include <petscmat.h>

#include <vector>

#include "errors.hpp"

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

/// If not, only its products are to be had.
bool has_entries(Mat matrix);

/// Read on the host. Collective.
Entries entries_of(Mat matrix);

/// Calls `use` with the CSR pattern that a sequential `aij` matrix keeps on the host.
template <class Use>
void with_pattern(Mat block, const Use& use) {
  PetscInt height = 0;
  const PetscInt* offsets = nullptr;
  const PetscInt* columns = nullptr;
  PetscBool is_done = PETSC_FALSE;
  check(MatGetRowIJ(block, 0, PETSC_FALSE, PETSC_FALSE, &height, &offsets, &columns, &is_done));
  use(height, offsets, columns);
  check(MatRestoreRowIJ(block, 0, PETSC_FALSE, PETSC_FALSE, &height, &offsets, &columns, &is_done));
}

/// One of the sequential matrices that a rank's part of an `aij` matrix consists of.
struct AijBlock {
  Mat matrix;
  const PetscInt* global_columns;  ///< Null for the block on the diagonal.
  PetscInt entries;
};

/// None unless it is an `aij` matrix, or a nest of those alone.
std::vector<AijBlock> aij_blocks(Mat matrix);

/// In the order of those blocks' arrays of values, which it leaves where they are. Collective.
Positions positions_of(Mat matrix);

}  // namespace krait::petsc
