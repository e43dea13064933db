#pragma once

// What -pc_type auto expects each way of solving to cost. Work is as Device::work counts it.

#include <functional>
#include <optional>

#include "matrix/matrix_base.hpp"

namespace krait::detail {

/// An iterative solver's work, in products with the matrix. A digit is a tenfold fall of the
/// residual. All zeros stand for a solver that is too cheap to weigh, or has no rival.
struct Forecast {
  double set_up = 0;
  double iteration = 0;
  double iterations_a_digit = 0;

  double digit() const { return iteration * iterations_a_digit; }
  double products_for(double digits) const { return set_up + (digits * digit()); }
};

/// The work of one rank, for a matrix that must outlive this object. All ranks must call each
/// function together.
class Prices {
 public:
  /// Nothing has a price, and no direct solve is weighed.
  Prices() = default;

  template <class T>
  Prices(const MatrixBase<T>& matrix, bool is_symmetric);

  double of_product() const { return product_; }

  /// Of a direct solve, if the matrix is a mesh's. It is 0 unless the matrix is square and sparse.
  double of_factors() const { return in_plane_ == in_space_ || is_plane() ? in_plane_ : in_space_; }

  /// A lower bound of of_factors(), which takes no look at the mesh.
  double of_factors_at_least() const { return in_plane_; }

  /// The same by a count of the fill, which is less for a circuit and more for a slab. On a CPU,
  /// the first call takes as long as 200 products.
  double of_factors_closely() const;

  /// Whether the mesh's separators are as small as a plane's. The first call takes some products.
  bool is_plane() const;

 private:
  double product_ = 0;
  double in_plane_ = 0;
  double in_space_ = 0;
  std::function<bool()> look_at_mesh_;
  std::function<double()> look_at_fill_;
  mutable std::optional<bool> is_plane_;
  mutable std::optional<double> by_fill_;
};

}  // namespace krait::detail
