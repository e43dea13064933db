// The hierarchy and the cycle that geometric and algebraic multigrid share. Level 0 is the finest.

#include "precond/multigrid/multigrid.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "backend/event.hpp"
#include "core/option_lists.hpp"
#include "core/text.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// Beyond this a dense factorisation takes longer than iterating does.
constexpr GlobalIndex most_rows_to_factor = 2048;

/// A row of the profile for one level, if those are wanted.
class LevelEvent {
 public:
  LevelEvent(bool wanted, const RowLayout& layout, const char* what, std::size_t level,
             Event::Timing timing = Event::kernels_only) {
    if (!wanted) return;
    event_.emplace(device_of(layout), fmt::format("{}_L{}", what, level).c_str(), timing);
  }

 private:
  std::optional<Event> event_;
};

template <class T>
class Multigrid final : public Preconditioner<T> {
 public:
  Multigrid(const Options& options, const Ingredients<T>& at_hand, Coarsening<T> coarsening)
      : options_(options),
        ranks_(at_hand.ranks),
        make_solver_(at_hand.make_solver),
        coarsening_(std::move(coarsening)),
        visits_(options.choice("-pc_mg_cycle_type", "v", "The shape of a cycle", {"v", "w"}) == "v"
                    ? 1
                    : 2),
        logs_levels_(options.flag("-pc_mg_log", false, "Give each level its rows in the profile")) {
    // The levels are not known yet, but -help and bad values must not wait for them.
    make_smoother();
    factors_densely_ = make_direct_solver()->factors_densely();
  }

  void set_up(const SparseMatrix<T>& matrix) override {
    // Levels that an error has cut short are of no use.
    const bool builds = !std::exchange(complete_, false) || !is_reusable_ ||
                        near_null_space_ != matrix.near_null_space();
    if (builds) build(matrix);
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      const Level& level = levels_[l];
      const LevelEvent event(logs_levels_, level.work.layout(), "MGSetup", l, Event::whole_scope);
      level.solver->set_up(*level.matrix);
      if (!level.below) continue;
      if (!builds) level.below->update();
      level.matrix->prepare();
      level.below->restriction().prepare();
      level.below->interpolation().prepare();
    }
    complete_ = true;
  }

  /// The finest level multiplies by the matrix itself, and its smoother must match that.
  void keep() override {
    if (levels_.size() > 1) levels_.front().solver->set_up(*levels_.front().matrix);
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override { cycle(0, b, x, true); }

  bool factors_densely() const override { return factors_densely_; }
  int matrix_copies() const override { return 1; }

  bool rounds() const override {
    return std::ranges::any_of(levels_, [](const Level& l) { return l.solver->rounds(); });
  }

  bool only_queues() const override {
    return std::ranges::all_of(levels_, [](const Level& l) { return l.solver->only_queues(); });
  }

  std::string view() const override {
    std::string lines =
        fmt::format("levels={} cycles={}\n", levels_.size(), visits_ == 1 ? "v" : "w");
    if (complete_) lines += view_levels();
    return fmt::format("type: {}\n{}", coarsening_.type, indented(lines));
  }

 private:
  struct Level {
    explicit Level(const SparseMatrix<T>& own)
        : matrix(&own),
          b(work_vector<T>(own.shape().rows)),
          x(work_vector<T>(b.layout())),
          work(work_vector<T>(b.layout())) {}

    const SparseMatrix<T>* matrix;
    std::unique_ptr<CoarseLevel<T>> below;   // null on the coarsest
    std::unique_ptr<InnerSolver<T>> solver;  // the smoother, or the coarse solver
    Vector<T> b;
    Vector<T> x;
    Vector<T> work;
  };

  // NOLINTNEXTLINE(misc-no-recursion): as deep as there are levels
  void cycle(std::size_t l, const Vector<T>& b, Vector<T>& x, bool from_zero) const {
    Level& level = levels_[l];
    const auto logged = [&](const char* what) {
      return LevelEvent(logs_levels_, b.layout(), what, l);
    };
    {
      const LevelEvent event = logged("MGSmooth");
      from_zero ? level.solver->apply(b, x) : level.solver->improve(b, x);
    }
    if (!level.below) return;

    Level& coarse = levels_[l + 1];
    {
      const LevelEvent event = logged("MGResid");
      level.matrix->residual(b, x, level.work);
      level.below->restriction().apply(level.work, coarse.b);
    }
    for (int visit = 0; visit < (coarse.below ? visits_ : 1); ++visit) {
      cycle(l + 1, coarse.b, coarse.x, visit == 0);
    }
    {
      const LevelEvent event = logged("MGInterp");
      level.below->interpolation().apply_with_epilogue(coarse.x, {.y_weight = 1}, x);
    }
    const LevelEvent event = logged("MGSmooth");
    level.solver->improve(b, x);
  }

  void build(const SparseMatrix<T>& finest) {
    if (coarsening_.check) coarsening_.check(finest);
    is_reusable_ = coarsening_.is_reused;
    levels_.clear();
    levels_.emplace_back(finest);
    near_null_space_ = finest.near_null_space();
    const auto rows = [&] { return levels_.back().matrix->shape().rows.size(); };
    const auto has_all_levels = [&] {
      return std::cmp_equal(levels_.size(), coarsening_.most_levels);
    };
    while (!has_all_levels() && rows() > coarsening_.few_enough_rows && add_level()) {
    }

    if (rows() <= std::max<GlobalIndex>(most_rows_to_factor, coarsening_.few_enough_rows)) {
      levels_.back().solver = make_direct_solver();
    } else if (has_all_levels()) {
      levels_.back().solver =
          make_coarse_solver(fmt::format("-ksp_type gmres -ksp_rtol {:g} -pc_type {}",
                                         std::pow(epsilon<T>, 0.6), coarsening_.type));
    } else {
      // Nothing is left that a coarser level could help with, though other values may need one.
      is_reusable_ = false;
      levels_.back().solver = make_coarse_solver("-ksp_type preonly -pc_type jacobi");
    }
  }

  bool add_level() {
    const std::size_t l = levels_.size() - 1;
    Level& level = levels_[l];
    const LevelEvent event(logs_levels_, level.work.layout(), "MGSetup", l, Event::whole_scope);
    level.below = l == 0 ? coarsening_.start(*level.matrix) : levels_[l - 1].below->coarsen();
    if (!level.below) return false;
    level.below->update();
    level.solver = make_smoother();
    levels_.emplace_back(level.below->matrix());
    return true;
  }

  std::unique_ptr<InnerSolver<T>> make_smoother() const {
    const Options own =
        options_.with_prefix("mg_levels_")
            .with_defaults("-ksp_type chebyshev -ksp_max_it 2 -ksp_norm_type none -pc_type jacobi");
    own.integer("-ksp_max_it", 0, "The smoother's steps", {.least = 1});
    return make_solver_(own, ranks_);
  }

  std::unique_ptr<InnerSolver<T>> make_direct_solver() const {
    return make_coarse_solver("-ksp_type preonly -pc_type lu");
  }

  /// A matrix with a null space has a singular coarsest level. Triangular solves on one so small
  /// would be all latency.
  std::unique_ptr<InnerSolver<T>> make_coarse_solver(std::string_view defaults) const {
    Options own = options_.with_prefix("mg_coarse_").with_defaults(defaults);
    own = with_optional_default(own, "-pc_factor_shift_type", "nonzero");
    return make_solver_(with_optional_default(own, "-pc_factor_invert", "true"), ranks_);
  }

  std::string view_levels() const {
    std::string lines;
    double rows = 0;
    double entries = 0;
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      const Pattern& pattern = levels_[l].matrix->pattern();
      const auto [mx, my, mz] = state_of(pattern.shape.rows).grid_size;
      lines += fmt::format("level {}: rows={}, nonzeros={}{}{}\n", l, pattern.shape.rows.size(),
                           pattern.total_entries,
                           mx > 0 ? fmt::format(", grid {} x {} x {}", mx, my, mz) : "",
                           l > 0 ? ", by " + levels_[l - 1].below->origin() : "");
      rows += static_cast<double>(pattern.shape.rows.size());
      entries += static_cast<double>(pattern.total_entries);
    }
    const Pattern& finest = levels_.front().matrix->pattern();
    lines += fmt::format("Complexity: grid = {:.3f}, operator = {:.3f}\n",
                         rows / std::max(1.0, static_cast<double>(finest.shape.rows.size())),
                         entries / std::max(1.0, static_cast<double>(finest.total_entries)));
    if (levels_.size() > 1) {
      lines +=
          "Smoother, before and after, on level 0:\n" + indented(levels_.front().solver->view());
    }
    return lines + "Coarse solver:\n" + indented(levels_.back().solver->view());
  }

  Options options_;
  int ranks_;
  SolverFactory<T> make_solver_;
  Coarsening<T> coarsening_;
  int visits_;  // to the next level, in one visit to this
  bool logs_levels_;
  bool factors_densely_;

  mutable std::vector<Level> levels_;                        // a cycle changes only their workspace
  std::shared_ptr<const NearNullSpace<T>> near_null_space_;  // that they were built for
  bool complete_ = false;
  bool is_reusable_ = false;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_multigrid(const Options& options,
                                                  const Ingredients<T>& at_hand,
                                                  Coarsening<T> coarsening) {
  return std::make_unique<Multigrid<T>>(options, at_hand, std::move(coarsening));
}

#define KRAIT_INSTANTIATE(T)                                  \
  template std::unique_ptr<Preconditioner<T>> make_multigrid( \
      const Options&, const Ingredients<T>&, Coarsening<T>);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
