#pragma once

// Operators that call back into PETSc.

#include <petscksp.h>

#include <memory>

#include <krait/operator.hpp>

#include "vectors.hpp"

namespace krait::petsc {

/// The products of a KSP's operator.
std::shared_ptr<const Operator<Scalar>> products_of(const Context& context, KSP ksp);

/// A KSP's own PC, which works on vectors of that layout.
std::shared_ptr<const Operator<Scalar>> preconditioner_of(const Context& context, KSP ksp,
                                                          const RowLayout& layout);

}  // namespace krait::petsc
