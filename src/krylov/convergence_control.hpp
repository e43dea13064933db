#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include <krait/convergence.hpp>

#include "backend/buffer.hpp"
#include "krylov/convergence_test.hpp"

namespace krait::detail {

/// The host's half of the convergence test: it hands out ConvergenceTests, and reads their results.
///
/// When it runs ahead, it reads each result a few iterations late, so the GPU never waits for the
/// host. The launches queued after the last iteration find flag() set, and do nothing.
///
/// It reads a result a fixed number of tests late, and never sooner because that has arrived. So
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

  /// If it is set, keep_going() calls it.
  std::function<void()> after_test;

  /// For the tests that are queued from now on.
  void change(const StoppingCriteria& tolerances);

  /// Whether the test that ended the solve was queued before change() was called.
  bool has_ended_by_old_criteria() const { return result_ && read_ <= queued_before_change_; }

  /// For the residual at x = 0, when the solve starts elsewhere. It gives no result.
  ConvergenceTest reference_test() const {
    return {.tolerances = tolerances_,
            .iteration = ConvergenceTest::of_reference,
            .state = state_.data(),
            .result = nullptr};
  }

  /// For the first residual, or for one that is computed again.
  ConvergenceTest repeated_test(Shown shown = Shown::always) { return queue_test(shown); }

  /// For the residual after one more iteration.
  ConvergenceTest next_test(Shown shown = Shown::always) {
    ++iteration_;
    return queue_test(shown);
  }

  /// The last iteration that a test was handed out for.
  int iteration() const { return iteration_; }

  /// Queues a test of a norm that the host knows.
  void check(const ConvergenceTest& test, double norm);

  /// Queues the end of the solve.
  void end(const ConvergenceTest& test, LinearReason reason);

  /// Call it after each test's kernel has been queued.
  bool keep_going();

  /// Whether the last norm tested is within the tolerances. Waits for the device.
  bool has_met_tolerance() const;

  /// The norm that the tolerances are relative to. Waits for the device.
  double reference() const;

  /// Lets a solve that has ended go on. False if it tests no norm.
  bool take_back_end();

  /// Waits for the result that ended the solve.
  SolveResult finish();

  bool runs_ahead() const { return ahead_ > 0; }

  /// Non-zero on the device once the solve has ended.
  const int* flag() const { return &state_.data()->stopped; }

 private:
  static constexpr int most_ahead = 4;
  static constexpr int slots = most_ahead + 1;

  struct PendingTest {
    int iteration;
    Shown shown;
  };

  ConvergenceTest queue_test(Shown shown);
  void read_until(std::int64_t count);
  TestResult wait_for(int slot);

  Device* device_;
  StoppingCriteria tolerances_{};
  Buffer<ConvergenceTest::State> state_;
  PinnedBuffer<TestResult> posted_;
  std::array<PendingTest, slots> pending_{};

  Observer observer_;
  ConvergenceFunction own_test_;
  int ahead_ = 0;
  int iteration_ = 0;
  std::int64_t queued_ = 0;
  std::int64_t read_ = 0;
  std::int64_t queued_before_change_ = 0;
  std::optional<SolveResult> result_;
};

}  // namespace krait::detail
