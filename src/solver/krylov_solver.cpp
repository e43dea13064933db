#include "solver/krylov_solver.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "precond/factory.hpp"
#include "solver/view.hpp"

namespace krait::detail {
namespace {

Tolerances read_tolerances(const Options& options) {
  const Tolerances usual;
  return {.relative =
              options.real("-ksp_rtol", usual.relative,
                           "Converged at this part of the first residual", {.least = 0, .most = 1}),
          .absolute =
              options.real("-ksp_atol", usual.absolute, "Converged at this residual", {.least = 0}),
          .divergence = options.real("-ksp_divtol", usual.divergence,
                                     "Diverged at this many first residuals", {.least = 1}),
          .max_iterations = options.integer("-ksp_max_it", usual.max_iterations,
                                            "The most iterations of a linear solve", {.least = 0})};
}

void require_sound(const Tolerances& tolerances) {
  const auto [relative, absolute, divergence, max_iterations] = tolerances;
  const bool is_sound =
      relative >= 0 && relative <= 1 && absolute >= 0 && divergence >= 1 && max_iterations >= 0;
  if (is_sound) return;
  reject(
      "the tolerances must be a relative one from 0 to 1, an absolute one from 0, a divergence "
      "from "
      "1 and iterations from 0, but are {}, {}, {} and {}",
      relative, absolute, divergence, max_iterations);
}

bool asks_for_dense(const Options& options) {
  return options
             .choice("-mat_type", "aij", "dense has the solver work on a dense copy",
                     {"aij", "seqaij", "mpiaij", "aijcusparse", "seqaijcusparse", "mpiaijcusparse",
                      "dense", "seqdense", "densecuda", "seqdensecuda"})
             .find("dense") != std::string::npos;
}

template <class T>
void require_square(const Operator<T>* map, const RowLayout& layout, std::string_view what) {
  if (map == nullptr) return;
  const auto& [rows, columns] = map->shape();
  if (rows.size() != columns.size()) {
    reject("{} must be square, but is {} x {}", what, rows.size(), columns.size());
  }
  require_layout(rows, layout, what);
  require_layout(columns, layout, fmt::format("the layout of the columns of {}", what));
}

template <class T>
class InnerKrylov final : public InnerSolver<T> {
 public:
  InnerKrylov(const Options& options, int ranks, int depth) : solver_(options, ranks, depth) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    solver_.set_operators(Operators<T>::of(matrix));
    solver_.set_up_to_apply();
  }
  void apply(const Vector<T>& x, Vector<T>& y) const override { solver_.apply(x, y, true); }
  void improve(const Vector<T>& b, Vector<T>& x) const override { solver_.apply(b, x, false); }
  bool only_queues() const override { return solver_.only_queues(); }
  bool factors_densely() const override { return solver_.factors_densely(); }
  bool rounds() const override { return solver_.rounds(); }
  int matrix_copies() const override { return solver_.matrix_copies(); }
  std::string view() const override { return solver_.view(); }

 private:
  mutable KrylovSolver<T> solver_;  // solving changes only its workspace
};

template <class T>
SolverFactory<T> solvers_at(int depth) {
  return [depth](const Options& options, int ranks) {
    return std::make_unique<InnerKrylov<T>>(options, ranks, depth);
  };
}

}  // namespace

template <class T>
KrylovSolver<T>::KrylovSolver(const Options& options, int ranks, int depth, Storage storage)
    : options_(options),
      ranks_(ranks),
      depth_(depth),
      tolerances_{read_tolerances(options)},
      choice_(choose_method<T>(options, tolerances_)),
      reuses_preconditioner_(
          options.flag("-ksp_reuse_preconditioner", false,
                       "Keep the preconditioner when the matrix's values change")),
      has_constant_null_space_(options.flag("-ksp_constant_null_space", false,
                                            "The matrix takes a constant vector to zero")),
      multiplies_densely_(asks_for_dense(options)),
      monitor_(options, depth),
      shows_view_(options.flag("-ksp_view", false, "Describe the linear solver after each solve")) {
  set_uses_guess(options.flag("-ksp_initial_guess_nonzero", false, "Start from x, not from 0"));
  renew_preconditioner(storage);
  if (choice_.method->can_refine() && preconditioner_->is_direct() && rounds()) {
    options_ = options.with_defaults("-ksp_norm_type unpreconditioned");
    choice_ = choose_method<T>(options_, tolerances_);
    refines_ = choice_.norm == Norm::unpreconditioned;
  }
  if (refines_) {
    options_ = options_.with_defaults(fmt::format("-ksp_atol 0 -ksp_rtol {}", epsilon<T>));
    tolerances_ = StoppingCriteria{read_tolerances(options_)};
  }
  tolerances_.tests_norm = choice_.norm != Norm::none;
}

template <class T>
void KrylovSolver<T>::set_uses_guess(bool uses_guess) {
  if (uses_guess && choice_.method->only_preconditions()) {
    reject("-{0}ksp_type preonly can't use -{0}ksp_initial_guess_nonzero", options_.prefix());
  }
  uses_guess_ = uses_guess;
}

template <class T>
void KrylovSolver<T>::set_tolerances(const Tolerances& tolerances) {
  require_sound(tolerances);
  const bool sizes_workspace = tolerances.max_iterations != tolerances_.max_iterations;
  tolerances_ = StoppingCriteria{tolerances, tolerances_.tests_norm};
  if (!sizes_workspace) return;
  choice_ = choose_method<T>(options_, tolerances_);
  space_.reset();
  method_must_adapt_ = true;
}

template <class T>
void KrylovSolver<T>::renew_preconditioner(Storage storage) {
  if (multiplies_densely_ && storage == Storage::sparse) storage = Storage::dense;
  preconditioner_ =
      make_preconditioner<T>(options_, {.ranks = ranks_,
                                        .storage = storage,
                                        .shell = operators_.shell,
                                        .linearization = operators_.linearization,
                                        .make_solver = solvers_at<T>(depth_ + 1),
                                        .make_single_solver = solvers_at<Single<T>>(depth_ + 1)});
  preconditioner_version_ = 0;
}

template <class T>
void KrylovSolver<T>::set_operators(Operators<T> operators) {
  const RowLayout rows = (operators_.system ? operators_ : operators).system->shape().rows;
  require_square(operators.system.get(), rows, "a solver's matrix");
  require_square<T>(operators.to_precondition.get(), rows, "the preconditioner's matrix");
  require_square(operators.shell.get(), rows, "the preconditioner");
  if (has_constant_null_space_ && !operators.null_space) {
    const Vector<T> ones(rows, T{1});
    operators.null_space = std::make_shared<NullSpace<T>>(rows, std::span(&ones, 1));
  }

  const Operators<T> old = std::exchange(operators_, std::move(operators));
  const bool is_new = operators_.to_precondition != old.to_precondition ||
                      operators_.dense() != old.dense() || operators_.shell != old.shell ||
                      operators_.linearization != old.linearization;
  if (is_new) renew_preconditioner(operators_.storage());
  if (factors_densely()) device_of(rows).load_dense_library();
  if (is_new || operators_.system != old.system) method_must_adapt_ = true;
  if (operators_.system != old.system) dense_copy_.reset();
}

template <class T>
void KrylovSolver<T>::note_changed_functions() {
  if (operators_.matrix() == nullptr || operators_.shell) method_must_adapt_ = true;
}

template <class T>
void KrylovSolver<T>::follow_matrix() {
  const SparseMatrix<T>* matrix = operators_.matrix();
  if (matrix == nullptr && operators_.dense() == nullptr) return;
  const std::uint64_t version =
      matrix != nullptr ? matrix->version() : operators_.dense()->version();
  // A view may have changed the values on some ranks only, and set-up takes them all.
  const bool changed = runtime_of(layout()).communicator->any(method_version_ != version);
  if (matrix != nullptr && multiplies_densely_ && (changed || !dense_copy_)) {
    auto copy = dense_copy_ ? std::move(dense_copy_) : std::make_unique<DenseStore<T>>(layout());
    copy->load(*matrix);
    dense_copy_ = std::move(copy);
  }
  if (matrix != nullptr && !dense_copy_ && !choice_.method->only_preconditions()) matrix->prepare();
  method_version_ = version;
  if (changed) method_must_adapt_ = true;
}

template <class T>
void KrylovSolver<T>::set_up() {
  const Runtime& runtime = runtime_of(layout());
  follow_matrix();
  set_up_preconditioner();
  if (space_) return;
  const Event event(*runtime.device, "KSPSetUp", Event::whole_scope);
  runtime.communicator->share_errors([&] { choice_.method->set_up(layout()); });
  space_ = std::make_unique<Workspace>(Workspace{.stop = ConvergenceControl(*runtime.device),
                                                 .residual = work_vector<T>(layout()),
                                                 .reachable_b = work_vector<T>(layout()),
                                                 .correction = work_vector<T>(layout())});
}

template <class T>
void KrylovSolver<T>::set_up_preconditioner() {
  const bool is_kept =
      (reuses_preconditioner_ || holds_preconditioner_) && preconditioner_version_ != 0;
  if (is_kept) preconditioner_->keep();
  if (is_kept || !preconditioner_->needs_matrix()) return;
  const SparseMatrix<T>* matrix = operators_.to_precondition.get();
  if (operators_.storage() == Storage::none) {
    reject(
        "this -{}pc_type is built from a stored matrix, and the operator has none. Call "
        "set_preconditioner_matrix(), or use none",
        options_.prefix());
  }
  const std::uint64_t version =
      matrix != nullptr ? matrix->version() : operators_.dense()->version();
  if (!runtime_of(layout()).communicator->any(preconditioner_version_ != version)) return;
  const Event event(device_of(layout()), "PCSetUp", Event::whole_scope);
  preconditioner_version_ = 0;  // it is of no use if this fails
  matrix != nullptr ? preconditioner_->set_up(*matrix)
                    : preconditioner_->set_up_dense(*operators_.dense());
  preconditioner_version_ = version;
  method_must_adapt_ = true;
}

template <class T>
SolveResult KrylovSolver<T>::solve(const Vector<T>& b, Vector<T>& x) {
  require_layout(b.layout(), layout(), "the right-hand side");
  require_layout(x.layout(), layout(), "the solution");
  if (&b == &x) reject("the right-hand side and the solution must be two different vectors");
  reading(b);  // throws if a view is open, while x is still whole

  SolveResult result;
  {
    const Event event(device_of(layout()), "KSPSolve", Event::whole_scope);
    set_up();
    const System<T> system = system_for(b, x, !uses_guess_);
    result = iterate(system, true);
    check_true_residual(system, result);
    if (const std::string own = preconditioner_->warning(); !own.empty()) {
      result.warning = result.warning.empty() ? own : own + "; " + result.warning;
    }
  }
  report(result);
  return result;
}

template <class T>
SolveResult KrylovSolver<T>::solve_transpose(const Vector<T>& b, Vector<T>& x) {
  if (!transposed_) {
    transposed_ = std::make_unique<KrylovSolver>(options_, ranks_, depth_, operators_.storage());
  }
  transposed_->set_operators(operators_.transposed());
  transposed_->set_tolerances(tolerances_);
  transposed_->set_uses_guess(uses_guess_);
  transposed_->set_reuses_preconditioner(reuses_preconditioner_);
  transposed_->set_listener(monitor_.listener);
  return transposed_->solve(b, x);
}

template <class T>
void KrylovSolver<T>::set_up_to_apply() {
  set_up();
  if (method_must_adapt_)
    choice_.method->adapt_to(system_for(space_->residual, space_->correction, true));
  method_must_adapt_ = false;
}

template <class T>
bool KrylovSolver<T>::needs_no_test() const {
  return choice_.method->has_fixed_steps() && !tolerances_.tests_norm &&
         tolerances_.max_iterations > 0 && !monitor_.shows_iterations();
}

template <class T>
void KrylovSolver<T>::apply(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  const System<T> system = system_for(b, x, from_zero);
  if (needs_no_test()) {
    choice_.method->take_steps(system, tolerances_.max_iterations);
    report({.reason = LinearReason::converged_its, .iterations = tolerances_.max_iterations});
    return;
  }
  if (!choice_.method->only_preconditions()) {
    report(iterate(system, false));
    return;
  }
  if (from_zero) {
    system.precondition(b, x);
  } else {
    system.true_residual(x, space_->residual);
    system.precondition(space_->residual, space_->correction);
    x.axpy(T{1}, space_->correction);
  }
  report({.reason = LinearReason::converged_its, .iterations = 1});
}

template <class T>
System<T> KrylovSolver<T>::system_for(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  if (operators_.transpose_null_space) {
    space_->reachable_b = b;
    operators_.transpose_null_space->remove_from(space_->reachable_b);
    // What is left of a b that lies in that space is rounding, which no x can match either.
    operators_.transpose_null_space->remove_from(space_->reachable_b);
    if (space_->reachable_b.norm() < 10 * epsilon<T> * b.norm()) space_->reachable_b.fill(T{});
  }
  return {.matrix = dense_copy_ ? *dense_copy_ : *operators_.system,
          .preconditioner = *preconditioner_,
          .null_space = operators_.null_space.get(),
          .side = choice_.side,
          .norm = choice_.norm,
          .b = operators_.transpose_null_space ? space_->reachable_b : b,
          .x = x,
          .starts_at_zero = from_zero};
}

template <class T>
SolveResult KrylovSolver<T>::iterate(const System<T>& system, bool shows_progress) {
  Method<T>& method = *choice_.method;
  if (method_must_adapt_) method.adapt_to(system);
  method_must_adapt_ = false;
  if (system.starts_at_zero) system.x.fill(T{});

  const bool runs_ahead = can_run_ahead(layout()) && system.stored() != nullptr &&
                          preconditioner_->only_queues() && !monitor_.needs_iterates();
  const Progress progress(shows_progress ? runtime_of(layout()).progress.get() : nullptr);
  ConvergenceControl& stop = space_->stop;
  stop.start(tolerances_, runs_ahead, monitor_.observer(method, system, progress));
  double reached = std::numeric_limits<double>::infinity();
  for (System<T> round = system;; round.starts_at_zero = false) {
    const int first = stop.iteration();
    {
      const SkipWhen ended(device_of(layout()), runs_ahead ? stop.flag() : nullptr);
      method.iterate(round, stop);
    }
    SolveResult result = stop.finish();
    method.add_pending(round, round.x);
    if (!method.may_drift(round) || result.iterations == first || !result.converged())
      return result;

    // A residual that may have drifted ends only a round, unless rounds no longer gain.
    round.true_residual(round.x, space_->residual);
    const double before = std::exchange(reached, space_->residual.norm());
    const bool has_stalled = 2 * reached > before && stop.has_met_tolerance();
    if (has_stalled || !stop.take_back_convergence()) return result;
  }
}

template <class T>
void KrylovSolver<T>::report(const SolveResult& result) const {
  const Runtime& runtime = runtime_of(layout());
  monitor_.report(runtime, result);
  if (shows_view_) runtime.print(view());
}

template <class T>
void KrylovSolver<T>::check_true_residual(const System<T>& system, SolveResult& result) {
  system.true_residual(system.x, space_->residual);
  result.true_residual_norm = space_->residual.norm();
  // A preconditioner can hide an infinite entry from the method, by dividing by it.
  if (!std::isfinite(result.true_residual_norm)) result.reason = LinearReason::diverged_nanorinf;
  const bool is_direct = choice_.method->only_preconditions() && preconditioner_->is_direct();
  if (!result.converged() || !(tolerances_.tests_norm || is_direct)) return;

  // A left preconditioner changes the norm, so some distance from the tolerance is normal.
  // Refinement with no tolerance goes as far as it can, and with one it should have met it.
  const double b_norm = system.b.norm();
  const bool has_tolerance = tolerances_.relative > epsilon<T>;
  const double least = refines_ ? epsilon<float> : epsilon<T>;
  const double wanted =
      std::max((has_tolerance ? tolerances_.relative : least) * b_norm, tolerances_.absolute);
  const double far = refines_ && has_tolerance
                         ? 1.01 * wanted
                         : std::clamp(b_norm / 10, 10 * wanted, 1000 * wanted);
  if (b_norm == 0 || result.true_residual_norm <= far) return;
  result.warning = fmt::format(
      "the linear solve passed its own test, but |b - A x| is {:.2g} times |b|. {}",
      result.true_residual_norm / b_norm,
      system.has(Side::left) && system.norm != Norm::unpreconditioned && !is_direct
          ? fmt::format("To test that norm, use {}", choice_.to_test_true_residual)
          : "The matrix may be singular, or too ill-conditioned for this method and tolerance");
}

template <class T>
std::string KrylovSolver<T>::view() const {
  const Runtime& runtime = runtime_of(layout());
  std::string norm(name_of(choice_.norm));
  for (char& letter : norm) letter = static_cast<char>(std::toupper(letter));
  const std::string settings = fmt::format(
      "maximum iterations={}, {}\n"
      "tolerances: relative={}, absolute={}, divergence={}\n"
      "{} preconditioning\n"
      "using {} norm type for convergence test\n{}",
      tolerances_.max_iterations, uses_guess_ ? "nonzero initial guess" : "initial guess is zero",
      petsc_number(tolerances_.relative), petsc_number(tolerances_.absolute),
      petsc_number(tolerances_.divergence), choice_.side == Side::left ? "left" : "right", norm,
      operators_.null_space ? "has attached null space\n" : "");

  const SparseMatrix<T>* matrix = operators_.matrix();
  const DenseStore<T>* dense = dense_copy_ ? dense_copy_.get() : operators_.dense();
  std::string matrices = "type: shell\n";
  if (matrix != nullptr || dense != nullptr)
    matrices = dense != nullptr ? dense->view() : matrix->view();
  matrices = view_section(runtime, "Mat", "", matrices);
  if (operators_.to_precondition && operators_.to_precondition.get() != matrix) {
    matrices += view_section(runtime, "Mat", "to precondition", operators_.to_precondition->view());
  }
  return view_section(runtime, "KSP", options_.prefix(), choice_.method->view() + settings) +
         view_section(runtime, "PC", options_.prefix(), preconditioner_->view() + matrices);
}

#define KRAIT_INSTANTIATE(T) template class KrylovSolver<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
