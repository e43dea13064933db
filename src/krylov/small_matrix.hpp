#pragma once

// The small dense problems of recycling, on the host. One complex type serves all four scalars.

#include <cstdint>
#include <vector>

#include "core/communicator.hpp"
#include "core/scalar.hpp"

namespace krait::detail {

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

  int height;
  int width;
  std::vector<Entry> entries;
};

SmallMatrix operator*(const SmallMatrix& a, const SmallMatrix& b);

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
