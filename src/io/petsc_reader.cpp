// PETSc's binary format: see docs/files.md.

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "io/readers.hpp"

namespace krait::detail {
namespace {

constexpr std::int64_t dense_mark = -1;  // in place of a matrix's number of entries
constexpr std::int64_t too_many_mark = std::numeric_limits<std::int32_t>::max();  // likewise

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

/// 4 or 8 if one of PETSc's objects starts here, or else 0. Their class ids lie close together.
std::size_t index_bytes_here(InputFile& file) {
  for (const std::size_t bytes : {4U, 8U}) {
    const std::uint64_t id = big_endian(file.peek(bytes));
    if (id >= petsc_vector_id - 3 && id <= petsc_matrix_id + 16) return bytes;
  }
  return 0;
}

class PetscReader final : public Reader {
 public:
  PetscReader(InputFile& file, StoredScalar scalar)
      : file_(&file),
        index_bytes_(index_bytes_here(file)),
        real_bytes_(scalar.is_single ? sizeof(float) : sizeof(double)),
        is_complex_(scalar.is_complex) {}

  /// Values are taken for complex if the first object goes on after as many real ones as it has.
  FileContents contents() override {
    FileContents contents{.is_complex = is_complex_, .is_petsc_binary = true};
    const bool has_matrix = next_is(petsc_matrix_id);
    if (!has_matrix && !next_is(petsc_vector_id)) return contents;
    const Declared first = skip_to_values();
    if (!file_->skip(first.entries * static_cast<double>(scalar_bytes()))) fail_as_short();
    if (!is_complex_ && !is_at_end_of_object()) {
      contents.is_complex = is_complex_ = true;
      file_->skip(first.entries * static_cast<double>(real_bytes_));
    }
    while (has_matrix && (next_is(petsc_vector_id) || next_is(petsc_matrix_id)) &&
           file_->peek(4 * index_bytes_).size() >= 2 * index_bytes_) {
      const Declared next = skip_to_values();
      if (!file_->skip(next.entries * static_cast<double>(scalar_bytes()))) break;
      if (next.width == 1 || is_block_of_vectors(next)) contents.vectors_after_matrix += next.width;
    }
    return contents;
  }

  Entries matrix(const Chooser& choose) override {
    if (!next_is(petsc_matrix_id)) file_->fail("this PETSc file does not start with a matrix");
    return next_matrix(choose);
  }

  Entries vectors(const Chooser& choose) override {
    if (!next_is(petsc_matrix_id)) return next_vectors(choose);
    Entries block = next_matrix_if_block([](const Declared&) { return all_entries; });
    if (next_is(petsc_vector_id)) {
      Entries found = next_vectors(choose);
      found.right_hand_sides = 1;
      return found;
    }
    if (next_is(petsc_matrix_id)) {
      block = next_matrix_if_block(choose);
      block.right_hand_sides = block.declared.width;
    }
    return is_block_of_vectors(block.declared) ? block.selection(choose) : Entries();
  }

 private:
  /// PETSc writes a dense matrix as a sparse one, unless it is asked for its native format.
  static bool is_block_of_vectors(const Declared& matrix) {
    return matrix.height != matrix.width &&
           matrix.entries == static_cast<double>(matrix.height) * static_cast<double>(matrix.width);
  }

  Entries next_matrix_if_block(const Chooser& choose) {
    return next_matrix([&](const Declared& matrix) {
      if (matrix.entries > 1e15) file_->fail("the matrix declares {:.3g} entries", matrix.entries);
      return is_block_of_vectors(matrix) ? choose(matrix) : Wanted{};
    });
  }

  Declared header() {
    const bool is_matrix = integer() == petsc_matrix_id;
    const GlobalIndex height = size("rows");
    const GlobalIndex width = is_matrix ? size("columns") : 1;
    const std::int64_t count = is_matrix ? integer() : dense_mark;
    if (count < dense_mark) file_->fail("the matrix declares {} entries", count);
    is_uncounted_ = index_bytes_ == 4 && count == too_many_mark;
    if (is_uncounted_)  // a guess, until the lengths of the rows have been added up
      return {height, width, static_cast<double>(std::max(height, width)), false, is_complex_};
    const bool is_dense = count == dense_mark;
    return {height, width,
            is_dense ? static_cast<double>(height) * static_cast<double>(width)
                     : static_cast<double>(count),
            is_dense, is_complex_};
  }

  Declared skip_to_values() {
    Declared object = header();
    if (object.is_dense) return object;
    if (is_uncounted_) object.entries = static_cast<double>(read_lengths({}, object).total);
    const double lengths = is_uncounted_ ? 0 : static_cast<double>(object.height);
    file_->skip((lengths + object.entries) * static_cast<double>(index_bytes_));
    return object;
  }

  std::size_t scalar_bytes() const { return (is_complex_ ? 2 : 1) * real_bytes_; }

  bool next_is(std::int64_t id) {
    return std::cmp_equal(big_endian(file_->peek(index_bytes_)), id);
  }

  Entries next_matrix(const Chooser& choose) {
    Entries entries;
    entries.declared = header();
    Declared declared = entries.declared;
    entries.want(choose(declared), *file_);
    if (declared.is_dense) {
      read_dense(entries, declared.height, declared.width, 0);
    } else {
      const Lengths lengths = read_lengths(entries.wanted, declared);
      declared.entries = static_cast<double>(lengths.total);
      if (is_uncounted_) choose(declared);  // which may refuse the true count
      read_sparse(entries, lengths);
    }
    require_end_of_object();
    return entries;
  }

  Entries next_vectors(const Chooser& choose) {
    Entries entries;
    auto& [height, width, declared_entries, is_dense, is_complex] = entries.declared;
    is_complex = is_complex_;
    for (; next_is(petsc_vector_id); ++width) {
      integer();
      const GlobalIndex length = size("rows");
      if (width > 0 && length != height) break;
      height = length;
      entries.wanted = choose({height, width + 1, static_cast<double>(height), true, is_complex});
      if (width == 1)  // a second vector suggests that vectors fill the file
        entries.make_room(file_->stored_bytes() / static_cast<double>(scalar_bytes()));
      read_dense(entries, height, 1, width);
      require_end_of_object();
    }
    is_dense = true;
    return entries;
  }

  /// Values that lie row after row, of which the first is in that column.
  void read_dense(Entries& entries, GlobalIndex height, GlobalIndex width,
                  GlobalIndex first_column) {
    const GlobalIndex end_row = std::min(entries.wanted.end_row, height);
    const GlobalIndex first_row = std::min(entries.wanted.first_row, end_row);
    const double row_bytes = static_cast<double>(width) * static_cast<double>(scalar_bytes());
    skip(first_row, row_bytes);
    for (GlobalIndex row = first_row; row < end_row && width > 0; ++row) {
      for (GlobalIndex k = 0; k < width; ++k) entries.offer(row, first_column + k, scalar());
    }
    skip(height - end_row, row_bytes);
  }

  /// The lengths of the rows that are wanted, how many entries come before them, and how many
  /// the matrix has.
  struct Lengths {
    std::vector<std::int64_t> of_wanted;
    std::int64_t before = 0;
    std::int64_t total = 0;
  };

  /// Ranks that share the rows each read their own lengths, and add them up together.
  Lengths read_lengths(const Wanted& wanted, const Declared& matrix) {
    const GlobalIndex height = matrix.height;
    const std::int64_t count = is_uncounted_ ? std::numeric_limits<std::int64_t>::max()
                                             : static_cast<std::int64_t>(matrix.entries);
    Communicator* const ranks = wanted.shared_by;
    const bool reads_all = ranks == nullptr && (is_uncounted_ || wanted.end_row > wanted.first_row);
    const GlobalIndex first = reads_all ? 0 : wanted.first_row;
    const GlobalIndex end = reads_all ? height : wanted.end_row;
    Lengths lengths;
    std::int64_t total = 0;
    skip(first, index_bytes_);
    for (GlobalIndex row = first; row < end; ++row) {
      const std::int64_t length = integer();
      if (length < 0 || length > count - total) {
        file_->fail("row {} has {} entries, which the {} declared don't leave room for", row,
                    length, count);
      }
      total += length;
      if (row < wanted.first_row) lengths.before = total;
      if (row >= wanted.first_row && row < wanted.end_row) lengths.of_wanted.push_back(length);
    }
    skip(height - end, index_bytes_);
    if (ranks != nullptr) {
      lengths.before = ranks->total_before(total);
      total = ranks->total(total);
    }
    lengths.total = is_uncounted_ ? total : count;
    if (total != lengths.total && (reads_all || ranks != nullptr))
      file_->fail("the rows have {} entries, but the header declares {}", total, count);
    return lengths;
  }

  /// The rows' lengths come first, then all columns, then all values.
  void read_sparse(Entries& entries, const Lengths& lengths) {
    const auto& [kept_lengths, before, count] = lengths;
    skip(before, index_bytes_);
    for (GlobalIndex row = entries.wanted.first_row; const std::int64_t length : kept_lengths) {
      for (std::int64_t k = 0; k < length; ++k) {
        entries.rows.push_back(row);
        entries.columns.push_back(column(row, entries.declared.width));
      }
      ++row;
    }
    const std::int64_t after = count - before - std::ssize(entries.rows);

    skip(after, index_bytes_);
    skip(before, scalar_bytes());
    while (entries.values.size() < entries.rows.size()) entries.add_value(scalar());
    skip(after, scalar_bytes());
  }

  GlobalIndex column(GlobalIndex row, GlobalIndex width) {
    const std::int64_t number = integer();
    if (number >= 0 && number < width) return number;
    file_->fail("row {} has column {}, but the matrix has {} columns, numbered from 0", row, number,
                width);
  }

  bool is_at_end_of_object() {
    return file_->peek(1).empty() || index_bytes_here(*file_) == index_bytes_;
  }

  /// The format does not say what its scalars are, so this is the only sign of the wrong ones.
  void require_end_of_object() {
    if (is_at_end_of_object()) return;
    if (real_bytes_ < sizeof(double))
      file_->fail("more data follow than the values of -file_scalar would fill");
    if (is_complex_) file_->fail("more data follow than the header declares");
    file_->fail("more data follow than real values would fill. They may be complex: {}",
                how_to_read_complex);
  }

  std::string_view take(std::size_t bytes) {
    const std::string_view data = file_->take(bytes);
    if (data.size() != bytes) fail_as_short();
    return data;
  }

  [[noreturn]] void fail_as_short() const {
    file_->fail(
        "the file ends too soon: it is cut short, or has values of another scalar, which "
        "-file_scalar names");
  }

  std::uint64_t bits(std::size_t bytes) { return big_endian(take(bytes)); }

  std::int64_t integer() {
    const std::uint64_t value = bits(index_bytes_);
    return index_bytes_ == 4 ? static_cast<std::int32_t>(value) : static_cast<std::int64_t>(value);
  }

  GlobalIndex size(const char* what) {
    const std::int64_t number = integer();
    if (number < 0) file_->fail("the header declares {} {}", number, what);
    return number;
  }

  double real() {
    const std::uint64_t stored = bits(real_bytes_);
    if (real_bytes_ == sizeof(double)) return std::bit_cast<double>(stored);
    return std::bit_cast<float>(static_cast<std::uint32_t>(stored));
  }

  Complex<double> scalar() {
    const double real_part = real();
    return {real_part, is_complex_ ? real() : 0};
  }

  template <class Size>
  void skip(std::int64_t count, Size bytes) {
    if (!file_->skip(static_cast<double>(count) * static_cast<double>(bytes))) fail_as_short();
  }

  InputFile* file_;
  std::size_t index_bytes_;
  std::size_t real_bytes_;
  bool is_complex_;
  bool is_uncounted_ = false;  // the last header had too_many_mark
};

}  // namespace

std::unique_ptr<Reader> petsc_reader(InputFile& file, StoredScalar scalar) {
  if (index_bytes_here(file) == 0) return nullptr;
  return std::make_unique<PetscReader>(file, scalar);
}

}  // namespace krait::detail
