// The files of HYPRE_IJMatrixPrint and HYPRE_IJVectorPrint: see docs/files.md.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "io/readers.hpp"
#include "io/words.hpp"

namespace krait::detail {
namespace {

/// Rows or columns, in hypre's numbers, which may start anywhere.
struct HypreRange {
  GlobalIndex first = 0;
  GlobalIndex end = 0;

  GlobalIndex size() const { return end - first; }
};

/// The file of one of hypre's ranks.
class HyprePart {
 public:
  HyprePart(const std::filesystem::path& path, ProgressLine* progress)
      : file(open_bytes(path, path.string()), progress) {
    std::optional<Words> words = next_line();
    if (!words || (words->count() != 2 && words->count() != 4)) {
      file.fail(
          "an IJ file of hypre starts with its first and last row, and for a matrix its first and "
          "last column");
    }
    rows = range_in(*words);
    if (words->holds_data()) columns = range_in(*words);
  }

  std::optional<Words> next_line() {
    while (const std::optional<std::string_view> line = file.next_line()) {
      if (file.may_be_cut()) file.fail_as_cut();
      if (const Words words(file, *line); words.holds_data()) return words;
    }
    return std::nullopt;
  }

  GlobalIndex index_in(Words& words, const char* what, const HypreRange& range) const {
    const GlobalIndex index = words.whole(what);
    if (index >= range.first && index < range.end) return index;
    file.fail("{} is {}, and must be from {} to {}. A part may be missing", what, index,
              range.first, range.end - 1);
  }

  InputFile file;
  HypreRange rows;
  std::optional<HypreRange> columns;  // a vector has none

 private:
  /// A rank without rows writes a range such as 0 -1.
  HypreRange range_in(Words& words) const {
    const GlobalIndex first = words.whole("the start of a range");
    const double end = words.value("the end of a range") + 1;
    if (end >= static_cast<double>(first) && end < 0x1p48 && end == std::floor(end))
      return {.first = first, .end = static_cast<GlobalIndex>(end)};
    file.fail("{} to {} is no range of rows or columns", first, end - 1);
  }
};

class HypreReader final : public Reader {
 public:
  HypreReader(std::vector<std::filesystem::path> paths, ProgressLine* progress)
      : paths_(std::move(paths)), progress_(progress) {
    for (const std::filesystem::path& path : paths_) {
      const HyprePart part(path, nullptr);
      if (rows_of_parts_.empty()) is_vector_ = !part.columns;
      if (is_vector_ == part.columns.has_value())
        part.file.fail("some parts are those of a matrix, and some those of a vector");
      rows_of_parts_.push_back(part.rows);
      extend(rows_, part.rows, part.file);
      if (part.columns) extend(columns_, *part.columns, part.file);
      bytes_ += part.file.stored_bytes();
    }
  }

  FileContents contents() override { return {}; }

  /// Reads only the parts that have wanted rows.
  Entries matrix(const Chooser& choose) override {
    constexpr double longest_line = 40;  // no part counts its entries, so its size must do
    Entries entries;
    entries.declared =
        Declared{rows_.size(), is_vector_ ? 1 : columns_.size(), bytes_ / longest_line, is_vector_};
    entries.wanted = choose(entries.declared);
    for (std::size_t k = 0; k < paths_.size(); ++k) {
      if (rows_of_parts_[k].end - rows_.first <= entries.wanted.first_row ||
          rows_of_parts_[k].first - rows_.first >= entries.wanted.end_row)
        continue;
      HyprePart part(paths_[k], progress_);
      is_vector_ ? read_vector(part, entries) : read_matrix(part, entries);
    }
    return entries;
  }

  Entries vectors(const Chooser& choose) override { return matrix(choose); }

 private:
  static void extend(HypreRange& whole, const HypreRange& part, const InputFile& file) {
    if (part.size() == 0) return;
    if (whole.size() == 0) whole = {.first = part.first, .end = part.first};
    if (part.first != whole.end) {
      file.fail(
          "this part's range starts at {}, but those before it end at {}. It may be left from "
          "another run",
          part.first, whole.end - 1);
    }
    whole.end = part.end;
  }

  void read_vector(HyprePart& part, Entries& entries) const {
    GlobalIndex next = part.rows.first;
    while (std::optional<Words> words = part.next_line()) {
      const GlobalIndex row = part.index_in(*words, "the row", part.rows);
      if (row != next) part.file.fail("the row is {}, where row {} comes next", row, next);
      entries.offer(next++ - rows_.first, 0, words->value("the value"));
      words->require_end();
    }
    if (next < part.rows.end) part.file.fail("the file ends before row {}", next);
  }

  void read_matrix(HyprePart& part, Entries& entries) const {
    std::vector<std::pair<GlobalIndex, GlobalIndex>> places;
    while (std::optional<Words> words = part.next_line()) {
      const GlobalIndex row = part.index_in(*words, "the row", part.rows);
      const GlobalIndex column = part.index_in(*words, "the column", columns_);
      entries.offer(row - rows_.first, column - columns_.first, words->value("the value"));
      words->require_end();
      places.emplace_back(row, column);
    }
    std::ranges::sort(places);
    if (const auto twice = std::ranges::adjacent_find(places); twice != places.end()) {
      part.file.fail(
          "entry ({}, {}) is listed twice, which may mean the sum or the last value. List it once",
          twice->first, twice->second);
    }
    const GlobalIndex last = part.rows.end - 1;
    if (rows_.size() == columns_.size() && part.rows.size() > 0 &&
        (places.empty() || places.back().first < last)) {
      part.file.fail("the file ends before row {0}. If that row is empty, add the line '{0} {1} 0'",
                     last, columns_.first);
    }
  }

  std::vector<std::filesystem::path> paths_;
  ProgressLine* progress_;
  std::vector<HypreRange> rows_of_parts_;
  HypreRange rows_;
  HypreRange columns_;
  bool is_vector_ = false;
  double bytes_ = 0;
};

}  // namespace

std::unique_ptr<Reader> hypre_reader(std::vector<std::filesystem::path> parts,
                                     ProgressLine* progress) {
  return std::make_unique<HypreReader>(std::move(parts), progress);
}

}  // namespace krait::detail
