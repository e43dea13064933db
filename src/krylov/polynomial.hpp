#pragma once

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

/// The same for z = diagonal (b - product), in one pass. With no product, x starts at zero.
template <class T>
void jacobi_step(StepWeights weights, const Vector<T>& diagonal, const Vector<T>& right_side,
                 const Vector<T>* product, Vector<T>& direction, Vector<T>& solution) {
  const auto keep = static_cast<Real<T>>(weights.keep);
  const auto take = static_cast<Real<T>>(weights.take);
  const T* scale = reading(diagonal);
  const T* b = reading(right_side);
  const T* ax = product != nullptr ? reading(*product) : nullptr;
  T* d = updating(direction);
  T* x = product != nullptr ? updating(solution) : writing(solution);
  if (product == nullptr) {
    pass(solution, {"KSPJacobiStep", 2, 4}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      for (const Index i : rows) x[i] = d[i] = take * scale[i] * b[i];
    });
    return;
  }
  pass(solution, {"KSPJacobiStep", 6, keep == 0 ? 6.0 : 7.0},
       [=] KRAIT_HOST_DEVICE(IndexRange rows) {
         for (const Index i : rows) {
           const T step = take * scale[i] * (b[i] - ax[i]);
           d[i] = keep == 0 ? step : (keep * d[i]) + step;
           x[i] += d[i];
         }
       });
}

inline void count_iteration(Device& device, const Judge& judge) {
  once(device, [=] KRAIT_HOST_DEVICE() { judge.count(); });
}

/// What Richardson's and Chebyshev's methods share. They sum only for the stop test.
template <class T>
class Polynomial : public ShortRecurrence<T, char, 2> {
 public:
  void iterate(const System<T>& system, StopTest& stop) final {
    auto& [r, d] = this->workspace();
    const auto precondition_and_test = [&](const Vector<T>& residual, const Judge& judge) -> auto& {
      const Vector<T>& z = system.preconditioned(residual, this->work());
      if (system.norm == Norm::none) {
        count_iteration(device_of(z.layout()), judge);
      } else {
        test_norm(system.norm == Norm::preconditioned ? z : residual, judge);
      }
      return z;
    };

    if (!system.starts_at_zero && system.norm != Norm::none) {
      precondition_and_test(system.b, stop.judge_reference());
    }
    system.first_true_residual(r);
    const Vector<T>& z = precondition_and_test(r, stop.judge_again());
    for (int k = 0; stop.keep_going(); ++k) {
      weighted_step(weights(k), z, d, system.x);
      system.true_residual(system.x, r);
      precondition_and_test(r, stop.judge_iteration());
    }
  }

  bool has_fixed_steps() const final { return true; }

  void take_steps(const System<T>& system, int count) final {
    auto& [r, d] = this->workspace();
    const Vector<T>* diagonal =
        system.null_space == nullptr ? system.preconditioner.as_diagonal() : nullptr;
    for (int k = 0; k < count; ++k) {
      const bool at_zero = k == 0 && system.starts_at_zero;
      if (diagonal != nullptr) {
        if (!at_zero) system.matrix.apply(system.x, r);
        jacobi_step(weights(k), *diagonal, system.b, at_zero ? nullptr : &r, d, system.x);
      } else {
        at_zero ? system.x.fill(T{}) : system.true_residual(system.x, r);
        weighted_step(weights(k), system.preconditioned(at_zero ? system.b : r, this->work()), d,
                      system.x);
      }
    }
  }

 protected:
  /// Called with k = 0, 1, 2, ... in each solve.
  virtual StepWeights weights(int k) = 0;
};

}  // namespace krait::detail
