#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>

#include <krait/complex.hpp>

// Each expands `X(T)` for the scalar types of its kind that the library is built for. That of the
// basis expands `X(T, Stored)`, with each type that a Krylov basis of T may be stored in.
#define KRAIT_FOR_EACH_REAL(X) X(double) X(float)
#define KRAIT_FOR_EACH_REAL_BASIS(X) X(double, double) X(double, float) X(float, float)
#if KRAIT_WITH_COMPLEX
#define KRAIT_FOR_EACH_SCALAR(X) KRAIT_FOR_EACH_REAL(X) X(Complex<double>) X(Complex<float>)
#define KRAIT_FOR_EACH_DOUBLE(X) X(double) X(Complex<double>)
#define KRAIT_FOR_EACH_BASIS(X)       \
  KRAIT_FOR_EACH_REAL_BASIS(X)        \
  X(Complex<double>, Complex<double>) \
  X(Complex<double>, Complex<float>) X(Complex<float>, Complex<float>)
#define KRAIT_IF_COMPLEX(...) __VA_ARGS__
#else
#define KRAIT_FOR_EACH_SCALAR(X) KRAIT_FOR_EACH_REAL(X)
#define KRAIT_FOR_EACH_DOUBLE(X) X(double)
#define KRAIT_FOR_EACH_BASIS(X) KRAIT_FOR_EACH_REAL_BASIS(X)
#define KRAIT_IF_COMPLEX(...)
#endif

// These instantiate `name<T>` for each scalar. A function must have no overloads.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a template
#define KRAIT_INSTANTIATE_CLASS(name) \
  template class name<double>;        \
  template class name<float>;         \
  KRAIT_IF_COMPLEX(template class name<Complex<double>>; template class name<Complex<float>>;)
#define KRAIT_INSTANTIATE_ONE(name, T) template decltype(name<T>) name<T>;
#define KRAIT_INSTANTIATE_FUNCTION(name)                        \
  KRAIT_INSTANTIATE_ONE(name, double)                           \
  KRAIT_INSTANTIATE_ONE(name, float)                            \
  KRAIT_IF_COMPLEX(KRAIT_INSTANTIATE_ONE(name, Complex<double>) \
                       KRAIT_INSTANTIATE_ONE(name, Complex<float>))
// NOLINTEND(bugprone-macro-parentheses)

namespace krait::detail {

template <class T>
inline constexpr bool is_complex = !std::is_same_v<T, Real<T>>;

template <class T>
inline constexpr bool is_single = std::is_same_v<Real<T>, float>;

/// The same kind of scalar in single precision.
template <class T>
using Single = std::conditional_t<is_complex<T>, Complex<float>, float>;

/// The same kind of scalar in double precision.
template <class T>
using Double = std::conditional_t<is_complex<T>, Complex<double>, double>;

/// The same kind of scalar in double precision if T is single, and in single if T is double.
template <class T>
using OtherPrecision = std::conditional_t<is_single<T>, Double<T>, Single<T>>;

/// The one of four things that is for T, in the order of BLAS's letters s, d, c and z.
template <class T, class... Each>
constexpr auto for_scalar(Each... each) {
  return std::get<(is_complex<T> ? 2 : 0) + (is_single<T> ? 0 : 1)>(std::tuple(each...));
}

/// As a program writes it.
template <class T>
constexpr const char* scalar_name() {
  return for_scalar<T>("float", "double", "Complex<float>", "Complex<double>");
}

template <class T>
KRAIT_HOST_DEVICE T conjugate(T x) {
  if constexpr (is_complex<T>) x = conj(x);
  return x;
}

template <class T>
KRAIT_HOST_DEVICE Real<T> real_part(T x) {
  return Complex<Real<T>>(x).real();
}

template <class T>
KRAIT_HOST_DEVICE Real<T> imaginary_part(T x) {
  return Complex<Real<T>>(x).imag();
}

template <class T>
KRAIT_HOST_DEVICE Real<T> magnitude(T x) {
  using std::abs;
  return abs(x);
}

/// At most 1.42 times the magnitude, and far cheaper for a complex number.
template <class T>
KRAIT_HOST_DEVICE Real<T> rough_magnitude(T x) {
  return magnitude(real_part(x)) + magnitude(imaginary_part(x));
}

template <class T>
KRAIT_HOST_DEVICE Real<T> squared_magnitude(T x) {
  return real_part(conjugate(x) * x);
}

template <class T>
inline constexpr Real<T> epsilon = std::numeric_limits<Real<T>>::epsilon();

/// The flops in `count` operations on scalars of type T. As in PETSc, a complex one is four.
template <class T>
constexpr double flops_of(double count) {
  return is_complex<T> ? 4 * count : count;
}

/// Bits that look random, and are the same for the same number.
KRAIT_HOST_DEVICE inline std::uint64_t scramble(std::uint64_t number) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t bits = (number + 1) * golden_ratio;
  return (bits ^ (bits >> 32U)) * golden_ratio;
}

/// The square of a 2-norm, kept in three ranges so that it neither overflows nor underflows
/// (Blue's method). Partial sums add part by part, across threads and across ranks.
template <class R>
struct SumOfSquares {
  static constexpr bool is_double = std::is_same_v<R, double>;
  static constexpr R small_below = static_cast<R>(is_double ? 0x1p-480 : 0x1p-50);
  static constexpr R large_above = static_cast<R>(is_double ? 0x1p+480 : 0x1p+40);
  static constexpr R rescale = static_cast<R>(is_double ? 0x1p+600 : 0x1p+90);

  R small = 0;  // times rescale squared
  R medium = 0;
  R large = 0;  // over rescale squared

  KRAIT_HOST_DEVICE void add(Complex<R> entry) {
    add(entry.real());
    add(entry.imag());
  }

  KRAIT_HOST_DEVICE void add(R entry) {
    const R size = magnitude(entry);
    if (size > large_above) {
      large += squared_magnitude(size * (1 / rescale));
    } else if (size < small_below) {
      small += squared_magnitude(size * rescale);
    } else {
      medium += size * size;  // a NaN lands here
    }
  }

  KRAIT_HOST_DEVICE SumOfSquares operator+(const SumOfSquares& other) const {
    return {small + other.small, medium + other.medium, large + other.large};
  }

  KRAIT_HOST_DEVICE R root() const {
    if (large > 0) return std::sqrt(large + (medium / rescale / rescale)) * rescale;
    if (medium == 0) return std::sqrt(small) / rescale;
    return std::sqrt(medium + (small / rescale / rescale));
  }
};

}  // namespace krait::detail
