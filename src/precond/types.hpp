#pragma once

#include "precond/arguments.hpp"

// Each -pc_type but shell and auto. A type is defined in the file of its name, or of its family.
// clang-format off
#define KRAIT_FOR_EACH_PRECONDITIONER(X) \
  X(none)                                \
  X(jacobi)                              \
  X(pbjacobi) X(pbilu)                   \
  X(sor)                                 \
  X(ilu) X(icc) X(fsai)                  \
  X(lu) X(cholesky) X(qr)                \
  X(bjacobi) X(asm)                      \
  X(mg)                                  \
  X(gamg) X(hypre) X(air)                \
  X(ams) X(ads)                          \
  X(fieldsplit) X(lsc) X(pw) X(cpr)      \
  X(composite) X(ksp) X(redundant)
// clang-format on

/// Defines make_NAME for each scalar. The expression may use T and `arguments`.
#define KRAIT_DEFINE_PRECONDITIONER(name, ...)                                        \
  template <class T>                                                                  \
  PreconditionerPointer<T> make_##name(const PreconditionerArguments<T>& arguments) { \
    return __VA_ARGS__;                                                               \
  }                                                                                   \
  KRAIT_INSTANTIATE_FUNCTION(make_##name)

namespace krait::detail {

#define KRAIT_DECLARE(name) \
  template <class T>        \
  PreconditionerPointer<T> make_##name(const PreconditionerArguments<T>& arguments);
KRAIT_FOR_EACH_PRECONDITIONER(KRAIT_DECLARE)
#undef KRAIT_DECLARE

}  // namespace krait::detail
