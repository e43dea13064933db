#pragma once

#include "backend/for_each.hpp"
#include "precond/shift.hpp"
#include "precond/triangular_factor.hpp"

namespace krait::detail {

/// Incomplete LU on the block's own pattern. L has ones on its diagonal. `sign` is that of the
/// pivots that are wanted, and so of the shifts. Returns the first row with a bad pivot.
template <class T>
First factor(Device& device, const SparseRows<T>& block, const Shift& shift, Real<T> sign,
             Triangles<T>& factors);

}  // namespace krait::detail
