#pragma once

// Loading MUMPS. It has one build for a single process, which needs no MPI, and another for several
// ranks. Both have the same names, so each is loaded privately.

#include <optional>

#include "precond/direct/libraries.hpp"

namespace krait::detail {

struct MumpsLibrary {
  void* function = nullptr;  // the only one that a caller needs, such as dmumps_c
  std::optional<Unavailable> unavailable;
};

/// The build for the scalar that `letter` stands for: s, d, c or z.
MumpsLibrary load_mumps(char letter, bool across_ranks);

}  // namespace krait::detail
