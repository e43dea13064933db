#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <krait/linear_solver.hpp>
#include <krait/types.hpp>

namespace krait::detail {

struct Tolerances {
  double relative;
  double absolute;
  double divergence;
  int max_iterations;
};

/// What a test found. Each word is one store and has a value that says "not yet", so the host can
/// read it from pinned memory without the device paying for a fence.
struct Verdict {
  static constexpr double no_norm = -1;
  static constexpr std::int64_t no_reason = 1000;
  static constexpr std::int64_t go_on = 0;

  double norm;
  std::int64_t reason;
};

/// The device's half of one stop test. One thread of one kernel calls test() or end(), once.
struct Judge {
  struct State {
    int stopped;
    double reference;  // 0 until it is known
    double norm;
  };

  Tolerances tolerances;
  int iteration;
  State* state;
  volatile Verdict* verdict;

  /// PETSc's test.
  KRAIT_HOST_DEVICE void test(double norm) const {
    if (iteration == 0 && state->reference == 0) state->reference = norm;
    const double reference = state->reference;
    state->norm = norm;
    if (!std::isfinite(norm) || !std::isfinite(reference)) {
      stop(LinearReason::diverged_nanorinf, norm);
    } else if (norm <= std::max(tolerances.relative * reference, tolerances.absolute)) {
      stop(norm < tolerances.absolute ? LinearReason::converged_atol : LinearReason::converged_rtol,
           norm);
    } else if (norm >= tolerances.divergence * reference) {
      stop(LinearReason::diverged_dtol, norm);
    } else if (iteration >= tolerances.max_iterations) {
      stop(LinearReason::diverged_its, norm);
    } else {
      post(Verdict::go_on, norm);
    }
  }

  /// Ends the solve with the last norm tested.
  KRAIT_HOST_DEVICE void end(LinearReason reason) const { stop(reason, state->norm); }

 private:
  KRAIT_HOST_DEVICE void stop(LinearReason reason, double norm) const {
    state->stopped = 1;
    post(static_cast<std::int64_t>(reason), norm);
  }

  KRAIT_HOST_DEVICE void post(std::int64_t reason, double norm) const {
    verdict->norm = norm;
    verdict->reason = reason;
  }
};

}  // namespace krait::detail
