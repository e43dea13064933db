#pragma once

// PETSc's vectors, as Krait takes them.

#include <petscmat.h>

#include <cstdint>
#include <span>
#include <vector>

#include <krait/vector.hpp>

#include "objects.hpp"

namespace krait::petsc {

/// Krait's scalar with the layout of PetscScalar.
using Scalar =
    std::conditional_t<std::is_same_v<PetscScalar, PetscReal>, PetscReal, Complex<PetscReal>>;

/// Krait wraps only arrays that it may write, and writes none that PETSc has lent for reading.
inline std::span<Scalar> scalars(const PetscScalar* first, std::size_t count) {
  return {reinterpret_cast<Scalar*>(const_cast<PetscScalar*>(first)), count};
}

/// A vector over any array. Collective, as making a layout is.
inline Vector<Scalar> over(const Context& context, std::span<Scalar> entries, Memory side) {
  return Vector<Scalar>::wrap(RowLayout::from_local_size(context, std::ssize(entries)), entries,
                              side);
}

enum class Access : std::uint8_t { read, write, update };

/// A Vector that works in a Vec's own array for a scope, on the GPU if both are there.
class Wrapped {
 public:
  Wrapped(const Context& context, const RowLayout& layout, Vec source, Access access);

  Vector<Scalar>& operator*() { return vector_; }

  /// Brings a result to the array now, where the destructor could not report a failure.
  void finish() { vector_.read(array_.side()); }

 private:
  class Array {
   public:
    Array(const Context& context, Vec source, Access access);
    Array(const Array&) = delete;
    Array& operator=(const Array&) = delete;
    ~Array();

    std::span<Scalar> entries() const;
    Memory side() const { return PetscMemTypeHost(memory_) ? Memory::host : Memory::device; }

   private:
    const Context* context_;
    Vec source_;
    Access access_;
    bool may_be_on_device_;
    PetscScalar* data_ = nullptr;
    PetscMemType memory_ = PETSC_MEMTYPE_HOST;
  };

  Array array_;
  Vector<Scalar> vector_;
};

void copy(const Context& context, Vec from, Vector<Scalar>& to);
void copy(const Context& context, const Vector<Scalar>& from, Vec to);

/// None for a null `space`.
std::vector<Vector<Scalar>> vectors_of(const Context& context, const RowLayout& layout,
                                       MatNullSpace space);

}  // namespace krait::petsc
