// Aggregation for systems of equations: the nodes that it finds, and the filter of its prolongator.

#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "matrix/sparse_product.hpp"
#include "precond/multigrid/nodes.hpp"
#include "precond/multigrid/prolongator_filter.hpp"
#include "precond/multigrid/strength.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(GamgOnSystems);

struct Problem {
  Triplets a;
  std::vector<Reals> modes = {};

  /// Row i becomes what row `rows[i]` was. The rows that are not listed are removed.
  Problem with_rows(const std::vector<int>& rows) const {
    const int count = static_cast<int>(rows.size());
    std::vector<int> place(a.height, -1);
    for (int i = 0; i < count; ++i) place[rows[i]] = i;
    Problem part{{.height = count, .width = count}};
    for (std::size_t p = 0; p < a.values.size(); ++p) {
      if (place[a.rows[p]] >= 0 && place[a.columns[p]] >= 0)
        part.a.add(place[a.rows[p]], place[a.columns[p]], a.values[p]);
    }
    for (const Reals& mode : modes) {
      Reals& kept = part.modes.emplace_back();
      for (const int row : rows) kept.push_back(mode[row]);
    }
    return part;
  }

  Problem bare() const { return {a}; }

  Problem by_component(int components) const {
    std::vector<int> rows;
    for (int c = 0; c < components; ++c) {
      for (int row = c; row < a.height; row += components) rows.push_back(row);
    }
    return with_rows(rows);
  }

  Problem without_one_in(int many) const {
    Random random(7);
    std::vector<int> rows;
    for (int row = 0; row < a.height; ++row) {
      if (random.below(many) > 0) rows.push_back(row);
    }
    return with_rows(rows);
  }

  /// As a program stores it that leaves out the entries that cancel.
  Problem without_zeros() const {
    std::map<std::pair<int, int>, double> sums;
    for (std::size_t p = 0; p < a.values.size(); ++p)
      sums[{a.rows[p], a.columns[p]}] += a.values[p];
    Problem sparser{{.height = a.height, .width = a.width}, modes};
    for (const auto& [place, sum] : sums) {
      if (std::abs(sum) > 1e-12) sparser.a.add(place.first, place.second, sum);
    }
    return sparser;
  }
};

/// The integral over a unit cell of the derivatives, along axes p and q, of two corners' functions.
double cell_integral(int axes, int from, int p, int to, int q) {
  double product = 1;
  for (int axis = 0; axis < axes; ++axis) {
    const int one = (from & (1 << axis)) != 0 ? 1 : -1;
    const int other = (to & (1 << axis)) != 0 ? 1 : -1;
    if (axis == p || axis == q) {
      product *= (axis == p ? one : 0.5) * (axis == q ? other : 0.5);
    } else {
      product *= one == other ? 1.0 / 3 : 1.0 / 6;
    }
  }
  return product;
}

/// Calls visit(corners) for each cell of a grid with those points along its axes.
template <class Visit>
void for_each_cell(const std::vector<int>& points, const Visit& visit) {
  const int all = std::reduce(points.begin(), points.end(), 1, std::multiplies());
  for (int node = 0; node < all; ++node) {
    std::vector<int> corners{node};
    for (int stride = 1; const int count : points) {
      const std::vector<int> lower =
          (node / stride % count) + 1 < count ? corners : std::vector<int>();
      for (const int corner : lower) corners.push_back(corner + stride);
      stride *= count;
    }
    if (corners.size() == 1U << points.size()) visit(corners);
  }
}

/// Elasticity on squares or cubes, with springs at one end. The cells' stiffnesses span `contrast`.
/// They are `stretch` times longer along the first axis, which the modes leave out.
Problem solid(const std::vector<int>& points, double contrast = 3, double stretch = 1) {
  const int d = static_cast<int>(points.size());
  const int nodes = std::reduce(points.begin(), points.end(), 1, std::multiplies());
  Problem body{{.height = d * nodes, .width = d * nodes}};
  const auto integral = [&](int from, int p, int to, int q) {
    return cell_integral(d, from, p, to, q) / (p == 0 ? stretch : 1) / (q == 0 ? stretch : 1);
  };
  Random random(3);
  for_each_cell(points, [&](const std::vector<int>& corners) {
    const double stiffness = std::pow(contrast, random.real() / 2);
    const int size = d << d;
    for (int k = 0; k < size * size; ++k) {
      const auto [i, p, j, q] = std::array{k / size / d, k / size % d, k % size / d, k % d};
      double entry = (1.5 * integral(i, p, j, q)) + integral(i, q, j, p);
      for (int axis = 0; axis < d && p == q; ++axis) entry += integral(i, axis, j, axis);
      body.a.add((d * corners[i]) + p, (d * corners[j]) + q, stiffness * entry);
    }
  });
  for (int row = 0; row < d * nodes / points.back(); ++row) body.a.add(row, row, 1);

  const auto coordinate = [&](int node, int axis) {
    for (int k = 0; k < axis; ++k) node /= points[k];
    return node % points[axis];
  };
  for (int p = 0; p < d; ++p) {
    for (int q = p; q < d; ++q) {
      Reals& mode = body.modes.emplace_back(body.a.height);
      for (int node = 0; node < nodes; ++node) {
        mode[(d * node) + q] = -coordinate(node, p);
        mode[(d * node) + p] = p == q ? 1 : coordinate(node, q);
      }
    }
  }
  return body;
}

struct Cost {
  int iterations;
  double complexity;
  double coarse_rows;  // of all levels, over the finest's

  bool operator==(const Cost&) const = default;
};

template <class T = double>
CsrMatrix<T> matrix_of(const Context& context, const Problem& problem, int block_size = 1) {
  const RowLayout layout(context, problem.a.height, block_size);
  CsrMatrix<T> matrix = problem.a.assemble<T>(context, layout);
  std::vector<Vector<T>> modes;
  modes.reserve(problem.modes.size());
  for (const Reals& mode : problem.modes) modes.push_back(vector_of<T>(layout, mode));
  if (!modes.empty()) matrix.set_near_null_space(modes);
  return matrix;
}

Cost cost_of(const Context& context, const Problem& problem, int block_size = 1,
             const std::string& options = "") {
  const CsrMatrix matrix = matrix_of(context, problem, block_size);
  const Reals b = Random(5).reals(problem.a.height);
  Vector<double> x = matrix.make_vector();
  LinearSolver solver(matrix,
                      "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned "
                      "-pc_gamg_coarse_eq_limit 60 " +
                          options);
  const int iterations = solver.solve(vector_of(x.layout(), b), x).iterations;
  EXPECT_LT(problem.a.relative_residual(b, entries_of(x)), 2e-8);
  const Description description = solver.describe();
  return {iterations, description.number("pc/operator_complexity"),
          description.number("pc/grid_complexity") - 1};
}

void expect_as_good(const Cost& found, const Cost& given) {
  EXPECT_LE(found.iterations, 1.25 * given.iterations);
  EXPECT_LE(found.complexity, 1.15 * given.complexity);
  EXPECT_GT(found.coarse_rows, 0);
}

std::vector<int> strip() { return {12, 70}; }
std::vector<int> bar() { return {6, 7, 22}; }

TEST_P(GamgOnSystems, FindsTheNodesInAnyOrderAndWithUnknownsRemoved) {
  for (const std::vector<int>& points : {strip(), bar()}) {
    const int d = static_cast<int>(points.size());
    const Problem body = solid(points);
    for (const Problem& problem : {body, body.bare()}) {
      const Cost given = cost_of(context(), problem, d);
      for (const Problem& ordered : {problem, problem.by_component(d)}) {
        expect_as_good(cost_of(context(), ordered), given);
        expect_as_good(cost_of(context(), ordered.without_one_in(50)), given);
      }
    }
  }
}

TEST_P(GamgOnSystems, FindsTheNodesOfAUniformMeshThatHasLostItsZeros) {
  for (const std::vector<int>& points : {strip(), bar()}) {
    const int d = static_cast<int>(points.size());
    const Problem body = solid(points, 1).without_zeros();
    for (const Problem& problem : {body, body.bare()}) {
      const Cost given = cost_of(context(), problem, d);
      expect_as_good(cost_of(context(), problem), given);
      expect_as_good(cost_of(context(), problem.by_component(d)), given);
    }
  }
}

TEST_P(GamgOnSystems, FindsTheComponentsOfNodesThatHaveLostOne) {
  const Problem body = solid(bar());
  std::vector<int> rows;
  for (int row = 0; row < body.a.height; ++row) {
    const bool is_on_roller = row % 3 == 0 && row / 3 % bar()[0] == 0;
    if (!is_on_roller) rows.push_back(row);
  }
  const CsrMatrix matrix = matrix_of(context(), body.with_rows(rows).bare());
  const auto found = detail::find_nodes(detail::state_of(matrix), false);
  ASSERT_TRUE(found.translations);
  ASSERT_EQ(found.translations->count, 3);
  for (int c = 0; c < 3; ++c) {
    Reals expected;
    for (const int row : rows) expected.push_back(row % 3 == c ? 1 : 0);
    EXPECT_EQ(entries_of(found.translations->vector(matrix.shape().rows, c)), expected);
  }
}

TEST_P(GamgOnSystems, FoundNodesDoNoHarmOnAStretchedMesh) {
  const Problem sheet = solid({50, 50}, 1, 10).bare();
  EXPECT_LE(cost_of(context(), sheet).iterations,
            cost_of(context(), sheet, 1, "-mat_block_size 1").iterations);
}

TEST_P(GamgOnSystems, CoarsensWithModesWhereThereAreNoNodesToFind) {
  const Problem body = solid(bar(), 1).without_zeros().without_one_in(50);
  for (const char* options : {"", "-mat_block_size 1"}) {
    const Cost cost = cost_of(context(), body, 1, options);
    EXPECT_GT(cost.coarse_rows, 0);
    EXPECT_LT(cost.complexity, 2);
    EXPECT_LE(cost.iterations, 25);
  }
}

TEST_P(GamgOnSystems, FindsTheNodesInsideASplit) {
  const Problem body = solid(bar()).without_one_in(50);
  Problem whole = body;
  for (int k = 0; k < 10; ++k) {
    const int row = whole.a.height++;
    whole.a.add(row, 250 * k, 1);
    whole.a.add(250 * k, row, 1);
  }
  whole.a.width = whole.a.height;
  for (Reals& mode : whole.modes) mode.resize(whole.a.height);
  const CsrMatrix matrix = matrix_of(context(), whole);
  const Reals b = Random(5).reals(whole.a.height);
  Vector<double> x = matrix.make_vector();
  LinearSolver solver(matrix,
                      "-ksp_type fgmres -ksp_rtol 1e-8 -pc_type fieldsplit "
                      "-pc_fieldsplit_detect_saddle_point -pc_fieldsplit_schur_precondition selfp "
                      "-fieldsplit_0_ksp_type preonly -fieldsplit_0_pc_type gamg "
                      "-fieldsplit_1_ksp_type preonly -fieldsplit_1_pc_type jacobi");
  EXPECT_LE(solver.solve(vector_of(x.layout(), b), x).iterations, 50);
  EXPECT_LT(whole.a.relative_residual(b, entries_of(x)), 2e-8);
  const Description split = solver.sub_solver("fieldsplit_0").describe();
  EXPECT_THAT(split.number("pc/operator_complexity"),
              testing::AllOf(testing::Gt(1), testing::Lt(1.6)));
}

/// Each entry of `scalar` becomes that multiple of a block.
Triplets in_blocks(const Triplets& scalar, const std::array<double, 9>& block) {
  Triplets a{.height = 3 * scalar.height, .width = 3 * scalar.height};
  for (std::size_t p = 0; p < scalar.values.size(); ++p) {
    for (int k = 0; k < 9; ++k) {
      a.add((3 * scalar.rows[p]) + (k / 3), (3 * scalar.columns[p]) + (k % 3),
            scalar.values[p] * block[k]);
    }
  }
  return a;
}

TEST_P(GamgOnSystems, TakesNoScalarEquationForASystem) {
  // As in DG, a cell's rows are twins, and only their common constant has little energy.
  const Triplets cells = convection_diffusion(20, 0);
  Triplets broken = in_blocks(cells, {2, 1, 1, 1, 2, 1, 1, 1, 2});
  const Triplets penalty =
      in_blocks(tridiagonal(cells.height, 0, 1, 0), {2, -1, -1, -1, 2, -1, -1, -1, 2});
  for (std::size_t p = 0; p < penalty.values.size(); ++p)
    broken.add(penalty.rows[p], penalty.columns[p], 5 * penalty.values[p]);

  // The couplings between the lines of a strong axis all but cancel.
  Triplets layered{.height = 12 * 12 * 12, .width = 12 * 12 * 12};
  for_each_cell({12, 12, 12}, [&](const std::vector<int>& corners) {
    for (int k = 0; k < 3 * 64; ++k) {
      const auto [axis, i, j] = std::array{k / 64, k / 8 % 8, k % 8};
      layered.add(corners[i], corners[j],
                  (axis == 1 ? 1 : 1e-6) * cell_integral(3, i, axis, j, axis));
    }
  });
  for (int row = 0; row < layered.height; ++row) {
    if (row / 12 % 12 == 0) layered.add(row, row, 1);
  }

  const Triplets uncoupled = in_blocks(cells, {1, 0, 0, 0, 1, 0, 0, 0, 1});
  for (const Triplets& a : {broken, layered, uncoupled})
    EXPECT_EQ(cost_of(context(), {a}), cost_of(context(), {a}, 1, "-mat_block_size 1"));
}

TEST_P(GamgOnSystems, FindsTheNodesInSinglePrecisionToo) {
  const Problem body = solid(bar()).by_component(3).without_one_in(50);
  for (const Problem& problem : {body, body.bare()}) {
    expect_as_good(cost_of(context(), problem, 1, "-pc_precision single"),
                   cost_of(context(), problem));
  }
}

TEST_P(GamgOnSystems, TheFilterThinsTheCoarseLevelsAndCostsFewIterations) {
  const Problem body = solid({9, 9, 20}, 1e6);
  const Cost whole = cost_of(context(), body, 3, "-pc_gamg_prolongator_filter 0");
  const Cost filtered = cost_of(context(), body, 3);
  EXPECT_LT(filtered.complexity - 1, 0.9 * (whole.complexity - 1));
  EXPECT_LE(filtered.iterations, 1.1 * whole.iterations);
}

TEST_P(GamgOnSystems, TheFilterKeepsTheModes) {
  Problem body = solid(bar());
  for (double& value : body.a.values) value /= 20;  // to the size of a Jacobi step
  const CsrMatrix matrix = matrix_of(context(), body, 3);
  const detail::SparseMatrix<double>& a = detail::state_of(matrix);
  const auto graph = detail::strength_graph(a, {3}, {.relative = 0.3, .absolute = 0});
  const auto tentative =
      detail::tentative_prolongator(a.pattern(), 3, a.near_null_space().get(), aggregate(*graph));
  // The filter must keep what any prolongator gives for the modes, and A itself spreads one.
  detail::SparseProduct<double> product(a.pattern(), tentative.matrix->pattern());
  detail::SparseMatrix<double> whole(product.pattern());
  product.multiply(reading(a.values()), reading(tentative.matrix->values()),
                   writing(whole.values()));
  const auto filter = detail::ProlongatorFilter<double>::for_values_of(whole, tentative, 3, 0.3);
  ASSERT_TRUE(filter);
  detail::SparseMatrix<double> filtered(filter->pattern());
  filter->apply(whole, filtered);
  EXPECT_LT(filtered.pattern().total_entries, whole.pattern().total_entries);

  Vector<double> expected = matrix.make_vector();
  Vector<double> actual = matrix.make_vector();
  for (int j = 0; j < 6; ++j) {
    const Vector<double> mode = tentative.coarse_modes->vector(whole.shape().columns, j);
    whole.apply(mode, expected);
    filtered.apply(mode, actual);
    EXPECT_THAT(entries_of(actual), near(entries_of(expected), 1e-10));
  }
}

// The copy in whole blocks must follow each change of the values, at each depth of an update.
TEST_P(GamgOnSystems, RestoresTheZerosThatBlocksHaveLost) {
  Problem whole = solid({6, 7, 24});
  for (std::size_t p = 0, given = whole.a.values.size(); p < given; ++p) {
    const int row = whole.a.rows[p];
    if (row == whole.a.columns[p] || (row + whole.a.columns[p]) % 11 > 0) continue;
    const double size = std::abs(std::exchange(whole.a.values[p], 0));
    whole.a.add(row, row, size);  // which keeps the matrix definite
  }
  Problem sparser = whole.without_zeros();
  ASSERT_LT(sparser.a.values.size(), 9 * 16 * 19 * 70);
  const std::string options = "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8 -ksp_update_depth ";
  const Reals b = Random(5).reals(whole.a.height);
  for (const auto& [block_size, depth] :
       {std::pair(3, "keep"), {1, "coarse_values"}, {3, "afresh"}}) {
    CsrMatrix matrix = matrix_of(context(), sparser, block_size);
    LinearSolver solver(matrix, options + depth + (block_size == 1 ? " -mat_block_size 3" : ""));
    LinearSolver model(matrix_of(context(), whole, 3), options + depth);
    Vector<double> x = matrix.make_vector();
    const int iterations = model.solve(vector_of(x.layout(), b), x).iterations;
    EXPECT_NEAR(solver.solve(vector_of(x.layout(), b), x).iterations, iterations, 1);
    const std::string finest =
        "pc/level/" + std::to_string(std::stoi(solver.describe().at("pc/levels")) - 1);
    EXPECT_EQ(solver.describe().at(finest + "/nonzeros"), std::to_string(9 * 16 * 19 * 70));

    for (double& value : sparser.a.values) value *= 1.25;
    matrix.set_values(Triplets::share<double>(context(), sparser.a.values));
    EXPECT_NEAR(solver.solve(vector_of(x.layout(), b), x).iterations, iterations, 4);
    EXPECT_LT(sparser.a.relative_residual(b, entries_of(x)), 1e-6);
  }
}

TEST_P(GamgOnSystems, NewValuesGoThroughTheSameNodesAndFilter) {
  Problem body = solid(bar()).by_component(3).without_one_in(50);
  CsrMatrix matrix = matrix_of(context(), body);
  const Reals b = Random(5).reals(body.a.height);
  Vector<double> x = matrix.make_vector();
  LinearSolver solver(matrix, "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8");
  const int first = solver.solve(vector_of(x.layout(), b), x).iterations;
  for (double& value : body.a.values) value *= 4;
  matrix.set_values(Triplets::share<double>(context(), body.a.values));
  EXPECT_EQ(solver.solve(vector_of(x.layout(), b), x).iterations, first);
  EXPECT_LT(body.a.relative_residual(b, entries_of(x)), 1e-6);
}

}  // namespace
}  // namespace krait::test
