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

/// A solver as part of a preconditioner.
template <class T>
class InnerSolver final : public Preconditioner<T> {
 public:
  InnerSolver(const Options& options, int ranks, int depth) : solver_(options, ranks, depth) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    solver_.set_matrix(matrix);
    solver_.set_up();
  }
  void apply(const Vector<T>& x, Vector<T>& y) const override { solver_.apply(x, y); }
  bool only_queues() const override { return solver_.only_queues(); }
  std::string view() const override { return solver_.view(); }

 private:
  mutable KrylovSolver<T> solver_;  // solving changes only its workspace
};

}  // namespace

template <class T>
KrylovSolver<T>::KrylovSolver(const Options& options, int ranks, int depth)
    : options_(options),
      ranks_(ranks),
      depth_(depth),
      tolerances_(read_tolerances(options)),
      method_(make_method<T>(options, tolerances_)),
      side_(read_side(options)),
      uses_guess_(options.flag("-ksp_initial_guess_nonzero", false, "Start from x, not from 0")),
      monitor_(options, depth),
      shows_view_(options.flag("-ksp_view", false, "Describe the linear solver after each solve")),
      preconditioner_(new_preconditioner()) {
  if (uses_guess_ && method_->only_preconditions()) {
    reject("-{0}ksp_type preonly can't use -{0}ksp_initial_guess_nonzero", options.prefix());
  }
}

template <class T>
std::unique_ptr<Preconditioner<T>> KrylovSolver<T>::new_preconditioner() const {
  return make_preconditioner<T>(options_, ranks_,
                                [depth = depth_](const Options& inner, int ranks) {
                                  return std::make_unique<InnerSolver<T>>(inner, ranks, depth + 1);
                                });
}

template <class T>
void KrylovSolver<T>::set_matrix(const SparseMatrix<T>& matrix) {
  if (&matrix == matrix_.get()) return;
  const Shape& shape = matrix.shape();
  if (shape.rows.size() != shape.columns.size()) {
    reject("a solver needs a square matrix, but this one is {} x {}", shape.rows.size(),
           shape.columns.size());
  }
  require_layout(shape.columns, shape.rows, "the layout of the matrix's columns");
  if (matrix_) {
    require_layout(shape.rows, layout(), "the new matrix");
    preconditioner_ = new_preconditioner();
  }
  matrix_ = matrix.shared_from_this();
  preconditioned_version_ = 0;
}

template <class T>
void KrylovSolver<T>::set_up() {
  Device& device = device_of(layout());
  if (!method_->only_preconditions()) matrix_->prepare();
  if (preconditioned_version_ != matrix_->version()) {
    const Event event(device, "PCSetUp", Event::whole_scope);
    preconditioner_->set_up(*matrix_);
    preconditioned_version_ = matrix_->version();
  }
  if (stop_) return;
  const Event event(device, "KSPSetUp", Event::whole_scope);
  runtime_of(layout()).communicator->share_errors([&] { method_->set_up(layout()); });
  residual_ = std::make_unique<Vector<T>>(work_vector<T>(layout()));
  stop_ = std::make_unique<StopTest>(device, tolerances_);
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
    const System<T> system = system_for(b, x);
    result = iterate(system);
    check_true_residual(system, result);
  }
  report(result);
  return result;
}

template <class T>
void KrylovSolver<T>::apply(const Vector<T>& b, Vector<T>& x) {
  if (method_->only_preconditions()) {
    preconditioner_->apply(b, x);
  } else {
    report(iterate(system_for(b, x)));
  }
}

template <class T>
System<T> KrylovSolver<T>::system_for(const Vector<T>& b, Vector<T>& x) const {
  return {.matrix = *matrix_,
          .preconditioner = *preconditioner_,
          .side = side_,
          .b = b,
          .x = x,
          .starts_at_zero = !uses_guess_};
}

template <class T>
SolveResult KrylovSolver<T>::iterate(const System<T>& system) {
  if (system.starts_at_zero) system.x.fill(T{});
  const bool runs_ahead =
      can_run_ahead(layout()) && preconditioner_->only_queues() && !monitor_.needs_iterates();
  stop_->start(runs_ahead, monitor_.observer(*method_, system));
  {
    const SkipWhen ended(device_of(layout()), runs_ahead ? stop_->flag() : nullptr);
    method_->iterate(system, *stop_);
  }
  SolveResult result = stop_->finish();
  method_->add_pending(system, system.x);
  return result;
}

template <class T>
void KrylovSolver<T>::report(const SolveResult& result) const {
  const Runtime& runtime = runtime_of(layout());
  monitor_.report(runtime, result);
  if (shows_view_) runtime.print(view());
}

template <class T>
void KrylovSolver<T>::check_true_residual(const System<T>& system, SolveResult& result) {
  system.true_residual(system.x, *residual_);
  result.true_residual_norm = residual_->norm();
  // A preconditioner can hide an infinite entry from the method, by dividing by it.
  if (!std::isfinite(result.true_residual_norm)) result.reason = LinearReason::diverged_nanorinf;
  if (!result.converged() || method_->only_preconditions()) return;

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
  const Runtime& runtime = runtime_of(layout());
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
