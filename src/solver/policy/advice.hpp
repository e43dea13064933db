#pragma once

#include <string>

#include "matrix/survey.hpp"

namespace krait::detail {

/// What a user could give to speed up multigrid that has been slow on a definite matrix with no
/// near-null space. Empty if nothing is likely to help. All ranks must call it.
template <class T>
std::string advice_for_multigrid(const SparseMatrix<T>& matrix, const Survey& known);

}  // namespace krait::detail
