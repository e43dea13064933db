#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "backend/runtime.hpp"

namespace krait::detail {

/// Reads options from `defaults`, KRAIT_OPTIONS and `command`, each overriding the one before,
/// and opens the device. `command` starts with the program's name.
std::shared_ptr<Runtime> start_runtime(std::shared_ptr<Communicator> communicator,
                                       std::span<const char* const> command,
                                       std::string_view defaults,
                                       std::shared_ptr<Device> device = {});

/// The back end that the runtime's options ask for, unless `device` already is that.
std::shared_ptr<Device> choose_device(const Runtime& runtime, std::shared_ptr<Device> device);

/// What -comm_group_size asks for. Null if no rank hands its rows over. All ranks must call it.
std::shared_ptr<RankGroup> choose_group(const Runtime& runtime);

/// The ranks that name the same `owner`, which is the first of them. All ranks must call it.
std::shared_ptr<RankGroup> make_group(Communicator& ranks, int owner);

/// What -comm_type asks for, between the runtime's devices. Null for MPI. All ranks must call it.
std::shared_ptr<Link> open_link(const Runtime& runtime);

}  // namespace krait::detail
