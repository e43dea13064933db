#include "mesh.hpp"

#include "listening.hpp"
#include "near_null_space.hpp"

namespace krait::petsc {
namespace {

constexpr const char* gradient_name = "krait_gradient";
constexpr const char* curl_name = "krait_curl";

void keep_gradient(PC pc, Mat gradient) {
  check(PetscObjectCompose(as_object(pc), gradient_name, as_object(gradient)));
}

void keep_curl(PC pc, Mat curl) {
  check(PetscObjectCompose(as_object(pc), curl_name, as_object(curl)));
}

}  // namespace

void keep_derivatives(PC pc) {
  listen<keep_gradient>(pc, "PCHYPRESetDiscreteGradient_C");
  listen<keep_curl>(pc, "PCHYPRESetDiscreteCurl_C");
}

bool has_mesh(PC pc) {
  Mat gradient = attached_to<Mat>(pc, gradient_name);
  Mat curl = attached_to<Mat>(pc, curl_name);
  return gradient != nullptr && has_entries(gradient) && (curl == nullptr || has_entries(curl)) &&
         coordinates_of(pc) != nullptr;
}

void MirroredMesh::update(const Context& context, PC pc, LinearSolver<Scalar>& solver) {
  if (!has_mesh(pc)) return;
  if (gradient_.update(context, attached_to<Mat>(pc, gradient_name)))
    solver.set_discrete_gradient(gradient_.matrix());
  if (Mat curl = attached_to<Mat>(pc, curl_name); curl != nullptr && curl_.update(context, curl))
    solver.set_discrete_curl(curl_.matrix());

  Vec points = coordinates_of(pc);
  if (id_of(points) == coordinates_) return;
  const RowLayout layout = RowLayout::from_local_size(
      context, get(VecGetLocalSize, points), static_cast<int>(get(VecGetBlockSize, points)));
  solver.set_coordinates(*Wrapped(context, layout, points, Access::read));
  coordinates_ = id_of(points);
}

}  // namespace krait::petsc
