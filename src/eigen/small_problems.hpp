#pragma once

// An eigensolver's small dense problems, by LAPACK on the host. A real problem has real results,
// but for the vectors of complex eigenvalues. All ranks get the first rank's results, since
// LAPACK's bits may depend on a rank's processor.

#include <functional>
#include <optional>
#include <vector>

#include "krylov/small_matrix.hpp"

namespace krait::detail {

using Eigenvalue = Complex<double>;

/// The more wanted an eigenvalue is, the less is its key.
using EigenvalueKey = std::function<double(Eigenvalue)>;

struct SmallPairs {
  /// Puts the most wanted first. Conjugates stay side by side.
  void sort(const EigenvalueKey& key);

  /// Of a real problem.
  void swap_conjugates();

  std::vector<Eigenvalue> values;
  SmallMatrix vectors;
};

/// The finite eigenvalues of a Hermitian pencil in rising order, with B-orthonormal vectors.
/// Nothing unless B is semidefinite and A - s B is definite for some s. The `lowest` eigenvalues
/// are the most accurate. `rounding` is that of the entries.
std::optional<SmallPairs> definite_pairs(Communicator& ranks, const SmallMatrix& a,
                                         const SmallMatrix& b, int lowest, double rounding);

/// The same with the highest the most accurate. Nothing unless B is definite beyond its rounding.
std::optional<SmallPairs> pairs_for_definite_b(Communicator& ranks, const SmallMatrix& a,
                                               const SmallMatrix& b, double rounding);

/// The finite eigenvalues of any regular pencil, with vectors of length 1.
SmallPairs general_pairs(Communicator& ranks, const SmallMatrix& a, const SmallMatrix& b,
                         double rounding);

[[noreturn]] void fail_as_singular_pencil();

/// A - shift B
SmallMatrix shifted(SmallMatrix a, double shift, const SmallMatrix& b);

/// A = Q T Q'. A real T has a 2 x 2 block on its diagonal for each pair of conjugates.
struct SchurForm {
  /// `count`, or one more if that would cut a block.
  int whole_blocks(int count) const {
    return count > 0 && count < t.width && t(count, count - 1) != 0 ? count + 1 : count;
  }

  /// That of row i.
  Eigenvalue value(int i) const;

  SmallMatrix t;
  SmallMatrix q;
};

/// With the `count` most wanted eigenvalues first, in order.
SchurForm sorted_schur_form(Communicator& ranks, const SmallMatrix& a, bool is_real,
                            const EigenvalueKey& key, int count);

/// `width` orthonormal columns, of which the first j span the first j of x.
SmallMatrix orthonormal_columns(Communicator& ranks, const SmallMatrix& x, int width);

/// X inverse(T)
SmallMatrix divided_by(Communicator& ranks, const SmallMatrix& x, const SmallMatrix& t);

}  // namespace krait::detail
