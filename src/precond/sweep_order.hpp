#pragma once

#include <cstddef>
#include <numeric>
#include <string>
#include <vector>

namespace krait::detail {

/// The order in which `count` solvers take their turns, under one of PETSc's names: additive,
/// multiplicative or symmetric_multiplicative.
inline std::vector<std::size_t> sweep_order(const std::string& type, std::size_t count) {
  std::vector<std::size_t> turns(count);
  std::iota(turns.begin(), turns.end(), std::size_t{0});
  for (std::size_t i = count; type == "symmetric_multiplicative" && i > 1; --i)
    turns.push_back(i - 2);
  return turns;
}

}  // namespace krait::detail
