#include "newton/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace krait::detail {
namespace {

/// A part of the step that was tried, and how far f lay above its tangent there, over part squared.
struct Sample {
  double part;
  double curvature;
};

double quadratic_minimum(double slope, Sample sample) { return -slope / (2 * sample.curvature); }

double cubic_minimum(double slope, Sample last, Sample before) {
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

  std::optional<Sample> before;
  int fits = 0;
  while (!(rise <= sufficient_decrease_ * part * slope)) {
    if (part <= least_part_ || fits > most_cubic_fits_) return std::nullopt;
    if (std::isfinite(rise)) {
      const Sample last{.part = part, .curvature = (rise - (part * slope)) / (part * part)};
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

void LineSearch::describe(Section& section) const {
  section.say("type: {type}\n", backtracks_ ? "bt" : "basic");
  if (!backtracks_) return;
  section.say("  interpolation: cubic\n  alpha={alpha}\n", sufficient_decrease_)
      .say("maxstep={maxstep}, minlambda={minlambda}\n", longest_step_, least_part_)
      .say("maximum iterations={max_it}\n", most_cubic_fits_);
}

}  // namespace krait::detail
