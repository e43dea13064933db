#pragma once

#include "solver/verdict/trial.hpp"

namespace krait::detail {

/// When to go on from x: corrects x by further runs of the method, for as long as the true residual
/// calls for that and the runs gain. All ranks must call it.
template <class T>
void go_on(Iteration<T>& iteration, Trial<T>& trial);

}  // namespace krait::detail
