#pragma once

// For programs that run MPI themselves. Krait must have been built with the same MPI.

#include <mpi.h>

#include <string_view>

#include <krait/context.hpp>

namespace krait {

namespace detail {
/// MPI_Comm is another type in each MPI. With only its address in the signature, a program that
/// has the wrong MPI links, and gets an error that names both libraries.
KRAIT_API Context context_on(const void* communicator, int argc, const char* const* argv,
                             std::string_view options);
}  // namespace detail

/// A context on the ranks of `communicator`, all of which must call this. Krait works on a
/// duplicate, so its messages never meet the caller's. Options are as for Context's constructors.
inline Context make_context(MPI_Comm communicator, int argc, const char* const* argv) {
  return detail::context_on(static_cast<const void*>(&communicator), argc, argv, {});
}

inline Context make_context(MPI_Comm communicator, std::string_view options = {}) {
  return detail::context_on(static_cast<const void*>(&communicator), 0, nullptr, options);
}

}  // namespace krait
