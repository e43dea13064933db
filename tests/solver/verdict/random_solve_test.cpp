// Random systems, many of them unfair, against the promise that a converged solve is solved.

#include <string>
#include <vector>

#include <fmt/core.h>

#include "support/random_cases.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(RandomSolves);

/// Every pair of a method's variant and a preconditioner comes up in turn.
std::string solver_for(int number, int ranks) {
  std::vector<std::string> methods{"fgmres",
                                   "cg",
                                   "cg -ksp_norm_type unpreconditioned",
                                   "cg -ksp_norm_type natural",
                                   "minres",
                                   "richardson",
                                   "richardson -ksp_norm_type unpreconditioned",
                                   "chebyshev",
                                   "chebyshev -ksp_norm_type unpreconditioned",
                                   "cg -ksp_cg_type symmetric",
                                   "preonly",
                                   "gcr -ksp_gcr_restart 7",
                                   "fcg",
                                   "pipecg",
                                   "pipecg -ksp_norm_type unpreconditioned",
                                   "bicg",
                                   "lsqr"};
  for (const std::string method : {"gmres", "gmres -ksp_gmres_restart 5", "pgmres", "bcgs", "tfqmr",
                                   "bcgsl", "lgmres -ksp_gmres_restart 6"}) {
    methods.insert(methods.end(), {method, method + " -ksp_pc_side right"});
  }
  std::vector<std::string> preconditioners{
      "none",
      "jacobi",
      "pbjacobi",
      "sor",
      "ilu",
      "ilu -pc_factor_shift_type nonzero",
      "ilu -pc_factor_levels 1 -pc_factor_mat_ordering_type multicolor",
      "icc",
      "bjacobi",
      "asm",
      "gamg -pc_gamg_coarse_eq_limit 8",
      "ilu -pc_precision single",
      "jacobi -ksp_diagonal_scale",
      "hypre -pc_hypre_boomeramg_max_coarse_size 4",
      "air -pc_air_coarse_eq_limit 4",
      "fsai",
      "icc -pc_factor_solve_type isai",
      "ilu -pc_factor_nonzeros_along_diagonal -pc_factor_drop_tolerance 1e-3",
      "auto",
      "lu -pc_factor_mat_solver_type mumps",
      "cholesky -pc_factor_mat_solver_type cudss -pc_factor_shift_type nonzero",
      "lu -pc_factor_mat_solver_type cudss",
      "fieldsplit -pc_fieldsplit_block_size 2 -pc_fieldsplit_type schur",
      "composite -pc_composite_pcs jacobi,sor -pc_composite_type multiplicative"};
  if (ranks == 1) {
    preconditioners.insert(preconditioners.end(),
                           {"lu", "lu -pc_factor_shift_type nonzero", "cholesky", "qr"});
  }
  return options_for(methods[number % methods.size()],
                     preconditioners[number / methods.size() % preconditioners.size()]);
}

/// A solve may call x a least-squares solution only if r is orthogonal to A's columns.
void expect_least_squares(const RandomSystem& system, const Full& x) {
  const Full r = system.b - (system.a * x);
  if (system.has_null_space || r.norm() < 0.01 * system.b.norm()) return;
  EXPECT_LT((system.a.adjoint() * r).norm(), 2e-3 * system.a.norm() * r.norm());
}

/// Returns the reason, or "refused".
template <class T>
std::string check_solve(const Context& context, int number) {
  Random random(number);
  const RandomSystem system = random_system<T>(random);
  const double tolerance = random_tolerance<T>(random);
  const std::string options =
      fmt::format("{} -ksp_rtol {} -ksp_max_it 300 -ksp_constant_null_space {}",
                  solver_for(number, context.ranks()), tolerance, system.has_null_space);
  SCOPED_TRACE(fmt::format("KRAIT_RANDOM_SEED={}: {}", number, options));
  try {
    const FullySolved solved = solve_as<T>(context, system.a, system.b, options);
    if (solved.reason == LinearReason::converged_rtol_normal) {
      expect_least_squares(system, solved.x);
    } else if (solved.converged()) {
      expect_solved(system, solved, tolerance, epsilon<T>);
    }
    return std::string(to_string(solved.reason));
  } catch (const Error& error) {
    EXPECT_THAT(error.kind(), testing::AnyOf(Error::Kind::zero_pivot, Error::Kind::bad_input))
        << error.what();
    return "refused";
  }
}

TEST_P(RandomSolves, NoneThatConvergesIsFarFromItsTolerance) {
  const Endings endings =
      run_cases(context(), on_cuda() || context().ranks() > 1 ? 930 : 1900,
                [&]<class T>(T, int number) { return check_solve<T>(context(), number); });
  EXPECT_GE(endings.converged_part(), 0.33) << "failing is too easy a way to pass";
}

}  // namespace
}  // namespace krait::test

#ifdef __SANITIZE_ADDRESS__
/// MUMPS 5.5 loses four bytes in some of its analyses.
extern "C" const char* __lsan_default_suppressions() { return "leak:mumps_ana_driver_"; }
#endif
