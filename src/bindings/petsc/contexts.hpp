#pragma once

#include <petscsys.h>

#include <memory>

#include <krait/context.hpp>

#include "given_options.hpp"

namespace krait::petsc {

/// The context of a solver on one rank, such as a block's, can't see the other ranks that share its
/// cores. So such ranks are counted once, by all of PETSc's ranks together.
void count_ranks_sharing_cores();

/// A context on the owner's ranks, and on PETSc's GPU if PETSc has one.
std::unique_ptr<Context> context_for(PetscObject owner, const Settings& options);

/// Whether context_for() would now choose another GPU. Collective.
bool is_on_other_gpu(const Context& context, PetscObject owner);

}  // namespace krait::petsc
