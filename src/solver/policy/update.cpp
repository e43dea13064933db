#include "solver/policy/update.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/core.h>

namespace krait::detail {

Update UpdatePolicy::choose(const UpdateRule& rule, bool has_new_values, int most_iterations) {
  adapts_ = !rule.depth;
  if (!has_new_values || ++steps_ == 0) return rule.depth.value_or(depth_);
  for (Rung& rung : rungs_) rung.ageing.note_new_values();
  const bool is_interval_over = rule.interval > 0 && steps_ % rule.interval == 0;
  depth_ = rule.depth ? *rule.depth : deepest_due(most_iterations);
  if (is_interval_over) depth_ = Update::afresh;
  is_as_in_petsc_ = is_as_in_petsc_ && !adapts_ && depth_ == Update::set_up;
  has_news_ = true;
  ++counts_.at(static_cast<std::size_t>(depth_));
  return depth_;
}

void UpdatePolicy::move_step_to(Update depth) {
  if (steps_ > 0) {
    --counts_.at(static_cast<std::size_t>(depth_));
    ++counts_.at(static_cast<std::size_t>(depth));
  }
  depth_ = depth;
}

/// A rung is weighed against what the rung before can do: its best rate, or, once it must be
/// renewed, its mean.
Update UpdatePolicy::deepest_due(int most_iterations) const {
  if (rungs_.empty() || work_of_iteration_ == 0) return Update::set_up;
  // A stale preconditioner gets half the iterations, and the solve must not come to need those.
  if (4 * iterations_ > most_iterations) return Update::set_up;

  Update depth = least_;
  double next_rate = std::numeric_limits<double>::infinity();
  for (const auto& [rung_depth, ageing, is_measured] : rungs_) {
    const bool is_trifling = 20 * ageing.cost <= effort_.work;
    const bool is_due = is_trifling || ageing.is_due(next_rate);
    if (is_due) depth = rung_depth;
    if (!ageing.is_futile()) next_rate = is_due ? ageing.mean_rate() : ageing.best_rate();
  }
  return depth;
}

/// Until a lesser update has been measured, it is taken to cost a quarter of the first set-up.
/// Multigrid's coarse values take from a sixth to a half, and a numeric factorisation more.
void UpdatePolicy::start_rungs(const Upkeep& first) {
  least_ = first.has_coarse_levels ? Update::smoothers : Update::keep;
  rungs_ = {{first.has_coarse_levels ? Update::coarse_values : Update::set_up, {}}};
  rungs_.front().ageing.cost = first.work / 4;
  if (first.has_coarse_levels) rungs_.push_back({Update::afresh, {}, true});
}

void UpdatePolicy::note(const Upkeep& done) {
  if (rungs_.empty() || (least_ == Update::smoothers) != done.has_coarse_levels) start_rungs(done);
  if (done.depth > depth_) move_step_to(done.depth);
  for (auto& [depth, ageing, is_measured] : rungs_) {
    if (std::min(depth, Update::set_up) > done.depth) {
      if (done.depth > least_) ageing.add_upkeep(done.work);
      continue;
    }
    ageing.renew(depth == done.depth);
    if (depth != done.depth) continue;
    // The first update of a depth may also build what the later ones use.
    ageing.cost = std::exchange(is_measured, true) ? done.work : std::min(done.work, ageing.cost);
  }
}

void UpdatePolicy::learn(double work, int iterations, double digits) {
  if (iterations == 0) return;
  work_of_iteration_ = work / (iterations + 1);  // the start and the check cost about one more
  const Effort effort{work_of_iteration_ * iterations, digits};
  for (Rung& rung : rungs_) rung.ageing.add_solve(effort);
  effort_ = effort;
  iterations_ = iterations;

  // A solve whose excess alone would have paid for a renewal.
  const auto stale = first_stale();
  if (stale == rungs_.end()) return;
  Ageing& ageing = rungs_[stale - rungs_.begin()].ageing;
  const double usual = ageing.usual_work(effort.digits);
  if (effort.work - usual > ageing.cost) ageing.regret(effort.work - usual - ageing.cost, usual);
}

auto UpdatePolicy::first_stale() const -> std::vector<Rung>::const_iterator {
  if (!adapts_ || work_of_iteration_ == 0) return rungs_.end();
  return std::ranges::find_if(rungs_, [](const Rung& rung) { return !rung.ageing.is_current(); });
}

/// Convergence is uneven, so a digit may take twice its usual work, and a share of the update on
/// top. With shares of 1 / root(digits), a plateau is seldom taken for a failure, and a slow solve
/// loses at most root(digits) updates.
int UpdatePolicy::patience(double digits) const {
  // The last digit after a good guess is far dearer than those after a jump should be.
  const double best = rungs_.back().ageing.best_rate();
  const double usual = best > 0 ? std::min(best, effort_.per_digit()) : effort_.per_digit();
  const double work = (2 * usual) + (first_stale()->ageing.cost / std::sqrt(std::max(digits, 1.0)));
  return static_cast<int>(std::clamp(std::ceil(work / work_of_iteration_), 2.0, 1e6));
}

bool UpdatePolicy::heeds_jump() {
  if (first_stale() != rungs_.begin() || !is_stale()) return false;
  if (!rungs_.front().ageing.heeds_warning(effort_.work)) return false;
  move_step_to(rungs_.front().depth);
  has_news_ = true;
  return true;
}

/// The part counts as renewed even if the update finds nothing to do, as when bicg has updated the
/// preconditioner of the transpose. So a solve deepens at most once for each rung.
void UpdatePolicy::deepen(double work) {
  Rung& stale = rungs_[first_stale() - rungs_.begin()];
  stale.ageing.regret(work, effort_.work);
  stale.ageing.renew(false);
  move_step_to(stale.depth);
  has_news_ = true;
  ++deepened_;
}

void UpdatePolicy::describe(Section& section) const {
  if (is_as_in_petsc_) return;
  Section update("new values: updated by {rule}, last at depth {last}; steps at each depth:",
                 adapts_ ? "auto" : "a fixed rule",
                 update_names.at(static_cast<std::size_t>(depth_)));
  for (std::size_t depth = 0; depth < counts_.size(); ++depth) {
    const std::string_view name = update_names.at(depth);
    update.say(counts_.at(depth) > 0 ? fmt::format(" {0} {{count/{0}}},", name)
                                     : fmt::format("{{count/{}:quiet}}", name),
               counts_.at(depth));
  }
  section.say("{update}", update.say(" deepened within a solve {deepened}\n", deepened_));
}

}  // namespace krait::detail
