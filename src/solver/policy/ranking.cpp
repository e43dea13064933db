// Where a direct solve stands among the iterative solvers of -pc_type auto, and how long each of
// those may take before it has lost to one.

#include <algorithm>
#include <cmath>
#include <limits>

#include "solver/policy/choice_rules.hpp"

namespace krait::detail {
namespace {

/// The iterations a digit at which a solver takes as much work as the `factors` do. The first digit
/// gets twice as many, so a solver that gains nothing loses a quarter of a direct solve.
double break_even(const Facts& facts, const Forecast& forecast, double factors) {
  return factors / (facts.digits() * forecast.iteration * facts.prices.of_product());
}

}  // namespace

double Facts::digits() const {
  return -std::log10(std::clamp(tolerance, std::numeric_limits<double>::epsilon(), 0.1));
}

bool loses_to_factors(const Facts& facts, const Recipe& recipe) {
  const Prices& prices = facts.prices;
  const double work = recipe.forecast.products_for(facts.digits()) * prices.of_product();
  if (work <= prices.of_factors_at_least()) return false;
  const bool is_worth_a_count = is_sparser_than_a_solid(facts.system) || work > prices.of_factors();
  return is_worth_a_count && work > prices.of_factors_closely();
}

int patience_beside_factors(const Facts& facts, const Recipe& recipe) {
  const Forecast& forecast = recipe.forecast;
  if (forecast.iteration == 0 || facts.prices.of_product() == 0 ||
      2 * break_even(facts, forecast, facts.prices.of_factors_at_least()) > recipe.patience)
    return recipe.patience;
  // A residual that falls as expected is not regular enough to be judged more closely.
  const double least = std::max(10.0, 3 * forecast.iterations_a_digit);
  const double patience = std::max(least, break_even(facts, forecast, facts.prices.of_factors()));
  return static_cast<int>(std::min<double>(patience, recipe.patience));
}

}  // namespace krait::detail
