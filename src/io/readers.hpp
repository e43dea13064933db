#pragma once

// Each rank keeps the entries in its own rows. It reads only those of a PETSc file, only their
// parts of hypre's files, and the whole of any other.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include <krait/io.hpp>

#include "core/communicator.hpp"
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
  Communicator* shared_by = nullptr;  // if its ranks want all rows between them, one after another
};

inline constexpr Wanted all_entries{0, std::numeric_limits<GlobalIndex>::max(), true};

/// Sees the header before any entry is read, and may refuse it.
using Chooser = std::function<Wanted(const Declared&)>;

/// Entries with global indices from 0, in the file's order.
struct Entries {
  Declared declared{};
  Wanted wanted{};
  GlobalIndex right_hand_sides = 0;  // if they follow a matrix; the other columns are first guesses
  std::vector<GlobalIndex> rows;
  std::vector<GlobalIndex> columns;
  std::vector<double> values;
  std::vector<double> imaginary_parts;  // empty unless the file is complex

  /// Makes room for those wanted, but for no more than a file of that size is likely to hold.
  void want(const Wanted& which, const InputFile& file) {
    wanted = which;
    make_room(std::min(declared.entries, file.stored_bytes() / 8));
  }

  /// For the wanted share of that many entries.
  void make_room(double count) {
    const double share =
        static_cast<double>(std::min(wanted.end_row, declared.height) - wanted.first_row) /
        static_cast<double>(std::max<GlobalIndex>(declared.height, 1));
    const auto room = static_cast<std::size_t>(share * count);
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

  /// For a file that tells its size only at its end: those of these that are wanted.
  Entries selection(const Chooser& choose) const {
    Entries chosen;
    chosen.declared = declared;
    chosen.right_hand_sides = right_hand_sides;
    chosen.wanted = choose(declared);
    for (std::size_t p = 0; p < values.size(); ++p) {
      chosen.offer(rows[p], columns[p], {values[p], declared.is_complex ? imaginary_parts[p] : 0});
    }
    return chosen;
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

/// A file in one of the formats. Call one of the functions, once.
class Reader {
 public:
  virtual ~Reader() = default;

  /// Reads no more than it has to.
  virtual FileContents contents() = 0;

  virtual Entries matrix(const Chooser& choose) = 0;

  /// As the columns of a matrix: those that follow the file's matrix, or else that matrix itself.
  virtual Entries vectors(const Chooser& choose) = 0;

  /// The same, where no column can be taken for anything but numbers.
  virtual Entries table(const Chooser& choose) { return vectors(choose); }

  /// The size of the matrix's square blocks; 0 if the file does not give one.
  virtual GlobalIndex block_size() const { return 0; }
};

/// What a PETSc file does not say of its values.
struct StoredScalar {
  bool is_complex;
  bool is_single = false;
};

// Each takes nothing from the file if it returns null, for another format.

std::unique_ptr<Reader> petsc_reader(InputFile& file, StoredScalar scalar);
std::unique_ptr<Reader> matrix_market_reader(InputFile& file);
std::unique_ptr<Reader> harwell_boeing_reader(InputFile& file);

/// For all that the others leave.
std::unique_ptr<Reader> columns_reader(InputFile& file);

/// For the files that hypre_parts() finds.
std::unique_ptr<Reader> hypre_reader(std::vector<std::filesystem::path> parts,
                                     ProgressLine* progress);

}  // namespace krait::detail
