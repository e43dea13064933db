#pragma once

// From C-points to all points. All ranks must call each function together.

#include "precond/multigrid/dependence.hpp"
#include "precond/multigrid/splitting.hpp"

namespace krait::detail {

/// An F-point interpolates from its strong C-points, and from those of its strong F-points.
template <class T>
std::shared_ptr<SparseMatrix<T>> extended_interpolation(const SparseMatrix<T>& matrix,
                                                        const Dependences& dependences,
                                                        const Splitting& splitting,
                                                        Truncation truncation);

/// An F-point takes the value of its strongest C-point.
template <class T>
std::shared_ptr<SparseMatrix<T>> one_point_interpolation(const SparseMatrix<T>& matrix,
                                                         const Dependences& dependences,
                                                         const Splitting& splitting);

/// The largest weights in each row of the product of two, scaled to the sum that all of them had.
template <class T>
std::shared_ptr<SparseMatrix<T>> truncated_product(const SparseMatrix<T>& left,
                                                   const SparseMatrix<T>& right,
                                                   Truncation truncation);

}  // namespace krait::detail
