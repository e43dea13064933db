#pragma once

#include <algorithm>

namespace krait::detail {

/// Whether something optional pays over a sequence of solves. The account opens with some credit,
/// and closes when that is spent. Each rest is four times as long as the last, so the losses grow
/// only as the logarithm of the number of solves.
class Account {
 public:
  /// `credit` is in the unit that book() is given. The first rest lasts for `rest` solves.
  constexpr Account(double credit, int rest)
      : credit_(credit), balance_(credit), next_rest_(rest) {}

  bool is_open() const { return rest_left_ == 0; }

  /// Savings count up to four times the credit, so that a change of fortune is soon noticed.
  void book(double profit) {
    balance_ = std::min(balance_ + profit, 4 * credit_);
    if (!(balance_ > 0)) close();
  }

  void close() {
    constexpr int longest_rest = 1 << 20;
    rest_left_ = next_rest_;
    next_rest_ = std::min(4 * next_rest_, longest_rest);
    balance_ = credit_;
  }

  /// Call it once for each solve.
  void rest() { rest_left_ = std::max(rest_left_ - 1, 0); }

 private:
  double credit_;
  double balance_;
  int next_rest_;
  int rest_left_ = 0;
};

}  // namespace krait::detail
