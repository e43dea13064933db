#include "krylov/convergence_control.hpp"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "backend/mailbox.hpp"

namespace krait::detail {

ConvergenceControl::ConvergenceControl(Device& device)
    : device_(&device), state_(device, 1), posted_(device, slots) {}

void ConvergenceControl::start(const StoppingCriteria& tolerances, bool runs_ahead,
                               Observer observer, ConvergenceFunction own_test) {
  // A solve that an exception cut short may still have tests in the queue.
  if (read_ < queued_ && !result_) device_->synchronize();
  tolerances_ = tolerances;
  observer_ = std::move(observer);
  own_test_ = std::move(own_test);
  ahead_ = runs_ahead ? most_ahead : 0;
  iteration_ = 0;
  first_norm_ = peak_norm_ = 0;
  queued_ = read_ = queued_before_change_ = 0;
  result_.reset();
  work_at_end_.reset();
  needs_reference_ = !tolerances.is_relative_to_first;
  has_gate_ = is_refused_ = false;
}

void ConvergenceControl::clear() {
  ConvergenceTest::State* state = state_.data();
  once(*device_, [=] KRAIT_HOST_DEVICE() { *state = {}; });
}

Gate ConvergenceControl::gate(bool takes_reference) {
  has_gate_ = true;
  takes_reference = takes_reference && needs_reference_;
  if (takes_reference) needs_reference_ = false;
  const ConvergenceTest test = queue_test(Shown::never);
  return {.state = test.state, .result = test.result, .takes_reference = takes_reference};
}

bool ConvergenceControl::is_refused() {
  if (has_gate_) read_until(1);
  return is_refused_;
}

void ConvergenceControl::change(const StoppingCriteria& tolerances) {
  tolerances_ = tolerances;
  queued_before_change_ = queued_;
}

ConvergenceTest ConvergenceControl::queue_test(Shown shown) {
  const auto slot = static_cast<int>(queued_++ % slots);
  pending_[slot] = PendingTest{.iteration = iteration_, .shown = shown};
  TestResult* result = posted_.data() + slot;
  *result = TestResult{.norm = TestResult::no_norm,
                       .reason = TestResult::no_reason,
                       .columns = TestResult::no_columns};
  return {
      .tolerances = tolerances_, .iteration = iteration_, .state = state_.data(), .result = result};
}

void ConvergenceControl::check(const ConvergenceTest& test, double norm) {
  once(*device_, [=] KRAIT_HOST_DEVICE() { test.check(norm); });
}

void ConvergenceControl::count(const ConvergenceTest& test) {
  once(*device_, [=] KRAIT_HOST_DEVICE() { test.count(); });
}

void ConvergenceControl::end(const ConvergenceTest& test, LinearReason reason) {
  once(*device_, [=] KRAIT_HOST_DEVICE() { test.end(reason); });
}

bool ConvergenceControl::keep_going(int at_once) {
  if (device_->interruption) device_->interruption();
  if (after_test) after_test();
  note_work();
  const int late = delay() > 0 ? delay() + at_once - 1 : 0;
  read_until(iteration_ < tolerances_.max_iterations ? queued_ - late : queued_);
  return !result_;
}

/// The work that is queued past the end is skipped, and depends on how far the host ran ahead. It
/// must not count, or a monitor could sway a later choice.
void ConvergenceControl::note_work() {
  for (std::int64_t test = read_; test < queued_; ++test) {
    std::optional<double>& work = pending_[test % slots].work;
    if (!work) work = device_->work;
  }
}

/// An iteration that is queued past the end costs the host all its launches, which is more than a
/// wait costs. The solves of a sequence take about the same iterations. So the delay shrinks to
/// nothing where the solve before ended, and grows again slowly if this one goes on.
int ConvergenceControl::delay() const {
  if (!expected_) return ahead_;
  const int past = iteration_ - *expected_;
  return std::min(ahead_, past < 0 ? -past : past / 2);
}

bool ConvergenceControl::has_met_tolerance() const {
  const ConvergenceTest::State state = fetch(*device_, state_.data());
  return state.norm <= tolerances_.target(state.reference);
}

double ConvergenceControl::reference() const { return fetch(*device_, state_.data()).reference; }

bool ConvergenceControl::take_back_end() {
  if (!result_ || !tolerances_.tests_norm) return false;
  iteration_ = result_->iterations;
  queued_ = read_;  // the later tests were skipped
  queued_before_change_ = 0;
  result_.reset();
  needs_reference_ = true;  // whose test also makes GMRES forget its last cycle

  const SkipWhen never(*device_, nullptr);
  ConvergenceTest::State* state = state_.data();
  once(*device_, [=] KRAIT_HOST_DEVICE() { state->stopped = 0; });
  return true;
}

SolveResult ConvergenceControl::finish() {
  note_work();
  read_until(queued_);
  device_->work = std::exchange(work_at_end_, std::nullopt).value_or(device_->work);
  if (!result_) throw std::logic_error("a method ended without a reason");
  result_->first_residual_norm = first_norm_;
  if (!is_refused_) expected_ = result_->iterations;
  return *result_;
}

void ConvergenceControl::read_until(std::int64_t tests) {
  while (read_ < tests && !result_) {
    const bool is_gate = has_gate_ && read_ == 0;
    const auto slot = static_cast<int>(read_++ % slots);
    const auto [norm, reason, columns] =
        wait_for(slot, is_gate ? "KSPGatePoll" : "KSPConvergedPoll");
    const auto [iteration, shown, work] = pending_[slot];
    columns_ = columns;
    if (iteration == 0) first_norm_ = peak_norm_ = norm;
    peak_norm_ = std::max(peak_norm_, norm);
    if (reason == TestResult::refused) {
      is_refused_ = true;
      result_.emplace();
    } else if (reason != TestResult::go_on) {
      result_ = SolveResult{.reason = static_cast<LinearReason>(reason),
                            .iterations = iteration,
                            .residual_norm = norm};
    }
    if (result_) work_at_end_ = work;
    const bool shows = shown == Shown::always || (shown == Shown::if_last && result_);
    if (!shows) continue;
    const Uncounted programs_own(*device_);
    if (observer_) observer_(iteration, norm);
    if (!own_test_ || (result_ && iteration < tolerances_.max_iterations) || !std::isfinite(norm))
      continue;
    if (const std::optional<LinearReason> own = own_test_(iteration, norm)) {
      result_ = SolveResult{.reason = *own, .iterations = iteration, .residual_norm = norm};
    }
  }
}

TestResult ConvergenceControl::wait_for(int slot, const char* event_name) {
  TestResult& posted = posted_.data()[slot];
  TestResult result{};
  wait_while(*device_, [&] {
    result.norm = std::atomic_ref(posted.norm).load(std::memory_order_acquire);
    result.reason = std::atomic_ref(posted.reason).load(std::memory_order_acquire);
    result.columns = std::atomic_ref(posted.columns).load(std::memory_order_acquire);
    return result.norm == TestResult::no_norm || result.reason == TestResult::no_reason ||
           result.columns == TestResult::no_columns;
  });
  if (device_->has_two_sides()) {
    const Event event(*device_, event_name);
    device_->log_copy(Memory::host, sizeof(TestResult));
  }
  return result;
}

}  // namespace krait::detail
