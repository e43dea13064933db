// Times Krait's set-up and solve of an application system, -passes times.

#include <vector>

#include "application.hpp"

namespace {

int time_krait(krait::Context& context) {
  Application system(context);
  const auto vectors_in = [&](const char* name) {
    const std::filesystem::path file = system.folder / name;
    return exists(file) ? krait::read_vectors<double>(system.a.shape().rows, file)
                        : std::vector<krait::Vector<double>>();
  };
  const std::vector null_space = vectors_in("null_space.bin");
  const std::vector modes = vectors_in("near_null_space.bin");
  if (!modes.empty()) system.a.set_near_null_space(modes);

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
