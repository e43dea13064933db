#include "solver/policy/choice.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "core/option_layers.hpp"
#include "krylov/method_choice.hpp"
#include "matrix/block_pattern.hpp"
#include "solver/policy/advice.hpp"
#include "solver/policy/equivalent_options.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// What the user, the program or a holding preconditioner has said of the method.
struct Named {
  Named(const Options& options, const MethodDefaults& defaults)
      : method(OptionLayers::peek(options, "-ksp_type").value_or(defaults.type)) {
    const auto norm = OptionLayers::peek(options, "-ksp_norm_type");
    const auto side = OptionLayers::peek(options, "-ksp_pc_side");
    if (method.empty() && norm == "natural") method = "cg";  // gmres has no such norm
    has_norm_or_side = norm || side || defaults.norm;
    is_right = side == "right";
  }

  std::string method;  // empty if it is left to the choice
  bool has_norm_or_side;
  bool is_right;
};

/// Fits a recipe to what has been named, and to the defaults of a holding preconditioner.
void fit(SolverDefaults& solver, const Named& named, const SolverDefaults& held) {
  MethodDefaults method = held.method;
  method.type = named.method.empty() ? solver.method.type : named.method;
  method.restart = solver.method.restart;
  method.orthogonalizes_twice = solver.method.orthogonalizes_twice;
  method.is_complex_symmetric = solver.method.is_complex_symmetric;
  if (named.method.empty() && named.has_norm_or_side &&
      (method.type == "fgmres" || (method.type == "cg" && named.is_right)))
    method.type = "gmres";  // which takes either side
  if (!named.has_norm_or_side && can_test_true_residual(method.type)) {
    method.norm = Norm::unpreconditioned;
    // The true residual of an ill-conditioned problem rises far before it falls.
    if (method.type == "cg") method.tolerances.divergence = 1e10;
  }
  solver.method = std::move(method);
  solver.preconditioner.factors.shifts |= held.preconditioner.factors.shifts;
  solver.preconditioner.factors.inverts |= held.preconditioner.factors.inverts;
}

/// A reservoir simulator stores dense blocks, whose size a file or a program may not pass on.
template <class T>
Survey survey_for_choice(const MatrixBase<T>& matrix, int block_size, bool is_size_given) {
  Survey plain = survey(matrix, block_size);
  if (is_size_given || block_size > 1 || plain.entries == 0 || plain.is_hermitian) return plain;
  const int found = size_of_dense_blocks(matrix.as_sparse().pattern());
  if (found == 1) return plain;
  const Survey in_cells = survey(matrix, found);
  return has_pressure_field(in_cells) ? in_cells : plain;
}

/// Whether there are two fields, of which the second is the rows with a zero on the diagonal.
template <class T>
bool are_split_at(const Constraints& constraints, const std::vector<Field>& fields,
                  const MatrixBase<T>& matrix) {
  if (fields.size() != 2 || fields[1].rows.layout().size() != constraints.rows) return false;
  Vector<T> diagonal = work_vector<T>(fields[1].rows.layout());
  fields[1].rows.gather(matrix.as_sparse().diagonal(), diagonal);
  return diagonal.norm() == 0;
}

bool read_may_factor(const Options& options) {
  return options.flag("-pc_auto_direct", true, "Let auto factor a matrix of over 2000 rows");
}

}  // namespace

bool AutomaticChoice::is_wanted(const Options& options, bool has_shell) {
  if (OptionLayers::peek(options, "-pc_type") != "auto") return false;
  read_may_factor(options);  // -help and a bad value must not wait for the matrix
  return !has_shell || OptionLayers::is_from_user(options, "-pc_type");
}

std::string AutomaticChoice::advice(const std::string& prefix) {
  return fmt::format(
      "-{}pc_type auto chooses a solver for the matrix, and a stronger one if that fails", prefix);
}

SolverDefaults AutomaticChoice::placeholder(SolverDefaults defaults, bool is_square) {
  defaults.preconditioner.type = "none";
  if (!is_square) defaults.method.type = "lsqr";
  return defaults;
}

template <class T>
AutomaticChoice::AutomaticChoice(const Operators<T>& operators, const Options& options,
                                 const SolverDefaults& defaults, bool is_inner,
                                 double relative_tolerance)
    : tolerance_(relative_tolerance), tightest_(relative_tolerance) {
  const RowLayout& layout = operators.system->shape().columns;
  const int given = read_block_size(options);
  const int block_size = given > 0 ? given : layout.block_size();
  require_whole_blocks(state_of(layout).partition, block_size);
  const Named named(options, defaults.method);

  system_ = survey_for_choice(*operators.system, block_size, given > 0);
  Facts facts{.system = system_,
              .second = {},
              .method = named.method,
              .is_inner = is_inner,
              .tolerance = relative_tolerance,
              .is_on_gpu = device_of(layout).is_cuda(),
              .may_factor = read_may_factor(options),
              .elements = elements_of(operators.mesh_in_force(), layout),
              .prices = prices_for(operators)};
  if (operators.to_precondition() != operators.system)
    facts.second = survey_for_choice(*operators.to_precondition(), block_size, given > 0);
  if (facts.elements == Elements::unknown &&
      !has_pressure_field(facts.second.value_or(facts.system)))
    survey_constraints(*operators.system, facts.system);
  if (const auto& fields = operators.fields_in_force(); fields && facts.system.constraints)
    facts.has_other_fields = !are_split_at(*facts.system.constraints, *fields, *operators.system);
  may_advise_ = system_.is_hermitian && system_.modes == 0 && !facts.second &&
                facts.elements == Elements::unknown;
  std::vector<Recipe> recipes = recipes_for(facts);
  for (Recipe& recipe : recipes) fit(recipe.solver, named, defaults);
  recipes_ = std::make_shared<const std::vector<Recipe>>(std::move(recipes));
}

bool AutomaticChoice::move_on_after(const Error& error) {
  using enum Error::Kind;
  if (error.kind() == zero_pivot) return move_on(Setback::zero_pivot, error.what());
  return (error.kind() == out_of_memory || error.kind() == bad_input) &&
         move_on(Setback::other_error, error.what());
}

bool AutomaticChoice::move_on_after(const SolveResult& failure, double b_norm,
                                    const std::optional<Stall>& stall) {
  const bool has_stalled = failure.reason == LinearReason::diverged_its;
  return move_on(has_stalled ? Setback::stall : Setback::breakdown,
                 fmt::format("{} at iteration {}, with |b - A x| at {:.2g} times |b|",
                             has_stalled ? "it stalled" : to_string(failure.reason),
                             failure.iterations, failure.true_residual_norm / b_norm),
                 stall);
}

bool AutomaticChoice::move_on(Setback setback, const std::string& what_happened,
                              const std::optional<Stall>& stall) {
  const bool is_led_by_single = recipes_->front().solver.preconditioner.is_single;
  if (step_ == (is_led_by_single ? 1U : 0U)) has_first_broken_ = setback != Setback::stall;
  if (recipe().is_last_resort) setback = Setback::other_error;  // still no direct solve fits
  paces_.erase(step_);
  if (stall) paces_.emplace(step_, stall->pace);

  // A solver that has been taken up again is followed by the first that has not been tried.
  std::size_t next = std::max(step_, furthest_) + 1;
  const auto is_due = [&](const Recipe& candidate) {
    return (candidate.only_after.empty() ||
            std::ranges::count(candidate.only_after, setback) > 0) &&
           !(candidate.resumes_first && has_first_broken_);
  };
  while (next < recipes_->size() && !is_due(recipes_->at(next))) ++next;
  has_run_out_ = next == recipes_->size();
  if (has_run_out_) return false;

  furthest_ = std::max(step_, furthest_);
  // A pace in single precision says nothing of the same solver in double precision, unless the
  // price of the factors has cut the patience of both alike.
  const bool suspects_precision =
      recipe().solver.preconditioner.is_single && recipe().patience < recipes_->at(next).patience;
  if (stall && !is_direct(recipe()) && !suspects_precision) next = next_after(*stall, next);
  if (next == step_) return true;
  note_given_up(what_happened.substr(0, what_happened.find(". ")));  // without its advice
  step_ = next;
  return true;
}

/// The `next` solver, unless a direct solve is at hand and that one is not worth a trial. Then the
/// direct solve, or the fastest of the solvers that have stalled if even that pace beats it.
std::size_t AutomaticChoice::next_after(const Stall& stall, std::size_t next) const {
  const auto rest = std::span(*recipes_).subspan(next);
  const auto direct = std::ranges::find_if(rest, is_direct);
  if (direct == rest.end()) return next;
  const auto& [fastest, pace] = *std::ranges::min_element(
      paces_, {}, [](const auto& known) { return known.second.work_a_digit; });
  if (direct != rest.begin() && stall.is_worth_trying(rest.front().forecast, pace)) return next;
  return stall.is_won_at(pace) ? fastest : next + (direct - rest.begin());
}

int AutomaticChoice::patience() const {
  const auto known = paces_.find(step_);
  return known != paces_.end() ? Stall::patience_at(known->second) : recipe().patience;
}

/// Only the latest few, since a simulation may never end.
void AutomaticChoice::note_given_up(const std::string& cause) {
  constexpr std::size_t most_remembered = 10;
  if (given_up_.size() == most_remembered) given_up_.erase(given_up_.begin());
  given_up_.emplace_back("gave up {type}: {cause}\n", recipe().solver.preconditioner.type, cause);
  is_settled_ = false;
}

void AutomaticChoice::note_work(double work, double tolerance) {
  tightest_ = std::exchange(has_tolerance_, true) ? std::min(tightest_, tolerance) : tolerance;
  (is_settled_ ? work_ : cost_) += work;
}

void AutomaticChoice::note_solved(const SolveResult& result) {
  is_settled_ = true;
  const bool is_at_limit = result.reason == LinearReason::diverged_its;
  solves_at_limit_ = is_at_limit ? std::min(solves_at_limit_ + 1, 2) : 0;
}

bool AutomaticChoice::reconsider(const AutomaticChoice& later, bool goes_back) {
  const bool is_same_first = later.recipe().solver == recipes_->front().solver;
  const bool changes = later.recipe().solver != recipe().solver && (goes_back || !is_same_first);
  has_new_values_ = has_tolerance_ = false;
  tolerance_ = tightest_ = later.tolerance_;
  work_ = 0;
  if (changes) {
    note_given_up(is_same_first ? "an earlier choice may suit the new values"
                                : "the values or the tolerance have changed");
    if (is_same_first) interval_ *= 2;
    cost_ = 0;
  }
  if (later.recipe().solver == recipe().solver || changes) {
    recipes_ = later.recipes_;
    paces_.clear();
    step_ = furthest_ = 0;
  }
  return changes;
}

template <class T>
std::string AutomaticChoice::take_advice(const Operators<T>& operators, const SolveResult& result) {
  constexpr int slow = 10;  // iterations a digit
  if (!may_advise_ || recipes_->front().solver.preconditioner.type != "gamg") return {};
  const double digits = std::log10(result.first_residual_norm / result.residual_norm);
  if (paces_.empty() && !(result.iterations > slow * std::max(digits, 3.0))) return {};
  may_advise_ = false;
  return advice_ = advice_for_multigrid(operators.system->as_sparse(), system_);
}

void AutomaticChoice::describe(Section& section, const std::string& prefix) const {
  Section choice;
  for (std::size_t k = 0; k < given_up_.size(); ++k)
    choice.say(fmt::format("{{given_up/{}}}", k), given_up_[k]);
  choice.say("chose {type}, because {reason}\nthe same solver: {options}\n",
             recipe().solver.preconditioner.type, recipe().reason,
             equivalent_options(recipe().solver, prefix));
  if (!advice_.empty()) choice.say("{advice}\n", advice_);
  section.say("type: auto\n{auto:indent}", choice);
}

#define KRAIT_INSTANTIATE(T)                                                      \
  template AutomaticChoice::AutomaticChoice(const Operators<T>&, const Options&,  \
                                            const SolverDefaults&, bool, double); \
  template std::string AutomaticChoice::take_advice(const Operators<T>&, const SolveResult&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
