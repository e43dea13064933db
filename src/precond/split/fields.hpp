#pragma once

#include <functional>
#include <string>
#include <vector>

#include "precond/arguments.hpp"

namespace krait::detail {

/// One split of -pc_type fieldsplit, before the matrix has been seen.
template <class T>
struct SplitPlan {
  std::string name;  // for sub_solver()
  Options options;

  /// Given the system's matrix. All ranks must call it.
  std::function<IndexSet(const MatrixBase<T>&)> rows;
};

/// What the program's fields, the layout and the options ask for. It is empty if none of them knows
/// of any fields. No rank waits for another.
template <class T>
std::vector<SplitPlan<T>> plan_splits(const PreconditionerArguments<T>& arguments,
                                      bool detects_saddle_point);

}  // namespace krait::detail
