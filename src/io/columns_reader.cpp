// Plain columns of numbers, as MATLAB, Octave and NumPy save them: vectors, a dense matrix, or
// lines of a row, a column and a value.

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <string>
#include <vector>

#include "io/readers.hpp"
#include "io/words.hpp"

namespace krait::detail {
namespace {

/// Whether a line's commas part its numbers. In 1,5 the comma may as well be a decimal one.
bool is_parted_by_commas(const InputFile& file, std::string_view line) {
  for (Words words(file, line); words.holds_data();) {
    const std::string_view word = words.next("");
    const auto commas = std::ranges::count(word, ',');
    if (commas > 1 || word.ends_with(',') ||
        (commas == 1 && line.find('.') != std::string_view::npos))
      return true;
  }
  return false;
}

/// Whether the # at `mark` starts no comment, but stands for a value that was lost: a spreadsheet's
/// #N/A, #DIV/0! or #NAME? in any language, its ##### before other cells, or Visual C++'s 1.#INF.
bool is_error_value(std::string_view line, std::size_t mark) {
  const std::string_view rest = line.substr(mark);
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r,;\""));
  const std::string_view after = rest.substr(word.size());
  if (word.find_first_not_of('#') == std::string_view::npos) {
    return word.size() > 2 && after.find_first_of("0123456789") != std::string_view::npos &&
           after.find_first_not_of("0123456789+-.eE#, \t\r") == std::string_view::npos;
  }
  if (lower_case(word) == "#n/a") return true;
  if (std::ranges::any_of(word, [](char c) { return c >= 'a' && c <= 'z'; })) return false;
  if (word[1] < 'A' && word[1] >= ' ') return false;
  constexpr std::array unmarked{"#NA", "#NV", "#NB", "#BRAK", "#YOK", "#GETTING_DATA"};
  return word.ends_with('!') || word.ends_with('?') || word.find('/') != std::string_view::npos ||
         line.substr(0, mark).ends_with('.') || std::ranges::count(unmarked, word) > 0;
}

bool is_index(double value) { return value >= 0 && value < 0x1p53 && value == std::floor(value); }

class ColumnsReader final : public Reader {
 public:
  explicit ColumnsReader(InputFile& file) : file_(&file) {}

  /// Only a line with a row, a column and two parts of a value is complex.
  FileContents contents() override {
    if (!read_line() || width_ != 4) return {};
    read_all();
    return {.is_complex = has_indices() && !may_be_table()};
  }

  Entries matrix(const Chooser& choose) override {
    read_all();
    if (has_indices() && height_ == width_) {
      file_->fail(
          "these {0} lines may be a dense {0} x {0} matrix, or its entries as row, column and "
          "value. "
          "For entries, add a last line '{1} {1} 0{2}'. For a dense matrix, use Matrix Market",
          height_, std::max(largest_in(0), largest_in(1)), width_ == 4 ? " 0" : "");
    }
    if (has_indices()) return triplets(choose);
    if (height_ == width_) return table(choose);
    file_->fail(
        "{} lines of {} numbers are no square matrix, nor its entries, which are lines of a row "
        "and a column and a value",
        height_, width_);
  }

  Entries vectors(const Chooser& choose) override {
    read_all();
    if ((width_ == 2 || width_ == 3) && height_ > 2 && numbers_its_rows()) {
      file_->fail(
          "the first column may be a vector, or may only number the rows. Leave it out, or use "
          "Matrix Market");
    }
    return table(choose);
  }

  Entries table(const Chooser& choose) override {
    read_all();
    Entries entries;
    entries.declared = Declared{height_, width_, static_cast<double>(numbers_.size()), true};
    entries.wanted = choose(entries.declared);
    for (GlobalIndex row = 0; row < height_; ++row) {
      for (GlobalIndex column = 0; column < width_; ++column)
        entries.offer(row, column, at(row, column));
    }
    return entries;
  }

 private:
  double at(GlobalIndex row, GlobalIndex column) const { return numbers_[(row * width_) + column]; }

  GlobalIndex largest_in(GlobalIndex column) const {
    double largest = 0;
    for (GlobalIndex row = 0; row < height_; ++row) largest = std::max(largest, at(row, column));
    return static_cast<GlobalIndex>(largest);
  }

  template <class Holds>
  bool in_each_row(const Holds& holds) const {
    return std::ranges::all_of(std::views::iota(GlobalIndex{0}, height_), holds);
  }

  bool has_indices() const {
    return (width_ == 3 || width_ == 4) && in_each_row([&](GlobalIndex row) {
             return is_index(at(row, 0)) && is_index(at(row, 1));
           });
  }

  /// Four vectors of whole numbers look like complex entries, but seldom like those of a square
  /// matrix. Vectors often hold zeros, so entries from 0 must also run from corner to corner.
  bool may_be_table() const {
    const auto last = static_cast<double>(largest_in(0));
    const bool joins_corners = at(0, 0) == 0 && at(0, 1) == 0 && last > 0 &&
                               at(height_ - 1, 0) == last && at(height_ - 1, 1) == last;
    return largest_in(0) != largest_in(1) || (first_index() == 0 && !joins_corners);
  }

  /// Entries count from 1, as in MATLAB, unless an index is 0.
  GlobalIndex first_index() const {
    return in_each_row([&](GlobalIndex row) { return at(row, 0) > 0 && at(row, 1) > 0; }) ? 1 : 0;
  }

  bool numbers_its_rows() const {
    return (at(0, 0) == 0 || at(0, 0) == 1) && in_each_row([&](GlobalIndex row) {
             return at(row, 0) - at(0, 0) == static_cast<double>(row);
           });
  }

  Entries triplets(const Chooser& choose) const {
    const GlobalIndex first = first_index();
    Entries entries;
    entries.declared = Declared{largest_in(0) + 1 - first, largest_in(1) + 1 - first,
                                static_cast<double>(height_), false, width_ == 4};
    const auto index = [&](GlobalIndex line, int which) {
      return static_cast<GlobalIndex>(at(line, which));
    };
    if (height_ > 1 && index(0, 0) == largest_in(0) && index(0, 1) == largest_in(1) &&
        at(0, 2) == static_cast<double>(height_ - 1)) {
      file_->fail(
          "the first line may be an entry, or the sizes of a Matrix Market file that has lost its "
          "banner. "
          "Move it down, or start the file with '%%MatrixMarket matrix coordinate real general'");
    }
    entries.wanted = choose(entries.declared);
    for (GlobalIndex line = 0; line < height_; ++line) {
      entries.offer(index(line, 0) - first, index(line, 1) - first,
                    {at(line, 2), width_ == 4 ? at(line, 3) : 0});
    }
    return entries;
  }

  void read_all() {
    while (read_line()) {
    }
    if (height_ == 0) file_->fail("the file is empty, but for comments");
  }

  /// Takes the next line with numbers. False at the end of the file.
  bool read_line() {
    while (const std::optional<std::string_view> line = file_->next_line()) {
      std::string_view data = without_comment(*line);
      if (height_ == 0 && lower_case(*line).find("matrixmarket") != std::string::npos) {
        file_->fail(
            "a Matrix Market banner must be the file's first line, and start with "
            "'%%MatrixMarket'");
      }
      if (!Words(*file_, data).holds_data()) continue;
      if (height_ == 0) begin_with(*line);
      if (has_commas_) data = without_commas(data);
      const std::size_t before = numbers_.size();
      for (Words words(*file_, data); words.holds_data();)
        numbers_.push_back(words.value("the value"));
      const auto count = static_cast<GlobalIndex>(numbers_.size() - before);
      if (height_ > 0 && count != width_) {
        const bool follows_ranges = height_ == 1 && width_ == 4 && count == 3;
        file_->fail("this line has {} numbers, and those before it have {}{}", count, width_,
                    follows_ranges
                        ? ". If this is an IJ file of hypre, keep its name, such as A.00000"
                        : "");
      }
      if (count == 0) file_->fail("this line has no numbers");
      width_ = count;
      ++height_;
      return true;
    }
    return false;
  }

  std::string_view without_comment(std::string_view line) const {
    const std::size_t mark = line.find('#');
    if (mark >= line.find('%') || mark == std::string_view::npos) return line.substr(0, mark);
    if (is_error_value(line, mark)) {
      file_->fail(
          "{} is an error value, where a number should be. If it is a comment, put a blank after "
          "the #",
          in_quotes(line.substr(mark)));
    }
    if (height_ > 0 && line.starts_with("# name: "))
      file_->fail("a second variable of Octave starts here. Save each in a file of its own");
    return line.substr(0, mark);
  }

  void begin_with(std::string_view line) {
    const std::string_view word = Words(*file_, line).next("");
    const std::string lower = lower_case(word);
    if (word.find_first_of("0123456789+-.") != 0 && !lower.starts_with("nan") &&
        !lower.starts_with("inf")) {
      file_->fail(
          "this is none of the formats that Krait reads: Matrix Market, which starts with "
          "'%%MatrixMarket'; "
          "PETSc binary; Harwell-Boeing; hypre's IJ files; a tar archive; or columns of numbers "
          "without a heading. "
          "It starts with {}",
          in_quotes(word));
    }
    require_line_feeds(*file_, line);
    has_commas_ = is_parted_by_commas(*file_, line);
  }

  std::string_view without_commas(std::string_view line) {
    spaced_ = line;
    const auto commas = std::ranges::count(spaced_, ',');
    std::ranges::replace(spaced_, ',', ' ');
    if (Words(*file_, spaced_).count() != commas + 1) {
      file_->fail(
          "a number must stand on either side of each comma, and a comma between each two numbers");
    }
    return spaced_;
  }

  InputFile* file_;
  bool has_commas_ = false;
  std::string spaced_;
  GlobalIndex height_ = 0;
  GlobalIndex width_ = 0;
  std::vector<double> numbers_;  // by rows
};

}  // namespace

std::unique_ptr<Reader> columns_reader(InputFile& file) {
  return std::make_unique<ColumnsReader>(file);
}

}  // namespace krait::detail
