#include "solver/policy/stall.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace krait::detail {
namespace {

/// A rate that has slowed once may slow further.
constexpr double slack = 1.5;

}  // namespace

Pace Pace::at_stall(const Gain& gain, int patience) {
  const auto [iterations, digits, work] = gain;
  const double never = std::numeric_limits<double>::infinity();
  if (!(digits > 0) || iterations <= 0) return {never, never};
  const double a_digit = std::max<double>(iterations / digits, patience);
  return {a_digit, a_digit * work / iterations};
}

/// The first digit gets twice the patience. So even a solver that gains nothing more then costs
/// less than the direct solve that follows.
bool Stall::is_won_at(const Pace& known) const {
  const double work = std::max(digits_left, 2 * slack) * known.work_a_digit;
  return digits_left * known.iterations_a_digit < iterations_left && is_below_factors(work);
}

/// With a third of the work that is still to come, the attempts take a quarter of the total.
bool Stall::is_worth_trying(const Forecast& another, const Pace& known) const {
  const double trial = another.products_for(2) * prices.of_product();
  return 3 * trial <= digits_left * known.work_a_digit && is_below_factors(3 * (spent + trial));
}

bool Stall::is_below_factors(double work) const {
  return work < prices.of_factors_at_least() || work < prices.of_factors_closely();
}

int Stall::patience_at(const Pace& known) {
  return static_cast<int>(std::min(std::ceil(slack * known.iterations_a_digit), 1e6));
}

}  // namespace krait::detail
