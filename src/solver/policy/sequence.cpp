#include "solver/policy/sequence.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace krait::detail {
namespace {

/// The profile's row for each depth.
constexpr std::array<const char*, update_names.size()> update_events{
    "PCUpdateKeep", "PCUpdateSmooth", "PCUpdateCoarse", "PCUpdateSetUp", "PCUpdateAfresh"};

}  // namespace

template <class T>
Sequence<T>::Sequence(const Shape& shape, PreparedSolver<T>& solver, bool may_choose)
    : layout_(shape.rows),
      solver_(&solver),
      guess_(FirstGuess<T>::make(shape, solver, may_choose)),
      recycling_(may_choose ? RecyclingChoice<T>::make(solver) : nullptr) {}

/// A stale preconditioner must cost only work. So the solve must go on until a tolerance is met,
/// and its residual must show how good the preconditioner is.
template <class T>
bool Sequence<T>::can_judge(const Controls& controls) const {
  const StoppingCriteria& criteria = solver_->iteration().criteria();
  return criteria.tests_norm && !criteria.converges_at_limit && !controls.test &&
         !solver_->method().only_preconditions() && !solver_->method().solves_least_squares();
}

template <class T>
bool Sequence<T>::update(UpdateRule rule, const Controls& controls,
                         const PreparedSolver<T>::TransposedPreconditioner& transposed) {
  if (!rule.depth && !can_judge(controls)) rule.depth = Update::set_up;
  const MatrixBase<T>& matrix = *solver_->operators().to_precondition();
  const bool has_new_values = has_changed(matrix, version_);
  version_ = matrix.version();
  const Update how = updates_.choose(rule, has_new_values, controls.tolerances.max_iterations);
  // In transport, the diagonal jumps wherever the flow turns or a phase appears, and does no harm.
  const SparseMatrix<T>* sparse = matrix.fusable();
  if (has_new_values && !rule.depth && sparse != nullptr &&
      solver_->method().needs_definiteness()) {
    if (!watch_) watch_.emplace(sparse->shape().rows);
    watch_->look_at(*sparse);
  }
  if (recycling_) solver_->recycle(recycling_->size());

  std::optional<Event> event;
  if (updates_.take_news()) {
    event.emplace(device_of(layout_), update_events.at(static_cast<std::size_t>(how)),
                  Event::whole_scope);
  }
  if (const std::optional<Upkeep> done = solver_->update(how, controls, transposed)) {
    // A rank's block may be too small to have levels.
    std::array most{done->work, done->has_coarse_levels ? 1.0 : 0.0};
    runtime_of(layout_).communicator->keep_largest(most);
    updates_.note({done->depth, most[0], most[1] > 0});
    if (watch_ && done->depth > Update::smoothers) watch_->accept();
  }
  return has_new_values && updates_.steps() > 0;
}

template <class T>
void Sequence<T>::forget_matrix() {
  version_ = 0;
  if (guess_) guess_->forget_matrix();
}

template <class T>
void Sequence<T>::begin(Request<T>& request, bool has_own_test) {
  if (guess_) guess_->improve(*solver_, request, has_own_test);
  if (recycling_) recycling_->measure_start(*solver_, request);
}

template <class T>
void Sequence<T>::end(const Vector<T>& x, const Outcome& outcome) {
  if (recycling_) recycling_->learn(x, outcome);
  if (guess_) guess_->learn(x, outcome);
}

/// A stale preconditioner gets half the iterations that are allowed, so that enough are left.
template <class T>
Patience Sequence<T>::patience_within(Patience given) const {
  if (!updates_.is_stale()) return given;
  const int own = updates_.patience(wanted_digits());
  return {.for_a_digit = given.for_a_digit > 0 ? std::min(given.for_a_digit, own) : own,
          .in_all = solver_->iteration().criteria().max_iterations / 2};
}

template <class T>
double Sequence<T>::wanted_digits() const {
  return -std::log10(std::max<double>(solver_->iteration().criteria().relative, epsilon<T>));
}

/// Digits far beyond the tolerance, as a direct solve gains, are worth nothing.
template <class T>
double Sequence<T>::digits_of(const Outcome& outcome) const {
  const double gained = std::log10(outcome.first_residual_norm / outcome.residual_norm);
  return gained > 0.1 ? std::min(gained, wanted_digits() + 0.5) : 0.1;
}

template <class T>
void Sequence<T>::note_attempt(const Outcome& outcome, int iterations, double work) {
  if (!updates_.adapts()) return;
  work_of_attempt_ = runtime_of(layout_).communicator->largest(work);
  if (outcome.converged()) updates_.learn(work_of_attempt_, iterations, digits_of(outcome));
}

template <class T>
bool Sequence<T>::spend_more() {
  if (!updates_.is_stale()) return recycling_ && recycling_->give_up();
  updates_.deepen(work_of_attempt_);
  return true;
}

template <class T>
void Sequence<T>::describe(Section& section) const {
  updates_.describe(section);
  if (guess_) guess_->describe(section);
}

KRAIT_INSTANTIATE_CLASS(Sequence)

}  // namespace krait::detail
