#pragma once

// Not public API: a point function meets it only as its Scalar.

#include <cmath>
#include <numbers>

#include <krait/types.hpp>

namespace krait::detail {

/// A value, and its derivative with respect to one unknown. Comparisons see the value alone.
template <class T>
struct Dual {
  T value = 0;
  T slope = 0;

  Dual() = default;
  KRAIT_HOST_DEVICE Dual(double constant) : value(static_cast<T>(constant)) {}
  KRAIT_HOST_DEVICE Dual(T at, T derivative) : value(at), slope(derivative) {}

  KRAIT_HOST_DEVICE Dual operator+() const { return *this; }
  KRAIT_HOST_DEVICE Dual operator-() const { return {-value, -slope}; }
  KRAIT_HOST_DEVICE Dual& operator+=(Dual other) { return *this = *this + other; }
  KRAIT_HOST_DEVICE Dual& operator-=(Dual other) { return *this = *this - other; }
  KRAIT_HOST_DEVICE Dual& operator*=(Dual other) { return *this = *this * other; }
  KRAIT_HOST_DEVICE Dual& operator/=(Dual other) { return *this = *this / other; }

  friend KRAIT_HOST_DEVICE Dual operator+(Dual a, Dual b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  friend KRAIT_HOST_DEVICE Dual operator-(Dual a, Dual b) {
    return {a.value - b.value, a.slope - b.slope};
  }
  friend KRAIT_HOST_DEVICE Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, (a.slope * b.value) + (a.value * b.slope)};
  }
  friend KRAIT_HOST_DEVICE Dual operator/(Dual a, Dual b) {
    const T quotient = a.value / b.value;
    return {quotient, (a.slope - (quotient * b.slope)) / b.value};
  }

  friend KRAIT_HOST_DEVICE bool operator==(Dual a, Dual b) { return a.value == b.value; }
  friend KRAIT_HOST_DEVICE bool operator<(Dual a, Dual b) { return a.value < b.value; }
  friend KRAIT_HOST_DEVICE bool operator>(Dual a, Dual b) { return a.value > b.value; }
  friend KRAIT_HOST_DEVICE bool operator<=(Dual a, Dual b) { return a.value <= b.value; }
  friend KRAIT_HOST_DEVICE bool operator>=(Dual a, Dual b) { return a.value >= b.value; }

  friend KRAIT_HOST_DEVICE Dual abs(Dual x) { return x.value < 0 ? -x : x; }
  friend KRAIT_HOST_DEVICE Dual fabs(Dual x) { return abs(x); }
  friend KRAIT_HOST_DEVICE Dual fmin(Dual a, Dual b) { return b < a ? b : a; }
  friend KRAIT_HOST_DEVICE Dual fmax(Dual a, Dual b) { return a < b ? b : a; }
  friend KRAIT_HOST_DEVICE Dual sqrt(Dual x) {
    return {std::sqrt(x.value), x.chain(1 / (2 * std::sqrt(x.value)))};
  }
  friend KRAIT_HOST_DEVICE Dual exp(Dual x) {
    return {std::exp(x.value), x.chain(std::exp(x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual log(Dual x) { return {std::log(x.value), x.chain(1 / x.value)}; }
  friend KRAIT_HOST_DEVICE Dual log10(Dual x) {
    return {std::log10(x.value), x.chain(1 / (std::numbers::ln10_v<T> * x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual log1p(Dual x) {
    return {std::log1p(x.value), x.chain(1 / (1 + x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual expm1(Dual x) {
    return {std::expm1(x.value), x.chain(std::exp(x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual cbrt(Dual x) {
    return {std::cbrt(x.value), x.chain(std::cbrt(x.value) / (3 * x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual erf(Dual x) {
    return {std::erf(x.value),
            x.chain(2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-x.value * x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual asin(Dual x) {
    return {std::asin(x.value), x.chain(1 / std::sqrt(1 - (x.value * x.value)))};
  }
  friend KRAIT_HOST_DEVICE Dual acos(Dual x) {
    return {std::acos(x.value), x.chain(-1 / std::sqrt(1 - (x.value * x.value)))};
  }
  friend KRAIT_HOST_DEVICE Dual hypot(Dual x, Dual y) {
    const T length = std::hypot(x.value, y.value);
    return {length, length == 0 ? 0 : x.chain(x.value / length) + y.chain(y.value / length)};
  }
  friend KRAIT_HOST_DEVICE Dual atan2(Dual y, Dual x) {
    const T squared = (x.value * x.value) + (y.value * y.value);
    return {std::atan2(y.value, x.value), y.chain(x.value / squared) - x.chain(y.value / squared)};
  }
  friend KRAIT_HOST_DEVICE Dual sin(Dual x) {
    return {std::sin(x.value), x.chain(std::cos(x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual cos(Dual x) {
    return {std::cos(x.value), x.chain(-std::sin(x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual tan(Dual x) { return sin(x) / cos(x); }
  friend KRAIT_HOST_DEVICE Dual atan(Dual x) {
    return {std::atan(x.value), x.chain(1 / (1 + (x.value * x.value)))};
  }
  friend KRAIT_HOST_DEVICE Dual sinh(Dual x) {
    return {std::sinh(x.value), x.chain(std::cosh(x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual cosh(Dual x) {
    return {std::cosh(x.value), x.chain(std::sinh(x.value))};
  }
  friend KRAIT_HOST_DEVICE Dual tanh(Dual x) {
    const T y = std::tanh(x.value);
    return {y, x.chain(1 - (y * y))};
  }
  friend KRAIT_HOST_DEVICE Dual pow(Dual x, Dual power) {
    const T y = std::pow(x.value, power.value);
    const T by_base = power.value == 0 ? 0 : power.value * std::pow(x.value, power.value - 1);
    return {y, x.chain(by_base) + power.chain(y == 0 ? 0 : y * std::log(x.value))};
  }

  /// A constant stays one, even where the outer derivative is not finite.
  KRAIT_HOST_DEVICE T chain(T outer) const { return slope == 0 ? 0 : slope * outer; }
};

}  // namespace krait::detail
