#pragma once

#include <memory>
#include <string>

#include "precond/triangular_factor.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// How -pc_factor_solve_type has the factors applied.
struct SolveSettings {
  explicit SolveSettings(const Options& options);

  bool is_exact() const { return type == "exact"; }
  void describe(Section& section) const;

  std::string type;
  int sweeps = 0;  // after the first guess
  int steps = 1;   // that the pattern of an approximate inverse reaches
};

/// Stands in for the two triangular solves of L U with products, which have no sequential chain
/// (Anzt, Huckle, Braeckle and Dongarra, 2018).
template <class T>
class ApproximateSolves {
 public:
  /// The factors must outlive it. If they are of a Hermitian matrix, so is this operator.
  ApproximateSolves(const RowLayout& rows, const Triangles<T>& factors,
                    const SolveSettings& settings, bool is_hermitian);

  void apply(const Vector<T>& x, Vector<T>& y);

 private:
  /// It has ones on its diagonal.
  struct Factor {
    std::shared_ptr<const SparseMatrix<T>> matrix;
    std::shared_ptr<const SparseMatrix<T>> inverse;  // null for the identity
  };

  Vector<T>& solve(const Factor& factor);

  int sweeps_;
  const T* inverse_pivots_;
  Vector<T> b_;
  Vector<T> x_;
  Vector<T> spare_;
  Factor lower_;
  Factor upper_;
};

}  // namespace krait::detail
