#pragma once

#include <memory>

#include "solver/policy/account.hpp"
#include "solver/prepared/prepared_solver.hpp"

namespace krait::detail {

/// Whether the method of -pc_type auto recycles: it tries that in a sequence of long solves, and
/// keeps it for as long as a digit takes less work. All ranks must call each function together.
template <class T>
class RecyclingChoice {
 public:
  /// Null unless the method can recycle, and the options leave that open.
  static std::unique_ptr<RecyclingChoice> make(const PreparedSolver<T>& solver);

  /// How many vectors the next solve should recycle.
  int size() const { return solves_left_ > 0 ? chosen_size : 0; }

  /// Call these before and after a solve. Only a solve that may be long is measured.
  void measure_start(const PreparedSolver<T>& solver, const Request<T>& request);
  void learn(const Vector<T>& x, const Outcome& outcome);

  /// After a failure, stops recycling. False if the solve did not recycle.
  bool give_up();

 private:
  /// The 32 vectors that CG then moves in an iteration are a third of a multigrid cycle's bytes.
  static constexpr int chosen_size = 8;

  /// Learning a space costs CG about 25 iterations, which a shorter solve could not win back.
  static constexpr int fewest_iterations = 40;

  static bool has_room(const RowLayout& layout);

  Account account_{1, 16};  // in plain solves, of which a trial that fails loses about one
  bool was_long_ = false;   // the last solve
  int solves_left_ = 0;     // until the plain method is measured again, as the matrix drifts
  int next_stint_ = 32;

  double plain_work_ = 0;  // of the last plain solve that was measured
  double plain_digits_ = 0;

  double first_residual_ = 0;  // of the solve under way; 0 if it is not measured
  double work_before_ = 0;
};

}  // namespace krait::detail
