#pragma once

#include <functional>
#include <string>
#include <vector>

#include <krait/convergence.hpp>

#include "solver/automatic_rules.hpp"
#include "solver/operators.hpp"

namespace krait::detail {

/// -pc_type auto: the solvers that suit a problem, and which of them is in use.
class AutomaticChoice {
 public:
  /// Whether the options ask for it, given whether the program has a preconditioner of its own.
  static bool is_wanted(const Options& options, bool has_shell);

  bool is_made() const { return !recipes_.empty(); }

  /// Looks at the matrices. All ranks must call it.
  template <class T>
  void make(const Operators<T>& operators, const Options& options, bool is_inner);

  void forget();

  /// After all its solvers have failed, the last is no better a choice than the first.
  void note_failure() { has_failed_ = true; }
  bool has_failed() const { return has_failed_; }

  /// Changes whenever the options that follow from it do.
  int revision() const { return revision_; }

  /// The preconditioner; none until the choice is made.
  std::string type() const { return is_made() ? recipes_[step_].type : "none"; }
  int patience() const { return is_made() ? recipes_[step_].patience : 0; }

  /// With the choice's as defaults.
  Options apply_to(const Options& options, bool is_square) const;

  /// Takes the next solver that may help, if there is one.
  bool move_on(Setback setback, const std::string& what_happened);

  /// Lines for -ksp_view.
  std::string view(const std::string& prefix) const;

 private:
  std::string options_of(const Recipe& recipe) const;

  std::vector<Recipe> recipes_;
  std::vector<Recipe> broken_;  // those that failed other than by stalling
  std::size_t step_ = 0;
  int revision_ = 0;
  std::string named_method_;
  bool has_named_norm_ = false;  // or side
  bool has_failed_ = false;
  std::string history_;
};

}  // namespace krait::detail
