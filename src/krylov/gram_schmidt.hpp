#pragma once

#include <cstdint>
#include <string_view>

#include <krait/options.hpp>

#include "backend/buffer.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Makes a vector of a basis orthogonal to those before it. The results stay on the device.
template <class T>
class GramSchmidt {
 public:
  using Squares = SumOfSquares<Real<T>>;

  explicit GramSchmidt(const Options& options);

  void set_up(Device& device, int most_vectors);

  /// Takes from basis[count] its parts along the `count` vectors before it.
  void orthogonalize(Basis<T>& basis, int count);

  /// The sizes of those parts, and the norm of what is left.
  const T* parts() const { return parts_.data(); }
  Squares* remainder() const { return remainder_.data(); }

  bool is_plain_classical() const { return kind_ == Kind::classical; }
  std::string_view name() const;

 private:
  enum class Kind : std::uint8_t { classical, refined_if_needed, refined, modified };

  void refine(Basis<T>& basis, int count);
  void refine_if_needed(Basis<T>& basis, int count);

  Kind kind_ = Kind::classical;
  Device* device_ = nullptr;
  Buffer<T> parts_;
  Buffer<T> corrections_;
  Buffer<Squares> remainder_;
  Buffer<int> needless_;
};

}  // namespace krait::detail
