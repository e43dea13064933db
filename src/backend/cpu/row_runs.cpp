#include "backend/cpu/row_runs.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <thread>
#include <utility>

namespace krait::detail {
namespace {

// A shorter run would not pay for its waiting, and a longer one would leave threads idle.
constexpr Index shortest_run = 32;
constexpr Index longest_run = 256;

/// A run ends early where the next row does not need the last: at the end of a grid's line.
std::vector<Index> cut_into_runs(const RowPattern& triangle, bool downward) {
  std::vector<Index> first_steps{0};
  Index last_break = 0;
  for (Index step = 1; step < triangle.rows; ++step) {
    const Index row = downward ? step : triangle.rows - 1 - step;
    const Index nearest = downward ? triangle.ends[row] - 1 : triangle.begins[row];
    const bool follows_on = triangle.begins[row] < triangle.ends[row] &&
                            std::abs(triangle.columns[nearest] - row) <= SweepOrder::most_node_rows;
    const Index length = step - first_steps.back();
    const bool ends_line = !follows_on && (step - std::exchange(last_break, step) >= shortest_run ||
                                           length >= longest_run / 2);
    if (ends_line || length == longest_run) first_steps.push_back(step);
  }
  first_steps.push_back(triangle.rows);
  return first_steps;
}

}  // namespace

RowRuns::RowRuns(const RowPattern& triangle, bool downward)
    : first_steps_(cut_into_runs(triangle, downward)),
      first_needs_{0},
      by_level_(first_steps_.size() - 1) {
  std::vector<Index> run_of_row(triangle.rows);
  std::vector<Index> last_needed_by(by_level_.size(), -1);
  std::vector<Index> level(by_level_.size());
  for (Index run = 0; run < std::ssize(by_level_); ++run) {
    last_needed_by[run] = run;
    for (Index step = first_steps_[run]; step < first_steps_[run + 1]; ++step) {
      const Index row = downward ? step : triangle.rows - 1 - step;
      run_of_row[row] = run;
      for (Index p = triangle.begins[row]; p < triangle.ends[row]; ++p) {
        const Index needed = run_of_row[triangle.columns[p]];
        if (std::exchange(last_needed_by[needed], run) == run) continue;
        needs_.push_back(needed);
        level[run] = std::max(level[run], level[needed] + 1);
      }
    }
    first_needs_.push_back(static_cast<Index>(needs_.size()));
    levels_ = std::max(levels_, level[run] + 1);
  }
  std::iota(by_level_.begin(), by_level_.end(), 0);
  std::ranges::stable_sort(by_level_, {}, [&](Index run) { return level[run]; });
}

bool RowRuns::suits_threads() const {
  constexpr Index least_rows = 16384;
  return first_steps_.back() >= least_rows && std::ssize(by_level_) >= GlobalIndex{2} * levels_;
}

void RowRuns::sweep(CpuDevice& device, const std::function<void(IndexRange)>& work) const {
  sweep(device, device.threads(), [&](int /*thread*/, IndexRange steps) { work(steps); });
}

/// A thread waits only for runs that others have taken already, so any number of them will do.
void RowRuns::sweep(CpuDevice& device, int threads,
                    const std::function<void(int, IndexRange)>& work) const {
  std::vector<std::atomic<bool>> is_done(by_level_.size());
  std::atomic<std::size_t> taken = 0;
  const auto take_runs = [&](int part, IndexRange /*share*/) {
    for (std::size_t place = taken++; place < by_level_.size(); place = taken++) {
      const Index run = by_level_[place];
      for (Index p = first_needs_[run]; p < first_needs_[run + 1]; ++p) {
        while (!is_done[needs_[p]].load(std::memory_order_acquire)) std::this_thread::yield();
      }
      work(part, {first_steps_[run], first_steps_[run + 1]});
      is_done[run].store(true, std::memory_order_release);
    }
  };
  device.in_parallel(std::min(threads, static_cast<Index>(by_level_.size()) / levels_), take_runs,
                     first_steps_.back());
}

}  // namespace krait::detail
