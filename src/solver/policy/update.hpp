#pragma once

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "core/section.hpp"
#include "solver/policy/ageing.hpp"
#include "solver/request.hpp"

namespace krait::detail {

/// How far to update a preconditioner when the matrix has new values: as the settings fix it, or as
/// far as pays by the work of the solves and updates so far. All ranks must give it the same
/// figures.
class UpdatePolicy {
 public:
  /// The depth for the present values. `most_iterations` is the solver's limit.
  Update choose(const UpdateRule& rule, bool has_new_values, int most_iterations);

  /// Call it after each update that has done anything.
  void note(const Upkeep& done);

  /// Call it after each solve that has converged.
  void learn(double work, int iterations, double digits);

  /// Whether a depth other than PETSc's has been chosen since the last call.
  bool take_news() { return std::exchange(has_news_, false) && !is_as_in_petsc_; }

  /// Whether the policy has left a part of the preconditioner as it was for other values.
  bool is_stale() const { return first_stale() != rungs_.end(); }

  /// The iterations that each of so many digits may take before an update would have been cheaper.
  /// Call it only if is_stale().
  int patience(double digits) const;

  /// Call it when the values have jumped. Returns whether choose() will go deeper for that.
  bool heeds_jump();

  /// After a solve of that much work has failed, makes choose() go deeper. Call it only if
  /// is_stale().
  void deepen(double work);

  /// How often the values have changed.
  int steps() const { return steps_; }

  /// Whether the rule leaves the depth to the policy.
  bool adapts() const { return adapts_; }

  void describe(Section& section) const;

 private:
  /// A depth beyond the least.
  struct Rung {
    Update depth;
    Ageing ageing;
    bool is_measured = false;
  };

  std::vector<Rung>::const_iterator first_stale() const;
  Update deepest_due(int most_iterations) const;
  void start_rungs(const Upkeep& first);
  void move_step_to(Update depth);

  bool adapts_ = false;
  bool is_as_in_petsc_ = true;  // whether every step has been a plain set-up
  bool has_news_ = false;
  Update least_ = Update::keep;
  std::vector<Rung> rungs_;        // the shallowest first; empty until the first set-up
  Update depth_ = Update::afresh;  // for the present values
  int steps_ = -1;                 // changes of values since the first

  // Of the latest solve that iterated.
  Effort effort_;
  double work_of_iteration_ = 0;
  int iterations_ = 0;

  std::array<int, update_names.size()> counts_{};  // of the steps that ended at each depth
  int deepened_ = 0;
};

}  // namespace krait::detail
