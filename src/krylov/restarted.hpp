#pragma once

#include <memory>

#include "krylov/least_squares.hpp"
#include "krylov/method.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// What the kinds of GMRES share. Each cycle builds an orthonormal basis V from the residual, with
/// A V = V H, and x then takes the step in V that leaves the least residual.
template <class T>
class Restarted : public Method<T> {
 public:
  void set_up(const RowLayout& layout) override;
  void iterate(const System<T>& system, ConvergenceControl& stop) final;
  void add_pending(const System<T>& system, Vector<T>& x) final;
  int vectors() const override { return cycle_ + 3; }

  bool may_drift(const System<T>& system) const override {
    return system.traits.has_lower_precision && !is_flexible();
  }

 protected:
  using Squares = SumOfSquares<Real<T>>;

  Restarted(const Options& options, const MethodDefaults& defaults);

  /// Given v_0, queues iterations until the cycle or the solve ends.
  virtual void run_cycle(const System<T>& system, ConvergenceControl& stop) = 0;

  /// Adds the combination y, which it may spoil, of the vectors that x moves along.
  virtual void add_directions(const System<T>& /*system*/, Vector<T>& x, int columns, T* y) {
    basis().add_to(x, {0, columns}, y);
  }

  /// Called before each cycle, with the number that the solve has finished.
  virtual void after_cycles(int /*count*/) {}

  /// Whether those vectors have a right preconditioner in them already.
  virtual bool is_flexible() const { return false; }

  /// The part of its first residual that a cycle can get down to, where it may_drift().
  virtual Real<T> most_gain() const { return epsilon<float>; }

  /// The size of basis().
  virtual int basis_vectors() const { return cycle_ + 1; }

  /// The test of a cycle's iteration j, from 1. A monitor shows a restart's norm, not the
  /// estimate.
  ConvergenceTest test_of(ConvergenceControl& stop, int j) const {
    return stop.next_test(j < cycle_ ? ConvergenceControl::Shown::always
                                     : ConvergenceControl::Shown::if_last);
  }

  /// Divides v_j by `length`. In the same kernel, one thread tests the residual: with the column
  /// of H that is h[0..j) and that length, or if j is 0 at the start of a cycle.
  void normalize_and_test(int j, const T* h, const Squares* length, const ConvergenceTest& test);

  /// A cycle by a OnePassArnoldi.
  template <class Arnoldi>
  void run_cycle_of(Arnoldi& arnoldi, const System<T>& system, ConvergenceControl& stop) {
    for (int j = 1; j <= cycle_ && stop.keep_going(); ++j) {
      if (j == 1) arnoldi.start(system, basis()[0]);
      arnoldi.iterate(system, j, least_squares(), test_of(stop, j));
    }
  }

  int restart() const { return restart_; }
  int cycle() const { return cycle_; }  // the restart, unless the solve must end sooner
  Basis<T>& basis() { return space_->basis; }
  Vector<T>& work() { return space_->work; }
  LeastSquares<T> least_squares() const { return space_->small.first(most_gain_); }

 private:
  struct Workspace {
    Basis<T> basis;
    LeastSquaresStore<T> small;
    Buffer<Squares> norm;
    Vector<T> work;
    Vector<T> step;
  };

  void add_correction(const System<T>& system, int columns, Vector<T>& x);

  int restart_;
  int cycle_;
  Real<T> most_gain_ = 0;
  std::unique_ptr<Workspace> space_;
};

}  // namespace krait::detail
