#pragma once

namespace krait::detail {

/// Which rows of a saddle point are its constraints. By default, those with a zero on the diagonal.
struct ConstraintRule {
  int sign = 0;    // a diagonal entry of this sign marks a constraint too
  int field = -1;  // if not negative, the constraints are this unknown of each node instead

  bool operator==(const ConstraintRule&) const = default;
};

}  // namespace krait::detail
