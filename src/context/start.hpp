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

}  // namespace krait::detail
