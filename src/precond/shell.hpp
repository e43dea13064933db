#pragma once

// Preconditioners that the program provides.

#include <memory>
#include <string>

#include "precond/arguments.hpp"

namespace krait::detail {

/// An operator of the program's as a preconditioner, which needs no set-up.
template <class T>
std::shared_ptr<Preconditioner<T>> as_preconditioner(std::shared_ptr<const Operator<T>> inverse);

/// For -pc_type shell until the program gives one. It throws if it is applied.
template <class T>
std::shared_ptr<Preconditioner<T>> missing_shell(const Shape& shape, const std::string& prefix);

/// Applies the transpose of `given`, which its own solver sets up.
template <class T>
std::shared_ptr<Preconditioner<T>> transpose_of(std::shared_ptr<Preconditioner<T>> given);

/// The program's preconditioner, logged, and made safe to hand a solver's workspace to.
template <class T>
PreconditionerPointer<T> guard(std::shared_ptr<Preconditioner<T>> given);

}  // namespace krait::detail
