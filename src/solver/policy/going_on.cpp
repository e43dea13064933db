#include "solver/policy/going_on.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "solver/verdict/diagnosis.hpp"
#include "solver/verdict/residual_check.hpp"

namespace krait::detail {
namespace {

/// Asks for runs until the residual meets the goal, and leaves the best x if they no longer gain.
template <class T>
class TowardGoal {
 public:
  explicit TowardGoal(Trial<T>& trial)
      : trial_(&trial),
        longest_run_(std::max<std::int64_t>(1000, std::int64_t{4} * trial.outcome.iterations)) {
    trial.outcome.note = fmt::format("the solve went on from iteration {}, where {}",
                                     trial.outcome.iterations, miss_of(trial.goal, trial.norms));
    trial.goal.tighten(trial.norms);
    trial.space.best_x = trial.request.x;
    best_ = trial.goal.badness(trial.norms);
  }

  std::optional<Run<T>> next_run() {
    Trial<T>& trial = *trial_;
    const Tolerances& limits = trial.iteration.criteria();
    if (trial.goal.is_met_by(trial.norms)) return std::nullopt;
    if (idle_runs_ >= most_idle_runs || trial.outcome.iterations >= limits.max_iterations) {
      trial.request.x = trial.space.best_x;
      trial.measure_again();
      return std::nullopt;
    }
    trial.space.check.drop_rounding(trial.space.residual);
    if (trial.posed.left_null_space != nullptr)
      trial.posed.left_null_space->remove_from(trial.space.residual);

    // The method's norm says little of hidden rows, so a watch ends their run, not its tolerance.
    const bool has_hidden_rows = trial.goal.misses_scaled(trial.norms);
    const double gain = margin_ * trial.goal.excess(trial.norms) * (has_hidden_rows ? 1000 : 1);
    const double least_tolerance = std::pow(epsilon<T>, 0.75);  // a method may never see less
    const auto limit =
        std::min<std::int64_t>(trial.outcome.iterations + longest_run_, limits.max_iterations);
    return Run<T>{.tolerances = Tolerances{.relative = std::max(1 / gain, least_tolerance),
                                           .absolute = 0,
                                           .divergence = limits.divergence,
                                           .max_iterations = static_cast<int>(limit)},
                  .watch = has_hidden_rows ? watch_for_goal() : Watch<T>()};
  }

  void take(const SolveResult& run) {
    Trial<T>& trial = *trial_;
    if (trial.goal.is_met_by(trial.norms)) return;
    if (!std::isfinite(trial.norms.plain)) {
      idle_runs_ = most_idle_runs;
      return;
    }
    trial.goal.tighten(trial.norms);
    const double badness = trial.goal.badness(trial.norms);
    idle_runs_ = badness < best_ / 2 ? 0 : idle_runs_ + 1;
    margin_ *= std::clamp(trial.goal.excess(trial.norms), 2.0, 1e4);
    if (badness < best_) {
      best_ = badness;
      trial.space.best_x = trial.request.x;
    } else if (!run.converged()) {
      idle_runs_ = most_idle_runs;
    }
  }

 private:
  static constexpr int most_idle_runs = 3;  // in a row, none of which halves the residual

  /// Ends a run once the goal is met. A look costs a product, so the next one waits until the
  /// method's norm has gained half the digits that were missing.
  Watch<T> watch_for_goal() const {
    return [&trial = *trial_, next_look = -1.0](double norm, const auto& iterate) mutable {
      ResidualNorms left = trial.norms;
      if (next_look >= 0) {
        if (norm > next_look) return false;
        Vector<T> residual = work_vector<T>(trial.posed.b.layout());
        left = trial.space.check.measure(trial.matrix, trial.posed.b, iterate(), residual).norms;
      }
      next_look = norm / std::min(std::sqrt(trial.goal.excess(left)), 100.0);
      return trial.goal.is_met_by(left);
    };
  }

  Trial<T>* trial_;
  std::int64_t longest_run_;
  double best_;
  double margin_ = 2;  // for the difference between the method's norm and the true one
  int idle_runs_ = 0;
};

/// lsqr only estimates A' r, in its preconditioner's norm and against the largest rows. So this
/// asks for runs until the true A' r is small, or r itself is. Where rounding hides A' r, one more
/// run must leave x where it is.
template <class T>
class TowardLeastSquares {
 public:
  explicit TowardLeastSquares(Trial<T>& trial)
      : trial_(&trial),
        tolerances_(trial.tolerances),
        wanted_(least_squares_tolerance<T>(trial.matrix.shape(), tolerances_.relative)),
        spread_(trial.space.check.has_rows() ? trial.space.check.spread_of_rows() : 1) {
    tolerances_.relative = wanted_;
    tolerances_.absolute = 0;
  }

  std::optional<Run<T>> next_run() {
    Trial<T>& trial = *trial_;
    Outcome& outcome = trial.outcome;
    const auto [plain, scaled] = trial.norms;
    if (!std::isfinite(plain)) return end(LinearReason::diverged_nanorinf, "");
    if (trial.goal.is_met_by(trial.norms)) return end(LinearReason::converged_rtol, "");

    const double rounding = std::min({roughest, 10 * epsilon<T> * trial.terms.plain / plain,
                                      10 * epsilon<T> * trial.terms.scaled / scaled});
    const NormalExcess excess = normal_excess(
        trial.matrix, trial.space.check, trial.space.residual, std::max(10 * wanted_, rounding),
        std::max<double>(10 * epsilon<T>, std::min(10 * resolution(), wanted_)));
    is_hidden_ = excess.beyond_rounding <= 1;
    if ((excess.strict <= 1 && resolution() <= 1) || (is_hidden_ && has_settled_))
      return end(LinearReason::converged_rtol_normal, caveat(excess.strict > 1));
    if (runs_ == most_runs || outcome.iterations >= tolerances_.max_iterations ||
        !std::isfinite(excess.strict) || excess.strict <= 1)  // rounding alone made A' r small
      return end(LinearReason::diverged_true_residual, failure());

    if (runs_++ == 0) {
      outcome.note = fmt::format(
          "the solve went on from iteration {}, where b - A x was not orthogonal to A's columns",
          outcome.iterations);
    }
    tolerances_.relative =
        std::min(tolerances_.relative / (2 * excess.strict), is_hidden_ ? wanted_ / spread_ : 1);
    return Run<T>{.tolerances = tolerances_};
  }

  void take(const SolveResult& run) {
    Trial<T>& trial = *trial_;
    trial.outcome.residual_norm = trial.norms.plain / trial.iteration.residual_scale();
    has_settled_ = run.converged() && is_hidden_ && resolution() <= roughest;
    if (!has_settled_) return;
    Vector<T> change = work_vector<T>(trial.posed.b.layout());
    trial.matrix.apply(trial.space.correction, change);
    const ResidualNorms moved = trial.space.check.norms_of(change);
    const double allowed = std::max(10 * wanted_, std::min(100 * resolution(), roughest));
    has_settled_ = moved.plain <= allowed * trial.goal.size().plain &&
                   moved.scaled <= allowed * trial.goal.size().scaled;
  }

 private:
  static constexpr int most_runs = 6;
  static constexpr double roughest = 1e-3;  // the error that rounding may excuse

  /// The rounding of the largest row, beside the size of the smallest.
  double resolution() const { return epsilon<T> * spread_; }

  std::nullopt_t end(LinearReason reason, std::string warning) {
    trial_->outcome.reason = reason;
    trial_->outcome.warning = std::move(warning);
    return std::nullopt;
  }

  std::string caveat(bool is_rough) const {
    const auto& [rows, columns] = trial_->matrix.shape();
    if (rows.size() <= columns.size()) {
      return fmt::format(
          "no x matches b, so x is a least-squares solution, and |b - A x| is {:.2g} times |b|",
          trial_->outcome.true_residual_norm / trial_->posed.b.norm());
    }
    if (!is_rough || resolution() <= 10 * wanted_) return {};
    return fmt::format(
        "the sizes of A's rows differ by {:.2g}, so rounding errors forbid the tolerance in the "
        "small ones",
        spread_);
  }

  std::string failure() const {
    return "lsqr passed its own test, but b - A x is not orthogonal to A's columns. " +
           (resolution() > roughest
                ? fmt::format("The sizes of A's rows differ by {:.2g}, which is too much for this "
                              "precision",
                              spread_)
                : fmt::format(
                      "The matrix may be too ill-conditioned: try -{}pc_type jacobi or cholesky",
                      trial_->iteration.prefix()));
  }

  Trial<T>* trial_;
  Tolerances tolerances_;
  double wanted_;
  double spread_;
  int runs_ = 0;
  bool is_hidden_ = false;
  bool has_settled_ = false;
};

/// x += d, where each run that the policy asks for solves A d = b - A x.
template <class T, class Policy>
void correct(Iteration<T>& iteration, Trial<T>& trial, Policy policy) {
  TrialSpace<T>& space = trial.space;
  while (std::optional<Run<T>> run = policy.next_run()) {
    run->size = space.check.norms_of(space.residual).plain;
    run->iterations_before = trial.outcome.iterations;
    run->patience = trial.request.patience;
    run->listener = trial.request.listener;
    run->corrected = &trial.request.x;
    const RunResult result = iteration.run(space.residual, space.correction, true, *run);
    trial.outcome.iterations = result.iterations;
    trial.outcome.residual_norm = result.residual_norm;
    trial.outcome.was_ended_by_program = false;
    trial.request.x.axpy(T{1}, space.correction);
    trial.measure_again();
    policy.take(result);
  }
}

}  // namespace

template <class T>
void go_on(Iteration<T>& iteration, Trial<T>& trial) {
  if (!trial.claims_accuracy) return;
  const Method<T>& method = iteration.method();
  const auto& [rows, columns] = trial.matrix.shape();
  const bool may_go_on = goes_on(trial.request.accuracy) && !trial.goal.is_met_by(trial.norms);
  if (trial.is_fitted() || (may_go_on && rows.size() > columns.size())) {
    correct(iteration, trial, TowardLeastSquares<T>(trial));
  } else if (may_go_on && (!method.only_preconditions() || iteration.problem().traits.is_direct)) {
    correct(iteration, trial, TowardGoal<T>(trial));
  }
}

KRAIT_INSTANTIATE_FUNCTION(go_on)

}  // namespace krait::detail
