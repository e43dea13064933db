#pragma once

#include "precond/multigrid/multigrid.hpp"

namespace krait::detail {

/// Reads the options of smoothed aggregation. `coarsening` has all but its start.
template <class T>
PreconditionerPointer<T> make_aggregation(const PreconditionerArguments<T>& arguments,
                                          Coarsening<T> coarsening);

}  // namespace krait::detail
