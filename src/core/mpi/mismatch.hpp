#pragma once

namespace krait::detail::mpi {

/// Throws if the process uses another MPI than Krait's, or was started by another MPI's launcher.
/// Call this before any function of MPI that takes a handle.
void require_matching_mpi(bool is_about_to_start = false);

}  // namespace krait::detail::mpi
