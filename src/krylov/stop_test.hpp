#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>

#include <krait/linear_solver.hpp>

#include "backend/buffer.hpp"
#include "krylov/judge.hpp"

namespace krait::detail {

/// The host's half of the stop test: it hands out Judges, and reads their verdicts.
///
/// When it runs ahead, it reads each verdict a few iterations late, so the GPU never waits for the
/// host. The launches queued after the last iteration find flag() set, and do nothing.
class StopTest {
 public:
  using Observer = std::function<void(int iteration, double norm)>;

  /// Whether a monitor shows a test's norm.
  enum class Shown : std::uint8_t { always, if_last, never };

  explicit StopTest(Device& device);

  void start(const StopRule& tolerances, bool runs_ahead, Observer observer);

  /// For the residual at x = 0, when the solve starts elsewhere. It gives no verdict.
  Judge judge_reference() const {
    return {.tolerances = tolerances_,
            .iteration = Judge::of_reference,
            .state = state_.data(),
            .verdict = nullptr};
  }

  /// For the first residual, or for one that is computed again.
  Judge judge_again() { return next_judge(Shown::always); }

  /// For the residual after one more iteration.
  Judge judge_iteration(Shown shown = Shown::always) {
    ++iteration_;
    return next_judge(shown);
  }

  /// The last that a judge was handed out for.
  int iteration() const { return iteration_; }

  /// Call it after each judge's kernel has been queued.
  bool keep_going();

  /// Whether the last norm tested is within the tolerances. Waits for the device.
  bool has_met_tolerance() const;

  /// Lets a solve that has ended by meeting a tolerance go on. False if it ended otherwise.
  bool take_back_convergence();

  /// Waits for the verdict that ended the solve.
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

  Judge next_judge(Shown shown);
  void read_until(std::int64_t count);
  Verdict wait_for(int slot);

  Device* device_;
  StopRule tolerances_{};
  Buffer<Judge::State> state_;
  PinnedBuffer<Verdict> verdicts_;
  std::array<Question, slots> questions_{};

  Observer observer_;
  int ahead_ = 0;
  int iteration_ = 0;
  std::int64_t asked_ = 0;
  std::int64_t read_ = 0;
  std::optional<SolveResult> result_;
};

}  // namespace krait::detail
