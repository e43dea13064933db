// Random cases for the layers around one solve: sequences of calls, least squares and Newton.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "support/random_cases.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(RandomLayers);

/// This rank's entries of `a` where `pattern` has one, in the order that sparse_of() gives them.
template <class T>
std::vector<T> values_of(const RowLayout& layout, const Full& pattern, const Full& a) {
  std::vector<T> values;
  const auto first = static_cast<int>(layout.first_row());
  for (int i = first; i < first + layout.local_size(); ++i) {
    for (int j = 0; j < a.width; ++j) {
      if (pattern(i, j) != 0.0) values.push_back(narrowed<T>(a(i, j)));
    }
  }
  return values;
}

/// Each of these must throw, and leave the matrix and the solver as they were.
template <class T>
void make_a_bad_call(Random& random, const Context& context, CsrMatrix<T>& matrix,
                     LinearSolver<T>& solver) {
  const RowLayout other(context, matrix.shape().rows.size() + 1);
  const std::vector twins(2, matrix.make_vector(T{1}));
  Vector<T> x = matrix.make_vector();
  const auto call = one_of<std::function<void()>>(
      random,
      {[&] { matrix.set_values(std::vector<T>(matrix.entries() + 1, T{7})); },
       [&] { solver.configure("-ksp_rtol 0.5 -pc_type unheard_of"); },
       [&] { solver.set_tolerances({.relative = 0.5, .absolute = -1}); },
       [&] { solver.set_null_space(twins); }, [&] { solver.set_transpose_null_space(twins); },
       [&] {
         solver.set_preconditioner_matrix(
             sparse_of<T>(other, Full::identity(static_cast<int>(other.size()))));
       },
       [&] { solver.solve(Vector<T>(other), x); }, [&] { solver.solve(x, x); }});
  EXPECT_THROW(call(), Error);
}

/// Returns the reason of the last solve, or "refused".
template <class T>
std::string check_sequence(const Context& context, int number) {
  Random random(number);
  const Full pattern = rounded<T>(random_operator(random, 1 + random.below(2), is_complex<T>));
  const RowLayout layout(context, pattern.height);
  const double tolerance = random_tolerance<T>(random);
  const std::string options = fmt::format(
      "{} {} -ksp_rtol {} -ksp_max_it 200",
      one_of<std::string>(
          random,
          {"-pc_type auto", "-pc_type auto", "-pc_type bjacobi", options_for("preonly", "lu"),
           options_for("preonly", "bjacobi"), options_for("cg", "jacobi"), options_for("cg", "icc"),
           options_for("bcgs", "gamg -pc_gamg_coarse_eq_limit 8"),
           options_for("fgmres", "lu -pc_precision single"), options_for("lsqr", "jacobi")}),
      one_of<std::string>(random, {"", "", "-ksp_reuse_preconditioner", "-ksp_guess_type fischer",
                                   "-ksp_diagonal_scale"}),
      tolerance);
  SCOPED_TRACE(fmt::format("KRAIT_RANDOM_SEED={}: {}", number, options));
  CsrMatrix<T> matrix = sparse_of<T>(layout, pattern);
  LinearSolver solver(matrix, options);

  Full a = pattern;
  std::string ending;
  for (int step = 0; step < 4; ++step) {
    if (random.below(3) > 0) {
      a = pattern;
      const auto change = one_of<double>(random, {1e-4, 1e-2, 0.5});
      for (int i = 0; i < a.height; ++i) a(i, i) *= 1 + (change * random.real());
      scale_at_random(random, a);
      a = rounded<T>(one_of<double>(random, {1, 1, 1, 1, -1, 0, std::nan("")}) * a);
      for (std::size_t p = 0; p < a.entries.size(); ++p) {
        if (pattern.entries[p] == 0.0) a.entries[p] = 0;
      }
      matrix.set_values(values_of<T>(layout, pattern, a));
    }
    if (random.below(2) == 0) make_a_bad_call(random, context, matrix, solver);
    const bool is_transposed = random.below(4) == 0;
    const RandomSystem system{.a = is_transposed ? a.transposed() : a,
                              .b = Full::random(random, a.height, 1, is_complex<T>),
                              .has_null_space = false};
    try {
      const Vector<T> b = column_of<T>(layout, system.b);
      Vector<T> x = matrix.make_vector();
      const SolveResult result = is_transposed ? solver.solve_transpose(b, x) : solver.solve(b, x);
      if (result.converged() && result.reason != LinearReason::converged_rtol_normal)
        expect_solved(system, {result, full_of(x)}, tolerance, epsilon<T>);
      ending = to_string(result.reason);
    } catch (const Error& error) {
      EXPECT_THAT(error.kind(), testing::AnyOf(Error::Kind::zero_pivot, Error::Kind::bad_input))
          << error.what();
      ending = "refused";
    }
  }

  // Whatever came before, a solver that starts afresh from new values must solve these.
  if (options.find("reuse") != std::string::npos) return ending;
  a = Full::identity(a.height);
  matrix.set_values(values_of<T>(layout, pattern, a));
  const Full b = Full::random(random, a.height, 1, is_complex<T>);
  const FullySolved last = solve_with(solver, b);
  EXPECT_TRUE(last.converged()) << last.warning;
  EXPECT_LE(distance(last.x, b), 2 * tolerance);
  return ending;
}

TEST_P(RandomLayers, SequencesOfNewValuesSolvesAndBadCalls) {
  const Endings endings = run_cases(
      context(), 150, [&]<class T>(T, int number) { return check_sequence<T>(context(), number); });
  EXPECT_GE(endings.converged_part(), 0.33) << "failing is too easy a way to pass";
}

/// Each row of a well-conditioned M stands twice, with a weight and opposite errors in b, so the
/// best fit is known. Some rows are empty, and some heavy ones have no error.
template <class T>
std::string check_fit(const Context& context, int number) {
  Random random(number);
  const int n = 1 + random.below(12);
  const Full m = Full::of(random_dominant_matrix(random, n, 4));
  const Full x = Full::random(random, n, 1, is_complex<T>);
  const auto heavy = one_of<double>(random, {1, 1, 1e2, 1e4, 1e8, 1e12, 1e17});
  const auto noise = one_of<double>(random, {0, 1e-4, 1});
  const int empty = random.below(3);
  Full a((2 * n) + empty, n);
  Full errors = Full::random(random, a.height, 1, is_complex<T>);
  for (int i = 0; i < n; ++i) {
    const bool is_heavy = random.below(4) == 0;
    for (int j = 0; j < n; ++j) a(i, j) = a(n + i, j) = (is_heavy ? heavy : 1) * m(i, j);
    errors(i, 0) *= is_heavy ? 0 : noise;
    errors(n + i, 0) = -errors(i, 0);
  }
  a = rounded<T>(a);
  const double tolerance = epsilon<T> > 1e-10 ? 1e-5 : one_of<double>(random, {1e-5, 1e-8});
  const std::string options =
      fmt::format("-ksp_type lsqr -ksp_max_it 500 -ksp_rtol {} -pc_type {}", tolerance,
                  one_of<std::string>(random, {"none", "jacobi", "auto"}));
  SCOPED_TRACE(fmt::format("KRAIT_RANDOM_SEED={}: {}, weight {}", number, options, heavy));

  const Shape shape(RowLayout(context, a.height), RowLayout(context, n));
  LinearSolver solver(sparse_of<T>(shape, a), options);
  Vector<T> found = solver.make_vector();
  try {
    const SolveResult result = solver.solve(column_of<T>(shape.rows, (a * x) + errors), found);
    EXPECT_TRUE(result.converged() || heavy * epsilon<T> > 1e-9) << result.warning;
    if (result.converged()) {
      const bool is_rough = result.warning.find("rounding") != std::string::npos;
      const double allowed = std::max(5000 * tolerance, is_rough ? 10 * heavy * epsilon<T> : 0);
      EXPECT_LT(distance(full_of(found), x), allowed * (1 + (noise / x.norm())));
    }
    return std::string(to_string(result.reason));
  } catch (const Error& error) {
    EXPECT_GT(heavy * epsilon<T>, 1e-9) << error.what();
    return "refused";
  }
}

TEST_P(RandomLayers, LeastSquaresWithEmptyAndHeavyRows) {
  const Endings endings = run_cases(
      context(), 300, [&]<class T>(T, int number) { return check_fit<T>(context(), number); });
  EXPECT_GE(endings.converged_part(), 0.6);
}

/// F = W (M (x - root) + x^3 - root^3), for a diagonal W of any scale and a dominant M. It is
/// monotone, so that root is its only one.
template <class T>
std::string check_newton(const Context& context, int number) {
  Random random(number);
  const int n = 2 + random.below(15);
  Triplets m = tridiagonal(n, random.real(), 3, random.real());
  const std::vector root = random.reals(n);
  const auto heavy = one_of<double>(random, {1, 1e3, 1e6, 1e12, 1e30});
  const auto unit = epsilon<T> > 1e-10 ? 1 : one_of<double>(random, {1, 1, 1e-70});
  std::vector<double> weights(n);
  std::vector<double> guess(n);
  for (int i = 0; i < n; ++i) {
    weights[i] = unit * one_of<double>(random, {1, 1, std::sqrt(heavy), heavy});
    guess[i] = root[i] + (one_of<double>(random, {0.01, 1, 3}) * random.real());
  }
  const auto options = one_of<std::string>(
      random, {"", "-pc_type jacobi", "-pc_type jacobi -ksp_pc_side right", "-snes_ksp_ew",
               "-ksp_type preonly -pc_type lu", "-pc_type auto", "-snes_linesearch_type basic"});
  SCOPED_TRACE(fmt::format("KRAIT_RANDOM_SEED={}: {}, weight {}", number, options, heavy));

  const RowLayout layout(context, n);
  const auto residual = [&](const Vector<T>& at, Vector<T>& out) {
    const std::vector x = entries_of(at);
    std::vector<double> error(n);
    for (int i = 0; i < n; ++i) error[i] = x[i] - root[i];
    std::vector f = m.times(error);
    for (int i = 0; i < n; ++i)
      f[i] = weights[i] * (f[i] + std::pow(x[i], 3) - std::pow(root[i], 3));
    out = vector_of<T>(layout, f);
  };
  const auto jacobian = [&](const Vector<T>& at, CsrMatrix<T>& out) {
    Triplets j = m;
    for (int i = 0; const double x : entries_of(at)) {
      j.add(i, i, 3 * x * x);
      ++i;
    }
    for (std::size_t p = 0; p < j.values.size(); ++p) j.values[p] *= weights[j.rows[p]];
    out = j.assemble<T>(context);
  };
  Vector<T> x = vector_of<T>(layout, guess);
  try {
    const NonlinearResult result =
        NonlinearSolver<T>(m.assemble<T>(context), residual, jacobian, options).solve(x);
    if (result.converged()) {
      EXPECT_THAT(entries_of(x), near(root, epsilon<T> > 1e-10 ? 0.1 : 1e-4));
    }
    return std::string(to_string(result.reason));
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::zero_pivot) << error.what();
    return "refused";
  }
}

TEST_P(RandomLayers, NewtonWithRowsOfAnyScale) {
  const Endings endings = run_cases(context(), 150, [&]<class T>(T, int number) {
    return check_newton<Real<T>>(context(), number);
  });
  EXPECT_GE(endings.converged_part(), 0.9);
}

}  // namespace
}  // namespace krait::test
