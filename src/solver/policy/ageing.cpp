#include "solver/policy/ageing.hpp"

#include <algorithm>
#include <utility>

namespace krait::detail {

void Ageing::note_new_values() { ++cycle_.age; }

void Ageing::renew(bool is_own) {
  rate_to_beat_ = is_own && cycle_.count > 1 ? cycle_.recent.per_digit() : 0;
  if (has_expired()) credit_ -= cost;
  cycle_ = Cycle();
}

void Ageing::add_solve(Effort effort) {
  auto& [age, count, solves, recent, upkeep, best, least_mean] = cycle_;
  if (const double before = std::exchange(rate_to_beat_, 0); before > 0)
    reluctance_ = effort.per_digit() < 0.95 * before ? 1 : std::min(4 * reluctance_, 16.0);
  ++count;
  solves = Effort{solves.work + effort.work, solves.digits + effort.digits};
  // Solves with a current part differ only by their right-hand sides, which is no sign of age.
  if (is_current() || count == 1) {
    recent = Effort{solves.work / count, solves.digits / count};
    best = solves.per_digit();
    least_mean = recent.work;
    return;
  }
  const double weight = std::min(1.0, 4.0 / count);
  recent = Effort{recent.work + (weight * (effort.work - recent.work)),
                  recent.digits + (weight * (effort.digits - recent.digits))};
  best = std::min(best, solves.per_digit());
  least_mean = std::min(least_mean, solves.work / count);
}

/// A cycle's mean is least when the next solve comes to exceed it. That must hold for the work of a
/// digit and of a solve, since a tighter tolerance raises only the one, and a better guess only the
/// other. The margin is for their scatter, and costs at most its own size.
bool Ageing::is_due(double at_most) const {
  constexpr double margin = 1.05;
  const auto& [age, count, solves, recent, upkeep, best, least_mean] = cycle_;
  if (is_current()) return false;
  if (has_expired()) return true;
  if (count == 0) return false;
  const double rate = std::min(recent.per_digit() + (upkeep / solves.digits), at_most);
  const double whole = margin * ((reluctance_ * cost) + upkeep + solves.work);
  const bool exceeds_mean = rate * solves.digits > whole && (count * recent.work) + upkeep > whole;
  return exceeds_mean || has_lost_for_long();
}

/// A rate that rose once and then stayed never exceeds the mean. Only a renewal tells whether it
/// would rise again. If a part x of the solves' work is excess, that trial costs x^2 / 2 of their
/// work: little where there is little to gain.
bool Ageing::has_lost_for_long() const {
  const auto [work, digits] = cycle_.solves;
  const double excess = work - std::max(best_rate() * digits, cycle_.least_mean * cycle_.count);
  return excess * excess > 2 * reluctance_ * cost * work;
}

/// One bad step may have been a jump in the values, so it buys only as many early renewals as it
/// has cost. Each bad step at about the same age buys four times as many.
void Ageing::regret(double loss, double usual) {
  trust_ = cycle_.age <= 2 * lifetime_ && lifetime_ <= 2 * cycle_.age ? 4 * trust_ : 1;
  lifetime_ = cycle_.age;
  credit_ = trust_ * (loss + usual);
  warnings_left_ = 32 * trust_ * (usual + cost) / cost;
}

/// A warning that goes unheeded and proves true loses about two steps, so the first ones are heeded
/// for eight times that. After a part has failed, they are heeded for longer.
bool Ageing::heeds_warning(double usual) {
  warnings_left_ = warnings_left_.value_or(16 * (usual + cost) / cost) - 1;
  return *warnings_left_ >= 0;
}

}  // namespace krait::detail
