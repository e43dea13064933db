// The driven cavity, with the options and the output of PETSc's ex19. Try -help.

#include <optional>
#include <string>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

#include "cavity.hpp"
#include "outcome.hpp"

namespace {

/// PETSc puts a point after a whole number.
std::string number(double value) {
  const std::string text = fmt::format("{:g}", value);
  return text.find_first_of(".e") == std::string::npos ? text + '.' : text;
}

Cavity read_cavity(const krait::Options& options, const krait::Grid& grid) {
  return {.lid_velocity =
              options.real("-lidvelocity", 1.0 / grid.size(0) / grid.size(1), "The lid's speed"),
          .prandtl = options.real("-prandtl", 1, "Viscous over thermal diffusion"),
          .grashof = options.real("-grashof", 1, "Buoyancy over viscous forces")};
}

int solve_cavity(krait::Context& context) {
  std::optional<krait::ScopedStage> stage(std::in_place, context, "SetUp");
  const krait::Grid grid(context, {4, 4}, Cavity::fields);
  const Cavity cavity = read_cavity(context.options(), grid);
  krait::NonlinearSolver solver(krait::discretize(grid, cavity));
  if (context.wants_help()) return 0;
  krait::Vector x = krait::sample(grid, cavity);
  context.print_line(fmt::format("lid velocity = {}, prandtl # = {}, grashof # = {}",
                                 number(cavity.lid_velocity), number(cavity.prandtl),
                                 number(cavity.grashof)));

  stage.emplace(context, "Solve");
  const krait::NonlinearResult result = solver.solve(x);
  context.print_line(fmt::format("Number of SNES iterations = {}", result.iterations));
  return conclude(context, result);
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_cavity); }
