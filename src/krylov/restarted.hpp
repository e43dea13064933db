#pragma once

#include <memory>

#include "krylov/gmres.hpp"
#include "krylov/least_squares.hpp"
#include "krylov/method.hpp"
#include "vector/basis.hpp"

namespace krait::detail {

/// The base of all kinds of GMRES for a vector.
template <class T>
class Restarted : public Method<T> {
 public:
  Restarted(const Options& options, const MethodDefaults& defaults);

  void set_up(const RowLayout& layout) override;
  void iterate(const System<T>& system, ConvergenceControl& stop) override;
  void add_pending(const System<T>& system, Vector<T>& x) final;
  int vectors() const override { return cycle_ + 3; }

  bool sets_x_itself() const override { return true; }
  bool may_drift(const System<T>& system) const override {
    return system.traits.has_lower_precision && !is_flexible();
  }

  // The steps that gmres.hpp calls.

  /// Called with the number of cycles that the solve has finished.
  virtual void before_cycle(int /*finished*/) {}

  void start_cycle(const System<T>& system, bool x_is_zero, const ConvergenceTest& test);

  /// Given v_0, queues iterations until the cycle or the solve ends.
  virtual void run_cycle(const System<T>& system, ConvergenceControl& stop) = 0;

  /// Returns y, on the device.
  T* solve_least_squares(int columns);

  /// x += the search directions, weighted by y. May overwrite y.
  virtual void add_directions(const System<T>& /*system*/, Vector<T>& x, int columns, T* y) {
    basis().add_to(x, {0, columns}, y);
  }

  /// Whether the search directions include a right preconditioner already.
  virtual bool is_flexible() const { return false; }

  int cycle() const { return cycle_; }  // the restart, or the limit of iterations if that is less
  Vector<T>& work() { return space_->work; }
  Vector<T>& correction() { return space_->correction; }

 protected:
  using Squares = SumOfSquares<Real<T>>;

  /// The fraction of its first residual that a cycle can reach, in a solve that may_drift().
  virtual Real<T> attainable_reduction() const { return epsilon<float>; }

  /// The size of basis().
  virtual int basis_vectors() const { return cycle_ + 1; }

  /// Divides v_j by `length`. In the same kernel, one thread appends h[0..j) and `length` to H as a
  /// column, and tests the residual.
  void normalize_and_test(int j, const T* h, const Squares* length, const ConvergenceTest& test);

  template <class Arnoldi>
  void run_one_pass_cycle(Arnoldi& arnoldi, const System<T>& system, ConvergenceControl& stop) {
    for (int j = 1; j <= cycle_ && stop.keep_going(); ++j) {
      if (j == 1) arnoldi.start(system, basis()[0]);
      arnoldi.iterate(system, j, least_squares(), arnoldi_test(stop, j, cycle_));
    }
  }

  int restart() const { return restart_; }
  Basis<T>& basis() { return space_->basis; }
  LeastSquares<T> least_squares() const { return space_->problem.first(attainable_reduction_); }

 private:
  struct Workspace {
    Basis<T> basis;
    LeastSquaresStore<T> problem;
    Buffer<Squares> norm;
    Vector<T> work;
    Vector<T> correction;
    Vector<T> residual;  // kept only for a test that is left open
  };

  int restart_;
  int cycle_;
  Real<T> attainable_reduction_ = 0;
  const ConvergenceControl* stop_ = nullptr;  // of the latest solve
  std::unique_ptr<Workspace> space_;
};

}  // namespace krait::detail
