#pragma once

#include <memory>

#include "backend/runtime.hpp"

namespace krait::detail {

/// Opens the back end that the runtime's options ask for, unless `device` already is that.
std::shared_ptr<Device> open_device(const Runtime& runtime, std::shared_ptr<Device> device);

}  // namespace krait::detail
