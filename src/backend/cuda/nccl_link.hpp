#pragma once

#include <cstdint>
#include <memory>

#include "backend/device.hpp"
#include "backend/link.hpp"

namespace krait::detail {

/// Whether NCCL is installed. It loads it, which takes time.
bool has_nccl();

/// A number that no other GPU of its node has, whichever ones each process can see.
std::uint64_t identity_of_gpu(const Device& gpu);

/// All ranks must call it, and if it fails all throw.
std::shared_ptr<Link> make_nccl_link(Communicator& ranks, std::shared_ptr<Device> gpu);

}  // namespace krait::detail
