// Orderings, matching, threshold fill and approximate inverses.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "matrix/sparse_matrix.hpp"
#include "precond/graph_orderings.hpp"
#include "precond/triangular_factor.hpp"
#include "support/applications.hpp"
#include "support/full.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Incomplete);
KRAIT_ON_ONE_RANK_OF_EACH_BACKEND(IncompleteAlone);

double entries_in_factors(const Context& context, const Triplets& a, const std::string& options) {
  return description_of(context, a, options).number("pc/entries");
}

/// Renumbers the rows at random, and the columns alike if `both`.
Triplets shuffled(Random& random, Triplets a, bool both) {
  std::vector<int> numbers(a.height);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (int i = a.height - 1; i > 0; --i) std::swap(numbers[i], numbers[random.below(i + 1)]);
  for (int& row : a.rows) row = numbers[row];
  for (int& column : a.columns) column = both ? numbers[column] : column;
  return a;
}

TEST_P(IncompleteAlone, OrderingsCutTheFillOfACompleteFactorisation) {
  Random random(143);
  const Triplets a =
      shuffled(random, side_by_side({convection_diffusion(24, 0.3), tridiagonal(5)}), true);
  const std::string complete = "-pc_factor_levels 1000 -pc_factor_mat_ordering_type ";
  const double banded = entries_in_factors(context(), a, complete + "rcm");
  EXPECT_LT(banded, 2 * 24 * a.height);
  EXPECT_GT(entries_in_factors(context(), a, complete + "natural"), 1.5 * banded);
  for (const auto& [name, is_built] :
       {std::pair("rcm", 1), {"nd", KRAIT_WITH_METIS}, {"amd", KRAIT_WITH_AMD}}) {
    if (is_built == 0) continue;
    EXPECT_LE(entries_in_factors(context(), a, complete + name),
              name == std::string("rcm") ? banded : 0.75 * banded)
        << name;
    EXPECT_EQ(iterations_to_solve(context(), a, complete + name), 1) << name;
  }
}

TEST_P(IncompleteAlone, TheMatchingHasTheLargestProductOfAllOrders) {
  Random random(144);
  for (int round = 0; round < 60; ++round) {
    const int n = 1 + random.below(6);
    Triplets a = shuffled(random, random_dominant_matrix(random, n, 4), false);
    for (double& value : a.values) value *= std::pow(10, 3 * random.real());
    const Full full = Full::of(a);
    const auto product_of = [&](const std::vector<int>& rows) {
      double product = 1;
      for (int j = 0; j < n; ++j) product *= std::abs(full(rows[j], j));
      return product;
    };
    std::vector<int> rows(n);
    std::iota(rows.begin(), rows.end(), 0);
    double best = product_of(rows);
    while (std::ranges::next_permutation(rows).found) best = std::max(best, product_of(rows));

    const CsrMatrix matrix = a.assemble(context());
    Reals sizes;
    for (const double value : matrix.read_values()) sizes.push_back(std::abs(value));
    const detail::Matching matching =
        detail::match_largest_product(detail::state_of(matrix).pattern(), sizes);
    EXPECT_NEAR(product_of(matching.rows) / best, 1, 1e-12);
    for (int p = 0; p < n * n; ++p) {
      const int i = p / n;
      const int j = p % n;
      const double scaled =
          matching.row_factors[i] * std::abs(full(i, j)) * matching.column_factors[j];
      EXPECT_THAT(scaled, testing::AllOf(testing::Le(1 + 1e-12),
                                         testing::Ge(matching.rows[j] == i ? 1 - 1e-12 : 0)));
    }
  }
}

TEST_P(IncompleteAlone, AMatchingLetsShuffledRowsAndSaddlePointsBeFactored) {
  Random random(145);
  const Triplets p = convection_diffusion(15, 0.3);
  const std::string matched = "-pc_factor_nonzeros_along_diagonal ";
  EXPECT_NEAR(iterations_to_solve(context(), shuffled(random, p, false), matched),
              iterations_to_solve(context(), p, ""), 2);

  Triplets saddle = side_by_side({{.height = 20, .width = 20}, p});
  for (int k = 0; k < 200; ++k) {
    saddle.add(k / 10, 20 + k, 0.1);
    saddle.add(20 + k, k / 10, 0.1);
  }
  const std::string refusal = error_of([&] { description_of(context(), saddle, ""); });
  const std::size_t remedy = refusal.find("-pc_type");
  EXPECT_LE(
      iterations_to_solve(context(), saddle, refusal.substr(remedy, refusal.find(". To") - remedy)),
      8);
  EXPECT_LE(
      iterations_to_solve(context(), saddle, matched + "1e-10 -pc_factor_drop_tolerance 1e-4"), 8);
  EXPECT_THAT(error_of([&] { description_of(context(), dense({{1, 0}, {1, 0}}), matched); }),
              HasSubstr("zero pivot"));
}

TEST_P(Incomplete, ASmallerDropToleranceKeepsMoreWithinTheFillAllowed) {
  const Triplets a = rotated_anisotropy(25);
  for (const std::string factor : {"-pc_type ilu", "-ksp_type cg -pc_type icc"}) {
    const std::string dropping = factor + " -pc_factor_drop_tolerance ";
    EXPECT_EQ(iterations_to_solve(context(), a, dropping + "100"),
              iterations_to_solve(context(), a, factor));
    EXPECT_LT(iterations_to_solve(context(), a, dropping + "1e-4,0.1,50"),
              iterations_to_solve(context(), a, factor));
    if (context().ranks() > 1) continue;
    const double own = entries_in_factors(context(), a, factor);
    EXPECT_LT(entries_in_factors(context(), a, dropping + "1e-2"),
              entries_in_factors(context(), a, dropping + "1e-4"));
    EXPECT_THAT(entries_in_factors(context(), a, dropping + "0 -pc_factor_fill 2"),
                testing::AllOf(testing::Gt(1.8 * own), testing::Le(2 * own)));
    EXPECT_LE(iterations_to_solve(context(), a, dropping + "0 -pc_factor_fill 100"), 2);
  }
}

/// The Laplacian of a directed network, plus 0.01 I. Most links go to the first few nodes.
Triplets network_with_hubs(int nodes) {
  Random random(148);
  Triplets a{.height = nodes, .width = nodes};
  const auto link = [&](int from, int to, double weight) {
    a.add(from, to, -weight);
    a.add(from, from, weight);
  };
  for (int k = 0; k < nodes; ++k) a.add(k, k, 0.01);
  for (int end = 2; end < 2 * nodes; ++end) {
    const int k = end / 2;
    const auto hub = static_cast<int>(k * std::pow(std::abs(random.real()), 3));
    link(k, hub, 1);
    link(hub, k, 0.1);
  }
  return a;
}

TEST_P(IncompleteAlone, TheFillLimitAlsoBoundsTheCandidates) {
  const Triplets a = network_with_hubs(8000);
  const detail::Device& device = detail::device_of(RowLayout(context(), 0));
  EXPECT_LE(iterations_to_solve(context(), a, "-pc_factor_drop_tolerance 1e-4 -pc_factor_fill 20"),
            20);
  EXPECT_LT(device.peak_bytes(Memory::device), 120e6);  // all candidates would take twice that
}

TEST_P(IncompleteAlone, LongRowsAreFactoredAsTheTextbookDoes) {
  Random random(146);
  Triplets arrow = tridiagonal(400, -1, 4, -1);
  for (int i = 1; i < arrow.height; ++i) {
    arrow.add(0, i, 0.002 * random.real());
    arrow.add(i, 0, random.real());
  }
  for (const Triplets& a : {arrow, random_dominant_matrix(random, 200, 150)}) {
    const Reals b = random.reals(a.height);
    EXPECT_THAT(solve(context(), a, b, "-ksp_type preonly").x, near(a.ilu_solve(b), 1e-13));
  }
}

TEST_P(Incomplete, ALargeMatrixMayHaveADenseRowAndColumn) {
  Triplets a = tridiagonal(40'000, -1, 4, -1);
  for (int i = 2; i < a.height; ++i) {
    a.add(0, i, 1e-5);
    a.add(i, 0, 1e-5);
  }
  for (const char* options : {"-pc_type ilu", "-pc_type icc", "-pc_type asm",
                              "-pc_type ilu -pc_factor_drop_tolerance 1e-3"}) {
    EXPECT_LE(iterations_to_solve(context(), a, options), 6) << options;
  }
}

TEST_P(IncompleteAlone, BlocksAreFoundFromThePattern) {
  const Triplets scalar = convection_diffusion(6, 0);
  for (const int size : {1, 2, 3, 4}) {
    Triplets a{.height = size * scalar.height, .width = size * scalar.width};
    for (std::size_t p = 0; p < scalar.values.size(); ++p) {
      for (int k = 0; k < size * size; ++k) {
        a.add((size * scalar.rows[p]) + (k / size), (size * scalar.columns[p]) + (k % size),
              scalar.values[p] * (k % (size + 1) == 0 ? 1 : 0.1));
      }
    }
    const CsrMatrix matrix = a.assemble(context());
    EXPECT_EQ(detail::rows_per_node(matrix.shape().rows,
                                    detail::state_of(matrix).pattern().without_values()),
              size);
    EXPECT_THAT(solve(context(), a, sines(a.height), "-ksp_type preonly").x,
                near(a.ilu_solve(sines(a.height)), 1e-13));
  }
}

TEST_P(Incomplete, ApproximateSolvesBecomeExactWithEnoughSweepsOrLevels) {
  const Reals b = sines(16);
  for (const std::string type : {"ilu", "icc"}) {
    const Triplets a = convection_diffusion(4, type == "ilu" ? 0.4 : 0);
    const std::string once = "-ksp_type preonly -pc_type " + type;
    const Reals exact = solve(context(), a, b, once).x;
    for (const char* way : {"jacobi -pc_factor_solve_sweeps 6", "isai -pc_factor_isai_levels 6",
                            "isai -pc_factor_isai_levels 1 -pc_factor_solve_sweeps 3"}) {
      EXPECT_THAT(solve(context(), a, b, once + " -pc_factor_solve_type " + way).x,
                  near(exact, 1e-14))
          << type << way;
    }
  }
}

TEST_P(Incomplete, VariantsWithNoChainSuitCg) {
  const Triplets a = rotated_anisotropy(30);
  const int by_jacobi = iterations_to_solve(context(), a, options_for("cg", "jacobi"));
  for (const char* preconditioner :
       {"icc -pc_factor_solve_type jacobi", "icc -pc_factor_solve_type isai", "fsai"}) {
    EXPECT_LT(iterations_to_solve(context(), a, options_for("cg", preconditioner)), 0.7 * by_jacobi)
        << preconditioner;
  }
}

TEST_P(Incomplete, FsaiWithAFullPatternIsTheInverse) {
  Random random(147);
  for_each_scalar([&]<class T>(T) {
    const Full root = Full::random(random, 20, 20, is_complex<T>);
    const Full a = (root.adjoint() * root) + Full::identity(20);
    const Full x = Full::random(random, 20, 1, is_complex<T>);
    EXPECT_LT(distance(solve_as<T>(context(), a, a * x,
                                   "-ksp_type preonly -pc_type fsai -pc_fsai_threshold 0")
                           .x,
                       x),
              1000 * epsilon<T>);
  });
}

}  // namespace
}  // namespace krait::test
