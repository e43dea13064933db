#pragma once

#include <functional>
#include <memory>

#include <krait/options.hpp>

#include "krylov/preconditioner.hpp"

namespace krait::detail {

/// Makes the solver that some options name, for a preconditioner to hold. Its second argument is
/// the number of ranks that the solver's matrix will have.
template <class T>
using SolverFactory = std::function<std::unique_ptr<Preconditioner<T>>(const Options&, int)>;

/// The preconditioner that -pc_type names, for a matrix on that many ranks.
template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options& options, int ranks,
                                                       const SolverFactory<T>& make_solver);

// Each is in the file of its name.

template <class T>
std::unique_ptr<Preconditioner<T>> make_jacobi();

template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu(const Options& options);

/// With no overlap it is block Jacobi.
template <class T>
std::unique_ptr<Preconditioner<T>> make_schwarz(const Options& options, bool overlaps,
                                                const SolverFactory<T>& make_solver);

}  // namespace krait::detail
