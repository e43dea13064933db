#pragma once

#include <algorithm>

#include "krylov/convergence_control.hpp"
#include "vector/panel.hpp"

namespace krait::detail {

/// ConvergenceControl for a panel. Each column has its own convergence test, and so takes the
/// iterations that it would take alone. The tests run on the host, since an iteration with so many
/// vectors takes long beside a wait for the device.
class PanelTests {
 public:
  /// One iteration's tests of all columns.
  struct Test {
    PanelTests& tests;
    int iteration;

    /// Calls step(column, its ConvergenceTest) for each column whose solve has not ended.
    template <class Step>
    void each(const Step& step) const {
      for (int j = 0; j < panel_width; ++j) {
        if (tests.states_[j].stopped != 0) continue;
        tests.iterations_[j] = iteration;
        step(j, ConvergenceTest{tests.criteria_, iteration, &tests.states_[j], &tests.results_[j]});
        if (iteration == 0) tests.first_norms_[j] = tests.states_[j].norm;
      }
    }
  };

  PanelTests(const Device& device, const StoppingCriteria& criteria)
      : device_(&device), criteria_(criteria) {}

  void leave_out(int column) { states_[column].stopped = 1; }

  bool needs_reference() const { return !criteria_.is_relative_to_first; }
  Test reference_test() { return {*this, ConvergenceTest::of_reference}; }
  Test repeated_test(ConvergenceControl::Shown /*by no monitor*/ = {}) {
    return {*this, iteration_};
  }
  Test next_test(ConvergenceControl::Shown /*by no monitor*/ = {}) { return {*this, ++iteration_}; }

  bool keep_going() const {
    if (device_->interruption) device_->interruption();
    return std::ranges::any_of(states_, [](const auto& state) { return state.stopped == 0; });
  }

  int iteration() const { return iteration_; }

  /// The norm that a column's tolerances are relative to.
  double reference(int column) const { return states_[column].reference; }

  SolveResult result(int column) const {
    return {.reason = static_cast<LinearReason>(results_[column].reason),
            .iterations = iterations_[column],
            .residual_norm = results_[column].norm,
            .first_residual_norm = first_norms_[column]};
  }

 private:
  const Device* device_;
  StoppingCriteria criteria_;
  int iteration_ = 0;
  PerColumn<ConvergenceTest::State> states_{};  // NOLINT(*-enum-default-*): State has its own
  PerColumn<TestResult> results_{};
  PerColumn<int> iterations_{};
  PerColumn<double> first_norms_{};
};

}  // namespace krait::detail
