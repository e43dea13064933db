#pragma once

#include <cstdint>
#include <span>

#include "backend/device.hpp"

namespace krait::detail {

/// A hash of an array on the device, which any change of one entry's bits changes. Waits for it.
template <class T>
std::uint64_t checksum(Device& device, std::span<const T> entries);

}  // namespace krait::detail
