// The Matrix Market exchange format (Boisvert, Pozo and Remington, 1996), with the additions of
// AMGX and DUNE.

#include <string>
#include <vector>

#include "io/readers.hpp"
#include "io/words.hpp"

namespace krait::detail {
namespace {

/// What a comment that starts with %%AMGX declares. The vectors follow the entries, in this order.
struct AmgxHeader {
  bool has_diagonal = false;
  bool has_rhs = false;
  bool has_guess = false;
  bool counts_from_zero = false;

  int vectors() const { return (has_rhs ? 1 : 0) + (has_guess ? 1 : 0); }

  void read(Words words) {
    const std::string mark = lower_case(words.next("the comment"));
    while ((mark == "%%amgx" || mark == "%%nvamg") && words.holds_data()) {
      const std::string word = lower_case(words.next(""));
      has_diagonal |= word == "diagonal";
      has_rhs |= word == "rhs";
      has_guess |= word == "solution";
      counts_from_zero |= word == "base0";
    }
  }
};

class MatrixMarketReader final : public Reader {
 public:
  explicit MatrixMarketReader(InputFile& file) : file_(&file) {
    read_banner();
    read_sizes();
  }

  FileContents contents() override {
    return {.is_complex = is_complex(),
            .vectors_after_matrix = amgx_.has_rhs ? amgx_.vectors() : 0};
  }

  Entries matrix(const Chooser& choose) override {
    entries_.want(choose(entries_.declared), *file_);
    entries_.declared.is_dense ? read_array() : read_coordinates();
    if (amgx_.has_diagonal || amgx_.vectors() > 0) read_amgx_vectors();
    if (!next_data()) return std::move(entries_);
    file_->fail("there are more entries than the {} that the header declares{}", listed_,
                entries_.declared.is_dense && mirror_sign_ < 0
                    ? ". A skew-symmetric array lists only what is below the diagonal, not the "
                      "diagonal's zeros"
                    : "");
  }

  Entries vectors(const Chooser& choose) override {
    if (!amgx_.has_rhs) return matrix(choose);
    matrix([&](const Declared& declared) {
      if (declared.entries > 1e15)
        file_->fail("the matrix declares {:.3g} entries", declared.entries);
      return Wanted{};
    });
    if (after_matrix_.declared.width == 0)
      file_->fail("the file ends before the right-hand side that its %%AMGX line declares");
    return after_matrix_.selection(choose);
  }

  GlobalIndex block_size() const override { return block_size_; }

 private:
  bool is_complex() const { return entries_.declared.is_complex; }

  void read_banner() {
    std::optional<std::string_view> line = file_->next_line();
    while (line && std::ranges::all_of(*line, is_blank)) line = file_->next_line();
    if (!line) file_->fail("the file is empty");
    Words words(*file_, *line);
    words.one_of("the banner", {"%%matrixmarket", "%matrixmarket"});
    is_vector_ = words.one_of("the banner's object", {"matrix", "vector"}) == "vector";
    entries_.declared.is_dense =
        words.one_of("the banner's format", {"coordinate", "array"}) == "array";
    const std::string field =
        words.one_of("the banner's field",
                     {"real", "double", "integer", "unsigned-integer", "pattern", "complex"});
    const std::string symmetry =
        is_vector_ && !words.holds_data()
            ? "general"
            : words.one_of("the banner's symmetry",
                           {"general", "symmetric", "skew-symmetric", "hermitian"});
    require_line_feeds(*file_, *line);
    words.require_end();

    entries_.declared.is_complex = field == "complex";
    is_hermitian_ = symmetry == "hermitian";
    has_values_ = field != "pattern";
    if (!has_values_ && entries_.declared.is_dense) file_->fail("an array can't be a pattern");
    if (symmetry != "general") mirror_sign_ = symmetry == "skew-symmetric" ? -1 : 1;
  }

  void read_sizes() {
    std::optional<Words> words = next_data();
    if (!words) file_->fail("the file ends before its line of sizes");
    is_in_header_ = false;
    auto& [height, width, entries, is_dense, is_complex] = entries_.declared;
    has_columns_ = !is_vector_ || words->count() == (is_dense ? 2 : 3);
    height = words->whole("the number of rows");
    width = has_columns_ ? words->whole("the number of columns") : 1;
    if (!is_dense) listed_ = words->whole("the number of entries");
    words->require_end();
    if (mirror_sign_ != 0 && height != width) {
      file_->fail("a matrix with a symmetry must be square, not {} x {}", height, width);
    }
    entries = is_dense ? static_cast<double>(height) * static_cast<double>(width)
                       : static_cast<double>(listed_);
  }

  void read_coordinates() {
    bool below = false;
    bool above = false;
    for (GlobalIndex count = 0; count < listed_; ++count) {
      Words words = next_entry(count);
      const GlobalIndex row = index_in(words, "the row", entries_.declared.height);
      const GlobalIndex column =
          has_columns_ ? index_in(words, "the column", entries_.declared.width) : 0;
      add(row, column, has_values_ ? value_in(words) : 1);
      words.require_end();
      below |= row > column;
      above |= row < column;
      if (mirror_sign_ != 0 && below && above) {
        file_->fail(
            "a file with a symmetry lists one triangle, and this has entries in both. If it "
            "lists the whole matrix, its banner should say 'general'");
      }
    }
  }

  /// By columns; with a symmetry, the lower triangle only.
  void read_array() {
    const auto [height, width, entries, is_dense, is_complex] = entries_.declared;
    listed_ = mirror_sign_ == 0 ? height * width : height * (height + mirror_sign_) / 2;
    for (GlobalIndex column = 0, count = 0; count < listed_; ++column) {
      const GlobalIndex top = mirror_sign_ > 0 ? column : column + 1;
      for (GlobalIndex row = mirror_sign_ == 0 ? 0 : top; row < height; ++row) {
        Words words = next_entry(count++);
        add(row, column, value_in(words));
        words.require_end();
      }
    }
  }

  Complex<double> value_in(Words& words) const {
    const double real = words.value("the value");
    return {real, is_complex() ? words.value("the imaginary part") : 0};
  }

  void add(GlobalIndex row, GlobalIndex column, Complex<double> value) {
    if (is_hermitian_ && row == column && value.imag() != 0) {
      file_->fail("a Hermitian matrix has only real numbers on its diagonal");
    }
    if (mirror_sign_ < 0 && row == column && value != 0) {
      file_->fail("a skew-symmetric matrix has only zeros on its diagonal");
    }
    entries_.offer(row, column, value);
    if (mirror_sign_ == 0 || row == column) return;
    // NOLINTNEXTLINE(readability-suspicious-call-argument): this is the mirror image
    entries_.offer(column, row, is_hermitian_ ? conj(value) : mirror_sign_ * value);
  }

  /// From 0.
  GlobalIndex index_in(Words& words, const char* what, GlobalIndex size) const {
    const GlobalIndex first = amgx_.counts_from_zero ? 0 : 1;
    const GlobalIndex number = words.whole(what);
    if (number < first) file_->fail("{} is 0, but Matrix Market counts from 1", what);
    if (number - first >= size)
      file_->fail("{} is {}, but the header declares only {}", what, number, size);
    return number - first;
  }

  /// Some programs write a vector's length before it, and only the count of lines shows that.
  void read_amgx_vectors() {
    std::vector<Complex<double>> lines;
    GlobalIndex odd_lines = 0;
    while (std::optional<Words> words = next_data()) {
      if (words->count() > 2)
        file_->fail("there are more entries than the {} that the header declares", listed_);
      const bool is_value = words->count() == (is_complex() ? 2 : 1);
      odd_lines += is_value ? 0 : 1;
      lines.push_back(is_value ? value_in(*words) : words->value("the length"));
    }
    if (lines.empty() && !amgx_.has_diagonal) return;

    const GlobalIndex n = entries_.declared.height;
    const int parts = amgx_.vectors() + (amgx_.has_diagonal ? 1 : 0);
    const GlobalIndex lengths = std::ssize(lines) - (parts * std::min(n, std::ssize(lines) + 1));
    if ((lengths != 0 && lengths != amgx_.vectors()) || odd_lines > lengths) {
      file_->fail(
          "the %%AMGX line declares {} x {} values after the entries, one on a line, but {} lines "
          "follow",
          parts, n, lines.size());
    }
    auto line = lines.begin();
    for (GlobalIndex row = 0; amgx_.has_diagonal && row < n; ++row)
      entries_.offer(row, row, *line++);
    after_matrix_.declared =
        Declared{n, amgx_.vectors(), static_cast<double>(lines.size()), true, is_complex()};
    after_matrix_.wanted = all_entries;
    after_matrix_.right_hand_sides = 1;
    for (int j = 0; j < amgx_.vectors(); ++j) {
      if (lengths > 0 && (line++)->real() != static_cast<double>(n)) {
        file_->fail("a vector after the entries has neither {} values nor that length before them",
                    n);
      }
      for (GlobalIndex row = 0; row < n; ++row) after_matrix_.offer(row, j, *line++);
    }
  }

  Words next_entry(GlobalIndex count) {
    const std::optional<Words> words = next_data();
    if (!words)
      file_->fail("the file ends after {} entries, but the header declares {}", count, listed_);
    return *words;
  }

  /// The next line that is neither blank nor a comment.
  std::optional<Words> next_data() {
    while (const auto line = file_->next_line()) {
      const Words words(*file_, *line);
      if (words.holds_data()) return words;
      if (is_in_header_ && line->starts_with("%%")) amgx_.read(words);
      if (is_in_header_) read_block_size(*line);
    }
    return std::nullopt;
  }

  /// DUNE writes the rows and columns of a block as % ISTL_STRUCT blocked 3 3.
  void read_block_size(std::string_view comment) {
    Words words(*file_, comment.substr(comment.find('%') + 1));
    if (words.count() != 4 || lower_case(words.next("")) != "istl_struct" ||
        lower_case(words.next("")) != "blocked")
      return;
    const GlobalIndex rows = words.whole("the number of a block's rows");
    if (words.whole("the number of a block's columns") == rows) block_size_ = rows;
  }

  InputFile* file_;
  bool is_in_header_ = true;
  bool is_vector_ = false;
  bool has_columns_ = true;
  bool has_values_ = true;
  bool is_hermitian_ = false;
  int mirror_sign_ = 0;  // of the triangle that is not listed; 0 with no symmetry
  GlobalIndex listed_ = 0;
  GlobalIndex block_size_ = 0;
  AmgxHeader amgx_;
  Entries entries_;
  Entries after_matrix_;
};

}  // namespace

std::unique_ptr<Reader> matrix_market_reader(InputFile& file) {
  std::string_view start = file.peek(4096);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  const std::string word = lower_case(start.substr(0, 14));
  if (word != "%%matrixmarket" && !word.starts_with("%matrixmarket") && !word.empty())
    return nullptr;
  return std::make_unique<MatrixMarketReader>(file);
}

}  // namespace krait::detail
