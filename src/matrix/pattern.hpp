#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include <krait/layout.hpp>

#include "backend/kernels.hpp"
#include "backend/late_buffer.hpp"
#include "backend/mirror.hpp"
#include "vector/halo.hpp"

namespace krait::detail {

inline constexpr CopyEvents matrix_copies{.to_device = "MatCUSPARSCopyTo",
                                          .to_host = "MatCUSPARSCopyFr"};

/// The global numbers of local columns, on the device.
struct ColumnNumbers {
  GlobalIndex first;
  Index own;
  const GlobalIndex* ghosts;

  KRAIT_HOST_DEVICE GlobalIndex operator[](Index column) const {
    return column < own ? first + column : ghosts[column - own];
  }
};

/// A vector's entries by a matrix's stored column numbers.
template <class T>
struct ByColumn {
  const T* own;
  Index own_count;
  const T* ghosts;

  KRAIT_HOST_DEVICE T operator[](Index column) const {
    return column < own_count ? own[column] : ghosts[column - own_count];
  }
};

/// Where this rank's rows of a matrix have entries, as CSR with sorted, distinct columns.
///
/// Columns are local: the rank's own from 0, then the ghosts. So each row starts with its part of
/// the local block and ends with its part of the off-process block.
class Pattern {
 public:
  /// The caller fills `offsets` and `columns`, then calls complete(). Ghosts are in rising order.
  Pattern(Shape matrix_shape, Index entries, std::vector<GlobalIndex> ghost_columns);

  /// Over the caller's arrays. The caller sets any `ghosts`, then calls complete().
  Pattern(Shape matrix_shape, Index entries, const Index* own_offsets, const Index* own_columns);

  /// Over a complete pattern of the CPU back end. It opens no GPU, and does not communicate.
  Pattern(Shape matrix_shape, std::shared_ptr<const Pattern> on_host);

  /// All ranks must call it.
  void complete();

  Index rows() const { return shape.rows.local_size(); }
  Index entries() const { return static_cast<Index>(columns.size()); }

  double mean_length() const { return entries() / std::max<double>(rows(), 1); }

  /// The threads that should share a row, if each takes about `part` entries of a usual one. A
  /// hub's row would otherwise outlast all the others.
  double members_for(int part) const { return std::max(mean_length() / part, longest_row / 256.0); }

  GlobalIndex global_column(Index column) const { return numbers_with(ghosts.data())[column]; }
  ColumnNumbers column_numbers() const { return numbers_with(device_ghosts_.data()); }

  /// The whole rows, ghost columns included, on the device.
  template <class T>
  SparseRows<T> with_values(const T* values) const {
    return {.rows = rows(),
            .begins = reading(offsets),
            .ends = reading(offsets) + 1,
            .columns = reading(columns),
            .values = values};
  }

  RowPattern without_values() const { return with_values<void>(nullptr); }

  /// Where each row's part of the local block ends, on the device.
  const Index* local_ends() const {
    return ghosts.empty() ? reading(offsets) + 1 : local_ends_.data();
  }

  /// A copy of `offsets`, which the first call makes.
  const Mirrored<GlobalIndex>& wide_offsets() const;

  Shape shape;  // first, since it keeps the device alive
  Mirrored<Index> offsets;
  Mirrored<Index> columns;
  std::vector<GlobalIndex> ghosts;
  std::shared_ptr<const HaloPlan> halo;
  LateBuffer<Index> boundary_rows;  // those with off-process entries
  Index nonempty_rows = 0;
  Index longest_row = 0;
  GlobalIndex total_entries = 0;  // of all ranks

 private:
  ColumnNumbers numbers_with(const GlobalIndex* ghost_list) const {
    return {.first = shape.columns.first_row(),
            .own = shape.columns.local_size(),
            .ghosts = ghost_list};
  }

  mutable std::unique_ptr<Mirrored<GlobalIndex>> wide_offsets_;
  LateBuffer<Index> local_ends_;
  LateBuffer<GlobalIndex> device_ghosts_;
  std::shared_ptr<const Pattern> on_host_;  // whose arrays it borrows
};

/// Lets kernels look an array with an entry for each row up by a square pattern's columns.
/// All ranks must call each function together.
template <class T>
class ColumnLookup {
 public:
  explicit ColumnLookup(const Pattern& pattern)
      : own_count_(pattern.shape.columns.local_size()), halo_(pattern.halo) {}

  /// `own` is on the device. The result is valid until the next call.
  ByColumn<T> of(const T* own) { return {own, own_count_, halo_.exchange(own)}; }

 private:
  Index own_count_;
  Halo<T> halo_;
};

/// Whole blocks of `height` × `width` along the diagonal. All ranks must call it.
std::shared_ptr<const Pattern> block_diagonal_pattern(const Shape& shape, int height, int width);

/// Throws, before anything is allocated, if one rank can't number that many entries.
void require_entries_fit(GlobalIndex entries);

}  // namespace krait::detail
