#pragma once

#include <cmath>

#include "core/scalar.hpp"

namespace krait::detail {

/// A sum of products, as accurate as if it were computed in twice the precision of double (Ogita,
/// Rump and Oishi, 2005).
template <class T>
class AccurateSum {
 public:
  KRAIT_HOST_DEVICE explicit AccurateSum(T first)
      : real_{real_part(first)}, imaginary_{imaginary_part(first)} {}

  KRAIT_HOST_DEVICE void add_product(T a, T b) {
    real_.add_product(real_part(a), real_part(b));
    if constexpr (is_complex<T>) {
      real_.add_product(-a.imag(), b.imag());
      imaginary_.add_product(a.real(), b.imag());
      imaginary_.add_product(a.imag(), b.real());
    }
  }

  KRAIT_HOST_DEVICE T rounded() const {
    if constexpr (is_complex<T>) {
      return {real_.rounded(), imaginary_.rounded()};
    } else {
      return real_.rounded();
    }
  }

  /// In double, where the sum of floats can't underflow.
  KRAIT_HOST_DEVICE double size() const {
    return is_complex<T> ? std::hypot(real_.total(), imaginary_.total()) : std::fabs(real_.total());
  }

 private:
  struct Part {
    double sum = 0;
    double errors = 0;

    KRAIT_HOST_DEVICE void add_product(double a, double b) {
      // A compiler may fuse a plain a * b into the sums below, which must see it rounded.
      const double product = std::fma(a, b, 0.0);
      const double next = sum + product;
      const double added = next - sum;
      errors += std::fma(a, b, -product) + ((sum - (next - added)) + (product - added));
      sum = next;
    }

    KRAIT_HOST_DEVICE double total() const { return sum + errors; }
    KRAIT_HOST_DEVICE Real<T> rounded() const { return static_cast<Real<T>>(total()); }
  };

  Part real_;
  Part imaginary_;
};

}  // namespace krait::detail
