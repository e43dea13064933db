// PMIS (De Sterck, Yang and Heys, 2006), and a parallel form of Ruge and Stueben's second pass.

#include "precond/multigrid/splitting.hpp"

#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/set_up_work.hpp"
#include "matrix/assembly.hpp"
#include "precond/multigrid/marks.hpp"
#include "vector/redistribution.hpp"

namespace krait::detail {
namespace {

// Any other mark is the priority of a point that may yet become a C-point.
constexpr GlobalIndex f_point = unmarked;
constexpr GlobalIndex c_point = -2;

constexpr int weight_bits = 8;

class Splitter {
 public:
  explicit Splitter(const Pattern& strong)
      : strong_(&strong),
        device_(&device_of(strong.shape.rows)),
        transposed_(assemble_transpose(strong).pattern),
        influences_(strong),
        dependents_(*transposed_),
        marks_(*device_, strong.rows()),
        spare_(*device_, strong.rows()) {}

  /// Points on which many depend come first, and those dependents become F-points.
  void first_pass() {
    const RowPattern influences = strong_->without_values();
    const RowPattern dependents = transposed_->without_values();
    const GlobalIndex first = strong_->shape.rows.first_row();
    GlobalIndex* start = marks_.data();
    for_each(*device_, influences.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      for (const Index i : rows) {
        const Index count = dependents.ends[i] - dependents.begins[i];
        start[i] = count > 0 ? priority_of(first + i, weight_bits, count) : f_point;
      }
    });
    for (bool goes_on = true; goes_on;) {
      promote_local_maxima();
      const Marks before = influences_.with(marks_.data());
      GlobalIndex* after = spare_.data();
      goes_on =
          any(reduce<Index>(*device_, influences.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
            Index undecided = 0;
            for (const Index i : rows) {
              after[i] = before.of[i] >= 0 && before.is_around(i, c_point) ? f_point : before.of[i];
              undecided += after[i] >= 0 ? 1 : 0;
            }
            return undecided;
          }));
    }
  }

  /// An F-point that depends on F-points with which it shares no C-point becomes a candidate.
  void second_pass() {
    const StackedPattern stacked(*strong_, fetch_rows(*strong_, strong_->ghosts));
    Halo<GlobalIndex> two_steps(HaloPlan::for_ghosts(strong_->shape.rows, stacked.ghosts()));
    const RowPattern own = strong_->without_values();
    const RowPattern all = stacked.rows();
    const GlobalIndex first = strong_->shape.rows.first_row();
    for (;; promote_local_maxima()) {
      const ByColumn<GlobalIndex> before{marks_.data(), own.rows,
                                         two_steps.exchange(marks_.data())};
      GlobalIndex* after = spare_.data();
      const auto candidates =
          reduce<Index>(*device_, own.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
            Index count = 0;
            for (const Index i : rows) {
              Index lacking = 0;
              for (Index p = own.begins[i]; before[i] != c_point && p < own.ends[i]; ++p) {
                if (before[all.columns[p]] != c_point &&
                    !share_a_c_point(all, before, i, own.columns[p]))
                  ++lacking;
              }
              after[i] = before[i] == c_point ? c_point : f_point;
              if (lacking == 0) continue;
              after[i] = priority_of(first + i, weight_bits, lacking);
              ++count;
            }
            return count;
          });
      if (!any(candidates)) return;
    }
  }

  /// Candidates that outrank all candidates next to them become C-points.
  void promote_local_maxima() {
    const Marks influences = influences_.with(marks_.data());
    const Marks dependents = dependents_.with(marks_.data());
    GlobalIndex* after = spare_.data();
    for_each(*device_, strong_->rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      for (const Index i : rows) {
        const GlobalIndex own = influences.of[i];
        const bool wins =
            own >= 0 && own > influences.highest_around(i) && own > dependents.highest_around(i);
        after[i] = wins ? c_point : own;
      }
    });
    std::swap(marks_, spare_);
  }

  Splitting finish() && {
    const RowLayout& rows = strong_->shape.rows;
    const Partition counts(number_marked(rows, c_point, marks_.data()));
    return {make_layout({.runtime = state_of(rows).runtime, .partition = counts}),
            std::move(marks_)};
  }

  KRAIT_HOST_DEVICE static bool share_a_c_point(const RowPattern& strong,
                                                const ByColumn<GlobalIndex>& marks, Index i,
                                                Index j) {
    if (strong.ends[i] - strong.begins[i] > strong.ends[j] - strong.begins[j]) std::swap(i, j);
    for (Index p = strong.begins[i]; p < strong.ends[i]; ++p) {
      const Index k = strong.columns[p];
      if (marks[k] == c_point && find(strong.columns, strong.begins[j], strong.ends[j], k) >= 0)
        return true;
    }
    return false;
  }

 private:
  /// Ends a round that has left its marks in `spare_`. Returns whether any rank has candidates.
  bool any(Index candidates) {
    std::swap(marks_, spare_);
    return runtime_of(strong_->shape.rows).communicator->any(candidates > 0);
  }

  const Pattern* strong_;
  Device* device_;
  std::shared_ptr<const Pattern> transposed_;
  Neighbours influences_;
  Neighbours dependents_;
  Buffer<GlobalIndex> marks_;
  Buffer<GlobalIndex> spare_;
};

}  // namespace

Splitting split(const Pattern& strong, CoarseningKind kind) {
  Device& device = device_of(strong.shape.rows);
  const Event event(device, "MatCoarsen", Event::whole_scope);
  Splitter splitter(strong);
  splitter.first_pass();
  count_work(device, SetUpStep::independent_set, strong.entries() + (1.0 * strong.rows()));
  if (kind == CoarseningKind::dense) {
    splitter.second_pass();
    count_work(device, SetUpStep::second_pass, strong.entries() * strong.mean_length());
  }
  return std::move(splitter).finish();
}

Buffer<Index> coarse_points(const RowLayout& rows, const Splitting& splitting) {
  const GlobalIndex* numbers = splitting.numbers.data();
  return select(device_of(rows), rows.local_size(),
                [=] KRAIT_HOST_DEVICE(Index i) { return numbers[i] != Splitting::fine; });
}

Extraction in_coarse_columns(const Pattern& pattern, const EntryFlags& kept,
                             const Splitting& splitting) {
  Device& device = device_of(pattern.shape.rows);
  const Extraction part = filter(pattern, kept);
  ColumnLookup<GlobalIndex> lookup(pattern);
  const Buffer<GlobalIndex> numbers = pick<GlobalIndex>(
      device, lookup.of(splitting.numbers.data()),
      counting(device, pattern.rows() + static_cast<Index>(pattern.ghosts.size())));
  std::vector<GlobalIndex> ghosts = ghosts_among(splitting.coarse_rows, numbers);
  const Buffer<Index> columns = to_local(splitting.coarse_rows, ghosts, numbers);
  const Buffer<Index> rows = counting(device, pattern.rows());
  const Extraction coarse =
      extract(part.pattern->without_values(), {.shape = {pattern.shape.rows, splitting.coarse_rows},
                                               .old_rows = rows.data(),
                                               .new_columns = columns.data(),
                                               .ghosts = std::move(ghosts)});
  return {.pattern = coarse.pattern,
          .sources = pick<Index>(device, part.sources.data(), coarse.sources)};
}

}  // namespace krait::detail
