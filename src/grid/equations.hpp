#pragma once

#include <krait/grid.hpp>

#include "core/errors.hpp"
#include "grid/grid.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

template <class T>
struct EquationsState {
  Grid grid;  // first, since it keeps the device alive
  CompiledEquations<T> compiled;
  Halo<T> halo;
};

/// The same equations on another grid.
template <class T>
GridEquations<T> equations_on(const Grid& grid, const GridEquations<T>& equations) {
  return {grid, state_of(equations).compiled};
}

/// Throws unless the equations can be differentiated in that way.
template <class T>
void require_differentiable(const GridEquations<T>& equations, Differentiation how) {
  if (how == Differentiation::automatic && !state_of(equations).compiled.exact_jacobian.on_cpu) {
    reject(
        "automatic differentiation needs a point function that is a template on its scalar type");
  }
}

/// What a matrix is the Jacobian of, so that it can be made again on another grid.
template <class T>
struct Linearization {
  GridEquations<T> equations;
  Differentiation differentiation;
  const Vector<T>* at;
};

}  // namespace krait::detail
