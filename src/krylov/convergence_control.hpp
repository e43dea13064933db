#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include <krait/linear_solver.hpp>

#include "backend/buffer.hpp"
#include "krylov/convergence_test.hpp"

namespace krait::detail {

/// The host's half of the convergence test: it hands out ConvergenceTests, and reads their results.
///
/// When it runs ahead, it reads each result a few iterations late, so the GPU never waits for the
/// host. The launches queued after the last iteration find flag() set, and do nothing.
class ConvergenceControl {
 public:
  using Observer = std::function<void(int iteration, double norm)>;

  /// Whether a monitor shows a test's norm.
  enum class Shown : std::uint8_t { always, if_last, never };

  explicit ConvergenceControl(Device& device);

  void start(const StoppingCriteria& tolerances, bool runs_ahead, Observer observer);

  /// For the residual at x = 0, when the solve starts elsewhere. It gives no result.
  ConvergenceTest reference_test() const {
    return {.tolerances = tolerances_,
            .iteration = ConvergenceTest::of_reference,
            .state = state_.data(),
            .result = nullptr};
  }

  /// For the first residual, or for one that is computed again.
  ConvergenceTest repeated_test() { return queue_test(Shown::always); }

  /// For the residual after one more iteration.
  ConvergenceTest next_test(Shown shown = Shown::always) {
    ++iteration_;
    return queue_test(shown);
  }

  /// The last that a test was handed out for.
  int iteration() const { return iteration_; }

  /// Call it after each test's kernel has been queued.
  bool keep_going();

  /// Whether the last norm tested is within the tolerances. Waits for the device.
  bool has_met_tolerance() const;

  /// Lets a solve that has ended by meeting a tolerance go on. False if it ended otherwise.
  bool take_back_convergence();

  /// Waits for the result that ended the solve.
  SolveResult finish();

  /// Non-zero on the device once the solve has ended.
  const int* flag() const { return &state_.data()->stopped; }

 private:
  static constexpr int most_ahead = 4;
  static constexpr int slots = most_ahead + 1;

  struct Question {
    int iteration;
    Shown shown;
  };

  ConvergenceTest queue_test(Shown shown);
  void read_until(std::int64_t count);
  TestResult wait_for(int slot);

  Device* device_;
  StoppingCriteria tolerances_{};
  Buffer<ConvergenceTest::State> state_;
  PinnedBuffer<TestResult> results_;
  std::array<Question, slots> questions_{};

  Observer observer_;
  int ahead_ = 0;
  int iteration_ = 0;
  std::int64_t asked_ = 0;
  std::int64_t read_ = 0;
  std::optional<SolveResult> result_;
};

}  // namespace krait::detail
