#include "solver/krylov_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/errors.hpp"
#include "precond/factory.hpp"
#include "solver/view.hpp"

namespace krait::detail {
namespace {

Tolerances read_tolerances(const Options& options) {
  return {
      .relative = options.real("-ksp_rtol", 1e-5, "Converged at this part of the first residual",
                               {.least = 0, .most = 1}),
      .absolute = options.real("-ksp_atol", 1e-50, "Converged at this residual", {.least = 0}),
      .divergence =
          options.real("-ksp_divtol", 1e4, "Diverged at this many first residuals", {.least = 1}),
      .max_iterations = options.integer("-ksp_max_it", 10000,
                                        "The most iterations of a linear solve", {.least = 0})};
}

Side read_side(const Options& options) {
  const auto side =
      options.choice("-ksp_pc_side", "left", "The preconditioner's side", {"left", "right"});
  return side == "left" ? Side::left : Side::right;
}

}  // namespace

template <class T>
KrylovSolver<T>::KrylovSolver(const RowLayout& layout, const Options& options, int depth)
    : layout_(layout),
      options_(options),
      tolerances_(read_tolerances(options)),
      method_(make_method<T>(options, tolerances_)),
      side_(read_side(options)),
      uses_guess_(options.flag("-ksp_initial_guess_nonzero", false, "Start from x, not from 0")),
      monitor_(options, depth),
      shows_view_(options.flag("-ksp_view", false, "Describe the linear solver after each solve")),
      preconditioner_(make_preconditioner<T>(options)),
      residual_(work_vector<T>(layout)) {}

template <class T>
void KrylovSolver<T>::set_matrix(std::shared_ptr<const SparseMatrix<T>> matrix) {
  if (matrix == matrix_) return;
  const Shape& shape = matrix->shape();
  if (shape.rows.size() != shape.columns.size()) {
    reject("a solver needs a square matrix, but this one is {} x {}", shape.rows.size(),
           shape.columns.size());
  }
  require_layout(shape.rows, layout_, "the matrix");
  require_layout(shape.columns, layout_, "the layout of the matrix's columns");
  if (matrix_) preconditioner_ = make_preconditioner<T>(options_);
  matrix_ = std::move(matrix);
  preconditioned_version_ = 0;
}

template <class T>
void KrylovSolver<T>::set_up() {
  Device& device = device_of(layout_);
  matrix_->prepare();
  if (preconditioned_version_ != matrix_->version()) {
    const Event event(device, "PCSetUp", Event::whole_scope);
    preconditioner_->set_up(*matrix_);
    preconditioned_version_ = matrix_->version();
  }
  if (stop_) return;
  const Event event(device, "KSPSetUp", Event::whole_scope);
  runtime_of(layout_).communicator->share_errors([&] { method_->set_up(layout_); });
  stop_ = std::make_unique<StopTest>(device, tolerances_);
}

template <class T>
SolveResult KrylovSolver<T>::solve(const Vector<T>& b, Vector<T>& x) {
  require_layout(b.layout(), layout_, "the right-hand side");
  require_layout(x.layout(), layout_, "the solution");
  if (&b == &x) reject("the right-hand side and the solution must be two different vectors");
  reading(b);  // throws if a view is open, while x is still whole

  const Runtime& runtime = runtime_of(layout_);
  const System<T> system{.matrix = *matrix_,
                         .preconditioner = *preconditioner_,
                         .side = side_,
                         .b = b,
                         .x = x,
                         .starts_at_zero = !uses_guess_};
  SolveResult result;
  {
    const Event event(*runtime.device, "KSPSolve", Event::whole_scope);
    set_up();
    if (!uses_guess_) x.fill(T{});
    result = iterate(system);
    method_->add_pending(system, x);
    check_true_residual(system, result);
  }
  monitor_.report(runtime, result);
  if (shows_view_) runtime.print(view());
  return result;
}

template <class T>
SolveResult KrylovSolver<T>::iterate(const System<T>& system) {
  const bool runs_ahead =
      can_run_ahead(layout_) && preconditioner_->only_queues() && !monitor_.needs_iterates();
  stop_->start(runs_ahead, monitor_.observer(*method_, system));
  const SkipWhen ended(device_of(layout_), runs_ahead ? stop_->flag() : nullptr);
  method_->iterate(system, *stop_);
  return stop_->finish();
}

template <class T>
void KrylovSolver<T>::check_true_residual(const System<T>& system, SolveResult& result) {
  system.true_residual(system.x, residual_);
  result.true_residual_norm = residual_.norm();
  // A preconditioner can hide an infinite entry from the method, by dividing by it.
  if (!std::isfinite(result.true_residual_norm)) result.reason = LinearReason::diverged_nanorinf;
  if (!result.converged()) return;

  // A left preconditioner changes the norm, so some distance from the tolerance is normal.
  const double b_norm = system.b.norm();
  const double wanted =
      std::max(std::max<double>(tolerances_.relative, epsilon<T>) * b_norm, tolerances_.absolute);
  const double far = std::clamp(b_norm / 10, 10 * wanted, 1000 * wanted);
  if (b_norm == 0 || result.true_residual_norm <= far) return;
  result.warning = fmt::format(
      "the linear solve passed its own test, but |b - A x| is {:.2g} times |b|. {}",
      result.true_residual_norm / b_norm,
      system.has(Side::left)
          ? fmt::format("Use -{}ksp_pc_side right, which tests that norm", options_.prefix())
          : "The matrix may be singular, or too ill-conditioned for this tolerance");
}

template <class T>
std::string KrylovSolver<T>::view() const {
  const Runtime& runtime = runtime_of(layout_);
  const bool left = side_ == Side::left;
  const std::string settings = fmt::format(
      "maximum iterations={}, {}\n"
      "tolerances: relative={}, absolute={}, divergence={}\n"
      "{} preconditioning\n"
      "using {} norm type for convergence test\n",
      tolerances_.max_iterations, uses_guess_ ? "nonzero initial guess" : "initial guess is zero",
      petsc_number(tolerances_.relative), petsc_number(tolerances_.absolute),
      petsc_number(tolerances_.divergence), left ? "left" : "right",
      left ? "PRECONDITIONED" : "UNPRECONDITIONED");
  const std::string matrix = view_section(runtime, "Mat", "", matrix_->view());
  return view_section(runtime, "KSP", options_.prefix(), method_->view() + settings) +
         view_section(runtime, "PC", options_.prefix(), preconditioner_->view() + matrix);
}

#define KRAIT_INSTANTIATE(T) template class KrylovSolver<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
