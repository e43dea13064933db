#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace krait::detail {

/// The order in which `count` solvers take their turns, under one of PETSc's names: additive,
/// multiplicative or symmetric_multiplicative.
inline std::vector<std::size_t> sweep_order(const std::string& type, std::size_t count) {
  std::vector<std::size_t> turns;
  for (std::size_t i = 0; i < count; ++i) turns.push_back(i);
  for (std::size_t i = count; type == "symmetric_multiplicative" && i > 1; --i)
    turns.push_back(i - 2);
  return turns;
}

}  // namespace krait::detail
