#pragma once

// A program may change values in an array that a matrix works in, which PETSc does not count as a
// new state. A fingerprint shows such a change for far less than a comparison of all entries.

#include <petscmat.h>

#include <cstdint>
#include <vector>

#include <krait/context.hpp>

namespace krait::petsc {

/// Hashes of the bits of a rank's entries. No sum of the values would do, since a large entry hides
/// a change of the small ones.
using Fingerprint = std::vector<std::uint64_t>;

/// For a matrix that has entries. Values on Krait's GPU are read there. Collective.
Fingerprint fingerprint_of(const Context& context, Mat matrix);

}  // namespace krait::petsc
