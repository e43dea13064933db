#include "krylov/stop_test.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"

namespace krait::detail {

StopTest::StopTest(Device& device)
    : device_(&device), state_(device, 1), verdicts_(device, slots) {}

void StopTest::start(const StopRule& tolerances, bool runs_ahead, Observer observer) {
  // A solve that an exception cut short may still have judges in the queue.
  if (read_ < asked_ && !result_) device_->synchronize();
  tolerances_ = tolerances;
  observer_ = std::move(observer);
  ahead_ = runs_ahead ? most_ahead : 0;
  iteration_ = 0;
  asked_ = read_ = 0;
  result_.reset();

  Judge::State* state = state_.data();
  once(*device_, [=] KRAIT_HOST_DEVICE() { *state = {}; });
}

Judge StopTest::next_judge(Shown shown) {
  const auto slot = static_cast<int>(asked_++ % slots);
  questions_[slot] = Question{.iteration = iteration_, .shown = shown};
  Verdict* verdict = verdicts_.data() + slot;
  *verdict = Verdict{.norm = Verdict::no_norm, .reason = Verdict::no_reason};
  return {.tolerances = tolerances_,
          .iteration = iteration_,
          .state = state_.data(),
          .verdict = verdict};
}

bool StopTest::keep_going() {
  read_until(iteration_ < tolerances_.max_iterations ? asked_ - ahead_ : asked_);
  return !result_;
}

bool StopTest::has_met_tolerance() const {
  const Judge::State state = fetch(*device_, state_.data());
  return state.norm <= std::max(tolerances_.relative * state.reference, tolerances_.absolute);
}

bool StopTest::take_back_convergence() {
  if (!result_ || !result_->converged() || !tolerances_.apply) return false;
  iteration_ = result_->iterations;
  asked_ = read_;  // the later judges were skipped
  result_.reset();

  const SkipWhen never(*device_, nullptr);
  Judge::State* state = state_.data();
  once(*device_, [=] KRAIT_HOST_DEVICE() { state->stopped = 0; });
  return true;
}

SolveResult StopTest::finish() {
  read_until(asked_);
  if (!result_) throw std::logic_error("a method ended without a reason");
  return *result_;
}

void StopTest::read_until(std::int64_t count) {
  while (read_ < count && !result_) {
    const auto slot = static_cast<int>(read_++ % slots);
    const auto [norm, reason] = wait_for(slot);
    const auto [iteration, shown] = questions_[slot];
    if (reason != Verdict::go_on) {
      result_ = SolveResult{.reason = static_cast<LinearReason>(reason),
                            .iterations = iteration,
                            .residual_norm = norm};
    }
    const bool shows = shown == Shown::always || (shown == Shown::if_last && result_);
    if (observer_ && shows) observer_(iteration, norm);
  }
}

Verdict StopTest::wait_for(int slot) {
  const volatile Verdict& verdict = verdicts_.data()[slot];
  const auto pending = [&] {
    return verdict.norm == Verdict::no_norm || verdict.reason == Verdict::no_reason;
  };

  // A failed kernel never posts, so ask the device now and then. It throws if one has failed.
  constexpr unsigned spins_between_checks = 1U << 16U;
  for (unsigned spins = 1; pending(); ++spins) {
    if (spins % spins_between_checks == 0 && device_->is_idle() && pending()) {
      throw std::logic_error("a method asked for a stop test and never ran it");
    }
  }
  if (device_->has_two_sides()) {
    const Event event(*device_, "KSPConvergedPoll");
    device_->log_copy(Memory::host, sizeof(Verdict));
  }
  return {.norm = verdict.norm, .reason = verdict.reason};
}

}  // namespace krait::detail
