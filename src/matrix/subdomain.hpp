#pragma once

#include <optional>

#include "matrix/submatrix.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// This rank's rows of a square matrix and some of other ranks', as a matrix of this rank's alone.
/// Rows and columns keep their global order. All ranks must call each function together.
template <class T>
class Subdomain {
 public:
  /// Takes the pattern, and the layout of an `earlier` subdomain of the same rows if there is one.
  Subdomain(const Pattern& whole, const RemoteRows& remote,
            const std::optional<RowLayout>& earlier = {});

  const SparseMatrix<T>& matrix() const { return part_.matrix(); }
  SparseMatrix<T>& matrix() { return *part_.shared(); }
  const RowLayout& layout() const { return matrix().shape().rows; }

  /// Takes the values.
  void load(const SparseMatrix<T>& whole) { part_.load(whole); }

  /// Copies the subdomain's entries of a vector of the whole.
  void gather(const Vector<T>& whole, Vector<T>& part) const {
    rows_.apply(reading(whole), writing(part));
  }

  /// Copies back the entries of this rank's own rows. It does not communicate.
  void keep_own(const Vector<T>& part, Vector<T>& whole) const;

 private:
  Index first_own_row_;  // where this rank's own rows start
  Redistribution rows_;
  Submatrix<T> part_;
};

/// The rows that a subdomain needs to be the whole matrix; none unless this rank `wants` them. All
/// ranks must call it.
RemoteRows fetch_the_rest(const Pattern& pattern, bool wants = true);

/// A subdomain with the two vectors of a solve on it.
template <class T>
struct SubdomainSystem {
  SubdomainSystem(const Pattern& whole, const RemoteRows& remote,
                  const std::optional<RowLayout>& earlier = {})
      : subdomain(whole, remote, earlier),
        b(work_vector<T>(subdomain.layout())),
        x(work_vector<T>(subdomain.layout())) {}

  Subdomain<T> subdomain;
  Vector<T> b;
  Vector<T> x;
};

}  // namespace krait::detail
