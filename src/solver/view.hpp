#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "backend/runtime.hpp"
#include "core/text.hpp"

namespace krait::detail {

/// A section of -ksp_view or -snes_view, under PETSc's heading for a `kind` such as "KSP".
inline std::string view_section(const Runtime& runtime, std::string_view kind,
                                std::string_view prefix, std::string_view lines) {
  const int ranks = runtime.communicator->size();
  return fmt::format("{} Object: {}{} MPI process{}\n{}", kind,
                     prefix.empty() ? "" : fmt::format("({}) ", prefix), ranks,
                     ranks == 1 ? "" : "es", indented(lines));
}

}  // namespace krait::detail
