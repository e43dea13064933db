#pragma once

#include <memory>

#include "krylov/method.hpp"

// Each -ksp_type, with the sides and norms that it takes. A method is defined in the file of its
// name, except that fgmres and lgmres are in gmres.cpp.
// clang-format off
#define KRAIT_FOR_EACH_METHOD(X)                                   \
  X(gmres, on_either_side())                                       \
  X(fgmres, on(right, {unpreconditioned}))                         \
  X(pgmres, on_either_side())                                      \
  X(lgmres, on_either_side())                                      \
  X(gcr, on(right, {unpreconditioned}))                            \
  X(bcgs, on_either_side())                                        \
  X(bcgsl, on_either_side())                                       \
  X(bicg, on(left, {preconditioned, unpreconditioned}))            \
  X(tfqmr, on_either_side())                                       \
  X(cg, on(left, {preconditioned, unpreconditioned, natural}))     \
  X(fcg, on(left, {preconditioned, unpreconditioned, natural}))    \
  X(pipecg, on(left, {preconditioned, unpreconditioned, natural})) \
  X(minres, on(left, {preconditioned, natural}))                   \
  X(lsqr, on(left, {unpreconditioned}))                            \
  X(richardson, on(left, {preconditioned, unpreconditioned}))      \
  X(chebyshev, on(left, {preconditioned, unpreconditioned}))       \
  X(preonly, without_norm())
// clang-format on

/// Defines make_NAME for each scalar. The expression may use T, `options` and `defaults`.
#define KRAIT_DEFINE_METHOD(name, ...)                                                      \
  template <class T>                                                                        \
  std::unique_ptr<Method<T>> make_##name([[maybe_unused]] const Options& options,           \
                                         [[maybe_unused]] const MethodDefaults& defaults) { \
    return __VA_ARGS__;                                                                     \
  }                                                                                         \
  KRAIT_INSTANTIATE_FUNCTION(make_##name)

namespace krait::detail {

#define KRAIT_DECLARE(name, ...) \
  template <class T>             \
  std::unique_ptr<Method<T>> make_##name(const Options& options, const MethodDefaults& defaults);
KRAIT_FOR_EACH_METHOD(KRAIT_DECLARE)
#undef KRAIT_DECLARE

/// Whether cg takes a complex matrix to be symmetric, and not Hermitian.
inline bool is_symmetric_cg(const Options& options, const MethodDefaults& defaults) {
  return options.choice("-ksp_cg_type", defaults.is_complex_symmetric ? "symmetric" : "hermitian",
                        "What a complex matrix is", {"hermitian", "symmetric"}) == "symmetric";
}

/// A program's own method, and the norm that it tests. Throws if the name is not registered for T.
template <class T>
std::pair<std::unique_ptr<Method<T>>, Norm> make_registered_method(const std::string& name,
                                                                   const RowLayout& layout,
                                                                   const Options& options);

}  // namespace krait::detail
