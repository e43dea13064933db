#pragma once

// Each rank reads the whole file and keeps the entries in its own rows.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "core/scalar.hpp"
#include "io/input_file.hpp"

namespace krait::detail {

inline constexpr std::int64_t petsc_matrix_id = 1211216;
inline constexpr std::int64_t petsc_vector_id = 1211214;

inline constexpr const char* how_to_read_complex =
    "read them as krait::Complex, or give krait-solve -precision z";

/// What a file says that it holds.
struct Declared {
  GlobalIndex height;
  GlobalIndex width;
  double entries;
  bool is_dense;
  bool is_complex = false;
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
  std::vector<double> imaginary_parts;  // empty unless the file is complex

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

  void offer(GlobalIndex row, GlobalIndex column, Complex<double> value) {
    if (row < wanted.first_row || row >= wanted.end_row || (value == 0 && !wanted.zeros)) return;
    rows.push_back(row);
    columns.push_back(column);
    add_value(value);
  }

  void add_value(Complex<double> value) {
    values.push_back(value.real());
    if (declared.is_complex) imaginary_parts.push_back(value.imag());
  }

  template <class T>
  T value(std::size_t p) const {
    if constexpr (is_complex<T>) {
      return T(Complex<double>(values[p], declared.is_complex ? imaginary_parts[p] : 0));
    } else {
      return static_cast<T>(values[p]);
    }
  }
};

Entries read_matrix_market(InputFile& file, const Chooser& choose);

/// Reads the file's banner.
bool matrix_market_is_complex(InputFile& file);

bool is_petsc_binary(InputFile& file);

/// The format does not say, so this reads on to where real values would end.
bool petsc_binary_is_complex(InputFile& file);

Entries read_petsc_matrix(InputFile& file, bool is_complex, const Chooser& choose);

/// The vectors, as the columns of a dense matrix.
Entries read_petsc_vectors(InputFile& file, bool is_complex, const Chooser& choose);

}  // namespace krait::detail
