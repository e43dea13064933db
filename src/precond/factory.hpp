#pragma once

#include <memory>

#include <krait/options.hpp>

#include "krylov/preconditioner.hpp"

namespace krait::detail {

/// The preconditioner that -pc_type names.
template <class T>
std::unique_ptr<Preconditioner<T>> make_preconditioner(const Options& options);

// Each is in the file of its name.

template <class T>
std::unique_ptr<Preconditioner<T>> make_jacobi();

template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu(const Options& options);

}  // namespace krait::detail
