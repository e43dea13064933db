#pragma once

#include <memory>
#include <vector>

#include <krait/index_set.hpp>

#include "backend/late_buffer.hpp"
#include "vector/redistribution.hpp"

namespace krait::detail {

/// All ranks must call each function together.
class IndexSetState {
 public:
  IndexSetState(RowLayout whole_layout, std::vector<GlobalIndex> own_indices,
                RowLayout part_layout);

  /// For Krait's own use, from arrays on the device. It has no `indices`.
  IndexSetState(RowLayout whole_layout, RowLayout part_layout, const Buffer<GlobalIndex>& rows,
                Buffer<GlobalIndex> inverse);

  /// For each of this rank's rows of the whole, its row in the part, or -1. Throws if it has two.
  const LateBuffer<GlobalIndex>& inverse();

  const Redistribution& gathering();
  const Redistribution& scattering();

  const RowLayout whole;  // first, since it keeps the device alive
  const std::vector<GlobalIndex> indices;
  const RowLayout part;

 private:
  std::unique_ptr<LateBuffer<GlobalIndex>> inverse_;
  std::unique_ptr<Redistribution> gathering_;
  std::unique_ptr<Redistribution> scattering_;
};

/// Some of this rank's own rows, listed on the device, as a set with the layout `part`.
IndexSet own_subset(const RowLayout& whole, const Buffer<Index>& rows, const RowLayout& part);

/// The same, with a layout that keeps the rows of a node of the whole together.
IndexSet own_subset(const RowLayout& whole, const Buffer<Index>& rows);

/// The rows of those `fields` in each block of `block_size`.
IndexSet subset_of_fields(const RowLayout& whole, int block_size, const std::vector<int>& fields);

/// All rows, in the same layout.
IndexSet all_rows(const RowLayout& whole);

/// The rows of several sets, in a layout that is joined from theirs.
IndexSet joined_sets(const std::vector<IndexSet>& sets);

/// The rows that are in none of the fields. Throws if one lists a row twice.
IndexSet rows_left_over(const RowLayout& whole, const std::vector<Field>& fields);

}  // namespace krait::detail
