#pragma once

#include <petscmat.h>

#include <memory>
#include <optional>
#include <vector>

#include <krait/csr_matrix.hpp>

#include "entries.hpp"
#include "fingerprint.hpp"
#include "gpu.hpp"
#include "vectors.hpp"

namespace krait::petsc {

/// The layouts of a matrix's rows and columns. Collective.
Shape shape_of(const Context& context, Mat matrix);

/// Krait's form of a PETSc matrix that has entries. The copy follows changes of its source.
class MirroredMatrix {
 public:
  struct Use {
    /// Whether the mirror may wrap PETSc's device arrays. Each use then needs an update() first,
    /// since PETSc may have freed the arrays.
    bool may_borrow = false;
    bool needs_grid = false;
  };

  explicit MirroredMatrix(Use use) : use_(use) {}

  /// Returns whether matrix() is another object now, since the pattern is new. Collective.
  bool update(const Context& context, Mat source);

  CsrMatrix<Scalar>& matrix() { return *matrix_; }

 private:
  /// PETSc changes one of these members along with the pattern of a block on the GPU.
  struct Origin {
    PetscObjectId id;
    PetscObjectState pattern_state;
    PetscInt entries;
    std::optional<DeviceRows> arrays;

    bool operator==(const Origin&) const = default;
  };

  Shape shape_for(const Context& context, Mat source) const;

  // Each returns whether the pattern is new.
  bool take_device_rows(const Context& context, Mat source, bool has_same_pattern);
  bool take_host_blocks(const Context& context, Mat source);
  bool take_blocks(const Context& context, Mat source, bool has_same_pattern);
  bool take(const Context& context, Mat source, Positions positions,
            const ValueArrays<Scalar>& values, Memory side);

  Use use_;
  std::unique_ptr<CsrMatrix<Scalar>> matrix_;
  std::vector<Origin> origins_;  // of its aij blocks
  PetscObjectId id_ = 0;
  PetscObjectState state_ = 0;
  Fingerprint fingerprint_;
  std::optional<Positions> positions_;  // empty if the pattern came from device arrays
};

}  // namespace krait::petsc
