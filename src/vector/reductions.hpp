#pragma once

// Dot products and norms whose results stay on the device.

#include <span>
#include <vector>

#include <krait/vector.hpp>

#include "backend/buffer.hpp"
#include "backend/runtime.hpp"
#include "core/scalar.hpp"

namespace krait::detail {

/// Replaces values on the device with their sums over the ranks.
template <class R>
void sum_reals_over_ranks(Runtime& runtime, std::span<R> values);

template <class T>
void sum_over_ranks(Runtime& runtime, T* values, int count) {
  constexpr std::size_t parts = is_complex<T> ? 2 : 1;
  sum_reals_over_ranks(runtime, std::span(reinterpret_cast<Real<T>*>(values), parts * count));
}

template <class R>
void sum_over_ranks(Runtime& runtime, SumOfSquares<R>* squares) {
  sum_reals_over_ranks(runtime, std::span(reinterpret_cast<R*>(squares), 3));
}

/// The same sum, while other work goes on.
template <class R>
class OverlappedSum {
 public:
  /// `values` is on the device. One sum may be under way at a time.
  void start(Runtime& runtime, std::span<R> values);
  void finish(Runtime& runtime);

 private:
  std::span<R> values_;
  std::vector<R> on_host_;
  Buffer<R> on_device_;  // in its place, with a Link
};

/// PETSc's count for a dot product or a 2-norm.
template <class T>
double dot_flops(Index rows) {
  return flops_of<T>(rows > 0 ? (2.0 * rows) - 1 : 0);
}

/// *dot = the sum of x[i] conj(y[i])
template <class T>
void dot_on_device(const Vector<T>& x, const Vector<T>& y, T* dot);

template <class T>
void norm_on_device(const Vector<T>& x, SumOfSquares<Real<T>>* squares);

}  // namespace krait::detail
