// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <span>

#include <lduMatrix.H>

namespace krait::foam {

using Foam::label;

/// The matrix of one solve, as OpenFOAM holds it: a diagonal, two arrays over the faces, and the
/// coefficients of the coupled patches.
struct Equation {
  const Foam::word& field;
  const Foam::lduMatrix& matrix;
  const Foam::lduInterfaceFieldPtrsList& patches;
  const Foam::FieldField<Foam::Field, double>& patch_coefficients;
  Foam::direction component;

  const Foam::lduMesh& mesh() const { return matrix.mesh(); }
  const Foam::lduAddressing& addressing() const { return matrix.lduAddr(); }
  label communicator() const { return mesh().comm(); }
};

template <class T>
std::span<const T> span_of(const Foam::UList<T>& list) {
  return {list.cdata(), static_cast<std::size_t>(list.size())};
}

template <class T>
std::span<T> writable_span_of(Foam::UList<T>& list) {
  return {list.data(), static_cast<std::size_t>(list.size())};
}

}  // namespace krait::foam
