#pragma once

#include <memory>
#include <string>
#include <vector>

#include "solver/operators.hpp"
#include "solver/policy/choice_rules.hpp"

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

  /// Whether `other` has the same candidates, and is at the same one.
  bool is_in_step_with(const AutomaticChoice& other) const {
    return recipes_ == other.recipes_ && step_ == other.step_;
  }

  /// These take the next solver that may help after a failed set-up or solve, if there is one.
  bool move_on_after(const Error& error);
  bool move_on_after(const SolveResult& failure, double b_norm);

  /// Whether every candidate has failed, so that the next solve should start with the first again.
  bool has_run_out() const { return has_run_out_; }

  void describe(Section& section, const std::string& prefix) const;

 private:
  bool move_on(Setback setback, const std::string& what_happened);

  std::shared_ptr<const std::vector<Recipe>> recipes_;
  std::size_t step_ = 0;
  bool has_first_broken_ = false;  // whether the first solver failed other than by stalling
  bool has_run_out_ = false;
  Section history_;
  int given_up_ = 0;
};

}  // namespace krait::detail
