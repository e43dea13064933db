// -pc_type krait: one of Krait's preconditioners, under one of PETSc's methods. As any type of
// PC does, this one fills in the private `data` and `ops`.

#include <petsc/private/pcimpl.h>

#include <limits>

#include "../bridge.hpp"
#include "../near_null_space.hpp"
#include "../warnings.hpp"

namespace krait::petsc {
namespace {

class Pc {
 public:
  explicit Pc(PC pc) : pc_(pc), given_(as_object(pc)), warnings_(as_object(pc)) {}

  void read_options() {
    const Settings before = given_.for_krait();
    given_.refresh();
    if (given_.for_krait() != before) pc_->setupcalled = {};  // PCReset() would drop the matrices
  }

  void set_up() {
    given_.refresh();
    Bridge::renew(bridge_, as_object(pc_), given_.for_krait());
    const auto type = given_.for_krait().find("pc_type");
    const bool splits = type != given_.for_krait().end() && type->second == PCFIELDSPLIT;
    bridge_->update({.pc = pc_,
                     .options = {{"ksp_type", "preonly"}},
                     .splits = splits ? splits_of_nest(pc_) : std::vector<Split>()});
    const PetscBool wants_error = pc_->erroriffailure;  // has no getter
    const bool fails = meets_zero_pivot(as_object(pc_), wants_error, [&] { bridge_->set_up(); });
    check(PCSetFailedReason(pc_, fails ? PC_FACTOR_NUMERIC_ZEROPIVOT : PC_NOERROR));
    if (!fails) warnings_.pass_on(bridge_->solver().warning());
  }

  void apply(Vec x, Vec y, Bridge::Apply how) {
    if (get(PCGetFailedReason, pc_) == PC_NOERROR) {
      bridge_->precondition(x, y, how);
    } else {  // a method learns of the failure from its next norm
      check(VecSet(y, std::numeric_limits<PetscReal>::infinity()));
    }
  }

  void view(PetscViewer viewer) {
    if (bridge_) bridge_->view(viewer);
  }

 private:
  PC pc_;
  GivenOptions given_;
  Warnings warnings_;
  std::unique_ptr<Bridge> bridge_;  // made late, when the PC has its prefix
};

Pc& held_by(PC pc) { return *static_cast<Pc*>(pc->data); }

template <class Items>
PetscErrorCode read_options(PC pc, Items /*items*/) {
  return guarded("PCSetFromOptions_Krait", [&] { held_by(pc).read_options(); });
}

PetscErrorCode set_up(PC pc) {
  return guarded("PCSetUp_Krait", [&] { held_by(pc).set_up(); });
}

template <Bridge::Apply How>
PetscErrorCode apply(PC pc, Vec x, Vec y) {
  return guarded("PCApply_Krait", [&] { held_by(pc).apply(x, y, How); });
}

PetscErrorCode view(PC pc, PetscViewer viewer) {
  return guarded("PCView_Krait", [&] { held_by(pc).view(viewer); });
}

PetscErrorCode get_factor(PC /*pc*/, Mat* /*factor*/) {
  return guarded("PCFactorGetMatrix_Krait", [] {
    throw Error(Error::Kind::bad_input,
                "its factors are no PETSc matrix, so PCFactorGetMatrix() needs one of PETSc's own "
                "types of PC");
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
    pc->data = new Pc(pc);
    pc->ops->setfromoptions = read_options;
    pc->ops->setup = set_up;
    pc->ops->apply = apply<&Bridge::Solver::apply>;
    pc->ops->applytranspose = apply<&Bridge::Solver::apply_transpose>;
    pc->ops->getfactoredmatrix = get_factor;
    pc->ops->view = view;
    pc->ops->destroy = destroy;
    keep_coordinates(pc);
  });
}

}  // namespace krait::petsc
