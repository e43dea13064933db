#pragma once

#include <memory>

#include "core/communicator.hpp"

namespace krait::detail {

/// All ranks of the job: those that mpirun started, or this process alone.
std::shared_ptr<Communicator> join_world();

/// The same, but it never starts MPI.
std::shared_ptr<Communicator> join_world_if_running();

/// Whether this process is one of those that mpirun, or a launcher like it, has started.
bool started_by_mpirun();

}  // namespace krait::detail
