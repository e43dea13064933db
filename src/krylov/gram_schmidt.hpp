#pragma once

#include <cstdint>
#include <string_view>

#include <krait/options.hpp>

#include "backend/buffer.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Makes a vector of a basis orthogonal to the earlier ones. The results stay on the device.
template <class T>
class GramSchmidt {
 public:
  using Squares = SumOfSquares<Real<T>>;

  /// `refines` is the default for a second pass.
  GramSchmidt(const Options& options, bool refines);

  void set_up(Device& device, int most_vectors);

  /// Subtracts from basis[count] its projections on the first `count` vectors.
  void orthogonalize(Basis<T>& basis, int count);

  /// The coefficients of the projections, and the norm of the remainder.
  const T* coefficients() const { return coefficients_.data(); }
  Squares* remainder() const { return remainder_.data(); }

  bool is_plain_classical() const { return kind_ == Kind::classical; }
  std::string_view name() const;

 private:
  enum class Kind : std::uint8_t { classical, refined_if_needed, refined, modified };

  void refine(Basis<T>& basis, int count);
  void refine_if_needed(Basis<T>& basis, int count);

  Kind kind_ = Kind::classical;
  Device* device_ = nullptr;
  Buffer<T> coefficients_;
  Buffer<T> corrections_;
  Buffer<Squares> remainder_;
  Buffer<int> skips_refinement_;
};

}  // namespace krait::detail
