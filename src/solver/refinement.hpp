#pragma once

// Full accuracy from a direct solve in single precision.

#include <optional>

#include <fmt/core.h>

#include "krylov/method_choice.hpp"

namespace krait::detail {

/// If a method with this preconditioner is iterative refinement: `options`, with the defaults that
/// take it as far as T's precision allows.
template <class T>
std::optional<Options> refinement_options(const RowLayout& layout, const Options& options,
                                          const Method<T>& method,
                                          const PreconditionerTraits& traits) {
  if (!method.can_refine() || !suits_refinement(traits, Norm::unpreconditioned))
    return std::nullopt;
  const Options refining = options.with_defaults("-ksp_norm_type unpreconditioned");
  if (!suits_refinement(traits, choose_method<T>(layout, refining, {}).norm)) return std::nullopt;
  return refining.with_defaults(fmt::format("-ksp_atol 0 -ksp_rtol {}", epsilon<T>));
}

}  // namespace krait::detail
