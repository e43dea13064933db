#pragma once

#include <algorithm>
#include <cmath>

#include <krait/convergence.hpp>
#include <krait/types.hpp>

#include "core/scalar.hpp"
#include "vector/norm_sums.hpp"

namespace krait::detail {

struct StoppingCriteria : Tolerances {
  /// The norm at which a solve has converged, if the tolerances are relative to `reference`.
  KRAIT_HOST_DEVICE double target(double reference) const {
    return std::max(relative * reference, absolute);
  }

  int min_iterations = 0;
  int patience = 0;        // the most iterations in which to gain a digit; 0 for no limit
  bool tests_norm = true;  // if not, a solve takes all its iterations
  bool converges_at_limit = false;
  bool is_relative_to_first = false;  // to the first residual, not to the residual at x = 0
  NormKind norm_kind = NormKind::two;
};

/// What a test found. Each word is one store and has a value that says "not yet", so the host can
/// read the result from pinned memory without the device paying for a fence.
struct TestResult {
  static constexpr double no_norm = -1;
  static constexpr int no_reason = 1000;
  static constexpr int go_on = 0;
  static constexpr int refused = 100;  // by a Gate
  static constexpr int no_columns = -1;

  double norm;
  int reason;
  int columns;
};

/// The device's half of one convergence test. One thread calls check() or count(), unless the solve
/// has ended already.
struct ConvergenceTest {
  struct State {
    int stopped;
    double reference;  // the norm that the tolerances are relative to; 0 until known
    double norm;
    double milestone;         // the norm at the last gain of a digit
    int due;                  // the iteration by which the next digit is due
    int columns = 0;          // of GMRES's H, whose correction x has yet to take
    bool has_gained = false;  // a digit

    // What the method last gave to check().
    double own_norm = 0;
    bool is_stuck = false;
    LinearReason if_stuck = LinearReason::diverged_breakdown;
  };

  /// The `iteration` of a test that only records the reference norm, and ends nothing.
  static constexpr int of_reference = -1;

  StoppingCriteria tolerances;
  int iteration;
  State* state;
  volatile TestResult* result;

  /// Whether check() leaves the test to conclude(), since the 2-norm is not the one to test.
  KRAIT_HOST_DEVICE bool is_left_open() const { return tolerances.norm_kind != NormKind::two; }

  /// Tests the method's own norm. If the solve would go on but the method is `stuck`, ends it with
  /// `reason`.
  KRAIT_HOST_DEVICE void check(double norm, bool stuck = false,
                               LinearReason reason = LinearReason::diverged_breakdown) const {
    if (ended()) return;
    state->own_norm = norm;
    state->is_stuck = stuck;
    state->if_stuck = reason;
    if (!is_left_open() || !std::isfinite(norm)) conclude(norm);
  }

  /// PETSc's test.
  KRAIT_HOST_DEVICE void conclude(double norm) const {
    const bool stuck = state->is_stuck;
    state->is_stuck = false;
    if (ended() || (iteration == of_reference && tolerances.is_relative_to_first)) return;
    if (iteration <= 0 && state->reference == 0) state->reference = norm;
    state->norm = norm;
    const double reference = state->reference;
    const double enough =
        tolerances.tests_norm ? tolerances.target(reference) : tolerances.absolute;
    if (!std::isfinite(norm) || !std::isfinite(reference)) {
      end(LinearReason::diverged_nanorinf);
    } else if (norm <= enough && (iteration >= tolerances.min_iterations || norm == 0)) {
      end(norm < tolerances.absolute ? LinearReason::converged_atol : LinearReason::converged_rtol);
    } else if (tolerances.tests_norm && norm >= tolerances.divergence * reference) {
      end(LinearReason::diverged_dtol);
    } else if (stuck) {
      end(state->if_stuck);
    } else if (tolerances.patience > 0 && is_overdue(norm)) {
      end(LinearReason::diverged_its);
    } else {
      count();
    }
  }

  /// Tests only the limit of iterations.
  KRAIT_HOST_DEVICE void count() const {
    if (iteration >= tolerances.max_iterations) {
      const bool fails = tolerances.tests_norm && !tolerances.converges_at_limit;
      end(fails ? LinearReason::diverged_its : LinearReason::converged_its);
    } else if (iteration != of_reference) {
      post(TestResult::go_on);
    }
  }

  /// Ends the solve, with the last norm tested.
  KRAIT_HOST_DEVICE void end(LinearReason reason) const {
    if (ended() || iteration == of_reference) return;
    state->stopped = 1;
    post(static_cast<int>(final_reason(reason)));
  }

  /// Once the solve has ended, the rest of the iteration must leave x alone.
  KRAIT_HOST_DEVICE bool ended() const { return state->stopped != 0; }

  /// a / b. A zero divisor or a value that is not finite ends the solve, and gives 0.
  template <class T>
  KRAIT_HOST_DEVICE T quotient(T a, T b) const {
    if (!std::isfinite(magnitude(a)) || !std::isfinite(magnitude(b))) {
      end(LinearReason::diverged_nanorinf);
    } else if (b == T{} || !std::isfinite(magnitude(a / b))) {
      end(LinearReason::diverged_breakdown);
    }
    return ended() ? T{} : a / b;
  }

 private:
  /// A residual often rises before it falls. So the first digit gets twice the time, and counts
  /// from the peak.
  KRAIT_HOST_DEVICE bool is_overdue(double norm) const {
    if (iteration <= 0 || norm <= state->milestone / 10) {
      state->milestone = norm;
      state->due = iteration + (iteration <= 0 ? 2 * tolerances.patience : tolerances.patience);
      state->has_gained = iteration > 0;
    }
    if (!state->has_gained) state->milestone = std::max(state->milestone, norm);
    return tolerances.tests_norm && iteration >= state->due;
  }

  /// Turns a breakdown after the residual has vanished into convergence. A solve gets that far
  /// when it tests no norm, or when its minimum of iterations holds it back.
  KRAIT_HOST_DEVICE LinearReason final_reason(LinearReason reason) const {
    if (static_cast<int>(reason) > 0 || reason == LinearReason::diverged_nanorinf) return reason;
    if (!tolerances.tests_norm) {
      const bool has_vanished = reason == LinearReason::diverged_breakdown &&
                                state->norm <= epsilon<float> * state->reference;
      return has_vanished ? LinearReason::converged_its : reason;
    }
    const bool was_held_back = 0 < iteration && iteration <= tolerances.min_iterations &&
                               state->norm <= tolerances.target(state->reference);
    return was_held_back ? LinearReason::converged_rtol : reason;
  }

  KRAIT_HOST_DEVICE void post(int reason) const {
    result->norm = state->norm;
    result->columns = state->columns;
    result->reason = reason;
  }
};

/// Lets the host queue a solve before it knows that the solve can run as queued. The kernels that
/// open the solve each call pass(). If one refuses, the solve ends before it has touched a guess.
struct Gate {
  ConvergenceTest::State* state;
  volatile TestResult* result;  // null for all but the last kernel
  bool takes_reference;         // whether the last kernel's norm is the one for the tolerances
  bool is_first = true;

  /// The gate for one more kernel, ahead of those that this gate is for.
  Gate split_off_first() {
    const Gate first{state, nullptr, false, is_first};
    is_first = false;
    return first;
  }

  KRAIT_HOST_DEVICE void pass(bool admits, double norm) const {
    if (is_first) *state = {};
    if (!admits) state->stopped = 1;
    if (takes_reference) state->reference = norm;
    if (result == nullptr) return;
    result->norm = 0;
    result->columns = 0;
    result->reason = state->stopped != 0 ? TestResult::refused : TestResult::go_on;
  }
};

}  // namespace krait::detail
