#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <krait/options.hpp>

#include "core/section.hpp"
#include "eigen/small_problems.hpp"
#include "io/viewer.hpp"

namespace krait::detail {

enum class EigenMethod : std::uint8_t { automatic, lobpcg, krylovschur, lapack };

enum class Which : std::uint8_t {
  largest_magnitude,
  smallest_magnitude,
  largest_real,
  smallest_real,
  largest_imaginary,
  smallest_imaginary,
  target_magnitude,
  target_real
};

/// What a residual is measured against: the norms of the matrices, the eigenvalue, or nothing.
enum class Criterion : std::uint8_t { norm, relative, absolute };

std::string_view name_of(EigenMethod method);

/// For a scalar whose epsilon is `rounding`.
inline double default_tolerance(double rounding) { return rounding < 1e-10 ? 1e-8 : 1e-5; }

/// The -eps_ options, and -st_type.
struct EigenSettings {
  /// `rounding` is the epsilon of the scalar.
  EigenSettings(const Runtime& runtime, const Options& options, bool has_real_scalars,
                double rounding);

  /// The more wanted an eigenvalue is, the less this is.
  double key(Eigenvalue value) const;

  bool has_target() const {
    return which == Which::target_magnitude || which == Which::target_real;
  }

  /// Whether the wanted eigenvalues are those nearest to a point, which is then `target`.
  bool wants_nearest() const { return has_target() || which == Which::smallest_magnitude; }

  bool wants_largest() const {
    return which == Which::largest_magnitude || which == Which::largest_real;
  }

  void describe(Section& section) const;

  std::string prefix;
  bool is_real;
  EigenMethod method;
  int wanted;
  int basis_size;  // of Krylov-Schur. This and the next two are 0 if the method is to choose
  int lobpcg_block;
  int krylov_block;
  int max_iterations;
  double tolerance;  // 0 to aim at rounding, and to accept the default
  Criterion criterion;
  std::optional<bool> is_hermitian;  // if the user has said
  std::optional<bool> inverts;       // likewise
  Eigenvalue target;
  Which which = Which::largest_magnitude;
  Viewer monitor;
  Viewer reason;
  Viewer view;
};

}  // namespace krait::detail
