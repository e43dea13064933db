#pragma once

#include <mpi.h>

#include <memory>

#include "core/communicator.hpp"

namespace krait::detail::mpi {

/// The ranks of `comm`, all of which must call it.
std::shared_ptr<Communicator> join(MPI_Comm comm);

}  // namespace krait::detail::mpi
