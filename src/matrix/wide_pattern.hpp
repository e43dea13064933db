#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "matrix/assembly.hpp"

namespace krait::detail {

/// Whether any rank has more entries than an Index can number, or than -mat_wide_above allows. All
/// ranks must call it.
bool needs_wide_offsets(const Shape& shape, std::size_t entries);

/// The Pattern of such a matrix. All ranks have as many bands, some of which may be empty, and a
/// rank's bands all number their columns alike.
class WidePattern {
 public:
  struct Band {
    Index first_row;
    GlobalIndex first_given;  // among the entries that it was assembled from
    GlobalIndex first_entry;
    Buffer<Index> offsets;  // from first_entry
    Assembly assembly;
  };

  /// From CSR arrays. If it `may_borrow`, columns that are fit for it stay the caller's. All ranks
  /// must call it.
  WidePattern(const Shape& shape, IndexSpan given_offsets, IndexSpan given_columns, Memory side,
              bool may_borrow);

  /// Whether the entries are stored in the order that they were given.
  bool keeps_order() const;

  Mirrored<GlobalIndex> offsets;
  std::unique_ptr<Mirrored<Index>> columns;
  std::vector<Band> bands;
  std::size_t given;
  GlobalIndex total_entries = 0;  // of all ranks

 private:
  void join_bands(Device& device, bool is_borrowed);
};

}  // namespace krait::detail
