#include "callbacks.hpp"

#include "internals/members.hpp"
#include "mirrored_matrix.hpp"

namespace krait::petsc {
namespace {

using SharedVec = std::shared_ptr<OwnedVec>;

/// A vector like the program's own solution or right-hand side, and so in the same memory.
SharedVec like(KSP ksp, bool solution) {
  const bool is_solution = solution != solves_transpose(ksp);
  auto vector = std::make_shared<OwnedVec>();
  check(VecDuplicate(get(is_solution ? KSPGetSolution : KSPGetRhs, ksp), vector->address()));
  return vector;
}

template <class Object>
Operator<Scalar>::Function calling(const Context& context,
                                   PetscErrorCode (*apply)(Object, Vec, Vec), Object object,
                                   const SharedVec& from, const SharedVec& to) {
  return [&context, apply, object, from, to](const Vector<Scalar>& x, Vector<Scalar>& y) {
    copy(context, x, *from);
    check(apply(object, *from, *to));
    copy(context, *to, y);
  };
}

}  // namespace

std::shared_ptr<const Operator<Scalar>> products_of(const Context& context, KSP ksp) {
  Mat matrix = system_of(get(KSPGetPC, ksp));
  const SharedVec x = like(ksp, true);
  const SharedVec y = like(ksp, false);
  return make_operator<Scalar>(shape_of(context, matrix), calling(context, MatMult, matrix, x, y),
                               calling(context, MatMultTranspose, matrix, y, x));
}

std::shared_ptr<const Operator<Scalar>> preconditioner_of(const Context& context, KSP ksp,
                                                          const RowLayout& layout) {
  PC pc = get(KSPGetPC, ksp);
  const SharedVec x = like(ksp, true);
  const SharedVec y = like(ksp, true);
  return make_operator<Scalar>(layout, calling(context, PCApply, pc, x, y),
                               calling(context, PCApplyTranspose, pc, x, y));
}

}  // namespace krait::petsc
