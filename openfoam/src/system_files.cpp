// SPDX-License-Identifier: GPL-3.0-or-later

#include "system_files.hpp"

#include <filesystem>
#include <fstream>
#include <map>

#include <Time.H>

#include <krait/io.hpp>

namespace krait::foam {
namespace {

std::filesystem::path next_folder(const Equation& equation) {
  static std::map<std::string, int> solves;
  const Foam::objectRegistry& mesh = equation.mesh().thisDb();
  const Foam::Time& time = mesh.time();
  const std::string stem =
      time.globalPath() / "krait" / time.timeName() / mesh.dbDir() / equation.field;
  return stem + "." + std::to_string(solves[stem]++);
}

void write_vector(const std::filesystem::path& path, const RowLayout& layout,
                  Foam::scalarField entries) {
  write_petsc_binary(path, Vector<double>::wrap(layout, writable_span_of(entries)));
}

void write_options(const std::filesystem::path& folder, const Controls& controls,
                   const Tolerances& tolerances) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(folder / "options");
  file.precision(17);
  file << "-A " << folder / "A.bin" << "\n-b " << folder / "b.bin" << '\n'
       << controls.defaults << "\n-ksp_rtol " << tolerances.relative << " -ksp_max_it "
       << tolerances.max_iterations << '\n'
       << controls.options << '\n';
}

}  // namespace

void write_system(const Equation& equation, const Controls& controls, System& system,
                  const Foam::scalarField& residual, const Foam::scalarField& guess) {
  const std::filesystem::path folder = next_folder(equation);
  const Tolerances tolerances = system.solver().tolerances();
  if (Foam::UPstream::master(equation.communicator())) {
    std::filesystem::create_directories(folder);
    write_options(folder, controls, tolerances);
  }
  Foam::UPstream::barrier(equation.communicator());
  write_petsc_binary(folder / "A.bin", system.matrix());
  write_vector(folder / "b.bin", system.layout(), residual);
  write_vector(folder / "guess.bin", system.layout(), guess);
}

}  // namespace krait::foam
