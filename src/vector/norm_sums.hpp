#pragma once

// The sums behind a vector's 1-norm, 2-norm and maximum norm.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/scalar.hpp"

namespace krait::detail {

enum class NormKind : std::uint8_t { one, two, max };

/// The sum of the entries' magnitudes, and the largest of them.
struct Magnitudes {
  double sum = 0;
  double largest = 0;

  KRAIT_HOST_DEVICE void add(double size) { *this = *this + Magnitudes{size, size}; }

  KRAIT_HOST_DEVICE Magnitudes operator+(const Magnitudes& other) const {
    return {sum + other.sum, std::max(largest, other.largest)};
  }

  /// The 1-norm or the maximum norm. Only the sum keeps a NaN.
  KRAIT_HOST_DEVICE double norm(NormKind kind) const {
    return kind == NormKind::max && !std::isnan(sum) ? largest : sum;
  }
};

/// The 2-norm, and also the norm of the kind that add() is given. In double, which holds the norm
/// of any vector of floats.
struct NormSums {
  SumOfSquares<double> squares;
  Magnitudes magnitudes;

  template <class T>
  KRAIT_HOST_DEVICE void add(NormKind kind, T entry, double divisor = 1) {
    squares.add(real_part(entry) / divisor);
    if (is_complex<T>) squares.add(imaginary_part(entry) / divisor);
    if (kind != NormKind::two) magnitudes.add(magnitude(entry) / std::abs(divisor));
  }

  KRAIT_HOST_DEVICE NormSums operator+(const NormSums& other) const {
    return {squares + other.squares, magnitudes + other.magnitudes};
  }

  KRAIT_HOST_DEVICE double norm(NormKind kind) const {
    return kind == NormKind::two ? squares.root() : magnitudes.norm(kind);
  }
};

inline double norm_of_ones(NormKind kind, GlobalIndex count) {
  const auto ones = static_cast<double>(count);
  if (kind == NormKind::max) return 1;
  return kind == NormKind::one ? ones : std::sqrt(ones);
}

}  // namespace krait::detail
