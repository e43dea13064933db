#pragma once

// How small a true residual has to be: see docs/convergence.md.

#include <algorithm>
#include <cmath>
#include <limits>

#include <krait/convergence.hpp>
#include <krait/types.hpp>

namespace krait::detail {

/// A vector's norm, and its norm with each entry divided by the size of its row of the matrix.
struct ResidualNorms {
  double plain = 0;
  double scaled = 0;
};

/// The loose limit on a norm that the method did not test. `size` is the norm at the start.
KRAIT_HOST_DEVICE inline double far_from(double wanted, double size) {
  return std::clamp(size / 10, 10 * wanted, 1000 * wanted);
}

/// The rounding errors, as a fraction of |b|, beyond which a small computed residual proves
/// nothing. `wanted` is the tolerance as a fraction of |b|. Actual errors are about a quarter of
/// their bound, and ResidualGoal allows rounding 1% of b.
KRAIT_HOST_DEVICE inline double most_rounding(double wanted) {
  return std::clamp(4 * wanted, 0.04, 0.25);
}

/// The limits on the true residual of one solve. At first the residual need only not be far from
/// the tolerance, since a method tests another norm. Once the plain norm has been far, it has to
/// meet the tolerance.
class ResidualGoal {
 public:
  /// The tolerances are relative to `size`.
  KRAIT_HOST_DEVICE ResidualGoal(ResidualNorms size, const Tolerances& tolerances,
                                 bool tests_plain_norm, double epsilon)
      : size_(size),
        epsilon_(epsilon),
        absolute_(tolerances.absolute),
        wanted_{.plain = std::max(tolerances.relative * size.plain, absolute_),
                .scaled = tolerances.relative * size.scaled},
        limit_{.plain = tests_plain_norm ? 2 * wanted_.plain : far_from(wanted_.plain, size.plain),
               .scaled = far_from(wanted_.scaled, size.scaled)} {
    // An absolute tolerance is in the units of b, and so says nothing of scaled rows.
    if (absolute_ > tolerances.relative * size.plain || size.scaled == 0)
      limit_.scaled = std::numeric_limits<double>::infinity();
  }

  /// Raises the limits to what rounding leaves, as long as that is well below b. `terms` are the
  /// norms of |A| |x| + |b| at the present x.
  KRAIT_HOST_DEVICE void allow_for(ResidualNorms terms) {
    rounding_ = ResidualNorms{.plain = std::min(10 * epsilon_ * terms.plain, size_.plain / 100),
                              .scaled = std::min(10 * epsilon_ * terms.scaled, size_.scaled / 100)};
    if (size_.scaled == 0) return;
    // Where the terms of large rows cancel, scaled b is small, though no row is hidden.
    const double backward = 1000 * wanted_.scaled / size_.scaled * terms.scaled;
    cancellation_ = std::min(backward, size_.scaled / 1000);
  }

  /// Call it after a residual that missed the goal.
  KRAIT_HOST_DEVICE void tighten(ResidualNorms residual) {
    if (misses_plain(residual)) limit_.plain = wanted_.plain;
    aims_at_scaled_ = aims_at_scaled_ || (is_only_test(residual) && misses_scaled(residual));
  }

  /// Call it at the end of a solve, which does not fail for a scaled norm that is no longer far.
  KRAIT_HOST_DEVICE void settle() { aims_at_scaled_ = false; }

  KRAIT_HOST_DEVICE bool misses_plain(ResidualNorms residual) const {
    return !(residual.plain <= std::max(limit_.plain, rounding_.plain));
  }

  KRAIT_HOST_DEVICE bool misses_scaled(ResidualNorms residual) const {
    return residual.plain > absolute_ && residual.scaled > scaled_limit(residual);
  }

  KRAIT_HOST_DEVICE bool is_met_by(ResidualNorms residual) const {
    return !misses_plain(residual) && !misses_scaled(residual);
  }

  /// How many times too large the residual is.
  KRAIT_HOST_DEVICE double excess(ResidualNorms residual) const {
    return std::max(residual.plain / std::max(limit_.plain, rounding_.plain),
                    misses_scaled(residual) ? residual.scaled / scaled_limit(residual) : 0);
  }

  /// The larger of the relative norms that miss their limits: by this, iterates are compared.
  KRAIT_HOST_DEVICE double badness(ResidualNorms residual) const {
    return std::max(misses_plain(residual) ? residual.plain / size_.plain : 0,
                    misses_scaled(residual) ? residual.scaled / size_.scaled : 0);
  }

  const ResidualNorms& size() const { return size_; }

  /// The tolerance, in the units of b.
  double tolerance() const { return wanted_.plain; }

 private:
  /// Where large rows hide the others, the plain norm says nothing of those. The scaled norm is
  /// then their only test, and must come close to the tolerance.
  KRAIT_HOST_DEVICE bool is_only_test(ResidualNorms residual) const {
    const double plain_part = (residual.plain / size_.plain) - (10 * epsilon_);
    return std::isfinite(limit_.scaled) && residual.scaled > 1e6 * plain_part * size_.scaled;
  }

  KRAIT_HOST_DEVICE double scaled_limit(ResidualNorms residual) const {
    if (aims_at_scaled_) return std::max(wanted_.scaled, rounding_.scaled);
    const double limit =
        is_only_test(residual) ? 10 * wanted_.scaled : std::max(limit_.scaled, cancellation_);
    return std::max(limit, rounding_.scaled);
  }

  ResidualNorms size_;
  double epsilon_;
  double absolute_;
  ResidualNorms wanted_;
  ResidualNorms limit_;
  ResidualNorms rounding_;
  double cancellation_ = 0;  // the scaled norm that cancellation in b excuses
  bool aims_at_scaled_ = false;
};

}  // namespace krait::detail
