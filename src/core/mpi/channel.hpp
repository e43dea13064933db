#pragma once

#include <mpi.h>

#include <chrono>

namespace krait::detail::mpi {

/// A duplicate of a communicator, on which MPI returns its errors. All ranks must make it together.
class Channel {
 public:
  explicit Channel(MPI_Comm original);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Throws once MPI has been finalised, when a call would end the process.
  MPI_Comm get() const;

  /// Whether all ranks call this within `patience` of this one. If not, the channel is spent.
  bool all_arrive_within(std::chrono::milliseconds patience) const;

  /// Never frees the communicator, since MPI would hand its unread messages to a later one.
  void abandon() { comm_ = MPI_COMM_NULL; }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

}  // namespace krait::detail::mpi
