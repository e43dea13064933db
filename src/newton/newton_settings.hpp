#pragma once

#include <functional>
#include <optional>
#include <string>

#include <krait/nonlinear_solver.hpp>
#include <krait/stencil.hpp>

#include "core/destination.hpp"
#include "io/viewer.hpp"
#include "newton/forcing.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// How often something is made anew.
class Lag {
 public:
  Lag(const Options& options, const char* name, const char* what);

  /// Whether it is due in that step of a solve.
  bool is_due(int step, bool was_ever_made) const {
    return !was_ever_made || (steps_ != once && step % steps_ == 0);
  }

 private:
  static constexpr int once = -2;

  int steps_;
};

/// The -snes_ options.
struct NewtonSettings {
  /// `tolerance` is the default of the relative ones.
  NewtonSettings(const RowLayout& layout, const Options& options, double tolerance);

  std::string prefix;
  NonlinearTolerances tolerances;
  std::function<void(int iteration, double norm)> monitor;  // the program's own

  Differentiation differentiation;
  bool is_matrix_free;
  Lag jacobian_lag;
  Lag preconditioner_lag;
  std::optional<Forcing> forcing;
  int coarser_grids;

  bool throws_unless_converged;
  Viewer residuals;
  Viewer reasons;
  Viewer view;
  std::optional<Destination> solution_file;
};

void require_sound(const NonlinearTolerances& tolerances);

}  // namespace krait::detail
