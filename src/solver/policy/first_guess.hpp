#pragma once

#include <array>
#include <memory>

#include "solver/policy/account.hpp"
#include "solver/policy/recent_solutions.hpp"
#include "solver/prepared/prepared_solver.hpp"

namespace krait::detail {

/// Whether a solve starts from recent solutions, and from how many: as -ksp_guess_type says, or
/// else as pays by counted work. All ranks must call each function together.
template <class T>
class FirstGuess {
 public:
  /// Null if the solver never guesses. If it `may_choose`, it guesses unless the options forbid.
  static std::unique_ptr<FirstGuess> make(const Shape& shape, const PreparedSolver<T>& solver,
                                          bool may_choose);

  FirstGuess(Shape shape, int named) : shape_(std::move(shape)), named_(named) {}

  /// Call it before a solve. It may change the request's x, and where the solve starts.
  void improve(const PreparedSolver<T>& solver, Request<T>& request, bool has_own_test);

  /// Call it after the solve.
  void learn(const Vector<T>& x, const Outcome& outcome);

  /// The solutions stay of use for another matrix.
  void forget_matrix() {
    if (recent_) recent_->forget_matrix();
  }

  void describe(Section& section) const;

 private:
  /// Three solutions extrapolate a smooth sequence to third order, and take one launch to fit.
  static constexpr int most_chosen = 3;

  /// The credit lasts until the third solution has had two turns. Losing it adds 2% to the work of
  /// 30 multigrid solves of six digits.
  static constexpr Account new_account{3.5, 32};

  /// The solve under way.
  struct Solve {
    bool counts = false;  // as part of the sequence
    bool from_zero = false;
    int solutions = 0;  // that the guess combined
    Tolerances tolerances = {};
    double work_of_guess = 0;
    double work_before = 0;  // the device's, when the guess had been queued
  };

  int size() const;
  bool make_room();
  void judge(const Outcome& outcome);

  Shape shape_;
  int named_;  // the size that the options give; 0 if it is to be chosen
  std::unique_ptr<RecentSolutions<T>> recent_;
  Solve solve_;

  // Account j is for all solutions but the latest j, in units of their cost.
  std::array<Account, most_chosen> accounts_{new_account, new_account, new_account};
  bool has_solved_ = false;
  bool has_given_up_ = false;  // for want of memory
  double work_of_digit_ = 0;   // in the last solve that iterated
  double last_residual_ = 0;   // after that solve
};

}  // namespace krait::detail
