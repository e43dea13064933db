#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "solver/operators.hpp"
#include "solver/policy/choice_rules.hpp"
#include "solver/policy/stall.hpp"

namespace krait::detail {

/// Which solver to use under -pc_type auto: the solvers that suit a problem, in turn.
class AutomaticChoice {
 public:
  /// Whether the options ask for a choice, given whether the program has its own preconditioner.
  static bool is_wanted(const Options& options, bool has_shell);

  /// What to tell a user whose own choice has failed.
  static std::string advice(const std::string& prefix);

  /// The solver that stands in until there is a matrix to look at.
  static SolverDefaults placeholder(SolverDefaults defaults, bool is_square);

  /// Looks at the matrices. `defaults` are those of a preconditioner that holds the solver. All
  /// ranks must call it.
  template <class T>
  AutomaticChoice(const Operators<T>& operators, const Options& options,
                  const SolverDefaults& defaults, bool is_inner, double relative_tolerance);

  const Recipe& recipe() const { return recipes_->at(step_); }

  /// The iterations in which the present solver must gain a digit; 0 for any.
  int patience() const;

  /// Whether `other` has the same candidates, and is at the same one.
  bool is_in_step_with(const AutomaticChoice& other) const {
    return recipes_ == other.recipes_ && step_ == other.step_;
  }

  /// These take the next solver that may help after a failed set-up or solve, if there is one. In
  /// place of a direct solve, that may be one that has stalled, and even the present one.
  bool move_on_after(const Error& error);
  bool move_on_after(const SolveResult& failure, double b_norm, const std::optional<Stall>& stall);

  /// Whether every candidate has failed, so that the next solve should start with the first again.
  bool has_run_out() const { return has_run_out_; }

  /// Books the work of a set-up or a solve, and the tolerance that it was for.
  void note_work(double work, double tolerance);
  void note_new_values() { has_new_values_ = true; }
  void note_solved(const SolveResult& result);

  /// Whether the choice was made for other values, or for another tolerance.
  bool may_be_outdated() const { return has_new_values_ || tightest_ != tolerance_; }

  /// Whether enough work has been done since the choice to risk another, or the solves have begun
  /// to meet their limit of iterations, which leaves none for another solver.
  bool is_due_for_review() const {
    return may_be_outdated() && (work_ > interval_ * cost_ || solves_at_limit_ == 1);
  }

  /// The tightest relative tolerance since the matrix was last looked at.
  double tightest_tolerance() const { return tightest_; }

  /// Takes the first solver of a `later` look if that has changed. If it `goes_back`, it also takes
  /// one that it has given up. Returns whether the solver is now another.
  bool reconsider(const AutomaticChoice& later, bool goes_back);

  /// The work since the last look that has not yet ended a solve.
  double unsettled_work() const { return is_settled_ ? 0 : cost_; }

  /// Of the matrix that a direct solve would factor.
  template <class T>
  Prices prices_for(const Operators<T>& operators) const {
    const bool is_stored = is_whole(operators.system->storage());
    return {is_stored ? *operators.system : *operators.to_precondition(), is_symmetric(system_)};
  }

  /// Looks for what the user could give, once multigrid has been slow or has been given up. Returns
  /// that advice the first time, and otherwise nothing. All ranks must call it.
  template <class T>
  std::string take_advice(const Operators<T>& operators, const SolveResult& result);

  void describe(Section& section, const std::string& prefix) const;

 private:
  void note_given_up(const std::string& cause);
  bool move_on(Setback setback, const std::string& what_happened,
               const std::optional<Stall>& stall = {});
  std::size_t next_after(const Stall& stall, std::size_t next) const;

  std::shared_ptr<const std::vector<Recipe>> recipes_;
  std::size_t step_ = 0;
  std::size_t furthest_ = 0;           // of the steps that have failed
  std::map<std::size_t, Pace> paces_;  // of the steps that have stalled
  bool has_first_broken_ = false;      // whether the first solver failed other than by stalling
  bool has_run_out_ = false;
  std::vector<Section> given_up_;
  Survey system_;
  bool may_advise_ = false;  // whether the matrix is definite, and came with nothing for multigrid
  std::string advice_;

  double tolerance_;  // that the recipes are for
  double tightest_;
  bool has_tolerance_ = false;  // whether one has been noted since the last look
  bool has_new_values_ = false;
  int solves_at_limit_ = 0;  // in a row, counted up to 2
  bool is_settled_ = false;  // whether the present solver has ended a solve
  double cost_ = 0;          // the work from the last look until then
  double work_ = 0;          // since then
  double interval_ = 20;     // of reviews, in costs: a review that changes nothing loses at most 5%
};

}  // namespace krait::detail
