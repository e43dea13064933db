#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "matrix/survey.hpp"

namespace krait::detail {

/// Why a solver is given up for the next.
enum class Setback : std::uint8_t { stall, breakdown, zero_pivot, other_error };

/// One solver that -pc_type auto may try.
struct Recipe {
  std::string reason;
  std::string method;  // unless the user has named one
  std::string type;    // of the preconditioner
  std::string options = {};
  int patience = 0;  // the iterations in which it must gain a digit; 0 for no limit
  std::vector<Setback> only_after = {};  // empty for any
  bool is_last_resort = false;           // for when no direct solve fits

  bool is_same_solver(const Recipe& other) const {
    return method == other.method && type == other.type && options == other.options;
  }
};

struct Facts {
  Survey system;
  std::optional<Survey> second;  // the matrix to precondition from, if there is one
  std::string method;            // that the user has named, or empty
  bool is_inner;                 // whether it only preconditions for another solver
};

/// The solvers to try, in turn. There is at least one.
std::vector<Recipe> recipes_for(const Facts& facts);

}  // namespace krait::detail
