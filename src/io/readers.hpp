#pragma once

// Each rank reads the whole file and keeps the entries in its own rows.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include <krait/types.hpp>

#include "io/input_file.hpp"

namespace krait::detail {

inline constexpr std::int64_t petsc_matrix_id = 1211216;
inline constexpr std::int64_t petsc_vector_id = 1211214;

/// What a file says that it holds.
struct Declared {
  GlobalIndex height;
  GlobalIndex width;
  double entries;
  bool is_dense;
};

/// Which of a file's entries to keep.
struct Wanted {
  GlobalIndex first_row;
  GlobalIndex end_row;
  bool zeros;
};

/// Sees the header before any entry is read, and may refuse it.
using Chooser = std::function<Wanted(const Declared&)>;

/// Entries with global indices from 0, in the file's order.
struct Entries {
  Declared declared{};
  Wanted wanted{};
  bool follow_a_matrix = false;  // so that they are a right-hand side and a first guess
  std::vector<GlobalIndex> rows;
  std::vector<GlobalIndex> columns;
  std::vector<double> values;

  /// Makes room for those wanted, but for no more than a file of that size is likely to hold.
  void want(const Wanted& which, const InputFile& file) {
    wanted = which;
    const double share = static_cast<double>(which.end_row - which.first_row) /
                         static_cast<double>(std::max<GlobalIndex>(declared.height, 1));
    const auto room =
        static_cast<std::size_t>(share * std::min(declared.entries, file.stored_bytes() / 8));
    rows.reserve(room);
    columns.reserve(room);
    values.reserve(room);
  }

  void offer(GlobalIndex row, GlobalIndex column, double value) {
    if (row < wanted.first_row || row >= wanted.end_row || (value == 0 && !wanted.zeros)) return;
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(value);
  }
};

Entries read_matrix_market(InputFile& file, const Chooser& choose);

bool is_petsc_binary(InputFile& file);
Entries read_petsc_matrix(InputFile& file, const Chooser& choose);

/// The vectors, as the columns of a dense matrix.
Entries read_petsc_vectors(InputFile& file, const Chooser& choose);

}  // namespace krait::detail
