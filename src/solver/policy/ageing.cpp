#include "solver/policy/ageing.hpp"

#include <algorithm>

namespace krait::detail {

void Ageing::note_new_values() { ++cycle_.age; }

void Ageing::renew() {
  if (has_expired()) credit_ -= cost;
  cycle_ = Cycle();
}

void Ageing::add_solve(Effort effort) {
  auto& [age, count, solves, recent, upkeep, best] = cycle_;
  ++count;
  solves = Effort{solves.work + effort.work, solves.digits + effort.digits};
  // Solves with a current part differ only by their right-hand sides, which is no sign of age.
  if (is_current() || count == 1) {
    recent = Effort{solves.work / count, solves.digits / count};
    best = solves.per_digit();
    return;
  }
  const double weight = std::min(1.0, 4.0 / count);
  recent = Effort{recent.work + (weight * (effort.work - recent.work)),
                  recent.digits + (weight * (effort.digits - recent.digits))};
  best = std::min(best, solves.per_digit());
}

/// A cycle's mean rate is least when the next solve's rate comes to exceed it. The margin is for
/// the scatter of rates, and costs at most its own size.
bool Ageing::is_due(double at_most) const {
  constexpr double margin = 1.05;
  if (is_current()) return false;
  if (has_expired()) return true;
  if (cycle_.count == 0) return false;
  const double recent = cycle_.recent.per_digit() + (cycle_.upkeep / cycle_.solves.digits);
  return std::min(recent, at_most) > margin * mean_rate() || has_lost_for_long();
}

/// A rate that rose once and then stayed never exceeds the mean. Only a renewal tells whether it
/// would rise again. If a part x of the solves' work is excess, that trial costs x^2 / 2 of their
/// work: little where there is little to gain.
bool Ageing::has_lost_for_long() const {
  const auto [work, digits] = cycle_.solves;
  const double excess = work - (best_rate() * digits);
  return excess * excess > 2 * cost * work;
}

/// One bad step may have been a jump in the values, so it buys only as many early renewals as it
/// has cost. Each bad step at about the same age buys four times as many.
void Ageing::regret(double loss, double usual) {
  trust_ = cycle_.age <= 2 * lifetime_ && lifetime_ <= 2 * cycle_.age ? 4 * trust_ : 1;
  lifetime_ = cycle_.age;
  credit_ = trust_ * (loss + usual);
}

}  // namespace krait::detail
