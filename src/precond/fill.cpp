#include "precond/fill.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The rows of the factors' pattern, found one after another. An entry of the matrix has level 0,
/// and fill from two entries has one more than the sum of theirs.
class FilledRows {
 public:
  FilledRows(Index rows, int most_level) : most_level_(most_level), level_here_(rows, absent) {}

  /// Takes the next row's columns in the local block, which are entries `first` on of the matrix.
  void add_row(std::span<const Index> given, Index first) {
    for (const Index column : given) reach(column, 0);
    while (!to_eliminate_.empty()) {
      const Index above = to_eliminate_.top();
      to_eliminate_.pop();
      if (level_here_[above] == most_level_)
        continue;  // most fill is at that level, and makes none
      for (Index p = upper_begins_[above]; p < offsets[above + 1]; ++p) {
        const GlobalIndex level = GlobalIndex{level_here_[above]} + levels_[p] + 1;
        if (level <= most_level_) reach(columns[p], static_cast<int>(level));
      }
    }
    store_row(given, first);
  }

  std::vector<Index> offsets{0};
  std::vector<Index> columns;
  std::vector<Index> sources;

 private:
  static constexpr int absent = -1;

  Index row() const { return static_cast<Index>(upper_begins_.size()); }

  void reach(Index column, int level) {
    int& known = level_here_[column];
    if (known == absent) {
      here_.push_back(column);
      if (column < row()) to_eliminate_.push(column);
    }
    known = known == absent ? level : std::min(known, level);
  }

  void store_row(std::span<const Index> given, Index first) {
    require_entries_fit(static_cast<GlobalIndex>(columns.size() + here_.size()));
    std::ranges::sort(here_);
    const auto lower_part = std::ranges::upper_bound(here_, row()) - here_.begin();
    upper_begins_.push_back(offsets.back() + static_cast<Index>(lower_part));
    Index next = 0;
    for (const Index column : here_) {
      const bool is_given = std::cmp_less(next, given.size()) && given[next] == column;
      columns.push_back(column);
      sources.push_back(is_given ? first + next++ : Extraction::zero);
      levels_.push_back(std::exchange(level_here_[column], absent));
    }
    offsets.push_back(static_cast<Index>(columns.size()));
    here_.clear();
  }

  int most_level_;
  std::vector<int> levels_;  // of `columns`
  std::vector<Index> upper_begins_;

  // The row at hand.
  std::vector<Index> here_;
  std::vector<int> level_here_;  // by column
  std::priority_queue<Index, std::vector<Index>, std::greater<>> to_eliminate_;
};

}  // namespace

Extraction with_fill(const Pattern& pattern, int levels) {
  const Index n = pattern.rows();
  const View<const Index> offsets = pattern.offsets.read(Memory::host);
  const View<const Index> columns = pattern.columns.read(Memory::host);
  FilledRows filled(n, levels);
  for (Index row = 0; row < n; ++row) {
    const Index* begin = columns.data() + offsets[row];
    const Index* end = std::lower_bound(begin, columns.data() + offsets[row + 1], n);
    filled.add_row({begin, end}, offsets[row]);
  }

  const RowLayout& layout = pattern.shape.rows;
  auto stored = std::make_shared<Pattern>(layout_alone(layout, n, {}),
                                          static_cast<Index>(filled.columns.size()),
                                          std::vector<GlobalIndex>());
  std::ranges::copy(filled.offsets, stored->offsets.write(Memory::host).begin());
  std::ranges::copy(filled.columns, stored->columns.write(Memory::host).begin());
  stored->complete();
  return {.pattern = std::move(stored),
          .sources = Buffer<Index>(device_of(layout), filled.sources)};
}

}  // namespace krait::detail
