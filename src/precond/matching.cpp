// An assignment problem with the costs -log |a|, solved by shortest augmenting paths (Duff and
// Koster, 2001). Its dual variables are the logarithms of the scaling factors.

#include "precond/graph_orderings.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <queue>
#include <utility>

namespace krait::detail {
namespace {

class Assignment {
 public:
  Assignment(const Pattern& pattern, std::span<const double> sizes)
      : order_(pattern.rows()),
        offsets_(pattern.offsets.read(Memory::host)),
        columns_(pattern.columns.read(Memory::host)),
        costs_(sizes.size(), unreached),
        row_duals_(order_),
        column_duals_(order_, unreached),
        row_of_(order_, none),
        column_of_(order_, none),
        distances_(order_, unreached),
        reached_from_(order_, none) {
    for (Index row = 0; row < order_; ++row) {
      double least = unreached;
      for (Index p = offsets_[row]; p < offsets_[row + 1] && columns_[p] < order_; ++p) {
        if (sizes[p] > 0 && std::isfinite(sizes[p])) costs_[p] = -std::log(sizes[p]);
        least = std::min(least, costs_[p]);
      }
      row_duals_[row] = least < unreached ? least : 0;
      each_edge(row, [&](Index column, double cost) {
        column_duals_[column] = std::min(column_duals_[column], cost - row_duals_[row]);
      });
    }
    std::ranges::replace(column_duals_, unreached, 0.0);
  }

  Matching solve() && {
    // The diagonal goes first, so that a row moves only if that gains something.
    for (const bool only_diagonal : {true, false}) {
      for (Index row = 0; row < order_; ++row) {
        each_edge(row, [&](Index column, double cost) {
          const bool is_free = column_of_[row] == none && row_of_[column] == none;
          if (is_free && (column == row || !only_diagonal) && slack(row, column, cost) <= 0)
            join(row, column);
        });
      }
    }
    std::vector<Index> left_over;
    for (Index row = order_ - 1; row >= 0; --row) {
      if (column_of_[row] == none && !augment(row)) left_over.push_back(row);
    }
    for (Index& row : row_of_) {
      if (row != none) continue;
      row = left_over.back();
      left_over.pop_back();
    }
    for (std::vector<double>* duals : {&row_duals_, &column_duals_}) {
      for (double& dual : *duals) dual = std::exp(dual);
    }
    return {std::move(row_of_), std::move(row_duals_), std::move(column_duals_)};
  }

 private:
  static constexpr Index none = -1;
  static constexpr double unreached = std::numeric_limits<double>::infinity();

  template <class Visit>
  void each_edge(Index row, const Visit& visit) const {
    for (Index p = offsets_[row]; p < offsets_[row + 1]; ++p) {
      if (costs_[p] < unreached) visit(columns_[p], costs_[p]);
    }
  }

  double slack(Index row, Index column, double cost) const {
    return std::max(0.0, cost - row_duals_[row] - column_duals_[column]);
  }

  void join(Index row, Index column) {
    row_of_[column] = row;
    column_of_[row] = column;
  }

  /// Dijkstra's search for the nearest free column, through columns and their rows in turn.
  bool augment(Index start) {
    using Entry = std::pair<double, Index>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
    std::vector<Index> touched;
    Index free_column = none;
    double length = unreached;
    const auto go_on_from = [&](Index row, double so_far) {
      each_edge(row, [&](Index column, double cost) {
        const double distance = so_far + slack(row, column, cost);
        if (distance >= std::min(distances_[column], length)) return;
        if (std::exchange(distances_[column], distance) == unreached) touched.push_back(column);
        reached_from_[column] = row;
        if (row_of_[column] != none) {
          queue.emplace(distance, column);
        } else {
          free_column = column;
          length = distance;
        }
      });
    };
    for (go_on_from(start, 0); !queue.empty() && queue.top().first < length;) {
      const auto [distance, column] = queue.top();
      queue.pop();
      if (distance == distances_[column]) go_on_from(row_of_[column], distance);
    }

    for (const Index column : touched) {
      const double gain = length - std::exchange(distances_[column], unreached);
      if (free_column == none)
        distances_[column] = -1;  // no later path can get anywhere through it
      if (free_column == none || gain <= 0) continue;
      column_duals_[column] -= gain;
      row_duals_[row_of_[column]] += gain;
    }
    if (free_column == none) return false;
    row_duals_[start] += length;
    for (Index column = free_column; column != none;) {
      const Index row = reached_from_[column];
      join(row, std::exchange(column, column_of_[row]));
    }
    return true;
  }

  Index order_;
  View<const Index> offsets_;
  View<const Index> columns_;
  std::vector<double> costs_;
  std::vector<double> row_duals_;
  std::vector<double> column_duals_;
  std::vector<Index> row_of_;
  std::vector<Index> column_of_;
  std::vector<double> distances_;
  std::vector<Index> reached_from_;
};

}  // namespace

Matching match_largest_product(const Pattern& pattern, std::span<const double> sizes) {
  return Assignment(pattern, sizes).solve();
}

}  // namespace krait::detail
