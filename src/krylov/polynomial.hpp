#pragma once

#include <utility>

#include "krylov/short_recurrence.hpp"

namespace krait::detail {

/// Iteration k of a method whose polynomial is fixed beforehand: d = keep d + take B r, x += d.
struct StepWeights {
  double keep;
  double take;
};

template <class T>
void weighted_step(StepWeights weights, const Vector<T>& preconditioned, Vector<T>& direction,
                   Vector<T>& solution) {
  const auto keep = static_cast<Real<T>>(weights.keep);
  const auto take = static_cast<Real<T>>(weights.take);
  const T* z = reading(preconditioned);
  T* d = updating(direction);
  T* x = updating(solution);
  pass(solution, {"VecAXPBYCZ", 4, keep == 0 ? 4.0 : 5.0}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      d[i] = keep == 0 ? take * z[i] : (keep * d[i]) + (take * z[i]);
      x[i] += d[i];
    }
  });
}

/// x = take D b
template <class T>
void first_jacobi_step(double take, const Vector<T>& diagonal, const Vector<T>& right_side,
                       Vector<T>& solution) {
  const auto scale = static_cast<Real<T>>(take);
  const T* d = reading(diagonal);
  const T* b = reading(right_side);
  T* x = writing(solution);
  pass(solution, {"VecPointwiseMult", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) x[i] = scale * d[i] * b[i];
  });
}

template <class T>
void first_jacobi_step(double take, const Vector<T>& diagonal, const Panel<T>& b, Panel<T>& x) {
  x.assign(b, reading(diagonal), static_cast<Real<T>>(take));
}

/// The base of Richardson's and Chebyshev's methods, which sum only for the convergence test.
template <class T>
class Polynomial : public ShortRecurrence<T, Real<T>, 2> {
 public:
  void set_up(const RowLayout& layout) override {
    ShortRecurrence<T, Real<T>, 2>::set_up(layout);
    this->workspace().front() = scratch_vector<T>(layout);
  }

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, d] = this->workspace();
    // Returns B r, if the test has needed it.
    const auto test_residual = [&](const Vector<T>& residual,
                                   const ConvergenceTest& test) -> const Vector<T>* {
      const Vector<T>& tested = system.tested_form_of(residual, this->work());
      system.norm == Norm::none ? stop.count(test) : test_norm(tested, test);
      return system.norm == Norm::preconditioned ? &tested : nullptr;
    };

    if (!system.starts_at_zero && system.norm != Norm::none && stop.needs_reference())
      test_residual(system.b, stop.reference_test());
    system.first_true_residual(r);
    const Vector<T>* z = test_residual(r, stop.repeated_test());
    for (int k = 0; stop.keep_going(); ++k) {
      weighted_step(weights(k), z != nullptr ? *z : system.preconditioned(r, this->work()), d,
                    system.x);
      system.true_residual(system.x, r);
      test_residual(r, stop.next_test());
    }
  }

  bool has_fixed_steps() const final { return true; }

  void take_steps(const System<T>& system, int count) final {
    if (system.diagonal() != nullptr && system.matrix.fusable() != nullptr) {
      hand_over(take_jacobi_steps(system, count, this->workspace().front()), system.x);
      return;
    }
    auto& [r, d] = this->workspace();
    for (int k = 0; k < count; ++k) {
      const bool at_zero = k == 0 && system.starts_at_zero;
      at_zero ? system.x.fill(T{}) : system.true_residual(system.x, r);
      weighted_step(weights(k), system.preconditioned(at_zero ? system.b : r, this->work()), d,
                    system.x);
    }
  }

  void take_steps_on_panel(const PanelSystem<T>& system, int count, Panel<T>& work) final {
    if (&take_jacobi_steps(system, count, work) == &work) std::swap(system.x, work);
  }

 protected:
  /// Called with k = 0, 1, 2, ... in each solve.
  virtual StepWeights weights(int k) = 0;

 private:
  /// Polynomial smoothing with a diagonal B, at one product a step. Since d = x - the previous x,
  /// each iterate overwrites the one before last. Returns system.x or `work`, whichever has the
  /// last.
  template <class V>
  V& take_jacobi_steps(const System<T, V>& system, int count, V& work) {
    const Vector<T>& diagonal = *system.diagonal();
    V* x = &system.x;
    V* previous = &work;
    if (system.starts_at_zero) {
      if (count % 2 == 0) std::swap(x, previous);
      first_jacobi_step(weights(0).take, diagonal, system.b, *x);
    }
    for (int k = system.starts_at_zero ? 1 : 0; k < count; ++k) {
      const auto [keep, take] = weights(k);
      const bool previous_is_zero = k == 1 && system.starts_at_zero;
      const Epilogue<T> step{.scale = static_cast<Real<T>>(-take),
                             .diagonal = reading(diagonal),
                             .b = reading(system.b),
                             .x_weight = static_cast<Real<T>>(1 + keep),
                             .y_weight = static_cast<Real<T>>(previous_is_zero ? 0 : -keep)};
      apply_matrix(*system.matrix.fusable(), *x, step, *previous);
      std::swap(x, previous);
    }
    return *x;
  }
};

}  // namespace krait::detail
