#include "solver/newton.hpp"

#include <cmath>
#include <utility>

#include <krait/io.hpp>

#include "core/errors.hpp"
#include "solver/view.hpp"

namespace krait::detail {

NewtonSettings::NewtonSettings(const Runtime& runtime, const Options& options, double tolerance)
    : prefix(options.prefix()),
      relative(options.real("-snes_rtol", tolerance, "Converged at this part of the first |F|",
                            {.least = 0, .most = 1})),
      absolute(options.real("-snes_atol", 1e-50, "Converged below this |F|", {.least = 0})),
      step(options.real("-snes_stol", tolerance, "Converged when a step is below this part of |x|",
                        {.least = 0})),
      divergence(options.real("-snes_divergence_tolerance", 1e4,
                              "Diverged above this many times the first |F|", {.least = 1})),
      max_iterations(options.integer("-snes_max_it", 50, "The most Newton steps", {.least = 0})),
      max_evaluations(
          options.integer("-snes_max_funcs", 10000, "The most evaluations of F", {.least = 1})),
      shows_residual(options.flag("-snes_monitor", false, "Print |F| after each Newton step")),
      shows_reason(options.flag("-snes_converged_reason", false, "Print why Newton's method ends")),
      shows_view(options.flag("-snes_view", false, "Describe the solvers after the solve")),
      solution_file(read_destination(options, *runtime.communicator, "-snes_view_solution",
                                     "Write the solution in PETSc's format: binary:FILE",
                                     {"binary"})) {
  options.choice("-snes_type", "newtonls", "The nonlinear method", {"newtonls"});
  if (solution_file && solution_file->file.empty()) {
    reject("-{}snes_view_solution needs a file: write binary:FILE", prefix);
  }
}

template <class T>
Newton<T>::Newton(const RowLayout& layout, const Options& options)
    : layout_(layout),
      settings_(runtime_of(layout), options, std::is_same_v<Real<T>, float> ? 1e-5 : 1e-8),
      line_search_(options),
      linear_(options, runtime_of(layout).communicator->size(), 1),
      f_(work_vector<T>(layout)),
      step_(work_vector<T>(layout)),
      trial_x_(work_vector<T>(layout)) {}

template <class T>
void Newton<T>::set_problem(Problem problem) {
  if (!problem.residual || !problem.jacobian) {
    reject("a nonlinear solver needs both a residual function and a Jacobian function");
  }
  linear_.set_operators(Operators<T>::of(state_of(problem.matrix)));
  problem_ = std::make_unique<Problem>(std::move(problem));
}

template <class T>
NonlinearResult Newton<T>::solve(Vector<T>& x) {
  require_layout(x.layout(), layout_, "the solution");
  const NonlinearResult result = iterate(x);

  const Runtime& runtime = runtime_of(layout_);
  if (settings_.shows_reason) {
    runtime.print(fmt::format("  Nonlinear {}{}solve {} due to {} iterations {}\n",
                              settings_.prefix, settings_.prefix.empty() ? "" : " ",
                              result.converged() ? "converged" : "did not converge",
                              to_string(result.reason), result.iterations));
  }
  if (settings_.shows_view) runtime.print(view(result));
  if (settings_.solution_file) write_petsc_binary(settings_.solution_file->file, x);
  return result;
}

template <class T>
NonlinearResult Newton<T>::iterate(Vector<T>& x) {
  const Event event(device_of(layout_), "SNESSolve", Event::whole_scope);
  NonlinearResult result;
  evaluations_ = 0;
  Reason reason = record_and_test(evaluate(x, f_), result);
  while (!reason && result.iterations < settings_.max_iterations) reason = take_step(x, result);
  result.reason = reason.value_or(NonlinearReason::diverged_max_it);
  return result;
}

template <class T>
auto Newton<T>::take_step(Vector<T>& x, NonlinearResult& result) -> Reason {
  {
    const Event event(device_of(layout_), "SNESJacobianEval", Event::whole_scope);
    problem_->jacobian(x, problem_->matrix);
  }
  // J step = F
  linear_.set_operators(Operators<T>::of(state_of(problem_->matrix)));
  step_.fill(T{});
  if (!result.linear_solves.emplace_back(linear_.solve(f_, step_)).converged()) {
    return NonlinearReason::diverged_linear_solve;
  }
  return search_line(x, result);
}

template <class T>
auto Newton<T>::search_line(Vector<T>& x, NonlinearResult& result) -> Reason {
  const Event event(device_of(layout_), "SNESLineSearch", Event::whole_scope);
  const double norm = result.residual_norms.back();
  const double full_length = step_.norm();
  const double cut = std::min(1.0, line_search_.longest_step() / full_length);
  const double length = cut * full_length;

  // The slope is -(F, J step), and the linear solve has left F - J step.
  const double slope = cut * ((real_part(f_.dot(linear_.residual())) / norm / norm) - 1);
  double trial_norm = 0;
  const auto part = line_search_.search(norm, std::isfinite(slope) ? slope : -cut, [&](double t) {
    waxpy(trial_x_, static_cast<T>(-t * cut), step_, x);
    return trial_norm = evaluate(trial_x_, f_);
  });
  if (part) {
    x = trial_x_;
    ++result.iterations;
    if (const Reason reason = record_and_test(trial_norm, result)) return reason;
  }
  if (length < settings_.step * x.norm()) return NonlinearReason::converged_snorm_relative;
  return part ? Reason() : NonlinearReason::diverged_line_search;
}

template <class T>
auto Newton<T>::record_and_test(double norm, NonlinearResult& result) const -> Reason {
  result.residual_norms.push_back(norm);
  if (settings_.shows_residual) {
    runtime_of(layout_).print(
        fmt::format("{:3} SNES Function norm {:14.12e}\n", result.iterations, norm));
  }
  const double first = result.residual_norms.front();
  if (!std::isfinite(norm)) return NonlinearReason::diverged_fnorm_nan;
  if (norm < settings_.absolute || norm == 0) return NonlinearReason::converged_fnorm_abs;
  if (result.iterations > 0 && norm <= settings_.relative * first) {
    return NonlinearReason::converged_fnorm_relative;
  }
  if (evaluations_ >= settings_.max_evaluations) return NonlinearReason::diverged_function_count;
  if (norm > settings_.divergence * first) return NonlinearReason::diverged_dtol;
  return std::nullopt;
}

template <class T>
double Newton<T>::evaluate(const Vector<T>& x, Vector<T>& f) {
  {
    const Event event(device_of(layout_), "SNESFunctionEval", Event::whole_scope);
    problem_->residual(x, f);
  }
  require_layout(f.layout(), layout_, "the residual");
  ++evaluations_;
  return f.norm();
}

template <class T>
std::string Newton<T>::view(const NonlinearResult& result) const {
  const Runtime& runtime = runtime_of(layout_);
  int linear_iterations = 0;
  for (const SolveResult& solve : result.linear_solves) linear_iterations += solve.iterations;
  const std::string own = fmt::format(
      "type: newtonls\n"
      "maximum iterations={}, maximum function evaluations={}\n"
      "tolerances: relative={}, absolute={}, solution={}\n"
      "total number of linear solver iterations={}\n"
      "total number of function evaluations={}\n",
      settings_.max_iterations, settings_.max_evaluations, petsc_number(settings_.relative),
      petsc_number(settings_.absolute), petsc_number(settings_.step), linear_iterations,
      evaluations_);
  const std::string search =
      view_section(runtime, "SNESLineSearch", settings_.prefix, line_search_.view());
  return view_section(runtime, "SNES", settings_.prefix, own + search + linear_.view());
}

#define KRAIT_INSTANTIATE(T) template class Newton<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
