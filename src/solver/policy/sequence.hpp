#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "solver/policy/first_guess.hpp"
#include "solver/policy/jump_watch.hpp"
#include "solver/policy/recycling_choice.hpp"
#include "solver/policy/update.hpp"
#include "solver/prepared/prepared_solver.hpp"

namespace krait::detail {

/// What one prepared solver learns over its solves: how far to update, where to start, and whether
/// to recycle. All ranks must call each function together.
template <class T>
class Sequence {
 public:
  /// Only if it `may_choose` does it guess or recycle where no option asks for that.
  Sequence(const Shape& shape, PreparedSolver<T>& solver, bool may_choose);

  /// Has the solver take in the present values, as far as the rule says. Returns whether they
  /// differ from earlier ones.
  bool update(UpdateRule rule, const Controls& controls,
              const PreparedSolver<T>::TransposedPreconditioner& transposed);

  /// The solver has been given another matrix.
  void forget_matrix();

  /// Call these before and after a whole solve. The first may change where it starts.
  void begin(Request<T>& request, bool has_own_test);
  void end(const Vector<T>& x, const Outcome& outcome);

  /// Whether the values have jumped, so that update() must be called again before the solve. Ask as
  /// late as possible, since the answer comes from the device.
  bool heeds_jump() { return watch_ && watch_->take_jump() && updates_.heeds_jump(); }

  /// An attempt at a solve should give up once an update would be cheaper than going on.
  Patience patience_within(Patience given) const;

  /// Call it after each attempt, with this rank's work.
  void note_attempt(const Outcome& outcome, int iterations, double work);

  /// Whether something that it has saved on could make a solve fail.
  bool may_fail_by_thrift() const { return updates_.is_stale() || recycles(); }

  /// After a failed attempt, gives up one such saving for the next update(). False if none is left.
  bool spend_more();

  void describe(Section& section) const;

 private:
  bool recycles() const { return recycling_ && recycling_->size() > 0; }
  bool can_judge(const Controls& controls) const;
  double wanted_digits() const;
  double digits_of(const Outcome& outcome) const;

  RowLayout layout_;  // first, since it keeps the device alive
  PreparedSolver<T>* solver_;
  UpdatePolicy updates_;
  std::unique_ptr<FirstGuess<T>> guess_;
  std::unique_ptr<RecyclingChoice<T>> recycling_;
  std::optional<JumpWatch<T>> watch_;
  std::uint64_t version_ = 0;  // of the matrix to precondition from
  double work_of_attempt_ = 0;
};

}  // namespace krait::detail
