#pragma once

#include <memory>

#include "backend/runtime.hpp"

namespace krait::detail {

/// What -comm_type asks for, between the runtime's devices. Null for MPI. All ranks must call it.
std::shared_ptr<Link> open_link(const Runtime& runtime);

}  // namespace krait::detail
