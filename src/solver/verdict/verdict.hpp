#pragma once

#include "solver/verdict/trial.hpp"

namespace krait::detail {

/// The reason that a solve has earned once it no longer goes on, with any warning: see
/// docs/convergence.md. All ranks must call it.
template <class T>
Outcome verdict_on(Trial<T>& trial);

}  // namespace krait::detail
