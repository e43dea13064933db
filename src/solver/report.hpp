#pragma once

// What a user is told of a solve.

#include <string>

#include "solver/prepared/prepared_solver.hpp"

namespace krait::detail {

/// What the preconditioner and the solve warn of, and after a failure its likely cause. All ranks
/// must call it.
template <class T>
std::string warnings_of(const PreparedSolver<T>& solver, Nest<T>& nest, const Vector<T>& b,
                        const Outcome& outcome, bool is_automatic);

/// Throws unless the solve has converged.
void require_convergence(const Outcome& outcome, const std::string& prefix);

}  // namespace krait::detail
