#pragma once

// Numbers that advance side by side in SIMD registers, written with the vector types of GCC and
// Clang. Left to itself, a compiler adds up gathered entries one at a time.

#include <array>
#include <cstring>
#include <utility>

#include "core/scalar.hpp"

namespace krait::detail::cpu {

/// Every x86-64 and AArch64 processor has such registers. Loads limit a sparse product, so wider
/// ones gain little.
inline constexpr int register_bytes = 16;

/// The scalars in one register. A complex number goes alone.
template <class T>
struct Register {
  using Type = T;
};

template <>
struct Register<float> {
  using Type [[gnu::vector_size(register_bytes)]] = float;
};

template <>
struct Register<double> {
  using Type [[gnu::vector_size(register_bytes)]] = double;
};

/// `Count` scalars, which start as zeros, in whole registers. Each function is always inlined, so
/// that it gets its caller's instruction set.
template <class T, int Count>
class Lanes {
  using Pack = Register<T>::Type;
  static constexpr int per_pack = is_complex<T> ? 1 : register_bytes / sizeof(T);
  static constexpr int packs = (Count + per_pack - 1) / per_pack;

 public:
  /// Reads on to the end of the last register, which may lie past `Count` entries.
  [[gnu::always_inline]] static Lanes load(const T* entries) {
    Lanes lanes;
#pragma GCC unroll 8
    for (int k = 0; k < packs; ++k)
      std::memcpy(&lanes.packs_[k], entries + (k * per_pack), sizeof(Pack));
    return lanes;
  }

  /// Lane k gets entry(k). Separate loads fill a register sooner than a gather instruction does.
  template <class Entry>
  [[gnu::always_inline]] static Lanes gather(const Entry& entry) {
    Lanes lanes;
#pragma GCC unroll 8
    for (int k = 0; k < packs; ++k)
      lanes.packs_[k] = pack_of(entry, k * per_pack, std::make_integer_sequence<int, per_pack>());
    return lanes;
  }

  [[gnu::always_inline]] void add_product(const Lanes& left, const Lanes& right) {
#pragma GCC unroll 8
    for (int k = 0; k < packs; ++k) packs_[k] += left.packs_[k] * right.packs_[k];
  }

  [[gnu::always_inline]] void add_product(const Lanes& left, T right) {
#pragma GCC unroll 8
    for (int k = 0; k < packs; ++k) packs_[k] += left.packs_[k] * right;
  }

  [[gnu::always_inline]] T operator[](int lane) const {
    if constexpr (per_pack == 1) {
      return packs_[lane];
    } else {
      return packs_[lane / per_pack][lane % per_pack];
    }
  }

  [[gnu::always_inline]] T sum() const {
    T sum = (*this)[0];
#pragma GCC unroll 8
    for (int lane = 1; lane < Count; ++lane) sum += (*this)[lane];
    return sum;
  }

 private:
  template <class Entry, int... Lane>
  [[gnu::always_inline]] static Pack pack_of(const Entry& entry, int first,
                                             std::integer_sequence<int, Lane...> /*lanes*/) {
    return Pack{(first + Lane < Count ? T(entry(first + Lane)) : T{})...};
  }

  std::array<Pack, packs> packs_{};
};

}  // namespace krait::detail::cpu
