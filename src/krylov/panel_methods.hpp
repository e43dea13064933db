#pragma once

// Methods that solve for all columns of a panel in step. Each column has its own coefficients and
// its own test, and so takes the iterations that it would by itself.

#include <algorithm>
#include <functional>
#include <vector>

#include "krylov/convergence_test.hpp"
#include "krylov/system.hpp"
#include "vector/panel.hpp"

namespace krait::detail {

template <class T>
struct PanelSystem {
  const SparseMatrix<T>& matrix;
  const T* diagonal;  // B is this, or else `map`, or else the identity
  PanelMap<T> map;
  Side side;
  Norm norm;
  const Panel<T>& b;
  Panel<T>& x;
  bool starts_at_zero;

  bool has(Side where) const { return side == where && (diagonal != nullptr || map); }

  /// z = B r
  void precondition(const Panel<T>& r, Panel<T>& z) const {
    const Event event(r.device(), "PCApply");
    map ? map(r, z) : z.assign(r, diagonal);
  }

  /// r = b - A x
  void true_residual(Panel<T>& r, bool is_at_zero) const {
    is_at_zero ? r.assign(b) : matrix.apply_to_panel(x, r, {.scale = -1, .b = b.data()});
  }
};

/// The convergence tests of a panel's columns. They are on the host, since an iteration with so
/// many vectors takes long beside a wait for the device.
class PanelTests {
 public:
  PanelTests(const Device& device, const StoppingCriteria& criteria)
      : device_(&device), criteria_(criteria) {}

  void leave_out(int column) { states_[column].stopped = 1; }

  /// Calls step(column, test) for each column that has not ended.
  template <class Step>
  void each(int iteration, const Step& step) {
    for (int j = 0; j < panel_width; ++j) {
      if (states_[j].stopped != 0) continue;
      iterations_[j] = iteration;
      step(j, ConvergenceTest{criteria_, iteration, &states_[j], &results_[j]});
    }
  }

  bool keep_going() const {
    if (device_->interruption) device_->interruption();
    return std::ranges::any_of(states_, [](const auto& state) { return state.stopped == 0; });
  }

  int max_iterations() const { return criteria_.max_iterations; }

  /// The norm that its tolerances are relative to.
  double reference(int column) const { return states_[column].reference; }

  SolveResult result(int column) const {
    return {.reason = static_cast<LinearReason>(results_[column].reason),
            .iterations = iterations_[column],
            .residual_norm = results_[column].norm};
  }

 private:
  const Device* device_;
  StoppingCriteria criteria_;
  PerColumn<ConvergenceTest::State> states_{};
  PerColumn<TestResult> results_{};
  PerColumn<int> iterations_{};
};

template <class T>
using PanelMethod = std::function<void(const PanelSystem<T>&, PanelTests&)>;

template <class T>
void cg_on_panel(const PanelSystem<T>& system, PanelTests& tests);

template <class T>
void gmres_on_panel(const PanelSystem<T>& system, PanelTests& tests, int restart);

/// Iteration k of a method whose polynomial is fixed beforehand: d = keep d + take B r, x += d.
struct StepWeights {
  double keep;
  double take;
};

/// Such iterations, where B is a diagonal. It refers to the matrix and to that.
template <class T>
PanelSmoother<T> jacobi_steps_on_panels(const SparseMatrix<T>& matrix, const Vector<T>& diagonal,
                                        std::vector<StepWeights> steps);

/// Step k of those as a product's epilogue, whose y is the iterate before x.
template <class T>
Epilogue<T> jacobi_epilogue(StepWeights weights, const T* diagonal, const T* b, bool was_zero) {
  return {.scale = static_cast<Real<T>>(-weights.take),
          .diagonal = diagonal,
          .b = b,
          .x_weight = static_cast<Real<T>>(1 + weights.keep),
          .y_weight = static_cast<Real<T>>(was_zero ? 0 : -weights.keep)};
}

}  // namespace krait::detail
