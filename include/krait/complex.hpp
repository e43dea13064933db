#pragma once

#include <cmath>
#include <complex>
#include <ranges>
#include <span>
#include <type_traits>

#include <krait/types.hpp>

namespace krait {

/// Krait's complex scalar, for R `double` or `float`. It has the layout of std::complex<R>, and
/// converts to and from it. That type can't serve: nvcc silently drops its arithmetic from kernels.
template <class R>
class KRAIT_API Complex {
 public:
  constexpr KRAIT_HOST_DEVICE Complex(R real = 0, R imag = 0) : real_(real), imag_(imag) {}
  constexpr Complex(const std::complex<R>& z) : Complex(z.real(), z.imag()) {}

  template <class Other>
  constexpr explicit(sizeof(Other) > sizeof(R)) KRAIT_HOST_DEVICE Complex(Complex<Other> z)
      : Complex(static_cast<R>(z.real()), static_cast<R>(z.imag())) {}

  constexpr operator std::complex<R>() const { return {real_, imag_}; }

  constexpr KRAIT_HOST_DEVICE R real() const { return real_; }
  constexpr KRAIT_HOST_DEVICE R imag() const { return imag_; }

  friend KRAIT_HOST_DEVICE R abs(Complex z) { return std::hypot(z.real_, z.imag_); }
  friend KRAIT_HOST_DEVICE Complex conj(Complex z) { return {z.real_, -z.imag_}; }

  friend KRAIT_HOST_DEVICE bool operator==(Complex a, Complex b) {
    return a.real_ == b.real_ && a.imag_ == b.imag_;
  }

  friend KRAIT_HOST_DEVICE Complex operator-(Complex z) { return {-z.real_, -z.imag_}; }

  friend KRAIT_HOST_DEVICE Complex operator+(Complex a, Complex b) {
    return {a.real_ + b.real_, a.imag_ + b.imag_};
  }
  friend KRAIT_HOST_DEVICE Complex operator-(Complex a, Complex b) {
    return {a.real_ - b.real_, a.imag_ - b.imag_};
  }

  friend KRAIT_HOST_DEVICE Complex operator*(R a, Complex z) { return {a * z.real_, a * z.imag_}; }
  friend KRAIT_HOST_DEVICE Complex operator*(Complex z, R a) { return a * z; }
  friend KRAIT_HOST_DEVICE Complex operator*(Complex a, Complex b) {
    return {(a.real_ * b.real_) - (a.imag_ * b.imag_), (a.real_ * b.imag_) + (a.imag_ * b.real_)};
  }

  friend KRAIT_HOST_DEVICE Complex operator/(Complex z, R a) { return {z.real_ / a, z.imag_ / a}; }
  friend KRAIT_HOST_DEVICE Complex operator/(Complex a, Complex b) {
    // Scaled, so that b's square neither overflows nor underflows.
    const R size = std::fmax(std::fabs(b.real_), std::fabs(b.imag_));
    const Complex unit = b / size;
    return a / size * conj(unit) / (unit * conj(unit)).real_;
  }

  KRAIT_HOST_DEVICE Complex& operator+=(Complex z) { return *this = *this + z; }
  KRAIT_HOST_DEVICE Complex& operator-=(Complex z) { return *this = *this - z; }
  KRAIT_HOST_DEVICE Complex& operator*=(Complex z) { return *this = *this * z; }
  KRAIT_HOST_DEVICE Complex& operator/=(Complex z) { return *this = *this / z; }
  KRAIT_HOST_DEVICE Complex& operator*=(R a) { return *this = *this * a; }
  KRAIT_HOST_DEVICE Complex& operator/=(R a) { return *this = *this / a; }

 private:
  R real_;
  R imag_;
};

/// An array of std::complex, such as a std::vector or a std::span, as Krait takes it. No copy.
template <std::ranges::contiguous_range Array,
          class R = std::ranges::range_value_t<Array>::value_type>
  requires std::ranges::borrowed_range<Array> &&
           std::is_same_v<std::ranges::range_value_t<Array>, std::complex<R>>
auto as_complex(Array&& array) {
  const std::span given(std::forward<Array>(array));
  using Entry = std::conditional_t<std::is_const_v<typename decltype(given)::element_type>,
                                   const Complex<R>, Complex<R>>;
  return std::span(reinterpret_cast<Entry*>(given.data()), given.size());
}

}  // namespace krait
