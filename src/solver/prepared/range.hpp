#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/scalar.hpp"

namespace krait::detail {

/// Whether the dot products of a vector of this norm may overflow or underflow, in a preconditioner
/// of single precision too.
template <class T>
KRAIT_HOST_DEVICE bool is_extreme(double size) {
  constexpr double harmless = is_single<T> ? 0x1p16 : 0x1p40;
  return size != 0 && std::isfinite(size) && (size >= 2 * harmless || size < 1 / harmless);
}

/// The factor that brings a vector of an extreme norm to about 1. A power of 2 changes no digit.
template <class T>
double range_factor(double size) {
  constexpr int most = std::numeric_limits<Real<T>>::max_exponent - 2;
  return is_extreme<T>(size) ? std::ldexp(1, std::clamp(-std::ilogb(size), -most, most)) : 1;
}

}  // namespace krait::detail
