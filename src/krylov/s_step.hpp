#pragma once

#include "backend/mailbox.hpp"
#include "krylov/convergence_control.hpp"
#include "krylov/least_squares.hpp"
#include "krylov/system.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// Arnoldi's process in blocks of five iterations, which read the basis twice between them (Bai, Hu
/// and Reichel, 1994). It takes over from the plain process where GMRES converges slowly, since the
/// Krylov vectors are then far from dependent.
///
/// A block makes w_(k+1) = (B A - shift) w_k / scale from the last basis vector, and
/// orthonormalises all five at once. The vectors that were multiplied are Z = V S, with a
/// triangular S. The least-squares problem gets the columns of B A Z, as in flexible GMRES.
class SStepArnoldi {
 public:
  /// Whether its products can be shifted in their own kernel, and its sums fit one.
  static bool suits(const System<double>& system, int cycle);

  /// `basis` has `cycle` + 1 vectors, and must outlive this object.
  SStepArnoldi(Basis<double>& basis, int cycle);

  /// Call it before each cycle. Queues a look at the last one, if any has been `finished`.
  void review(int finished, const LeastSquares<double>& problem);

  /// Whether to run the next cycle. Waits for the review.
  bool takes_next_cycle();

  /// Given v_0, queues iterations until the cycle or the solve ends. A block of nearly dependent
  /// vectors is a breakdown.
  void run_cycle(const System<double>& system, const LeastSquares<double>& problem,
                 ConvergenceControl& stop);

  /// x += Z y
  void add_to(Vector<double>& x, int columns, const double* y) const;

  /// What a cycle was like. A Mailbox takes no negative numbers.
  struct Review {
    double has_ended;     // the solve
    double reduction;     // of the residual
    double cancellation;  // the most that a vector was shortened by Gram-Schmidt
    double spread;        // the largest entry of H's subdiagonal over the least
    double scale;         // their mean
    double shift_up;      // less the next, the mean of H's diagonal
    double shift_down;
  };

 private:
  void orthonormalize(int first, int count);
  Device& device() const { return device_of((*basis_)[0].layout()); }

  Basis<double>* basis_;
  int cycle_;
  bool is_running_ = false;
  bool awaits_review_ = false;
  double shift_ = 0;
  double scale_ = 1;
  Mailbox<Review, 1> reviews_;
  Buffer<double> dots_;
  Buffer<double> weights_;
  Buffer<double> h_;  // a block's columns
  Buffer<double> s_;
  Buffer<double> s_times_y_;
  Buffer<int> has_failed_;
};

}  // namespace krait::detail
