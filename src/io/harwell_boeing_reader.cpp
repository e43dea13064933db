// The Harwell-Boeing format (Duff, Grimes and Lewis, 1992), and Rutherford-Boeing, which follows
// it.

#include <string>
#include <vector>

#include "io/fortran_fields.hpp"
#include "io/readers.hpp"
#include "io/words.hpp"

namespace krait::detail {
namespace {

/// Such as rua: the values, the symmetry, and whether it is assembled.
bool is_matrix_type(std::string_view type) {
  return type.size() == 3 && type.find_first_of("rcipq") == 0 &&
         type.find_first_of("suhzr", 1) == 1 && type.find_first_of("ae", 2) == 2;
}

class HarwellBoeingReader final : public Reader {
 public:
  explicit HarwellBoeingReader(InputFile& file) : file_(&file) {
    header_line();  // the title
    Words lines(file, header_line());
    for (int skipped = 0; skipped < 4; ++skipped) lines.whole("a count of lines");
    const bool has_vectors =
        lines.holds_data() && lines.whole("the count of the right-hand sides' lines") > 0;
    read_sizes(header_line());
    read_formats(header_line());
    if (has_vectors) read_vector_sizes(header_line());
  }

  FileContents contents() override {
    return {.is_complex = declared_.is_complex,
            .vectors_after_matrix = right_hand_sides_ * (has_guesses_ ? 2 : 1)};
  }

  Entries matrix(const Chooser& choose) override {
    Entries entries;
    entries.declared = declared_;
    entries.want(choose(declared_), *file_);
    const char symmetry = type_[1];
    const bool is_mirrored = symmetry != 'u' && symmetry != 'r';
    if (is_mirrored && declared_.height != declared_.width)
      file_->fail("a matrix with a symmetry must be square");
    bool below = false;
    bool above = false;
    const bool is_pattern = type_[0] == 'p' || type_[0] == 'q';
    read_columns(
        declared_.width, listed_, is_pattern ? "" : format(2),
        [&](GlobalIndex row, GlobalIndex column, Complex<double> value) {
          entries.offer(row, column, value);
          if (!is_mirrored || row == column) return;
          (row > column ? below : above) = true;
          if (below && above)
            file_->fail("a file with a symmetry lists one triangle, and this has entries in both");
          if (symmetry == 'z') value = -value;
          // NOLINTNEXTLINE(readability-suspicious-call-argument): this is the mirror image
          entries.offer(column, row, symmetry == 'h' ? conj(value) : value);
        });
    return entries;
  }

  Entries vectors(const Chooser& choose) override {
    if (right_hand_sides_ == 0)
      return declared_.height != declared_.width ? matrix(choose) : Entries();
    Entries entries;
    const GlobalIndex width = contents().vectors_after_matrix;
    entries.declared = Declared{declared_.height, width,
                                static_cast<double>(declared_.height) * static_cast<double>(width),
                                false, declared_.is_complex};
    entries.right_hand_sides = right_hand_sides_;
    entries.wanted = choose(entries.declared);
    matrix([](const Declared&) { return Wanted{}; });
    if (are_vectors_sparse_) {
      read_columns(right_hand_sides_, vector_entries_, format(3),
                   [&](GlobalIndex row, GlobalIndex column, Complex<double> value) {
                     entries.offer(row, column, value);
                   });
    } else {
      read_full_vectors(entries, 0);
    }
    if (has_guesses_) read_full_vectors(entries, right_hand_sides_);
    return entries;
  }

 private:
  std::string_view header_line() {
    const std::optional<std::string_view> line = file_->next_line();
    if (!line) file_->fail("the file ends within its Harwell-Boeing header");
    return *line;
  }

  void read_sizes(std::string_view line) {
    Words words(*file_, line);
    type_ = lower_case(words.next("the type"));
    if (type_[2] == 'e')
      file_->fail("the matrix is a list of finite elements, and Krait reads only assembled ones");
    if (type_[0] == 'q') file_->fail("the values of this matrix are in another file");
    const GlobalIndex height = words.whole("the number of rows");
    const GlobalIndex width = words.whole("the number of columns");
    listed_ = words.whole("the number of entries");
    declared_ = Declared{height, width, static_cast<double>(listed_), false, type_[0] == 'c'};
    if (std::max({height, width, listed_}) > GlobalIndex{1} << 48)
      file_->fail("the header declares more than can be read");
  }

  void read_formats(std::string_view line) {
    int depth = 0;
    for (const char letter : line) {
      if (letter == '(' && depth++ == 0) formats_.emplace_back();
      if (depth > 0) formats_.back() += letter;
      if (letter == ')' && depth > 0) --depth;
    }
    if (type_[0] == 'p' && formats_.size() == 3)
      formats_.push_back(formats_.back());  // it has none for values
  }

  const std::string& format(std::size_t which) const {
    if (which >= formats_.size())
      file_->fail("line 4 has {} formats, and needs {}", formats_.size(), which + 1);
    return formats_[which];
  }

  void read_vector_sizes(std::string_view line) {
    const std::string type = lower_case(line.substr(0, 3));
    if (type.find_first_of("fm") != 0) {
      file_->fail("the type of the right-hand sides is {}, and must start with F or M",
                  in_quotes(type));
    }
    are_vectors_sparse_ = type[0] == 'm';
    has_guesses_ = type.find('g') == 1;
    Words words(*file_, line.substr(type.size()));
    right_hand_sides_ = words.whole("the number of right-hand sides");
    if (are_vectors_sparse_) vector_entries_ = words.whole("the number of their entries");
    if (std::max(right_hand_sides_, vector_entries_) > GlobalIndex{1} << 48)
      file_->fail("the header declares more than can be read");
  }

  Complex<double> value_in(FortranFields& values) const {
    const double real = values.real();
    return {real, declared_.is_complex ? values.real() : 0};
  }

  GlobalIndex reals_in(GlobalIndex values) const {
    return declared_.is_complex ? 2 * values : values;
  }

  /// Where each column starts, then the rows of all entries, then their values. With no format for
  /// those, each is 1.
  template <class Take>
  void read_columns(GlobalIndex width, GlobalIndex count, const std::string& value_format,
                    const Take& take) {
    std::vector<GlobalIndex> starts;
    FortranFields start_fields(*file_, format(0), width + 1, "column pointers");
    for (GlobalIndex column = 0; column <= width; ++column)
      starts.push_back(start_fields.whole() - 1);
    if (starts.front() != 0 || starts.back() != count || !std::ranges::is_sorted(starts)) {
      file_->fail(
          "the column pointers must rise from 1 to {}, which is one more than the header's entries",
          count + 1);
    }
    std::vector<GlobalIndex> rows;
    FortranFields row_fields(*file_, format(1), count, "row indices");
    while (std::ssize(rows) < count) {
      const GlobalIndex row = row_fields.whole();
      if (row < 1 || row > declared_.height)
        file_->fail("a row is {}, and must be from 1 to {}", row, declared_.height);
      rows.push_back(row - 1);
    }
    std::optional<FortranFields> values;
    if (!value_format.empty()) values.emplace(*file_, value_format, reals_in(count), "values");
    for (GlobalIndex column = 0; column < width; ++column) {
      for (GlobalIndex p = starts[column]; p < starts[column + 1]; ++p)
        take(rows[p], column, values ? value_in(*values) : 1);
    }
  }

  void read_full_vectors(Entries& entries, GlobalIndex first) {
    FortranFields values(*file_, format(3), reals_in(declared_.height * right_hand_sides_),
                         "vectors' values");
    for (GlobalIndex column = first; column < first + right_hand_sides_; ++column) {
      for (GlobalIndex row = 0; row < declared_.height; ++row)
        entries.offer(row, column, value_in(values));
    }
  }

  InputFile* file_;
  std::string type_;
  Declared declared_{};
  GlobalIndex listed_ = 0;
  std::vector<std::string> formats_;  // of the pointers, the rows, the values and the vectors
  GlobalIndex right_hand_sides_ = 0;
  GlobalIndex vector_entries_ = 0;
  bool are_vectors_sparse_ = false;
  bool has_guesses_ = false;
};

}  // namespace

std::unique_ptr<Reader> harwell_boeing_reader(InputFile& file) {
  std::string_view rest = file.peek(4096);
  for (int line = 1; line < 3; ++line) {
    if (rest.find('\n') == std::string_view::npos) return nullptr;
    rest.remove_prefix(rest.find('\n') + 1);
  }
  Words third(file, rest.substr(0, rest.find('\n')));
  if (!third.holds_data() || !is_matrix_type(lower_case(third.next("")))) return nullptr;
  return std::make_unique<HarwellBoeingReader>(file);
}

}  // namespace krait::detail
