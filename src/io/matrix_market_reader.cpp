// The Matrix Market exchange format (Boisvert, Pozo and Remington, 1996).

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "io/readers.hpp"

namespace krait::detail {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/// A word of the file, fit for a message.
std::string quoted(std::string_view word) {
  std::string text(word.substr(0, 40));
  std::ranges::replace_if(text, [](unsigned char c) { return std::isprint(c) == 0; }, '?');
  return '\'' + text + '\'';
}

/// The words of one line, taken in turn.
class Words {
 public:
  Words(const InputFile& file, std::string_view line) : file_(&file), rest_(line) { skip_blanks(); }

  bool holds_data() const { return !rest_.empty() && rest_.front() != '%'; }

  std::string_view next(const char* what) {
    if (rest_.empty()) file_->fail("{} is missing", what);
    const std::string_view word(rest_.begin(), std::ranges::find_if(rest_, is_blank));
    rest_.remove_prefix(word.size());
    skip_blanks();
    return word;
  }

  std::string one_of(const char* what, std::initializer_list<std::string_view> choices) {
    const std::string_view word = next(what);
    std::string lower = lower_case(word);
    if (std::ranges::count(choices, lower) > 0) return lower;
    file_->fail("{} is {}, and must be one of: {}", what, quoted(word), fmt::join(choices, ", "));
  }

  GlobalIndex whole(const char* what) {
    GlobalIndex number = 0;
    if (!rest_.starts_with('-') && take_plain(number)) return number;
    const std::string_view word = next(what);
    const std::errc status = parse(word, number);
    if (status == std::errc::result_out_of_range)
      file_->fail("{} {} is too large", what, quoted(word));
    if (status != std::errc{} || number < 0) {
      file_->fail("{} is {}, which is not a whole number", what, quoted(word));
    }
    return number;
  }

  /// The file counts from 1; this returns it from 0.
  GlobalIndex index(const char* what, GlobalIndex size) {
    const GlobalIndex number = whole(what);
    if (number == 0) file_->fail("{} is 0, but Matrix Market counts from 1", what);
    if (number > size) file_->fail("{} is {}, but the header declares only {}", what, number, size);
    return number - 1;
  }

  double value(const char* what) {
    double number = 0;
    return take_plain(number) ? number : unusual_value(next(what));
  }

  void require_end() const {
    if (holds_data()) file_->fail("the line should have ended before {}", quoted(rest_));
  }

 private:
  /// The usual case, which looks at each character once.
  template <class Number>
  bool take_plain(Number& number) {
    const char* const last = std::to_address(rest_.end());
    const auto [end, status] = std::from_chars(std::to_address(rest_.begin()), last, number);
    if (status != std::errc{} || (end != last && !is_blank(*end))) return false;
    rest_ = {end, last};
    skip_blanks();
    return true;
  }

  template <class Number>
  static std::errc parse(std::string_view word, Number& number) {
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    const char* const last = std::to_address(word.end());
    const auto [end, status] = std::from_chars(std::to_address(word.begin()), last, number);
    return end == last ? status : std::errc::invalid_argument;
  }

  /// +1.5, Fortran's 1.5D+02, or a number too small for a double.
  double unusual_value(std::string_view word) const {
    std::string plain = lower_case(word);
    std::ranges::replace(plain, 'd', 'e');
    double number = 0;
    const std::errc status = parse(plain, number);
    if (status == std::errc{}) return number;
    if (status == std::errc::result_out_of_range) {
      if (plain.find("e-") != std::string::npos) return 0;
      file_->fail("the value {} is outside the range of a double", quoted(word));
    }
    file_->fail(
        "the value {} is not a number{}", quoted(word),
        word.find(',') != std::string_view::npos ? "; write a decimal point, not a comma" : "");
  }

  void skip_blanks() {
    while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
  }

  const InputFile* file_;
  std::string_view rest_;
};

class MatrixMarketReader {
 public:
  explicit MatrixMarketReader(InputFile& file) : file_(&file) { read_banner(); }

  bool is_complex() const { return entries_.declared.is_complex; }

  Entries read(const Chooser& choose) && {
    read_sizes();
    entries_.want(choose(entries_.declared), *file_);
    entries_.declared.is_dense ? read_array() : read_coordinates();
    if (next_data())
      file_->fail("there are more entries than the {} that the header declares", listed_);
    return std::move(entries_);
  }

 private:
  void read_banner() {
    if (file_->peek(3) == "\xEF\xBB\xBF") file_->take(3);
    std::optional<std::string_view> line = file_->next_line();
    while (line && std::ranges::all_of(*line, is_blank)) line = file_->next_line();
    if (!line) file_->fail("the file is empty");
    Words words(*file_, *line);
    const std::string banner = lower_case(words.next("the banner"));
    if (banner != "%%matrixmarket" && banner != "%matrixmarket") {
      file_->fail(
          "this is neither PETSc's binary format nor Matrix Market, which is ASCII text and starts "
          "with a line like '%%MatrixMarket matrix coordinate real general'");
    }
    words.one_of("the banner's object", {"matrix"});
    entries_.declared.is_dense =
        words.one_of("the banner's format", {"coordinate", "array"}) == "array";
    const std::string field =
        words.one_of("the banner's field", {"real", "double", "integer", "pattern", "complex"});
    const std::string symmetry = words.one_of(
        "the banner's symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"});
    if (line->find('\r') < line->find_last_not_of(" \t\r")) {
      file_->fail("lines end in a carriage return alone; save the file with LF or CRLF");
    }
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
    auto& [height, width, entries, is_dense, is_complex] = entries_.declared;
    height = words->whole("the number of rows");
    width = words->whole("the number of columns");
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
      const GlobalIndex row = words.index("the row", entries_.declared.height);
      const GlobalIndex column = words.index("the column", entries_.declared.width);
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

  Words next_entry(GlobalIndex count) {
    const std::optional<Words> words = next_data();
    if (!words)
      file_->fail("the file ends after {} entries, but the header declares {}", count, listed_);
    return *words;
  }

  /// The next line that is neither blank nor a comment.
  std::optional<Words> next_data() {
    while (const auto line = file_->next_line()) {
      if (const Words words(*file_, *line); words.holds_data()) return words;
    }
    return std::nullopt;
  }

  InputFile* file_;
  bool has_values_ = true;
  bool is_hermitian_ = false;
  int mirror_sign_ = 0;  // of the triangle that is not listed; 0 with no symmetry
  GlobalIndex listed_ = 0;
  Entries entries_;
};

}  // namespace

Entries read_matrix_market(InputFile& file, const Chooser& choose) {
  return MatrixMarketReader(file).read(choose);
}

bool matrix_market_is_complex(InputFile& file) { return MatrixMarketReader(file).is_complex(); }

}  // namespace krait::detail
