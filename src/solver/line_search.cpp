#include "solver/line_search.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/text.hpp"

namespace krait::detail {
namespace {

/// A part of the step that was tried, and how far f lay above its tangent there, over part squared.
struct Trial {
  double part;
  double curvature;
};

double quadratic_minimum(double slope, Trial trial) { return -slope / (2 * trial.curvature); }

double cubic_minimum(double slope, Trial last, Trial before) {
  const double a = (last.curvature - before.curvature) / (last.part - before.part);
  const double b = last.curvature - (a * last.part);
  if (a == 0) return -slope / (2 * b);
  return (-b + std::sqrt(std::max((b * b) - (3 * a * slope), 0.0))) / (3 * a);
}

}  // namespace

LineSearch::LineSearch(const Options& options)
    : backtracks_(options.choice("-snes_linesearch_type", "bt",
                                 "Backtrack, or always take the full step",
                                 {"bt", "basic"}) == "bt"),
      sufficient_decrease_(options.real("-snes_linesearch_alpha", 1e-4, "Armijo's constant",
                                        {.least = 0, .most = 1})),
      least_part_(options.real("-snes_linesearch_minlambda", 1e-12,
                               "The least part of a step to try", {.least = 1e-300, .most = 1})),
      longest_step_(options.real("-snes_linesearch_maxstep", 1e8, "A longer step is cut to this",
                                 {.least = 1e-300})),
      most_cubic_fits_(
          options.integer("-snes_linesearch_max_it", 40, "The most cubic fits", {.least = 0})) {}

std::optional<double> LineSearch::search(double norm, double slope,
                                         const std::function<double(double)>& norm_at) const {
  // f is taken over norm squared, so that it can't overflow. It starts at 1/2.
  const auto rise_at = [&](double part) { return (std::pow(norm_at(part) / norm, 2) - 1) / 2; };
  slope = slope == 0 ? -1 : -std::abs(slope);  // an inexact linear solve may get the sign wrong

  double part = 1;
  double rise = rise_at(part);
  if (!backtracks_) return part;

  std::optional<Trial> before;
  int fits = 0;
  while (!(rise <= sufficient_decrease_ * part * slope)) {
    if (part <= least_part_ || fits > most_cubic_fits_) return std::nullopt;
    if (std::isfinite(rise)) {
      const Trial last{.part = part, .curvature = (rise - (part * slope)) / (part * part)};
      const double best =
          before ? cubic_minimum(slope, last, *before) : quadratic_minimum(slope, last);
      part = best > part / 10 ? std::min(best, part / 2) : part / 10;
      before = last;
      ++fits;
    } else {
      part /= 2;  // the step left the function's domain
    }
    rise = rise_at(part);
  }
  return part;
}

std::string LineSearch::view() const {
  if (!backtracks_) return "type: basic\n";
  return fmt::format(
      "type: bt\n  interpolation: cubic\n  alpha={}\nmaxstep={}, minlambda={}\n"
      "maximum iterations={}\n",
      petsc_number(sufficient_decrease_), petsc_number(longest_step_), petsc_number(least_part_),
      most_cubic_fits_);
}

}  // namespace krait::detail
