#pragma once

#include <cstdint>
#include <span>

#include "backend/device.hpp"

namespace krait::detail {

/// A hash of an array on the device, which any change of one entry's bits changes. Waits for it.
template <class T>
std::uint64_t checksum(Device& device, std::span<const T> entries);

/// Leaves the same hash in `result`, on the device, and does not wait.
template <class T>
void queue_checksum(Device& device, std::span<const T> entries, std::uint64_t* result);

}  // namespace krait::detail
