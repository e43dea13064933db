#pragma once

#include "krylov/method_choice.hpp"

namespace krait::detail {

/// Sets `residual` to b - A x, and gives the result its norm. The result also gets a warning if the
/// method's own test has passed while that is far above the tolerance.
template <class T>
void check_true_residual(const System<T>& system, const MethodChoice<T>& choice,
                         const StoppingCriteria& tolerances, Vector<T>& residual,
                         SolveResult& result);

}  // namespace krait::detail
