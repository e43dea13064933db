#include "krylov/convergence_control.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"

namespace krait::detail {

ConvergenceControl::ConvergenceControl(Device& device)
    : device_(&device), state_(device, 1), results_(device, slots) {}

void ConvergenceControl::start(const StoppingCriteria& tolerances, bool runs_ahead,
                               Observer observer) {
  // A solve that an exception cut short may still have tests in the queue.
  if (read_ < asked_ && !result_) device_->synchronize();
  tolerances_ = tolerances;
  observer_ = std::move(observer);
  ahead_ = runs_ahead ? most_ahead : 0;
  iteration_ = 0;
  asked_ = read_ = 0;
  result_.reset();

  ConvergenceTest::State* state = state_.data();
  once(*device_, [=] KRAIT_HOST_DEVICE() { *state = {}; });
}

ConvergenceTest ConvergenceControl::queue_test(Shown shown) {
  const auto slot = static_cast<int>(asked_++ % slots);
  questions_[slot] = Question{.iteration = iteration_, .shown = shown};
  TestResult* result = results_.data() + slot;
  *result = TestResult{.norm = TestResult::no_norm, .reason = TestResult::no_reason};
  return {
      .tolerances = tolerances_, .iteration = iteration_, .state = state_.data(), .result = result};
}

bool ConvergenceControl::keep_going() {
  read_until(iteration_ < tolerances_.max_iterations ? asked_ - ahead_ : asked_);
  return !result_;
}

bool ConvergenceControl::has_met_tolerance() const {
  const ConvergenceTest::State state = fetch(*device_, state_.data());
  return state.norm <= std::max(tolerances_.relative * state.reference, tolerances_.absolute);
}

bool ConvergenceControl::take_back_convergence() {
  if (!result_ || !result_->converged() || !tolerances_.tests_norm) return false;
  iteration_ = result_->iterations;
  asked_ = read_;  // the later tests were skipped
  result_.reset();

  const SkipWhen never(*device_, nullptr);
  ConvergenceTest::State* state = state_.data();
  once(*device_, [=] KRAIT_HOST_DEVICE() { state->stopped = 0; });
  return true;
}

SolveResult ConvergenceControl::finish() {
  read_until(asked_);
  if (!result_) throw std::logic_error("a method ended without a reason");
  return *result_;
}

void ConvergenceControl::read_until(std::int64_t count) {
  while (read_ < count && !result_) {
    const auto slot = static_cast<int>(read_++ % slots);
    const auto [norm, reason] = wait_for(slot);
    const auto [iteration, shown] = questions_[slot];
    if (reason != TestResult::go_on) {
      result_ = SolveResult{.reason = static_cast<LinearReason>(reason),
                            .iterations = iteration,
                            .residual_norm = norm};
    }
    const bool shows = shown == Shown::always || (shown == Shown::if_last && result_);
    if (observer_ && shows) observer_(iteration, norm);
  }
}

TestResult ConvergenceControl::wait_for(int slot) {
  const volatile TestResult& result = results_.data()[slot];
  const auto pending = [&] {
    return result.norm == TestResult::no_norm || result.reason == TestResult::no_reason;
  };

  // A failed kernel never posts, so ask the device now and then. It throws if one has failed.
  constexpr unsigned spins_between_checks = 1U << 16U;
  for (unsigned spins = 1; pending(); ++spins) {
    if (spins % spins_between_checks == 0 && device_->is_idle() && pending()) {
      throw std::logic_error("a method asked for a convergence test and never ran it");
    }
  }
  if (device_->has_two_sides()) {
    const Event event(*device_, "KSPConvergedPoll");
    device_->log_copy(Memory::host, sizeof(TestResult));
  }
  return {.norm = result.norm, .reason = result.reason};
}

}  // namespace krait::detail
