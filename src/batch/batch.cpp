// The kernel of a batch. As in any solve, a positive reason stands for a small true residual.

#include "batch/batch.hpp"

#include <algorithm>
#include <cmath>

#include "batch/accurate_sum.hpp"
#include "solver/verdict/residual_goal.hpp"

namespace krait::detail {
namespace {

template <class T>
class SmallSolve {
 public:
  KRAIT_HOST_DEVICE SmallSolve(const BatchSettings& settings, const SmallSystem<T>& system,
                               const LeastSquares<T>& small, T* h, const T* b, T* x)
      : settings_(settings), system_(system), small_(small), h_(h), b_(b), x_(x) {}

  KRAIT_HOST_DEVICE BatchResult solve() {
    constexpr int most_runs_without_gain = 3;
    scan_rows();
    const ResidualNorms of_b = norms_of(b_);
    Tolerances tolerances = settings_.tolerances;
    if (tolerances.absolute == Tolerances().absolute) tolerances.absolute = 0;  // b may be tiny
    ResidualGoal goal(of_b, tolerances, true, epsilon<T>);
    const double wanted = std::max(tolerances.relative * of_b.plain, tolerances.absolute);
    // Not even rounding excuses a residual above the tolerance, since no warning could say so.
    const auto is_solved = [&] { return goal.is_met_by(left_) && left_.plain <= wanted; };

    start(of_b);
    if (left_.plain == 0) return ended_exactly(of_b, wanted);
    double gain = wanted / left_.plain;
    for (int idle = 0; idle < most_runs_without_gain;) {
      if (!std::isfinite(left_.plain)) return ended(LinearReason::diverged_nanorinf);
      const double before = goal.badness(left_);
      const bool is_held_back = idle > 0 && left_.plain <= wanted;
      const auto size = static_cast<Real<T>>(is_held_back ? drop_rounding() : left_.plain);
      if (size == 0) break;
      const LinearReason reason = correct_x(size, std::max(gain, std::pow(epsilon<T>, 0.75)));
      measure();
      goal.allow_for(terms_);
      if (!std::isfinite(left_.plain)) return ended(LinearReason::diverged_nanorinf);
      if (!may_go_on_after(reason)) return ended(reason);
      goal.tighten(left_);
      if (is_solved()) break;
      idle = goal.badness(left_) < before / 2 ? 0 : idle + 1;
      if (idle > 0 && reason == LinearReason::diverged_breakdown) return ended(reason);
      gain = std::min(1 / goal.excess(left_), wanted / left_.plain) / 2;
    }
    goal.settle();
    if (!is_solved() || is_lost_in_rounding(of_b, wanted) || hides_rounding(of_b, tolerances))
      return ended(LinearReason::diverged_true_residual);
    return ended(left_.plain < tolerances.absolute ? LinearReason::converged_atol
                                                   : LinearReason::converged_rtol);
  }

 private:
  KRAIT_HOST_DEVICE T* diagonal() const { return system_.vector(0); }
  KRAIT_HOST_DEVICE T* row_sizes() const { return system_.vector(1); }
  KRAIT_HOST_DEVICE T* residual() const { return system_.vector(2); }
  KRAIT_HOST_DEVICE T* correction() const { return system_.vector(3); }

  KRAIT_HOST_DEVICE BatchResult ended(LinearReason reason) const {
    return {reason, iterations_, left_.plain};
  }

  KRAIT_HOST_DEVICE static bool may_go_on_after(LinearReason reason) {
    return static_cast<int>(reason) > 0 || reason == LinearReason::diverged_breakdown;
  }

  KRAIT_HOST_DEVICE BatchResult ended_exactly(ResidualNorms of_b, double wanted) const {
    if (is_lost_in_rounding(of_b, wanted)) return ended(LinearReason::diverged_true_residual);
    return ended(LinearReason::converged_atol);
  }

  /// Whether x is so large that a change in its last bits would undo the solve.
  KRAIT_HOST_DEVICE bool is_lost_in_rounding(ResidualNorms of_b, double wanted) const {
    return epsilon<T> * terms_.plain > most_rounding(wanted / of_b.plain) * of_b.plain;
  }

  /// Whether the rounding of x forbids the tolerance in rows that larger ones hide.
  KRAIT_HOST_DEVICE bool hides_rounding(ResidualNorms of_b, const Tolerances& tolerances) const {
    const double wanted = tolerances.relative * of_b.scaled;
    return left_.plain > tolerances.absolute && left_.scaled > 10 * wanted &&
           epsilon<T> * terms_.scaled > wanted;
  }

  /// A zero on the diagonal counts as 1, as for -pc_type jacobi. Without Jacobi the matrix is
  /// divided by one number, which keeps the methods' norms in range.
  KRAIT_HOST_DEVICE void scan_rows() const {
    const SparseRows<T>& a = system_.matrix;
    Real<T> largest = 0;
    system_.each([&](Index i) {
      T own{};
      Real<T> size = 0;
      for (Index p = a.begins[i]; p < a.ends[i]; ++p) {
        if (a.columns[p] == i) own += a.values[p];
        size += rough_magnitude(a.values[p]);
      }
      diagonal()[i] = own != T{} ? T{1} / own : T{1};
      row_sizes()[i] = size;
      largest = std::max(largest, size);
    });
    if (settings_.uses_jacobi) return;
    largest = system_.team.most(largest);
    system_.each([&](Index i) { diagonal()[i] = largest > 0 ? 1 / largest : 1; });
  }

  KRAIT_HOST_DEVICE ResidualNorms norms_of(const T* vector) const {
    return norms_by([&](Index i) -> double { return magnitude(vector[i]); });
  }

  /// The norms of the vector whose entry i has the magnitude `size_of(i)`.
  template <class Size>
  KRAIT_HOST_DEVICE ResidualNorms norms_by(const Size& size_of) const {
    SumOfSquares<double> plain;
    SumOfSquares<double> scaled;
    system_.each([&](Index i) {
      const double entry = size_of(i);
      plain.add(entry);
      if (row_sizes()[i] != T{}) scaled.add(entry / real_part(row_sizes()[i]));
    });
    const auto root = [&team = system_.team](const SumOfSquares<double>& own) {
      return SumOfSquares<double>{team.sum(own.small), team.sum(own.medium), team.sum(own.large)}
          .root();
    };
    return {root(plain), root(scaled)};
  }

  /// Sets the residual, its norms, and the norms of |A| |x| + |b|. Among many systems of few rows,
  /// a plain sum would round some large residuals to zero.
  KRAIT_HOST_DEVICE void measure() {
    const SparseRows<T>& a = system_.matrix;
    system_.team.meet();
    left_ = norms_by([&](Index i) {
      AccurateSum<T> rest(b_[i]);
      Real<T> terms = rough_magnitude(b_[i]);
      for (Index p = a.begins[i]; p < a.ends[i]; ++p) {
        const T x = x_[a.columns[p]];
        rest.add_product(-a.values[p], x);
        terms += rough_magnitude(a.values[p] * x);
      }
      residual()[i] = rest.rounded();
      correction()[i] = terms;
      return rest.size();
    });
    terms_ = norms_of(correction());
  }

  /// After measure(), clears the entries of the residual that are only rounding. In a penalty row,
  /// such entries outweigh all that the other rows have left. Returns the norm of the rest.
  KRAIT_HOST_DEVICE double drop_rounding() const {
    system_.each([&](Index i) {
      if (rough_magnitude(residual()[i]) <= 2 * epsilon<T> * real_part(correction()[i]))
        residual()[i] = T{};
    });
    return norms_of(residual()).plain;
  }

  KRAIT_HOST_DEVICE void start(ResidualNorms of_b) {
    if (!settings_.uses_guess || of_b.plain == 0) system_.each([&](Index i) { x_[i] = T{}; });
    if (settings_.uses_guess || of_b.plain == 0) {
      measure();  // which also finds a NaN in A, where no method will run
    } else {
      system_.each([&](Index i) { residual()[i] = b_[i]; });
      left_ = terms_ = of_b;
    }
  }

  /// Runs the method until the residual's norm is `gain` times its present `size`.
  KRAIT_HOST_DEVICE LinearReason correct_x(Real<T> size, double gain) {
    system_.each([&](Index i) {
      residual()[i] = residual()[i] / size;
      correction()[i] = T{};
    });
    StoppingCriteria criteria{settings_.tolerances};
    criteria.relative = gain;
    criteria.absolute = 0;
    ConvergenceTest::State state{.stopped = 0, .reference = 1, .norm = 1, .milestone = 1, .due = 0};
    TestResult result{};  // NOLINT(misc-const-correctness): the test writes it
    ConvergenceTest test{criteria, iterations_, &state, &result};
    test.check(1);
    const SmallRun<T> run{system_, diagonal(), residual(), correction(), test};
    if (settings_.method == SmallMethod::cg) {
      run.cg();
    } else if (settings_.method == SmallMethod::bcgs) {
      run.bcgs();
    } else {
      run.gmres(small_, h_, settings_.restart);
    }
    iterations_ = test.iteration;
    system_.each([&](Index i) { x_[i] += size * correction()[i]; });
    // NOLINTNEXTLINE(*EnumCastOutOfRange): a method returns only once the test has a reason
    return static_cast<LinearReason>(result.reason);
  }

  const BatchSettings& settings_;
  SmallSystem<T> system_;
  LeastSquares<T> small_;
  T* h_;
  const T* b_;
  T* x_;
  int iterations_ = 0;
  ResidualNorms left_;
  ResidualNorms terms_;
};

/// A team has a slot of workspace, in which it solves one system after another.
template <class T>
struct SolveInSlots {
  BatchSettings settings;
  RowPattern pattern;
  Batch<T> batch;
  Index slots;
  T* workspace;
  std::size_t slot_size;
  LeastSquares<T> small;

  KRAIT_HOST_DEVICE void operator()(Index slot, Team team) const {
    const std::size_t rows = pattern.rows;
    const std::size_t entries = pattern.ends[rows - 1];
    T* h = workspace + (slot * slot_size);
    for (std::size_t k = slot; k < static_cast<std::size_t>(batch.count); k += slots) {
      const SparseRows<T> matrix{pattern.rows, pattern.begins, pattern.ends, pattern.columns,
                                 batch.values + (k * entries)};
      const BatchResult result = SmallSolve<T>(settings, {matrix, h + settings.restart, team},
                                               small.neighbour(slot, settings.restart), h,
                                               batch.b + (k * rows), batch.x + (k * rows))
                                     .solve();
      if (team.member == 0) batch.results[k] = result;
      team.meet();
    }
  }
};

}  // namespace

template <class T>
void solve_batch(const BatchState& state, const Batch<T>& batch) {
  constexpr Index gpu_threads = 1 << 17;  // as many as run at once
  constexpr std::size_t most_workspace = std::size_t{1} << 30;
  Device& device = device_of(state.layout);
  const BatchSettings& settings = state.settings;
  const Index rows = state.layout.local_size();
  const std::size_t slot_size =
      settings.restart +
      (std::size_t{1} * rows * SmallRun<T>::vectors(settings.method, settings.restart));
  // On the CPU a slot counts as long work, so that each goes to a thread.
  const double members = device.is_cuda() ? rows : 1e6;
  const Index teams =
      device.is_cuda() ? gpu_threads / team_size(device, members) : as_cpu(device).threads();
  const auto slots = static_cast<Index>(std::clamp<std::size_t>(
      most_workspace / (slot_size * sizeof(T)), 1, std::min(teams, batch.count)));

  const Buffer<T> workspace(device, slots * slot_size);
  LeastSquaresStore<T> small(settings.restart, slots, device);
  const Index* offsets = state.offsets.data();
  const RowPattern pattern{rows, offsets, offsets + 1, state.columns.data(), nullptr};
  for_each_in_teams(
      device, slots, members,
      SolveInSlots<T>{settings, pattern, batch, slots, workspace.data(), slot_size, small.first()});
}

KRAIT_INSTANTIATE_FUNCTION(solve_batch)

}  // namespace krait::detail
