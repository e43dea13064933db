#include "krait_eigen/program.hpp"

#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

#include "files/operators.hpp"
#include "files/outputs.hpp"
#include "files/stopwatch.hpp"
#include "krait_eigen/pairs.hpp"

namespace {

constexpr const char* usage =
    "usage: krait-eigen -A FILE [-B FILE] [-o FILE] [-o_values FILE] [OPTIONS]";

/// The tool's own options. A file that is not given is empty.
struct EigenRequest : MatrixRequest {
  explicit EigenRequest(const krait::Context& context)
      : MatrixRequest(context),
        mass(file_option(context, "-B",
                         "The matrix B of A x = value B x; without it, the identity")),
        initial_space(
            file_option(context, "-initial_space", "Approximate eigenvectors to start from")),
        deflation_space(file_option(context, "-deflation_space",
                                    "Vectors to which the eigenvectors must be B-orthogonal")),
        vectors_output(file_option(
            context, "-o",
            "Where to write the eigenvectors: Matrix Market, or PETSc binary if it ends in .bin")),
        values_output(
            file_option(context, "-o_values", "Where to write the eigenvalues, in the same way")) {}

  std::string mass;
  std::string initial_space;
  std::string deflation_space;
  std::filesystem::path vectors_output;
  std::filesystem::path values_output;
};

/// The solver's options are listed once there is a solver, so this makes one of one row.
int list_options(const krait::Context& context) {
  context.print_line(usage);
  context.print_line(
      "The defaults of -st_ksp_type, -st_pc_type and their tolerances depend on the problem: see "
      "docs/eigenvalues.md");
  list_file_scalar(context);
  const std::vector<int> none;
  const krait::EigenSolver solver(
      krait::CsrMatrix<double>::from_coo(krait::RowLayout(context, 1), none, none, {}));
  return 0;
}

/// A file that holds two matrices would give the first twice, and so eigenvalues that are all 1.
void require_two_files(const EigenRequest& request) {
  std::error_code is_missing;
  if (request.mass == request.matrix ||
      std::filesystem::equivalent(request.mass, request.matrix, is_missing)) {
    refuse(fmt::format(
        "-A and -B both name {}, from which only one matrix is read. Give each its own file",
        request.matrix));
  }
}

void protect_inputs(const krait::Context& context, const EigenRequest& request) {
  std::vector inputs = request.inputs();
  inputs.insert(inputs.end(),
                {named("-B", request.mass), named("-initial_space", request.initial_space),
                 named("-deflation_space", request.deflation_space)});
  krait::require_separate_files(
      context, inputs,
      {named("-o", request.vectors_output), named("-o_values", request.values_output)});
}

template <class T>
void show(const krait::Context& context, const krait::Description& solver,
          const krait::EigenResult<T>& result) {
  context.print_line(fmt::format("Method:        {}", solver.at("eps/type")));
  context.print_line(fmt::format("Reason:        {}", to_string(result.reason)));
  context.print_line(fmt::format("Iterations:    {}", result.iterations));
  context.print_line(fmt::format("Pairs:         {} converged, {} asked for", result.pairs.size(),
                                 solver.at("eps/nev")));
  show_table(context, result.pairs);
  if (!result.warning.empty()) warn(context, result.warning);
  if (!result.converged() && context.rank() == 0) {
    std::cerr << "Some pairs did not converge: " << to_string(result.reason) << '\n';
  }
}

template <class T>
int find_pairs(const krait::Context& context, const EigenRequest& request, const Survey& survey,
               Stopwatch& watch) {
  const Operators<T> operators(context, request, survey);
  const krait::CsrMatrix<T>& a = operators.matrix;
  krait::EigenSolver<T> solver =
      request.mass.empty()
          ? krait::EigenSolver<T>(a)
          : krait::EigenSolver<T>(a, krait::read_matrix_like<T>(a.shape(), request.mass));
  operators.attach_to(solver.linear_solver());
  solver.set_initial_space(operators.space_in("-initial_space", request.initial_space));
  solver.set_deflation_space(operators.space_in("-deflation_space", request.deflation_space));
  const double reading = watch.lap();
  operators.show_size();

  krait::EigenResult<T> result = solver.solve();
  const double solving = watch.lap();
  show(context, solver.describe(), result);
  context.print_line(
      fmt::format("Seconds:       {:.4f} to read, {:.4f} to solve", reading, solving));

  const int status = result.converged() ? 0 : 1;
  if (request.vectors_output.empty() && request.values_output.empty()) return status;
  if (result.pairs.empty()) {
    warn(context, "no pair has converged, so no file was written");
  } else {
    write_pairs(context, request.vectors_output, request.values_output, std::move(result.pairs));
  }
  return status;
}

}  // namespace

int find_eigenpairs_from_files(const krait::Context& context) {
  EigenRequest request(context);
  if (context.wants_help()) return list_options(context);
  if (request.matrix.empty()) refuse(fmt::format("-A is missing; try -help\n{}", usage));
  require_two_files(request);
  prepare_output(context, "-o", request.vectors_output);
  prepare_output(context, "-o_values", request.values_output);
  protect_inputs(context, request);
  Stopwatch watch(context);
  const Survey survey(context, request,
                      {request.mass, request.initial_space, request.deflation_space});
  return with_precision(survey.precision(),
                        [&]<class T>(T) { return find_pairs<T>(context, request, survey, watch); });
}
