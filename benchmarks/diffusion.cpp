// Times a preconditioner's first set-up, its set-up for new values, and a solve. Try -help.

#include "diffusion.hpp"

#include <chrono>
#include <functional>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

namespace {

double seconds_for(const krait::Context& context, const char* stage_name,
                   const std::function<void()>& work) {
  const krait::ScopedStage stage(context, stage_name);
  context.synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  context.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int measure(krait::Context& context) {
  const krait::Options& options = context.options();
  const int side = options.integer("-side", 64, "Grid points along each axis", {.least = 2});
  const int dimensions = options.integer("-dimensions", 3, "Of the grid", {.least = 1, .most = 3});
  const Diffusion diffusion{
      .anisotropy =
          options.real("-anisotropy", 1, "Each axis over the one before", {.least = 1e-30}),
      .jump = options.real("-jump", 1, "The coefficient on a chessboard's black squares",
                           {.least = 1e-30})};
  krait::CsrMatrix matrix =
      diffusion.matrix_on(krait::Grid(context, std::vector(dimensions, side), 1));
  krait::LinearSolver solver(
      matrix, "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned");
  if (context.wants_help()) return 0;

  const krait::Vector b = matrix.make_vector(1);
  krait::Vector x = matrix.make_vector();
  krait::SolveResult result;
  const double first = seconds_for(context, "SetUp", [&] { solver.set_up(); });
  matrix.update_values(krait::Memory::device);  // which counts as a change
  const double again = seconds_for(context, "SetUpAgain", [&] { solver.set_up(); });
  const double solve = seconds_for(context, "Solve", [&] { result = solver.solve(b, x); });
  context.print_line(
      fmt::format("{} unknowns: set-up {:.4f} s, for new values {:.4f} s; solve {:.4f} s, {} after "
                  "{} iterations",
                  matrix.shape().rows.size(), first, again, solve, to_string(result.reason),
                  result.iterations));
  return result.converged() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, measure); }
