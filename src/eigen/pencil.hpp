#pragma once

#include <memory>
#include <optional>
#include <span>

#include "eigen/block.hpp"
#include "eigen/probe.hpp"

namespace krait::detail {

/// The operators of A x = value B x as they are during one solve, and any space that x must be
/// orthogonal to. All ranks must call each function together.
///
/// Where the unknowns have mixed units D, the methods see D A D y = value D B D y, with x = D y.
/// All here is of that balanced problem, except a() and b().
template <class T>
class Pencil {
 public:
  using MatrixPointer = std::shared_ptr<const MatrixBase<T>>;

  /// A null `b` stands for the identity. Throws if a product is not finite, or if the problem is
  /// far from Hermitian though `is_hermitian` says that it is.
  Pencil(MatrixPointer a, MatrixPointer b, std::optional<bool> is_hermitian,
         std::span<const Vector<T>> deflated);

  const MatrixPointer& a() const { return a_; }
  const MatrixPointer& b() const { return b_; }
  const MatrixBase<T>& balanced_a() const { return *balanced_a_; }
  const RowLayout& layout() const { return a_->shape().rows; }
  Device& device() const { return device_of(layout()); }
  Communicator& ranks() const { return *runtime_of(layout()).communicator; }

  /// Of the space that the eigenvectors lie in.
  GlobalIndex dimension() const { return layout().size() - deflated_; }

  bool is_stored() const { return is_whole(a_->storage()) && (!b_ || is_whole(b_->storage())); }

  /// Whether both are Hermitian, and B seems to be semidefinite.
  bool is_hermitian() const { return is_hermitian_; }

  /// Lower bounds of the 2-norms, balanced or not, so that no test against them is too lenient.
  double norm_of_a() const { return norm_of_a_; }
  double norm_of_b() const { return norm_of_b_; }

  /// The size of a usual row of A, which a few huge penalties leave as it is.
  double usual_size_of_a() const { return of_a_.usual_size(); }

  /// About the size of the largest eigenvalues.
  double scale() const {
    return usual_size_of_a() > 0 && norm_of_b_ > 0 ? usual_size_of_a() / norm_of_b_ : 1;
  }

  void apply_a(Block<T> x, Block<T> y) const;
  void apply_b(Block<T> x, Block<T> y) const;

  /// Each multiplies by D, or divides by it.
  void multiply_by_units(Vector<T>& x) const;
  void divide_by_units(Vector<T>& x) const;

  /// Makes x B-orthogonal to the deflated space.
  void deflate(Block<T> x) const;

  /// Takes from residuals the forces that hold x to that constraint.
  void deflate_residuals(Block<T> r) const;

  /// B times an orthonormal basis of the deflated space; it may have no vectors.
  Block<T> constraints() const { return block_of(b_y_, deflated_); }

  void fill_with_start(Vector<T>& x, int seed) const { of_a_.fill_with_damped_noise(x, seed); }

 private:
  void set_deflated_space(std::span<const Vector<T>> vectors);

  MatrixPointer a_;
  MatrixPointer b_;
  std::optional<Vector<T>> units_;
  MatrixPointer balanced_a_;
  MatrixPointer balanced_b_;
  Probe<T> of_a_;
  double norm_of_a_;
  double norm_of_b_ = 1;
  bool is_hermitian_ = false;
  int deflated_;
  mutable Basis<T> y_;
  mutable Basis<T> b_y_;
};

}  // namespace krait::detail
