#include "newton/forcing.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace krait::detail {

Forcing::Forcing(const Options& options)
    : first_(options.real("-snes_ksp_ew_rtol0", 0.3, "The first linear solve's tolerance",
                          {.least = 0, .most = 0.999})),
      loosest_(options.real("-snes_ksp_ew_rtolmax", 0.9, "The loosest tolerance",
                            {.least = 0, .most = 0.999})),
      factor_(options.real("-snes_ksp_ew_gamma", 1,
                           "The tolerance is gamma (|F| / the last |F|)^alpha",
                           {.least = 0, .most = 1})),
      power_(options.real("-snes_ksp_ew_alpha", std::numbers::phi, "That power",
                          {.least = 1, .most = 2})),
      threshold_(options.real("-snes_ksp_ew_threshold", 0.1,
                              "Above this, the tolerance falls no faster than by that power",
                              {.least = 0, .most = 1})) {}

double Forcing::next(std::span<const double> norms) {
  double tolerance = first_;
  if (norms.size() > 1) {
    tolerance = factor_ * std::pow(norms.back() / norms[norms.size() - 2], power_);
    // One lucky step is no reason to solve much harder.
    const double cautious = factor_ * std::pow(last_, power_);
    if (cautious > threshold_) tolerance = std::max(tolerance, cautious);
  }
  return last_ = std::min(tolerance, loosest_);
}

}  // namespace krait::detail
