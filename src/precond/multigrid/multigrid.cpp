// The hierarchy that geometric and algebraic multigrid share.
//
// Here, in -ksp_view and in the profile, level 0 is the finest. In options prefixes it is the
// coarsest, as in PETSc.

#include "precond/multigrid/multigrid.hpp"

#include <algorithm>
#include <cmath>

#include <utility>
#include <vector>

#include <fmt/core.h>

#include "core/option_layers.hpp"
#include "core/text.hpp"
#include "precond/multigrid/cycle.hpp"

namespace krait::detail {
namespace {

/// Beyond this a dense factorisation takes longer than iterating does.
constexpr GlobalIndex most_rows_to_factor = 2048;

constexpr const char* direct_solve = "-ksp_type preonly -pc_type lu";

template <class T>
class Multigrid final : public Preconditioner<T>, public WorksOnPanels<T> {
 public:
  Multigrid(const PreconditionerArguments<T>& arguments, Coarsening<T> coarsening)
      : Preconditioner<T>(arguments.shape),
        options_(arguments.options),
        make_solver_(arguments.make_solver),
        coarsening_(std::move(coarsening)),
        cycle_(options_, coarsening_.smooths_before) {
    // The levels are not known yet, but -help and bad values must not wait for them.
    const RowLayout none = empty_layout(arguments.shape.rows);
    if (coarsening_.smooths_before)
      make_smoother("mg_levels", options_.with_prefix("mg_levels_"), none);
    uses_dense_library_ = make_coarse_solver(direct_solve, none)->traits().uses_dense_library;
  }

  void set_up(const Matrix<T>& given) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    // Levels that an error has cut short are of no use.
    const bool builds = !std::exchange(complete_, false) || !is_reusable_ ||
                        near_null_space_ != matrix.near_null_space() || !update_levels();
    if (builds) build(matrix);
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      const Level<T>& level = levels_[l];
      const LevelEvent event(cycle_.logs_levels, level.work.layout(), "MGSetup", l,
                             Event::whole_scope);
      level.solver->set_up(*level.matrix, {});
      if (!level.below) continue;

      level.matrix->prepare();
      level.below->restriction().prepare();
      level.below->interpolation().prepare();
    }
    complete_ = true;
  }

  /// The finest level multiplies by the matrix itself, and its smoother must match that.
  void reuse() override {
    if (levels_.size() > 1) levels_.front().solver->set_up(*levels_.front().matrix, {});
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    run_cycle<T>(cycle_, levels_, b, x);
  }

  PanelMap<T> on_panels() const override { return cycle_on_panels<T>(cycle_, levels_); }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all{.is_asynchronous = cycle_.is_asynchronous(),
                             .uses_dense_library = uses_dense_library_,
                             .matrix_copies = 1};
    if (!complete_) return all;
    for (const Level<T>& level : levels_) take_on(all, level.solver->traits());
    return all;
  }

  std::string description() const override {
    return fmt::format("{}levels={} {}\n{}", coarsening_.note, levels_.size(), cycle_.description(),
                       complete_ ? view_levels() : "");
  }

 private:
  /// Returns false as soon as a level no longer suits the values above it.
  bool update_levels() {
    for (std::size_t l = 0; levels_[l].below; ++l) {
      const LevelEvent event(cycle_.logs_levels, levels_[l].work.layout(), "MGSetup", l,
                             Event::whole_scope);
      if (!levels_[l].below->suits_new_values()) return false;
      levels_[l].below->update();
    }
    return true;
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

    for (std::size_t l = 0; l + 1 < levels_.size(); ++l) {
      levels_[l].solver = levels_[l].below->own_smoother();
      if (levels_[l].solver) continue;
      const std::string name = name_of_level(l);
      levels_[l].solver = make_smoother(
          name, OptionLayers::with_prefix_and_alias(options_, "mg_levels_", name + '_'),
          levels_[l].b.layout());
    }

    std::string defaults = direct_solve;
    if (rows() > std::max<GlobalIndex>(most_rows_to_factor, coarsening_.few_enough_rows)) {
      // With levels to spare, nothing is left that a coarser one could help with, though other
      // values may need one.
      is_reusable_ = is_reusable_ && has_all_levels();
      defaults = has_all_levels() ? fmt::format("-ksp_type gmres -ksp_rtol {:g} -pc_type {}",
                                                std::pow(epsilon<T>, 0.6), coarsening_.type)
                                  : "-ksp_type preonly -pc_type jacobi";
    }
    levels_.back().solver = make_coarse_solver(defaults, levels_.back().b.layout());
  }

  bool add_level() {
    const std::size_t l = levels_.size() - 1;
    Level<T>& level = levels_[l];
    const LevelEvent event(cycle_.logs_levels, level.work.layout(), "MGSetup", l,
                           Event::whole_scope);
    level.below = l == 0 ? coarsening_.start(*level.matrix) : levels_[l - 1].below->coarsen();
    if (!level.below) return false;
    level.below->update();

    levels_.emplace_back(level.below->matrix());
    return true;
  }

  std::string name_of_level(std::size_t l) const {
    return l + 1 < levels_.size() ? fmt::format("mg_levels_{}", levels_.size() - 1 - l)
                                  : "mg_coarse";
  }

  std::unique_ptr<InnerSolver<T>> make_smoother(const std::string& name, const Options& options,
                                                const RowLayout& layout) const {
    // The user may choose another method or preconditioner, which leaves the settings of these
    // unread.
    const Options own = OptionLayers::with_optional_defaults(
        options, coarsening_.smoother + " -ksp_norm_type none");
    own.integer("-ksp_max_it", 0, "The smoother's steps. -mg_levels_N_ sets any option for level N",
                {.least = 1});
    return make_solver_(name, own, layout);
  }

  /// A matrix with a null space has a singular coarsest level. Triangular solves on one so small
  /// would be all latency.
  std::unique_ptr<InnerSolver<T>> make_coarse_solver(std::string_view defaults,
                                                     const RowLayout& layout) const {
    Options own = OptionLayers::with_prefix_and_alias(options_, "mg_coarse_", "mg_levels_0_")
                      .with_defaults(defaults);
    own = OptionLayers::with_optional_defaults(own, "-pc_factor_shift_type nonzero");
    if (layout.size() <= std::max<GlobalIndex>(most_rows_to_factor, coarsening_.few_enough_rows)) {
      own = OptionLayers::with_optional_defaults(own, "-pc_factor_invert true");
    }
    return make_solver_("mg_coarse", own, layout);
  }

  std::string view_levels() const {
    std::string lines;
    double rows = 0;
    double entries = 0;
    for (std::size_t l = 0; l < levels_.size(); ++l) {
      const Pattern& pattern = levels_[l].matrix->pattern();
      const auto [mx, my, mz] = state_of(pattern.shape.rows).grid_size;
      lines += fmt::format("level {}: rows={}, nonzeros={}{}{}, options prefix {}{}_\n", l,
                           pattern.shape.rows.size(), pattern.total_entries,
                           mx > 0 ? fmt::format(", grid {} x {} x {}", mx, my, mz) : "",
                           l > 0 ? ", by " + levels_[l - 1].below->origin() : "", options_.prefix(),
                           name_of_level(l));
      rows += static_cast<double>(pattern.shape.rows.size());
      entries += static_cast<double>(pattern.total_entries);
    }
    const Pattern& finest = levels_.front().matrix->pattern();
    lines += fmt::format("Complexity: grid = {:.3f}, operator = {:.3f}\n",
                         rows / std::max(1.0, static_cast<double>(finest.shape.rows.size())),
                         entries / std::max(1.0, static_cast<double>(finest.total_entries)));
    if (state_of(finest.shape.rows).partition.parts() > 1) {
      lines += "Ranks that hold each level:";
      for (const Level<T>& level : levels_)
        lines += fmt::format(" {}", state_of(level.b.layout()).partition.filled_parts());
      lines += '\n';
    }
    for (std::size_t l = 0; l + 1 < levels_.size(); ++l) {
      lines +=
          fmt::format("Smoother, {}, on level {} ({}{}_):\n{}",
                      cycle_.smooths_before ? "before and after" : "after", l, options_.prefix(),
                      name_of_level(l), indented(levels_[l].solver->view()));
    }
    return lines + "Coarse solver:\n" + indented(levels_.back().solver->view());
  }

  Options options_;

  SolverFactory<T> make_solver_;
  Coarsening<T> coarsening_;
  CycleSettings cycle_;
  bool uses_dense_library_;

  mutable std::vector<Level<T>> levels_;                     // a cycle changes only their workspace
  std::shared_ptr<const NearNullSpace<T>> near_null_space_;  // that they were built for
  bool complete_ = false;
  bool is_reusable_ = false;
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_multigrid(const PreconditionerArguments<T>& arguments,
                                        Coarsening<T> coarsening) {
  return std::make_unique<Multigrid<T>>(arguments, std::move(coarsening));
}

#define KRAIT_INSTANTIATE(T)                                                          \
  template PreconditionerPointer<T> make_multigrid(const PreconditionerArguments<T>&, \
                                                   Coarsening<T>);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
