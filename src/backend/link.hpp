#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "core/communicator.hpp"

namespace krait::detail {

/// Sums and messages between the ranks' devices that wait in the devices' queues, so that the host
/// does not wait for them. All arrays are on the device.
///
/// Unlike a kernel, they can't be skipped (see SkipWhen), since another rank may be waiting. So all
/// ranks must queue the same calls, even past the end of a solve, and those must write only to
/// arrays that a kernel then reads. Every rank gets the same bits from a sum.
class Link {
 public:
  using Message = Communicator::Message;
  using Precision = Communicator::Precision;

  virtual ~Link() = default;

  virtual std::string name() const = 0;

  virtual void sum(std::span<const std::byte> values, void* sums, Precision precision) = 0;

  /// These start after the work queued so far, and run beside what is queued until finish().
  virtual void start_sum(std::span<const std::byte> values, void* sums, Precision precision) = 0;
  virtual void start_exchange(std::span<const Message> sends,
                              std::span<const Message> receives) = 0;

  /// Makes later work wait for all that has been started.
  virtual void finish() = 0;
};

}  // namespace krait::detail
