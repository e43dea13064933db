#pragma once

#include <cstdint>
#include <vector>

#include <krait/vector.hpp>

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

/// Whether a dot product or a norm is this rank's part alone, for the caller to sum later.
enum class Over : std::uint8_t { all_ranks, this_rank };

/// Vectors in one allocation, so that a product with any number of them is one kernel.
/// Weights, dot products and norms are on the device. Arithmetic is in T, whatever is stored.
template <class T, class Stored = T>
class Basis {
 public:
  /// Vectors `first` up to `first + count`.
  struct Range {
    int first;
    int count;
  };

  using Squares = SumOfSquares<Real<T>>;

  Basis(const RowLayout& layout, int size);

  Vector<Stored>& operator[](int j) { return vectors_[j]; }
  const Vector<Stored>& operator[](int j) const { return vectors_[j]; }
  Columns<Stored> columns(Range range) const;

  /// dots[j] = (w, v_j)
  void dot(Range range, const Vector<T>& w, T* dots, Over over = Over::all_ranks) const;

  /// w += sum of weights[j] v_j
  void add_to(Vector<T>& w, Range range, const T* weights) const;

  /// w -= sum of weights[j] v_j, and in the same pass the new w's norm if `squares` is set.
  void subtract_from(Vector<T>& w, Range range, const T* weights, Squares* squares,
                     Over over = Over::all_ranks) const;

 private:
  void combine(Vector<T>& w, Range range, T sign, const T* weights, Squares* squares,
               Over over) const;

  RowLayout layout_;
  std::size_t stride_;
  Buffer<Stored> storage_;
  std::vector<Vector<Stored>> vectors_;
};

}  // namespace krait::detail
