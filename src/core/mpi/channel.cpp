#include "core/mpi/channel.hpp"

#include <thread>

#include "core/mpi/status.hpp"

namespace krait::detail::mpi {

Channel::Channel(MPI_Comm original) {
  check(MPI_Comm_dup(original, &comm_), "duplicating the communicator");
  check(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "duplicating the communicator");
}

Channel::~Channel() {
  if (comm_ != MPI_COMM_NULL && is_running()) MPI_Comm_free(&comm_);  // MPI may have ended first
}

MPI_Comm Channel::get() const {
  if (!is_running()) fail(Error::Kind::communication, "a context was used after MPI_Finalize");
  return comm_;
}

bool Channel::all_arrive_within(std::chrono::milliseconds patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  MPI_Request barrier = MPI_REQUEST_NULL;
  if (MPI_Ibarrier(comm_, &barrier) != MPI_SUCCESS) return false;
  int arrived = 0;
  while (MPI_Test(&barrier, &arrived, MPI_STATUS_IGNORE) == MPI_SUCCESS && arrived == 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return arrived != 0;
}

}  // namespace krait::detail::mpi
