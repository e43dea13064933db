// Random systems, many of them unfair, against the promise that a converged solve is solved.
// KRAIT_RANDOM_SOLVES sets their number, and KRAIT_RANDOM_SEED that of the first.

#include <algorithm>
#include <cmath>

#include <iostream>
#include <map>
#include <string>

#include <fmt/core.h>

#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(RandomSolves);

template <class Item>
Item one_of(Random& random, const std::vector<Item>& items) {
  return items[random.below(static_cast<int>(items.size()))];
}

struct RandomSystem {
  Full a;
  Full b;
  bool has_null_space;  // the constants, on both sides, which the solver is told
};

Full random_operator(Random& random, int kind, bool is_complex) {
  const int side = 1 + random.below(7);
  const int order = 1 + random.below(50);
  if (kind == 0) return Full::of(free_grid(side + 1));
  Full a = Full::of(one_of<Triplets>(
      random, {convection_diffusion(side, 0), convection_diffusion(side, 5 * random.real()),
               tridiagonal(order, -1, 2 * random.real(), -1),
               random_dominant_matrix(random, order, 6), random_matrix(random, order, order, 8)}));
  for (int i = 0; i < a.height; ++i)
    a(i, i) += Number(0.1 * random.real(), is_complex && kind == 1 ? random.real() : 0);
  if (kind == 2) a = a.adjoint() * a;
  if (kind == 3) {  // singular, by a repeated row
    for (int j = 0; j < a.width; ++j) a(0, j) = a(a.height - 1, j);
  }
  return a;
}

/// Scales rows, columns or both over some decades, or gives a few rows a penalty.
void scale_at_random(Random& random, Full& a) {
  const int way = random.below(8);
  const auto decades = one_of<double>(random, {1, 3, 6});
  for (int i = 0; i < a.height; ++i) {
    const double factor = std::pow(10, decades * random.real());
    for (int j = 0; j < a.height; ++j) {
      if (way == 0 || way == 2) a(i, j) *= factor;
      if (way == 1 || way == 2) a(j, i) *= factor;
    }
    if (way == 3 && i % 7 == 0) a(i, i) += std::pow(10, 3 * decades);
  }
}

template <class T>
RandomSystem random_system(Random& random) {
  const int kind = random.below(6);
  Full a = random_operator(random, kind, is_complex<T>);
  const bool has_null_space = kind == 0 && random.below(2) == 0;
  if (!has_null_space) scale_at_random(random, a);
  Full b = Full::random(random, a.height, 1, is_complex<T>);
  if (random.below(3) > 0) b = a * b;
  b = one_of<double>(random, {1, 1, 1, 1e-18, 1e12}) * b;
  for (Full* full : {&a, &b}) {
    for (Number& entry : full->entries) entry = Complex<double>(narrowed<T>(entry));
  }
  return {.a = a, .b = b, .has_null_space = has_null_space};
}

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

/// Expects |W (b - A x)| not to be far from the tolerance, where W divides each row by its size or
/// is 1.
void expect_solved(const RandomSystem& system, const Full& x, double tolerance, double epsilon,
                   bool scales_rows) {
  using Long = std::complex<long double>;
  const int n = system.a.height;
  Long mean = 0;
  for (int i = 0; system.has_null_space && i < n; ++i)
    mean += Long(system.b(i, 0)) / static_cast<long double>(n);
  long double residual = 0;
  long double b = 0;
  long double terms = 0;
  for (int i = 0; i < n; ++i) {
    Long r = Long(system.b(i, 0)) - mean;
    long double row = 0;
    long double sum = std::abs(system.b(i, 0));
    for (int j = 0; j < n; ++j) {
      r -= Long(system.a(i, j)) * Long(x(j, 0));
      row += std::abs(system.a(i, j));
      sum += std::abs(Long(system.a(i, j)) * Long(x(j, 0)));
    }
    if (!scales_rows) row = 1;
    if (row == 0) continue;
    residual += std::norm(r / row);
    b += std::norm((Long(system.b(i, 0)) - mean) / row);
    terms += (sum / row) * (sum / row);
  }
  if (b == 0) return;
  const double far = std::clamp(0.1, 10 * tolerance, 1000 * tolerance);
  const auto cancellation = static_cast<double>(std::sqrt(terms / b));
  const double rounding = std::min(15 * epsilon * cancellation, 0.015);
  const double backward = scales_rows ? std::min(1000 * tolerance * cancellation, 1e-3) : 0;
  // Krait measures in working precision, and takes |re| + |im| for the size of an entry.
  EXPECT_LE(std::sqrt(residual / b), 1.5 * std::max({far, rounding, backward}))
      << (scales_rows ? "with scaled rows" : "");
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
  const double tolerance = epsilon<T> > 1e-10 ? one_of<double>(random, {1e-2, 1e-4, 1e-5})
                                              : one_of<double>(random, {1e-3, 1e-5, 1e-8, 1e-12});
  const std::string options =
      fmt::format("{} -ksp_rtol {} -ksp_max_it 300 -ksp_constant_null_space {}",
                  solver_for(number, context.ranks()), tolerance, system.has_null_space);
  SCOPED_TRACE(fmt::format("KRAIT_RANDOM_SEED={}: {}", number, options));
  try {
    const FullySolved solved = solve_as<T>(context, system.a, system.b, options);
    const bool is_direct = options.find(" lu ") != std::string::npos ||
                           options.find(" qr ") != std::string::npos ||
                           options.find("cholesky") != std::string::npos;
    if (solved.reason == LinearReason::converged_rtol_normal) {
      expect_least_squares(system, solved.x);
    } else if (solved.converged() && (solved.reason != LinearReason::converged_its || is_direct)) {
      for (const bool scales_rows : {false, true})
        expect_solved(system, solved.x, tolerance, epsilon<T>, scales_rows);
    }
    return std::string(to_string(solved.reason));
  } catch (const Error& error) {
    EXPECT_THAT(error.kind(), testing::AnyOf(Error::Kind::zero_pivot, Error::Kind::bad_input))
        << error.what();
    return "refused";
  }
}

TEST_P(RandomSolves, NoneThatConvergesIsFarFromItsTolerance) {
  const int first = number_in_environment("KRAIT_RANDOM_SEED", 0);
  const int count =
      number_in_environment("KRAIT_RANDOM_SOLVES", on_cuda() || context().ranks() > 1 ? 930 : 1900);
  std::map<std::string, int> endings;
  for (int number = first; number < first + count; ++number) {
    const int scalar = Random(-number).below(KRAIT_WITH_COMPLEX != 0 ? 4 : 2);
    int place = 0;
    for_each_scalar([&]<class T>(T) {
      if (place++ == scalar) ++endings[check_solve<T>(context(), number)];
    });
  }
  if (context().rank() == 0) std::cout << testing::PrintToString(endings) << '\n';
  EXPECT_GE(endings["CONVERGED_RTOL"] + endings["CONVERGED_ATOL"], count / 3)
      << "failing is too easy a way to pass";
}

}  // namespace
}  // namespace krait::test

#ifdef __SANITIZE_ADDRESS__
/// MUMPS 5.5 loses four bytes in some of its analyses.
extern "C" const char* __lsan_default_suppressions() { return "leak:mumps_ana_driver_"; }
#endif
