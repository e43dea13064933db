#pragma once

#include <utility>

#include "krylov/short_recurrence.hpp"

namespace krait::detail {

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

inline void count_iteration(Device& device, const ConvergenceTest& test) {
  once(device, [=] KRAIT_HOST_DEVICE() { test.count(); });
}

/// What Richardson's and Chebyshev's methods share. They sum only for the convergence test.
template <class T>
class Polynomial : public ShortRecurrence<T, Real<T>, 2> {
 public:
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, d] = this->workspace();
    const auto precondition_and_test = [&](const Vector<T>& residual,
                                           const ConvergenceTest& test) -> auto& {
      const Vector<T>& z = system.preconditioned(residual, this->work());
      if (system.norm == Norm::none) {
        count_iteration(device_of(z.layout()), test);
      } else {
        test_norm(system.norm == Norm::preconditioned ? z : residual, test);
      }
      return z;
    };

    if (!system.starts_at_zero && system.norm != Norm::none) {
      precondition_and_test(system.b, stop.reference_test());
    }
    system.first_true_residual(r);
    const Vector<T>& z = precondition_and_test(r, stop.repeated_test());
    for (int k = 0; stop.keep_going(); ++k) {
      weighted_step(weights(k), z, d, system.x);
      system.true_residual(system.x, r);
      precondition_and_test(r, stop.next_test());
    }
  }

  bool has_fixed_steps() const final { return true; }

  void take_steps(const System<T>& system, int count) final {
    if (system.diagonal() != nullptr && system.matrix.fusable() != nullptr) {
      take_jacobi_steps(system, count);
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

  PanelSmoother<T> steps_on_panels(const System<T>& system, int count) final {
    if (system.diagonal() == nullptr || system.matrix.fusable() == nullptr) return {};
    std::vector<StepWeights> steps(count);
    for (int k = 0; k < count; ++k) steps[k] = weights(k);
    return jacobi_steps_on_panels(*system.matrix.fusable(), *system.diagonal(), std::move(steps));
  }

 protected:
  /// Called with k = 0, 1, 2, ... in each solve.
  virtual StepWeights weights(int k) = 0;

 private:
  /// A step is one product. As d is x less the iterate before, the next can take that one's place.
  void take_jacobi_steps(const System<T>& system, int count) {
    Vector<T>* x = &system.x;
    Vector<T>* before = &this->workspace().front();
    if (system.starts_at_zero) {
      if (count % 2 == 0) std::swap(x, before);
      first_jacobi_step(weights(0).take, *system.diagonal(), system.b, *x);
    }
    for (int k = system.starts_at_zero ? 1 : 0; k < count; ++k) {
      const Epilogue<T> step = jacobi_epilogue(weights(k), reading(*system.diagonal()),
                                               reading(system.b), k == 1 && system.starts_at_zero);
      system.matrix.fusable()->apply_with_epilogue(*x, step, *before);
      std::swap(x, before);
    }
    system.x = *x;
  }
};

}  // namespace krait::detail
