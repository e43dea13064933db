#pragma once

// The transfers between C-points and all points. All ranks must call each function together.

#include <string>

#include "precond/arguments.hpp"
#include "precond/local_solves.hpp"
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

/// An R for which R A is zero at the F-points near each C-point. Error at F-points then does not
/// disturb the correction of the C-points. An entry below `threshold` of its row's largest leads to
/// no F-point.
template <class T>
std::shared_ptr<SparseMatrix<T>> approximate_ideal_restriction(const SparseMatrix<T>& matrix,
                                                               const Dependences& dependences,
                                                               const Splitting& splitting,
                                                               Reach reach, double threshold);

/// Adds the entries below `fraction` of their row's diagonal to that.
template <class T>
std::shared_ptr<SparseMatrix<T>> without_small_entries(const SparseMatrix<T>& matrix,
                                                       double fraction);

/// Gives `part` the values of `whole` on its own smaller pattern, and adds the rest of each row to
/// the diagonal.
template <class T>
void lump_onto(const SparseMatrix<T>& whole, SparseMatrix<T>& part);

/// A Jacobi step for each letter of `steps`: on the F-points for an f, on the C-points for a c.
/// The splitting must outlive it.
template <class T>
std::unique_ptr<InnerSolver<T>> make_point_relaxation(const RowLayout& rows,
                                                      const Splitting& splitting,
                                                      std::string steps);

}  // namespace krait::detail
