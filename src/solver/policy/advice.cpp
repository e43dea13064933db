#include "solver/policy/advice.hpp"

#include "precond/multigrid/nodes.hpp"

namespace krait::detail {

template <class T>
std::string advice_for_multigrid(const SparseMatrix<T>& matrix, const Survey& known) {
  if (known.skewness.size() > 1 || find_nodes(matrix, false).translations) {
    return "the solve would be faster with the rigid body modes, if the unknowns are "
           "displacements: give the nodes' coordinates, or a near-null space";
  }
  if (!known.is_constant_rough || known.inertia > 0) return {};
  return "the solve would be faster with the discrete gradient and the coordinates, if the "
         "unknowns lie on edges or faces, and otherwise with a near-null space";
}

KRAIT_INSTANTIATE_FUNCTION(advice_for_multigrid)

}  // namespace krait::detail
