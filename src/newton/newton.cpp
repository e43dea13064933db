#include "newton/newton.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <krait/io.hpp>

#include "core/errors.hpp"
#include "grid/transfer.hpp"
#include "io/vtk.hpp"
#include "matrix/shell_matrix.hpp"

namespace krait::detail {

template <class T>
Newton<T>::Newton(const RowLayout& layout, const Options& options,
                  std::shared_ptr<Overrides> overrides, int depth)
    : layout_(layout),
      options_(options),
      depth_(depth),
      settings_(layout, options, is_single<T> ? 1e-5 : 1e-8),
      line_search_(options),
      linear_(make_solver<T>(layout, options, std::move(overrides), depth + 1, Storage::sparse)),
      f_(work_vector<T>(layout)),
      step_(work_vector<T>(layout)),
      trial_x_(work_vector<T>(layout)),
      trial_f_(work_vector<T>(layout)),
      balance_(layout) {
  if (!settings_.is_matrix_free) return;
  matrix_free_ = make_shell_matrix(make_operator<T>(
      layout, [this](const Vector<T>& v, Vector<T>& product) { difference(v, product); }));
}

template <class T>
void Newton<T>::set_problem(Problem problem) {
  if (!problem.residual || !problem.jacobian) {
    reject("a nonlinear solver needs both a residual function and a Jacobian function");
  }
  if (!linearization_ &&
      (settings_.differentiation == Differentiation::automatic || settings_.coarser_grids > 0)) {
    reject("-{}snes_{} needs a solver that was made from a grid's equations", settings_.prefix,
           settings_.coarser_grids > 0 ? "grid_sequence" : "jacobian ad");
  }
  problem_ = std::make_unique<Problem>(std::move(problem));
  pass_on_operators();
}

template <class T>
void Newton<T>::set_equations(const GridEquations<T>& equations) {
  const Differentiation how = settings_.differentiation;
  require_differentiable(equations, how);
  linearization_ = std::make_shared<Linearization<T>>(equations, how, nullptr);
  set_problem(
      {.matrix = equations.make_matrix(),
       .residual = [equations](const Vector<T>& x, Vector<T>& f) { equations.residual(x, f); },
       .jacobian = [equations, how](const Vector<T>& x,
                                    CsrMatrix<T>& j) { equations.jacobian(x, j, how); }});
}

template <class T>
void Newton<T>::pass_on_operators() {
  const std::shared_ptr<const MatrixBase<T>> jacobian =
      state_of(problem_->matrix).shared_from_this();
  change_operators(linear_, [&](Operators<T>& operators) {
    operators.system = matrix_free_ ? matrix_free_ : jacobian;
    operators.jacobian = jacobian;
    operators.linearization = linearization_;
  });
  linear().note_changed_functions();
}

/// The program can reach the linear solver, which must not go on to use the last solve's x.
template <class T>
void Newton<T>::leave_solve() {
  is_solving_ = false;
  x_ = nullptr;
  if (linearization_) linearization_->at = nullptr;
}

// NOLINTBEGIN(misc-no-recursion): a solve may start with one on a coarser grid
template <class T>
NonlinearResult Newton<T>::solve(Vector<T>& x) {
  require_layout(x.layout(), layout_, "the solution");
  if (std::exchange(is_solving_, true))
    reject("a solver can't start another solve during its own solve");
  const auto leave = [](Newton* self) { self->leave_solve(); };
  const std::unique_ptr<Newton, decltype(leave)> at_exit(this, leave);
  // The functions of a program may wait for other ranks by their own means, as a grid's never do.
  const NonlinearResult result =
      linearization_ ? on_all_or_none(layout_, [&] { return iterate(x); }) : iterate(x);

  if (settings_.reasons.shows_reason(result.converged())) {
    print(settings_.reasons, fmt::format("  Nonlinear {}{}solve {} due to {} iterations {}",
                                         settings_.prefix, settings_.prefix.empty() ? "" : " ",
                                         result.converged() ? "converged" : "did not converge",
                                         to_string(result.reason), result.iterations));
  }
  if (depth_ > 0) return result;
  if (settings_.view) settings_.view.print(runtime_of(layout_), section_of(*this).text());
  if (settings_.solution_file) write_solution(*settings_.solution_file, x);
  if (settings_.throws_unless_converged && !result.converged()) {
    fail(Error::Kind::not_converged, "Newton's method did not converge: {} after {} steps",
         to_string(result.reason), result.iterations);
  }
  return result;
}

template <class T>
void Newton<T>::start_from_coarser_grid(Vector<T>& x) const {
  Decomposition::Triple size = state_of(layout_).grid_size;
  std::ranges::transform(size, size.begin(), coarser);
  if (size == state_of(layout_).grid_size) return;
  const Grid& fine = state_of(linearization_->equations).grid;
  const Grid coarse = grid_like(layout_, size, state_of(layout_).grid_boxes);
  Newton solver(coarse.layout(), options_, linear().overrides(), depth_ + 1);
  solver.settings_.tolerances = settings_.tolerances;
  solver.settings_.monitor = settings_.monitor;
  solver.set_equations(equations_on(coarse, linearization_->equations));

  Vector<T> coarse_x = work_vector<T>(coarse.layout());
  interpolation<T>(fine, coarse)->apply(x, coarse_x);
  // What a failed solve leaves may be a worse start than the caller's.
  if (solver.solve(coarse_x).converged()) interpolation<T>(coarse, fine)->apply(coarse_x, x);
}

template <class T>
NonlinearResult Newton<T>::iterate(Vector<T>& x) {
  const Event event(device_of(layout_), "SNESSolve", Event::whole_scope);
  if (depth_ < settings_.coarser_grids) start_from_coarser_grid(x);
  NonlinearResult result;
  evaluations_ = linear_iterations_ = 0;
  is_balancing_ = false;
  Reason reason = record_and_test(evaluate(x, f_), x, result);
  while (!reason && result.iterations < settings_.tolerances.max_iterations)
    reason = take_step(x, result);
  result.reason = reason.value_or(NonlinearReason::diverged_max_it);
  return result;
}
// NOLINTEND(misc-no-recursion)

template <class T>
auto Newton<T>::take_step(Vector<T>& x, NonlinearResult& result) -> Reason {
  const bool keeps_preconditioner =
      !settings_.preconditioner_lag.is_due(result.iterations, has_jacobian_);
  linearize(x, result.iterations);
  balance_.weigh(base_of(problem_->matrix), f_, result.iterations == 0);
  const SolveResult& solve = result.linear_solves.emplace_back(
      solve_for_step(result.residual_norms, keeps_preconditioner));
  linear_iterations_ += solve.iterations;
  if (!solve.converged()) return NonlinearReason::diverged_linear_solve;
  return search_line(x, result);
}

/// J step = F. F itself shows whether a step was good enough, so none fails for its true residual.
template <class T>
SolveResult Newton<T>::solve_for_step(const std::vector<double>& norms, bool keeps_preconditioner) {
  const Update depth = keeps_preconditioner ? Update::keep : Update::set_up;
  step_.fill(T{});
  if (is_balancing_ || !settings_.forcing) {
    const Accuracy accuracy = is_balancing_ ? Accuracy::improved : Accuracy::warned;
    return linear().solve(f_, step_, {accuracy, {}, depth});
  }

  // With a left preconditioner, a loose solve can leave |F - J step| above |F|: no way downhill.
  int spent = 0;
  for (double tolerance = settings_.forcing->next(norms);;) {
    SolveResult solve = linear().solve(f_, step_, {Accuracy::inexact, tolerance, depth});
    spent = solve.iterations += spent;

    const double left = solve.true_residual_norm / norms.back();
    if (!solve.converged() || left < 1 || tolerance < epsilon<T>) return solve;
    tolerance /= 10 * left;
  }
}

template <class T>
void Newton<T>::linearize(const Vector<T>& x, int step) {
  x_ = &x;
  if (linearization_) linearization_->at = &x;
  if (matrix_free_) x_norm_ = x.norm();
  if (settings_.jacobian_lag.is_due(step, has_jacobian_)) {
    const Event event(device_of(layout_), "SNESJacobianEval", Event::whole_scope);
    problem_->jacobian(x, problem_->matrix);
    has_jacobian_ = true;
  }
  pass_on_operators();  // the program may have assigned a new matrix
}

/// J v = (F(x + h v) - F(x)) / h, with the step of Pernice and Walker (1998).
template <class T>
void Newton<T>::difference(const Vector<T>& v, Vector<T>& product) {
  if (x_ == nullptr) {
    reject("under -{}snes_mf_operator the Jacobian exists only within Newton's solve",
           settings_.prefix);
  }
  const Event event(device_of(layout_), "MatMult", Event::whole_scope);
  const double length = v.norm();
  if (length == 0) {
    product.fill(T{});
    return;
  }
  const double h = std::sqrt(epsilon<T> * (1 + x_norm_)) / length;
  waxpy(trial_x_, static_cast<T>(h), v, *x_);
  const Communicator::Unchecked in_program(*runtime_of(layout_).communicator);
  call_residual(trial_x_, trial_f_);
  waxpy(product, T{-1}, f_, trial_f_);
  product.scale(static_cast<T>(1 / h));
}

template <class T>
auto Newton<T>::search_line(Vector<T>& x, NonlinearResult& result) -> Reason {
  const Event event(device_of(layout_), "SNESLineSearch", Event::whole_scope);
  const double norm = result.residual_norms.back();
  const double full_length = step_.norm();
  const double cut = std::min(1.0, line_search_.longest_step() / full_length);
  const double length = cut * full_length;

  // The slope is -(F, J step), and the linear solve has left F - J step.
  const double slope = cut * ((real_part(f_.dot(linear().residual())) / norm / norm) - 1);
  const double balanced = balance_.is_uneven() ? balance_.norm_of(f_) : 0;
  double trial_norm = 0;
  const auto plain_at = [&](double t) {
    waxpy(trial_x_, static_cast<T>(-t * cut), step_, x);
    return trial_norm = evaluate(trial_x_, f_);
  };
  std::optional<double> part;
  if (!is_balancing_) {
    part = line_search_.search(norm, std::isfinite(slope) ? slope : -cut, plain_at);
    // The plain norm may hardly move for a slight harm to the large rows, or accept a great harm
    // to the small ones.
    is_balancing_ =
        balanced > 0 && (part.value_or(0) < 0.01 || balance_.norm_of(f_) > 100 * balanced);
  }
  if (is_balancing_) {
    part = line_search_.search(balanced, -cut, [&](double t) {
      plain_at(t);
      return balance_.norm_of(f_);
    });
  }
  if (part) {
    x = trial_x_;
    ++result.iterations;
    if (const Reason reason = record_and_test(trial_norm, x, result)) return reason;
  }
  const bool is_short = length < settings_.tolerances.step * x.norm() || length == 0;
  if (!is_short) return part ? Reason() : NonlinearReason::diverged_line_search;
  if (!part && balance_.is_uneven()) evaluate(x, f_);  // the search has left another F there
  if (is_small(result.residual_norms, x)) {
    const double wanted = std::max(settings_.tolerances.relative, settings_.tolerances.step);
    if (!hides_rows(x, wanted)) return NonlinearReason::converged_snorm_relative;
    if (!std::exchange(is_balancing_, true)) return std::nullopt;
  }
  const bool has_gained = is_balancing_ ? balance_.norm_of(f_) < 0.99 * balanced
                                        : result.residual_norms.back() < 0.99 * norm;
  return has_gained ? Reason() : NonlinearReason::diverged_stalled;
}

template <class T>
bool Newton<T>::hides_rows(const Vector<T>& x, double relative) {
  return balance_.hides_rows(base_of(problem_->matrix), f_, x, relative);
}

/// Whether the last |F| is not far from the tolerances, or no more than the rounding of x may
/// cause.
template <class T>
bool Newton<T>::is_small(const std::vector<double>& norms, const Vector<T>& x) {
  const double wanted = std::max(settings_.tolerances.relative, settings_.tolerances.step);
  if (norms.back() <= std::min(far_from(wanted, 1), 0.5) * norms.front()) return true;
  state_of(problem_->matrix).apply_magnitudes(&x, trial_f_);
  return norms.back() <= 100 * epsilon<T> * trial_f_.norm();
}

template <class T>
auto Newton<T>::record_and_test(double norm, const Vector<T>& x, NonlinearResult& result)
    -> Reason {
  result.residual_norms.push_back(norm);
  if (settings_.monitor) settings_.monitor(result.iterations, norm);
  print(settings_.residuals,
        fmt::format("{:3} SNES Function norm {:14.12e}", result.iterations, norm));
  const double first = result.residual_norms.front();
  if (!std::isfinite(norm)) return NonlinearReason::diverged_fnorm_nan;
  // The default absolute tolerance must not pass an F that is merely in small units.
  const NonlinearTolerances& limits = settings_.tolerances;
  const bool is_tiny = norm < limits.absolute;
  if (norm == 0 || (is_tiny && limits.absolute != NonlinearTolerances().absolute))
    return NonlinearReason::converged_fnorm_abs;
  if (result.iterations > 0 && norm <= limits.relative * first) {
    if (!hides_rows(x, limits.relative)) {
      return is_tiny ? NonlinearReason::converged_fnorm_abs
                     : NonlinearReason::converged_fnorm_relative;
    }
    is_balancing_ = true;
  }
  if (evaluations_ >= limits.max_evaluations) return NonlinearReason::diverged_function_count;
  const bool has_grown = is_balancing_
                             ? balance_.norm_of(f_) > limits.divergence * balance_.first_norm()
                             : norm > limits.divergence * first;
  if (has_grown) return NonlinearReason::diverged_dtol;
  return std::nullopt;
}

template <class T>
void Newton<T>::call_residual(const Vector<T>& x, Vector<T>& f) const {
  const Event event(device_of(layout_), "SNESFunctionEval", Event::whole_scope);
  problem_->residual(x, f);
  require_layout(f.layout(), layout_, "the residual");
}

template <class T>
double Newton<T>::evaluate(const Vector<T>& x, Vector<T>& f) {
  call_residual(x, f);
  ++evaluations_;
  return f.norm();
}

template <class T>
void Newton<T>::print(const Viewer& viewer, const std::string& line) const {
  viewer.print(runtime_of(layout_), fmt::format("{:{}}{}\n", "", 2 * depth_, line));
}

template <class T>
void Newton<T>::write_solution(const Destination& destination, const Vector<T>& x) const {
  if (destination.format == "binary") {
    write_petsc_binary(destination.file, x);
  } else {
    write_vtk(destination.file, layout_, x,
              linearization_ ? state_of(linearization_->equations).compiled.field_names
                             : std::vector<std::string>());
  }
}

template <class T>
void Newton<T>::describe(Section& section) const {
  const int ranks = runtime_of(layout_).communicator->size();
  const NonlinearTolerances& limits = settings_.tolerances;
  Section own("type: {snes/type}\n", "newtonls");
  own.say("maximum iterations={snes/max_it}, maximum function evaluations={snes/max_funcs}\n",
          limits.max_iterations, limits.max_evaluations)
      .say("tolerances: relative={snes/rtol}, absolute={snes/atol}, solution={snes/stol}\n",
           limits.relative, limits.absolute, limits.step)
      .say("total number of linear solver iterations={snes/linear_iterations}\n",
           linear_iterations_)
      .say("total number of function evaluations={snes/evaluations}\n", evaluations_)
      .say("{snes/line_search}",
           object_section("SNESLineSearch", settings_.prefix, ranks, section_of(line_search_)));
  linear().describe(own);
  section.say("{}", object_section("SNES", settings_.prefix, ranks, own));
}

#define KRAIT_INSTANTIATE(T) template class Newton<T>;
KRAIT_FOR_EACH_REAL(KRAIT_INSTANTIATE)

}  // namespace krait::detail
