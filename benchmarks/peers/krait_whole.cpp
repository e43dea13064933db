// Times Krait's set-up and solve of an application system, -passes times.

#include <vector>

#include "application.hpp"

namespace {

int time_krait(krait::Context& context) {
  Application system(context);
  const std::vector null_space = system.vectors_in("null_space.bin");
  system.attach_modes();

  for (int passes = context.options().integer("-passes", 3, "How often to solve"); passes > 0;
       --passes) {
    system.a.update_values(krait::Memory::device);  // so that nothing made from them is kept
    system.time("Krait", [&] {
      krait::LinearSolver solver(system.a, fmt::format("-ksp_rtol {}", tolerance));
      solver.set_null_space(null_space);
      return solver.solve(system.b, system.x).iterations;
    });
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, time_krait); }
