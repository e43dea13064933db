#pragma once

// For programs that run MPI themselves. Krait must have been built with the same MPI.

#include <mpi.h>

#include <string_view>

#include <krait/context.hpp>

namespace krait {

/// A context on the ranks of `communicator`, all of which must call this. Krait works on a
/// duplicate, so its messages never meet the caller's. Options are as for Context's constructors.
KRAIT_API Context make_context(MPI_Comm communicator, int argc, const char* const* argv);
KRAIT_API Context make_context(MPI_Comm communicator, std::string_view options = {});

}  // namespace krait
