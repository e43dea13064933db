#pragma once

// Why a linear solve has failed, and what to do about it. All ranks must call each function
// together.

#include <string>

#include "solver/verdict/trial.hpp"

namespace krait::detail {

/// Names a vector of the given null space that A does not take to zero; empty if there is none.
template <class T>
std::string wrong_null_space(const LinearProblem<T>& problem);

/// Says so if A is singular, or so ill-conditioned that rounding forbids the tolerance. Otherwise
/// empty.
template <class T>
std::string bad_conditioning(const Trial<T>& trial);

/// Says so if bicg's preconditioner for A's transpose is not the transpose of A's. Otherwise empty.
template <class T>
std::string missing_transpose(const Iteration<T>& iteration);

/// Each rank's `own` warning, joined. The solver of a block warns on its own rank alone.
std::string warnings_of_all_ranks(Communicator& ranks, const std::string& own);

/// The norm by which `residual` misses the goal, as a clause.
std::string miss_of(const ResidualGoal& goal, ResidualNorms residual);

/// What to try after a solve whose true residual missed its goal.
template <class T>
std::string remedy(const Trial<T>& trial, bool has_hidden_rows);

}  // namespace krait::detail
