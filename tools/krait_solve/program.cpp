#include "krait_solve/program.hpp"

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

#include "files/outputs.hpp"
#include "files/stopwatch.hpp"
#include "krait_solve/system.hpp"

namespace {

constexpr const char* usage =
    "usage: krait-solve -A FILE [-b FILE] [-P FILE] [-x0 FILE] [-o FILE] [OPTIONS]";

/// No output may replace an input, except that x may replace a file of nothing but first guesses.
void protect_inputs(const krait::Context& context, const Request& request, const Survey& survey) {
  const krait::NamedFile guess = named("-x0", request.guess);
  const krait::NamedFile matrix_output = named("-o_matrix", request.matrix_output);
  std::vector inputs = request.inputs();
  inputs.insert(inputs.end(), {named("-b", request.rhs), named("-null_space", request.null_space)});
  if (survey.of(request.guess).vectors_after_matrix > 0) inputs.push_back(guess);
  krait::require_separate_files(context, inputs, {named("-o", request.output), matrix_output});
  krait::require_separate_files(context, {guess}, {matrix_output});
}

void show(const krait::Context& context, const krait::SolveResult& result, double b_norm) {
  const double residual = result.true_residual_norm;
  context.print_line(fmt::format("Reason:        {}", to_string(result.reason)));
  context.print_line(fmt::format("Iterations:    {}", result.iterations));
  context.print_line(fmt::format("True residual: {:.3e} relative, {:.3e} absolute",
                                 residual == 0 ? 0 : residual / b_norm, residual));
  if (!result.warning.empty()) warn(context, result.warning);
  if (!result.converged() && context.rank() == 0) {
    std::cerr << "The solve did not converge: " << to_string(result.reason) << '\n';
  }
}

/// The solver's options are listed once there is a solver, so this makes one of no rows.
int list_options(const krait::Context& context) {
  context.print_line(usage);
  list_file_scalar(context);
  const std::vector<int> none;
  const krait::LinearSolver solver(
      krait::CsrMatrix<double>::from_coo(krait::RowLayout(context, 0), none, none, {}));
  return 0;
}

/// A monitor's lines belong under the heading of their right-hand side. This asks before a solver
/// has read its options.
bool has_monitor(const krait::Context& context) {
  return std::ranges::any_of(context.options().unused(), [](const std::string& name) {
    return name.starts_with("-ksp_monitor");
  });
}

template <class T>
int solve(const krait::Context& context, const Request& request, const Survey& survey,
          Stopwatch& watch) {
  const bool is_watched = has_monitor(context);
  System<T> system(context, request, survey);
  const krait::CsrMatrix<T>& matrix = system.operators.matrix;
  krait::LinearSolver solver(matrix, request.guess.empty() ? "" : "-ksp_initial_guess_nonzero");
  system.operators.attach_to(solver);
  solver.set_null_space(system.null_space);
  system.read_vectors();
  const Vectors<T>& b = system.b;
  Vectors<T>& x = system.x;
  const double reading = watch.lap();
  system.operators.show_size();
  write(request.matrix_output, matrix);
  watch.lap();

  if (!request.transposed) solver.set_up();
  const double setting_up = watch.lap();
  bool converged = true;
  const bool is_together = b.size() > 1 && !request.transposed && !is_watched;
  const auto results = is_together ? solver.solve_many(b, x) : std::vector<krait::SolveResult>();
  const auto result_of = [&](std::size_t k) {
    if (is_together) return results[k];
    return request.transposed ? solver.solve_transpose(b[k], x[k]) : solver.solve(b[k], x[k]);
  };
  for (std::size_t k = 0; k < b.size(); ++k) {
    if (b.size() > 1) context.print_line(fmt::format("Right-hand side {} of {}", k + 1, b.size()));
    const krait::SolveResult result = result_of(k);
    show(context, result, b[k].norm());
    converged = converged && result.converged();
  }
  context.print_line(fmt::format("Seconds:       {:.4f} to read, {:.4f} to set up, {:.4f} to solve",
                                 reading, setting_up, watch.lap()));

  write(request.output, x);
  return converged ? 0 : 1;
}

}  // namespace

int solve_from_files(const krait::Context& context) {
  Request request(context);
  if (context.wants_help()) return list_options(context);
  if (request.matrix.empty()) refuse(fmt::format("-A is missing; try -help\n{}", usage));
  prepare_output(context, "-o", request.output, "krait-solve");
  prepare_output(context, "-o_matrix", request.matrix_output, "krait-solve");
  Stopwatch watch(context);
  const Survey survey(context, request,
                      {request.rhs.empty() ? vectors_with(request.matrix) : "", request.rhs,
                       request.guess, request.null_space});
  protect_inputs(context, request, survey);
  return with_precision(survey.precision(),
                        [&]<class T>(T) { return solve<T>(context, request, survey, watch); });
}
