#pragma once

#include <cstdint>
#include <string_view>

#include <krait/options.hpp>

#include "backend/buffer.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

enum class GramSchmidtKind : std::uint8_t { classical, refined_if_needed, refined, modified };

GramSchmidtKind read_gram_schmidt_kind(const Options& options);
std::string_view describe(GramSchmidtKind kind);

/// Makes a vector of a basis orthogonal to those before it. The results stay on the device.
template <class T>
class GramSchmidt {
 public:
  using Squares = SumOfSquares<Real<T>>;

  GramSchmidt(Device& device, GramSchmidtKind kind, int most_vectors);

  /// Takes from basis[count] its parts along the `count` vectors before it.
  void orthogonalize(Basis<T>& basis, int count);

  /// The sizes of those parts, and the norm of what is left.
  const T* parts() const { return parts_.data(); }
  Squares* remainder() const { return remainder_.data(); }

 private:
  void refine(Basis<T>& basis, int count);
  void refine_if_needed(Basis<T>& basis, int count);

  Device* device_;
  GramSchmidtKind kind_;
  Buffer<T> parts_;
  Buffer<T> corrections_;
  Buffer<Squares> remainder_;
  Buffer<int> needless_;
};

}  // namespace krait::detail
