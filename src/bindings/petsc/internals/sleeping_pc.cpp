#include "sleeping_pc.hpp"

// No public call makes KSPSetUp() skip the PC, so the PC's functions and set-up state are swapped.
#include <petsc/private/pcimpl.h>

#include <tuple>

#include "../objects.hpp"
#include "gamg.hpp"

namespace krait::petsc {
namespace {

using SetUpCount = decltype(_p_PC::setupcalled);

// What a PC remembers of the matrix that it was last set up for.
#if PETSC_VERSION_GE(3, 26, 0)
using MatrixState = std::tuple<MatState>;
auto matrix_state_of(PC pc) { return std::tie(pc->matstate); }
#else
using MatrixState = std::tuple<PetscObjectState, PetscObjectState>;
auto matrix_state_of(PC pc) { return std::tie(pc->matstate, pc->matnonzerostate); }
#endif

/// What a PC had when it went to sleep.
struct Waking {
  _PCOps functions;
  SetUpCount set_up;
  MatrixState matrix_state;
};

Waking& waking_of(PC pc) { return kept_on<Waking>(pc, "krait_waking"); }

template <PetscErrorCode (*Apply)(PC, Vec, Vec)>
PetscErrorCode wake_and(PC pc, Vec x, Vec y) {
  return guarded("PCApply_Sleeping", [&] {
    wake(pc);
    check(Apply(pc, x, y));
  });
}

PetscErrorCode wake_and_get_factor(PC pc, Mat* factor) {
  return guarded("PCFactorGetMatrix_Sleeping", [&] {
    wake(pc);
    check(PCSetUp(pc));
    check(PCFactorGetMatrix(pc, factor));
  });
}

PetscErrorCode wake_and_reset(PC pc) {
  return guarded("PCReset_Sleeping", [&] {
    wake(pc);
    if (pc->ops->reset != nullptr) check(pc->ops->reset(pc));
  });
}

bool is_asleep(PC pc) { return pc->ops->reset == wake_and_reset; }

}  // namespace

void put_to_sleep(PC pc) {
  if (is_asleep(pc) || pc->ops->setup == nullptr) return;
  if (type_of(pc) == PCGAMG) give_stand_in_levels(pc);
  const _PCOps own = *pc->ops;
  waking_of(pc) = {own, pc->setupcalled, matrix_state_of(pc)};
  *pc->ops = {};
  pc->ops->setfromoptions = own.setfromoptions;
  pc->ops->destroy = own.destroy;
  pc->ops->reset = wake_and_reset;
  pc->ops->apply = wake_and<PCApply>;
  pc->ops->applytranspose = wake_and<PCApplyTranspose>;
  if (own.applysymmetricleft != nullptr) {
    pc->ops->applysymmetricleft = wake_and<PCApplySymmetricLeft>;
    pc->ops->applysymmetricright = wake_and<PCApplySymmetricRight>;
  }
  if (own.getfactoredmatrix != nullptr) pc->ops->getfactoredmatrix = wake_and_get_factor;
  pc->setupcalled = static_cast<SetUpCount>(1);
}

void wake(PC pc) {
  if (!is_asleep(pc)) return;
  const Waking& waking = waking_of(pc);
  const _PCOps meanwhile = *pc->ops;
  *pc->ops = waking.functions;
  if (meanwhile.apply != wake_and<PCApply>) {  // as after PCFieldSplitSetType()
    pc->ops->apply = meanwhile.apply;
    pc->ops->view = meanwhile.view;
  }
  pc->setupcalled = waking.set_up;
  matrix_state_of(pc) = waking.matrix_state;
}

}  // namespace krait::petsc
