#pragma once

#include <functional>
#include <optional>

#include <krait/options.hpp>

#include "core/section.hpp"

namespace krait::detail {

/// Chooses how much of a Newton step to take, by backtracking on f = |F|^2 / 2 with quadratic and
/// cubic fits (Dennis and Schnabel, 1983, section 6.3). It sees numbers only.
class LineSearch {
 public:
  explicit LineSearch(const Options& options);

  /// A longer step is cut to this length first.
  double longest_step() const { return longest_step_; }

  /// Returns the part of the step to take, the last for which it called `norm_at`; or nothing if
  /// none lowers |F| enough. `norm` is |F| at 0, and `slope` is f's slope there over norm squared.
  std::optional<double> search(double norm, double slope,
                               const std::function<double(double)>& norm_at) const;

  void describe(Section& section) const;

 private:
  bool backtracks_;
  double sufficient_decrease_;
  double least_part_;
  double longest_step_;
  int most_cubic_fits_;
};

}  // namespace krait::detail
