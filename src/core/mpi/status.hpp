#pragma once

#include <mpi.h>

#include <array>

#include "core/errors.hpp"

namespace krait::detail::mpi {

/// Throws an Error that explains `status`, unless it is success.
inline void check(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(status, cause.data(), &length);
  fail(Error::Kind::communication, "MPI failed while {}: {}", doing, cause.data());
}

/// Whether MPI has been initialised, and not yet finalised.
inline bool is_running() {
  int started = 0;
  int ended = 0;
  return MPI_Initialized(&started) == MPI_SUCCESS && MPI_Finalized(&ended) == MPI_SUCCESS &&
         started != 0 && ended == 0;
}

}  // namespace krait::detail::mpi
