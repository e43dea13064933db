#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/buffer.hpp"
#include "backend/kernels.hpp"

namespace krait::detail::cpu {

/// A copy of a matrix in slices whose rows have been sorted by length, within each window of
/// consecutive rows: SELL-C-sigma (Kreutzer, Hager, Wellein, Fehske and Bishop, 2014).
///
/// Over CSR, a CPU mispredicts the end of each uneven row, and a row's sum is one chain of
/// additions. Here the rows of a slice end together and are summed side by side, with next to no
/// padding. A product with multigrid's transfers then takes from a half to a third of CSR's time.
template <class T>
class SortedSlices {
 public:
  static constexpr Index window_rows = 256;

  /// Nothing if a few long rows would need much padding. The values are left for fill().
  static std::optional<SortedSlices> plan(CpuDevice& device, const SparseRows<T>& block,
                                          Index entries);

  /// Takes the values of a block with the pattern that was planned for.
  void fill(CpuDevice& device, const SparseRows<T>& block);

  void multiply(CpuDevice& device, const Operands<T>& vectors) const;

  /// What one product reads of the matrix.
  double bytes() const;

 private:
  SortedSlices(CpuDevice& device, Index rows, Index entries);

  Index windows() const { return places_.count() / window_rows; }
  void sort_window(const SparseRows<T>& block, Index window);

  /// Calls `copy(to, from)` for each entry, and `pad(to, row_has_entries)` for each place of
  /// padding.
  template <class Copy, class Pad>
  void for_each_place(CpuDevice& device, const SparseRows<T>& block, const Copy& copy,
                      const Pad& pad) const;

  Index rows_;
  int window_weight_;            // the rows of a vector that are as much work as a window
  Buffer<std::uint8_t> places_;  // of each sorted row in its window
  Buffer<std::size_t> starts_;   // of each slice and one more, among the columns and the values
  Buffer<Index> columns_;
  Buffer<T> values_;
};

}  // namespace krait::detail::cpu
