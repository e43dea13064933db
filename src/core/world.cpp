#include "core/world.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/errors.hpp"

namespace krait::detail {

bool started_by_mpirun() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_ID"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

#if !KRAIT_WITH_MPI
std::shared_ptr<Communicator> join_world() {
  if (started_by_mpirun()) {
    fail(Error::Kind::communication,
         "this Krait was built without MPI, so each rank would solve the whole problem. Install "
         "MPI and build it again, or run without mpirun");
  }
  return std::make_shared<Communicator>();
}

std::shared_ptr<Communicator> join_world_if_running() { return std::make_shared<Communicator>(); }
#endif

}  // namespace krait::detail
