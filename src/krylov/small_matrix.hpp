#pragma once

// The small dense problems of recycling and of eigensolvers, on the host. One complex type serves
// all four scalars.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/communicator.hpp"
#include "core/scalar.hpp"

namespace krait::detail {

/// A real T takes the real part.
template <class T>
T narrowed(Complex<double> value) {
  if constexpr (is_complex<T>) {
    return static_cast<T>(value);
  } else {
    return static_cast<T>(value.real());
  }
}

/// Stored by column.
struct SmallMatrix {
  using Entry = Complex<double>;

  SmallMatrix(int rows, int columns)
      : height(rows), width(columns), entries(std::size_t{1} * rows * columns) {}

  static SmallMatrix identity(int order);

  Entry& operator()(int i, int j) { return entries[i + (std::size_t{1} * j * height)]; }
  Entry operator()(int i, int j) const { return entries[i + (std::size_t{1} * j * height)]; }

  SmallMatrix adjoint() const;
  bool is_finite() const;
  double length_of_column(int j) const;

  /// A copy of the part that starts at (i, j).
  SmallMatrix block(int i, int j, int rows, int columns) const;
  void set_block(int i, int j, const SmallMatrix& part);

  SmallMatrix columns(const std::vector<int>& picked) const;
  void append(const SmallMatrix& more_columns);

  template <class T>
  std::vector<T> entries_as() const {
    std::vector<T> all(entries.size());
    std::ranges::transform(entries, all.begin(), narrowed<T>);
    return all;
  }

  int height;
  int width;
  std::vector<Entry> entries;
};

SmallMatrix operator*(const SmallMatrix& a, const SmallMatrix& b);
SmallMatrix operator*(SmallMatrix::Entry factor, SmallMatrix a);

/// LAPACK's bits may depend on a rank's processor and on its number of threads. The heights must
/// agree.
SmallMatrix from_first_rank(Communicator& ranks, const SmallMatrix& own);

/// Q = X T, where Q' G Q is the identity.
struct Orthonormal {
  SmallMatrix q;
  SmallMatrix t;
};

/// Gram-Schmidt on X's columns, in the inner product of `gram`. It leaves out a column whose angle
/// to the earlier ones has a sine below `least_sine`, and all columns if an entry is not finite.
Orthonormal orthonormalize(const SmallMatrix& x, const SmallMatrix& gram, double least_sine);

enum class Wanted : std::uint8_t { smallest, largest };

/// At most `most` orthonormal columns, which span the eigenvectors whose eigenvalues have the
/// wanted magnitudes. If the matrix `is_real`, so are the columns. All ranks get the first rank's
/// result.
SmallMatrix eigenspace(Communicator& ranks, SmallMatrix matrix, Wanted wanted, int most,
                       bool is_real);

}  // namespace krait::detail
