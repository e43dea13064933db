#pragma once

#include <optional>
#include <string>
#include <utility>

#include "krylov/method_defaults.hpp"
#include "matrix/constraint_rule.hpp"

namespace krait::detail {

inline constexpr int light_air_reach = 8;
inline constexpr double light_air_drop = 0.01;

/// What the -pc_ options of a solver default to, as MethodDefaults is for the method.
struct PreconditionerDefaults {
  struct Relaxation {
    bool is_l1 = false;  // whether a row's other entries add to its divisor
    bool drops_sign = false;

    bool operator==(const Relaxation&) const = default;
  };

  struct Factors {
    bool matches = false;  // whether rows first move so as to put large entries on the diagonal
    int levels = 0;
    bool shifts = false;
    bool inverts = false;

    bool operator==(const Factors&) const = default;
  };

  struct Multigrid {
    bool is_classical = false;
    bool coarsens_densely = false;  // if it is classical
    bool is_light_air = false;      // with PMIS, a short restriction and sparser levels
    char cycle = 'v';
    int cycles = 1;
    std::optional<int> smoothing_steps = {};
    std::optional<double> strength = {};  // the relative threshold of aggregation
    std::optional<double> l1_floor = {};  // for l1-Jacobi, the least eigenvalue that it aims at
    bool is_plain = false;                // with no smoothing of the interpolation
    bool smooths_by_nodes = false;        // with point-block Jacobi

    bool operator==(const Multigrid&) const = default;
  };

  struct Cpr {
    std::optional<int> pressure_field = {};
    bool is_thorough = false;  // with quasi-IMPES weights and dense classical multigrid
    int relaxations = 0;       // steps of block Jacobi, in place of ILU

    bool operator==(const Cpr&) const = default;
  };

  /// The solver of one split.
  struct Split {
    std::string type = {};
    Multigrid multigrid = {};
    int steps = 0;  // of Chebyshev's iteration; 0 for one application

    bool operator==(const Split&) const = default;
  };

  /// A field split at the constraints.
  struct SaddlePoint {
    bool is_augmented = false;  // in place of a Schur split
    std::string factors = "upper";
    std::string source = "selfp";  // of the complement's preconditioner
    Split primal = {};
    Split complement = {};
    ConstraintRule constraints = {};
    bool ignores_fields = false;  // that the program has given

    bool operator==(const SaddlePoint&) const = default;
  };

  std::string type = {};  // empty for the one that suits the matrix's storage
  bool ignores_second_matrix = false;
  bool is_single = false;  // in precision
  Relaxation relaxation = {};
  Factors factors = {};
  Multigrid multigrid = {};
  Cpr cpr = {};
  std::optional<SaddlePoint> saddle_point = {};
  int block_size = 0;  // of pbilu and cpr; 0 for the layout's

  bool operator==(const PreconditionerDefaults&) const = default;
};

struct SolverDefaults {
  MethodDefaults method = {};
  PreconditionerDefaults preconditioner = {};
  bool updates_as_pays = false;  // whether -ksp_reuse_preconditioner is auto

  bool operator==(const SolverDefaults&) const = default;
};

/// One application of a preconditioner.
inline SolverDefaults preonly(PreconditionerDefaults preconditioner = {}) {
  return {{.type = "preonly"}, std::move(preconditioner)};
}

/// A fixed number of steps of a method, with no convergence test.
inline SolverDefaults smoother(std::string method, int steps, PreconditionerDefaults inner) {
  return {{.type = std::move(method), .norm = Norm::none, .tolerances = {.max_iterations = steps}},
          std::move(inner)};
}

}  // namespace krait::detail
