// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace krait::foam {

/// Tells whether a matrix has new values. The correctors of a time step often share theirs, and
/// Krait then need not take them in again. To spare a steady run the copies, the watch keeps only
/// the diagonal until that has once come again.
class ValueWatch {
 public:
  using Arrays = std::array<std::span<const double>, 4>;

  /// The diagonal comes first.
  bool are_new(const Arrays& arrays) {
    const bool has_new_diagonal = refresh(copies_[0], arrays[0]);
    if (has_new_diagonal && !keeps_all_) return true;
    bool is_new = has_new_diagonal || !keeps_all_;
    keeps_all_ = true;
    for (std::size_t i = 1; i < arrays.size(); ++i) is_new |= refresh(copies_[i], arrays[i]);
    return is_new;
  }

 private:
  /// Returns whether the copy was out of date.
  static bool refresh(std::vector<double>& copy, std::span<const double> array) {
    if (std::ranges::equal(copy, array)) return false;
    copy.assign(array.begin(), array.end());
    return true;
  }

  std::array<std::vector<double>, std::tuple_size_v<Arrays>> copies_;
  bool keeps_all_ = false;
};

}  // namespace krait::foam
