#pragma once

#include <array>

#include "krylov/least_squares.hpp"
#include "krylov/system.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Whether one kernel can do a whole step of OnePassArnoldi on this system: see ArnoldiStep.
template <class T>
bool steps_fuse(const System<T>& system, int cycle);

/// Arnoldi's process with classical Gram-Schmidt, regrouped so that an iteration sums only once.
///
/// A step subtracts from w its projection on the basis, keeps the rest as the next column u, and at
/// once finds the next w = B A u and its dot products. The length of u is one of the same sums, and
/// so comes too late to divide by: the columns are orthogonal, but only roughly of length 1.
template <class T, class Stored>
class OnePassArnoldi {
 public:
  /// `basis` has `cycle` + 1 vectors, and must outlive this object.
  OnePassArnoldi(Basis<T, Stored>& basis, int cycle);

  /// Begins a cycle from `v`, of length 1, which may be the basis's first vector.
  void start(const System<T>& system, const Vector<T>& v);

  /// Iteration j, from 1: gives `problem` its column j - 1.
  void iterate(const System<T>& system, int j, const LeastSquares<T>& problem,
               const ConvergenceTest& test);

  /// x += sum of y[j] v_j, where v_j is column j at length 1. Overwrites y.
  void add_to(Vector<T>& x, int columns, T* y) const;

  /// The scalars of a cycle, on the device.
  struct Scalars {
    T* sums;  // in the order of ArnoldiStep::sums
    T* weights;
    T* h;  // the next column of H, but for its last entry: in two halves, for even and odd steps
    Real<T>* lengths;
    Real<T>* scale;
    SumOfSquares<Real<T>>* last_squares;
    int cycle;
    Real<T> root_of_rows;
  };

  struct AfterStep;  // public, since nvcc forbids private types in a kernel's arguments

 private:
  void fused_step(const System<T>& system, const Vector<T>& w, const AfterStep& after);
  void unfused_step(const System<T>& system, const AfterStep& after);
  Vector<T>& w_after(int j) { return w_[j % 2]; }
  Scalars scalars() const;

  Basis<T, Stored>* basis_;
  int cycle_;
  bool fuses_ = false;
  std::array<Vector<T>, 2> w_;
  Vector<T> work_;
  Buffer<T> sums_;
  Buffer<T> weights_;
  Buffer<T> h_;
  Buffer<Real<T>> lengths_;
  Buffer<Real<T>> scale_;
  Buffer<SumOfSquares<Real<T>>> last_squares_;
};

}  // namespace krait::detail
