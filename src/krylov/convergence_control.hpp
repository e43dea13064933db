#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include <krait/convergence.hpp>

#include "backend/buffer.hpp"
#include "krylov/convergence_test.hpp"

namespace krait::detail {

/// The host's half of the convergence test, which hands out ConvergenceTests and reads their
/// results.
///
/// A host that runs ahead reads each result a few iterations late, so the GPU always has work
/// queued. The launches queued after the last iteration find flag() set, and do nothing.
///
/// The delay depends only on counts of iterations, even if a result has arrived sooner. So
/// ranks whose norms have the same bits leave their loops together, having queued the same calls.
class ConvergenceControl {
 public:
  using Observer = std::function<void(int iteration, double norm)>;

  /// Whether a monitor shows a test's norm.
  enum class Shown : std::uint8_t { always, if_last, never };

  explicit ConvergenceControl(Device& device);

  /// `own_test`, if there is one, sees each norm that is shown, and may end the solve.
  void start(const StoppingCriteria& tolerances, bool runs_ahead, Observer observer,
             ConvergenceFunction own_test = {});

  /// After start(), exactly one of these two clears the device's state: by a launch of its own, or
  /// in the kernels that the caller gives the gate to.
  void clear();
  Gate gate(bool takes_reference);

  /// Whether the gate has ended the solve. Waits for the gate alone.
  bool is_refused();

  /// Called by keep_going(), unless empty.
  std::function<void()> after_test;

  /// Sets the criteria of the tests that are queued from now on.
  void change(const StoppingCriteria& tolerances);

  /// Whether the test that ended the solve was queued before change() was called.
  bool has_ended_by_old_criteria() const { return result_ && read_ <= queued_before_change_; }

  /// Whether a solve that starts from a guess has to queue reference_test().
  bool needs_reference() const { return needs_reference_; }

  /// The test that records the norm at x = 0, for a solve that starts elsewhere. Posts no result.
  ConvergenceTest reference_test() const {
    return {.tolerances = tolerances_,
            .iteration = ConvergenceTest::of_reference,
            .state = state_.data(),
            .result = nullptr};
  }

  /// The test of the first residual, or of a recomputed one.
  ConvergenceTest repeated_test(Shown shown = Shown::always) { return queue_test(shown); }

  /// The test of the residual after one more iteration.
  ConvergenceTest next_test(Shown shown = Shown::always) {
    ++iteration_;
    return queue_test(shown);
  }

  /// The last iteration that a test was handed out for.
  int iteration() const { return iteration_; }

  /// Each queues the ConvergenceTest function of the same name, with arguments from the host.
  void check(const ConvergenceTest& test, double norm);
  void count(const ConvergenceTest& test);
  void end(const ConvergenceTest& test, LinearReason reason);

  /// Whether to queue another iteration. Each test's kernel must have been queued first. A method
  /// that queues several tests `at_once` runs ahead by as many more.
  bool keep_going(int at_once = 1);

  /// Whether the last norm tested is within the tolerances. Waits for the device.
  bool has_met_tolerance() const;

  /// The norm that the tolerances are relative to. Waits for the device.
  double reference() const;

  /// Lets a solve that has ended go on. False if the solve tests no norm.
  bool take_back_end();

  /// Waits for the result that ended the solve.
  SolveResult finish();

  /// The greatest norm that has been read since the start, over the first.
  double rise() const { return first_norm_ > 0 ? peak_norm_ / first_norm_ : 1; }

  /// State::columns at the last test that the host has read.
  int columns() const { return columns_; }

  NormKind norm_kind() const { return tolerances_.norm_kind; }
  bool tests_norm() const { return tolerances_.tests_norm; }
  bool runs_ahead() const { return ahead_ > 0; }

  /// Non-zero on the device once the solve has ended.
  const int* flag() const { return &state_.data()->stopped; }

 private:
  static constexpr int most_ahead = 4;
  static constexpr int most_at_once = 5;
  static constexpr int slots = most_ahead + (2 * most_at_once);

  struct PendingTest {
    int iteration;
    Shown shown;
    std::optional<double> work = {};  // the device's, when the host first asked whether to go on
  };

  ConvergenceTest queue_test(Shown shown);
  int delay() const;
  void note_work();
  void read_until(std::int64_t tests);
  TestResult wait_for(int slot, const char* event_name);

  Device* device_;
  StoppingCriteria tolerances_{};
  Buffer<ConvergenceTest::State> state_;
  PinnedBuffer<TestResult> posted_;
  std::array<PendingTest, slots> pending_{};

  Observer observer_;
  ConvergenceFunction own_test_;
  int ahead_ = 0;
  int iteration_ = 0;
  std::optional<int> expected_;  // the iterations of the solve before
  int columns_ = 0;
  double first_norm_ = 0;
  double peak_norm_ = 0;
  bool needs_reference_ = true;
  bool has_gate_ = false;
  bool is_refused_ = false;
  std::int64_t queued_ = 0;
  std::int64_t read_ = 0;
  std::int64_t queued_before_change_ = 0;
  std::optional<SolveResult> result_;
  std::optional<double> work_at_end_;
};

}  // namespace krait::detail
