// -pc_type krait: one of Krait's preconditioners, under one of PETSc's methods.

#include <petsc/private/pcimpl.h>

#include <limits>

#include "bridge.hpp"

namespace krait::petsc {
namespace {

using Held = std::unique_ptr<Bridge>;  // made late, when the PC has its prefix

Held& held_by(PC pc) { return *static_cast<Held*>(pc->data); }

PetscErrorCode set_up(PC pc) {
  return guarded("PCSetUp_Krait", [&] {
    Held& bridge = held_by(pc);
    if (!bridge) bridge = std::make_unique<Bridge>(as_object(pc));
    bridge->update(pc->pmat, pc->pmat, "-ksp_type preonly");
    const bool fails =
        meets_zero_pivot(as_object(pc), pc->erroriffailure, [&] { bridge->solver().set_up(); });
    pc->failedreason = fails ? PC_FACTOR_NUMERIC_ZEROPIVOT : PC_NOERROR;
    if (!fails) bridge->warn(bridge->solver().warning());
  });
}

template <void (Bridge::Solver::*Apply)(const Vector<PetscScalar>&, Vector<PetscScalar>&) const>
PetscErrorCode apply(PC pc, Vec x, Vec y) {
  return guarded("PCApply_Krait", [&] {
    if (pc->failedreason != PC_NOERROR) {  // a method learns of it from its next norm
      check(VecSet(y, std::numeric_limits<PetscReal>::infinity()));
      return;
    }
    const Bridge::Solver& solver = held_by(pc)->solver();
    const RowLayout& layout = solver.shape().rows;
    const Entries<const PetscScalar> from(x);
    const Entries<PetscScalar> to(y);
    const std::span only_read(const_cast<PetscScalar*>(from.span().data()), from.span().size());
    Vector result = Vector<PetscScalar>::wrap(layout, to.span());
    (solver.*Apply)(Vector<PetscScalar>::wrap(layout, only_read), result);
    result.read();
  });
}

PetscErrorCode view(PC pc, PetscViewer viewer) {
  return guarded("PCView_Krait", [&] {
    if (held_by(pc)) held_by(pc)->view(viewer);
  });
}

PetscErrorCode destroy(PC pc) {
  delete &held_by(pc);
  pc->data = nullptr;
  return {};
}

}  // namespace

PetscErrorCode create_pc(PC pc) {
  return guarded("PCCreate_Krait", [&] {
    pc->data = new Held();
    pc->ops->setup = set_up;
    pc->ops->apply = apply<&Bridge::Solver::apply>;
    pc->ops->applytranspose = apply<&Bridge::Solver::apply_transpose>;
    pc->ops->view = view;
    pc->ops->destroy = destroy;
  });
}

}  // namespace krait::petsc
