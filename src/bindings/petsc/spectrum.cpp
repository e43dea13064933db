#include "spectrum.hpp"

#include <algorithm>
#include <utility>

namespace krait::petsc {
namespace {

PetscErrorCode apply_in_krait(PC shell, Vec x, Vec y) {
  return guarded("PCApply_Spectrum", [&] {
    Bridge* bridge = nullptr;
    check(PCShellGetContext(shell, static_cast<void*>(&bridge)));
    bridge->precondition(x, y, &Bridge::Solver::apply);
  });
}

std::unique_ptr<Bridge> preconditioner_alone(Task task, Settings own_options) {
  for (Settings* options : {&task.options, &own_options}) {
    std::erase_if(*options, [](const auto& option) {
      return option.first.starts_with("ksp_") || option.first.starts_with("log_") ||
             option.first == "help";
    });
  }
  own_options["ksp_type"] = "preonly";
  own_options["options_left"] = "false";
  auto bridge = std::make_unique<Bridge>(as_object(task.ksp), std::move(own_options));
  bridge->update(task);
  return bridge;
}

}  // namespace

Spectrum estimate_spectrum(Task task, Settings own_options) {
  constexpr PetscInt most_steps = 100;  // each keeps a vector
  KSP solved = task.ksp;
  const PetscInt steps = std::clamp<PetscInt>(get(KSPGetIterationNumber, solved), 1, most_steps);
  Mat system = system_of(task.pc);

  std::unique_ptr<Bridge> bridge;
  Owned<KSP, KSPDestroy> gmres;
  check(KSPCreate(communicator_of(solved), gmres.address()));
  // Without a prefix, GMRES would obey the program's options and report its divergence.
  check(PetscObjectSetOptionsPrefix(as_object(gmres.get()), "spectrum_for_krait_"));
  if (task.applies_petscs_pc) {
    check(KSPSetPC(gmres, task.pc));
  } else {
    bridge = preconditioner_alone(std::move(task), std::move(own_options));
    PC shell = get(KSPGetPC, gmres);
    check(KSPSetOperators(gmres, system, system));
    check(PCSetType(shell, PCSHELL));
    check(PCShellSetContext(shell, bridge.get()));
    check(PCShellSetApply(shell, apply_in_krait));
  }
  check(KSPSetType(gmres, KSPGMRES));
  check(KSPGMRESSetRestart(gmres, steps));
  check(KSPSetPCSide(gmres, get(KSPGetPCSide, solved)));
  check(KSPSetTolerances(gmres, 0, 0, PETSC_DEFAULT, steps));
  check(KSPSetComputeSingularValues(gmres, PETSC_TRUE));
  OwnedVec x;
  check(VecDuplicate(get(KSPGetSolution, solved), x.address()));
  check(KSPSolve(gmres, get(KSPGetRhs, solved), x));

  Spectrum spectrum{.real_parts = std::vector<PetscReal>(steps),
                    .imaginary_parts = std::vector<PetscReal>(steps)};
  PetscInt count = 0;
  check(KSPComputeExtremeSingularValues(gmres, &spectrum.largest_singular_value,
                                        &spectrum.smallest_singular_value));
  check(KSPComputeEigenvalues(gmres, steps, spectrum.real_parts.data(),
                              spectrum.imaginary_parts.data(), &count));
  spectrum.real_parts.resize(count);
  spectrum.imaginary_parts.resize(count);
  return spectrum;
}

}  // namespace krait::petsc
