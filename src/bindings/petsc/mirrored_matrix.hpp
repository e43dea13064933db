#pragma once

#include <petscmat.h>

#include <memory>
#include <vector>

#include <krait/csr_matrix.hpp>

#include "vectors.hpp"

namespace krait::petsc {

/// Krait's copy of a PETSc matrix. It crosses to the device only when it has changed.
class MirroredMatrix {
 public:
  /// Returns whether matrix() is another object now, since the pattern is new. Collective.
  bool update(const Context& context, Mat source);

  const CsrMatrix<PetscScalar>& matrix() const { return *matrix_; }

 private:
  bool copy_from(const Context& context, Mat source);

  std::unique_ptr<CsrMatrix<PetscScalar>> matrix_;
  PetscObjectId id_ = 0;
  PetscObjectState state_ = 0;
  std::vector<PetscScalar> product_;  // with noise, when it was last looked at
  PetscInt block_size_ = 0;
  std::vector<PetscInt> offsets_;
  std::vector<PetscInt> columns_;
  WatchedSpace near_null_space_;
};

}  // namespace krait::petsc
