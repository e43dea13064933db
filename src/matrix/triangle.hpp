#pragma once

// A symmetric or Hermitian matrix of which the caller gives one triangle. It is stored whole.

#include "matrix/assembly.hpp"

namespace krait::detail {

/// As assemble(), with the mirror image of each entry off the diagonal, which takes the same input.
/// Throws unless the entries of all ranks lie in one triangle. All ranks must call it.
Assembly assemble_triangle(const Shape& shape, const Coordinates& given, Symmetry symmetry);

/// Conjugates the stored values on one side of the diagonal.
template <class T>
void conjugate_triangle(const Pattern& pattern, DiagonalSide triangle, T* values);

/// Throws if this rank has a diagonal entry with a larger imaginary part than rounding explains.
/// Waits for the device.
template <class T>
void require_real_diagonal(const Pattern& pattern, const T* values);

}  // namespace krait::detail
