#pragma once

#include "eigen/methods.hpp"

namespace krait::detail {

/// Solves by the method that the settings name, or under -eps_type auto by those that suit the
/// problem, in turn. Sets `used` to the last. All ranks must call it together.
template <class T>
EigenResult<T> solve_eigenproblem(EigenTask<T> task, EigenMethod& used);

}  // namespace krait::detail
