#pragma once

// Work on many vectors of a basis at once, by the BLAS. All ranks must call each function together.

#include <functional>
#include <vector>

#include "krylov/small_matrix.hpp"
#include "vector/basis.hpp"
#include "vector/panel.hpp"
#include "vector/vector.hpp"

namespace krait::detail {

/// `count` vectors of a basis, from `first` on.
template <class T>
struct Block {
  Vector<T>& operator[](int j) const { return (*basis)[first + j]; }
  const RowLayout& layout() const { return (*basis)[0].layout(); }

  Basis<T>* basis;
  int first;
  int count;
};

template <class T>
Block<T> block_of(Basis<T>& basis, int count, int first = 0) {
  return {&basis, first, count};
}

/// L' R, on the host. Waits for the device.
template <class T>
SmallMatrix gram_matrix(Block<T> left, Block<T> right);

/// Sets the first vectors of `to` to `from` times `weights`, plus `keep` times themselves. The two
/// blocks must not overlap. A real T takes the real parts of the weights.
template <class T>
void multiply(Block<T> from, const SmallMatrix& weights, Block<T> to, double keep = 0);

/// Waits for the device.
template <class T>
std::vector<double> lengths_of(Block<T> block);

/// An operator, with its form for panels if it has one.
template <class T>
struct BlockMap {
  /// Sets as many vectors of `to` as `from` has.
  void operator()(Block<T> from, Block<T> to) const;

  std::function<void(const Vector<T>& x, Vector<T>& y)> on_vector;
  PanelMap<T> on_panel = {};
  bool skips_unwanted_columns = false;  // of a panel, so that even two vectors gain by one
};

}  // namespace krait::detail
