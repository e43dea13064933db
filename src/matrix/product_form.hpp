#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "backend/buffer.hpp"
#include "backend/cpu/sorted_slices.hpp"
#include "backend/kernels.hpp"
#include "matrix/block_pattern.hpp"
#include "matrix/pattern.hpp"

namespace krait::detail {

/// The form of a matrix's local block that y = A x reads, chosen from the matrix alone.
///
/// Where rows are short and of like length it is sliced (see SlicePlan), with 16-bit column offsets
/// if they fit. A CPU sorts uneven rows into SortedSlices. Otherwise it is the CSR arrays
/// themselves, or where that reads less, CSR's values with one column index for each dense block.
template <class T>
class ProductForm {
 public:
  ProductForm() = default;

  /// `block` is the local block of a matrix with that pattern. It must outlive the form. Once
  /// the values `change`, the form is compacted only where that saves much.
  ProductForm(const Pattern& pattern, const SparseRows<T>& block, bool change);

  /// Takes in new values of the block, with no allocation and no wait. Returns false if the form
  /// depends on the values, and must be made anew.
  bool refill(Device& device, const SparseRows<T>& block);

  void multiply(Device& device, const Operands<T>& vectors) const;

  /// Empty unless it is sliced, with 16-bit offsets.
  std::optional<Slices<T, std::int16_t>> narrow_slices() const;

  /// What one product reads of the matrix.
  double bytes() const { return bytes_; }

  Index longest_row() const { return longest_row_; }
  std::string_view name() const;

 private:
  enum class Kind : std::uint8_t { csr, blocks, narrow_slices, wide_slices, sorted_slices };

  bool try_slices(Device& device, double most_bytes, bool change);
  bool try_sorted_slices(Device& device);

  template <class Offset>
  Slices<T, Offset> slices_with(const Buffer<Offset>& offsets) const;

  Kind kind_ = Kind::csr;
  bool suits_any_values_ = false;
  SparseRows<T> block_{};
  Index entries_ = 0;
  Index columns_ = 0;
  double bytes_ = 0;

  // Of CSR.
  Index longest_row_ = 0;
  Buffer<Index> first_rows_;
  Buffer<T> cut_sums_;

  // Of blocks.
  int block_height_ = 1;
  BlockPattern blocks_;

  // Of slices.
  Index reach_ = 0;
  Buffer<Slice> slices_;
  Buffer<std::int16_t> narrow_offsets_;
  Buffer<Index> wide_offsets_;
  Buffer<T> values_;

  std::optional<cpu::SortedSlices<T>> sorted_;
};

}  // namespace krait::detail
