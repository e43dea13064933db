#pragma once

#include <petscmat.h>

#include <memory>

namespace krait::petsc {

/// Pins the host arrays of a sequential `aij` matrix for a scope, so that the GPU can fetch them by
/// itself. The driver would copy them on one thread, which takes longer than pinning does.
class PinnedArrays {
 public:
  PinnedArrays(Mat matrix, bool with_columns);

 private:
  struct Unpin {
    void operator()(const void* first) const;
  };

  // Null where an array is small or can't be pinned, which costs only time.
  std::unique_ptr<const void, Unpin> values_;
  std::unique_ptr<const void, Unpin> columns_;
};

}  // namespace krait::petsc
