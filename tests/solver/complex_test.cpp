#include <array>
#include <string>
#include <vector>

#include <krait/krait.h>
#include <krait/grid.hpp>

#include "support/full.hpp"

namespace krait::test {
namespace {

using Z = Complex<double>;
using C = Complex<float>;
using Words = std::vector<std::string>;

KRAIT_ON_EACH_BACKEND(ComplexScalars);

TEST(ComplexNumbers, AgreeWithTheStandardLibrarys) {
  Random random(80);
  for (const double scale : {1.0, 1e-200, 1e200}) {
    const Number a(random.real(), random.real());
    const Number b = scale * Number(random.real(), random.real());
    const auto error = [](Z ours, Number theirs) { return abs(ours - theirs) / std::abs(theirs); };
    EXPECT_LT(error(Z(a) + b, a + b), 1e-15);
    EXPECT_LT(error(Z(a) * b, a * b), 1e-15);
    EXPECT_LT(error(Z(a) / b, a / b), 1e-15);
    EXPECT_LT(error(1 / conj(Z(b)), 1.0 / std::conj(b)), 1e-15);
  }
}

TEST_P(ComplexScalars, VectorsConjugateTheSecondOfADotProduct) {
  Random random(81);
  const RowLayout layout(context(), 5000);
  const Full x = Full::random(random, 5000, 1, true);
  const Full y = Full::random(random, 5000, 1, true);
  const Number a(0.5, -2);
  Vector sum = column_of<Z>(layout, x);
  EXPECT_EQ(Number(sum.dot(column_of<Z>(layout, y))), (y.adjoint() * x)(0, 0));
  sum.axpy(a, column_of<Z>(layout, y));
  EXPECT_EQ(distance(full_of(sum), x + (a * y)), 0);
  sum.scale(Z(0, 1e200));
  EXPECT_NEAR(sum.norm() / (x + (a * y)).norm(), 1e200, 1e187);
  EXPECT_NEAR(column_of<C>(layout, x).norm() / x.norm(), 1, 1e-5);
}

TEST_P(ComplexScalars, ProductsHoldForEachFormOfMatrix) {
  Random random(82);
  for (const int longest : {3, 40, 900}) {
    Triplets pattern = random_matrix(random, longest == 900 ? 40 : 300, 1000, longest);
    if (longest == 3) pattern = convection_diffusion(20, 0.5);
    Full a = Full::of(pattern);
    for (Number& entry : a.entries) entry *= std::polar(1.0, 3 * random.real());
    const Shape shape(RowLayout(context(), a.height), RowLayout(context(), a.width));
    const Full x = Full::random(random, a.width, 1, true);
    const Full y = Full::random(random, a.height, 1, true);
    const auto matrix = sparse_of<Z>(shape, a);
    EXPECT_LT(distance(applied(matrix, x), a * x), 1e-14);
    EXPECT_LT(distance(applied(sparse_of<C>(shape, a), x), a * x), 1e-5);
    Vector<Z> product(shape.columns);
    matrix.apply_transpose(column_of<Z>(shape.rows, y), product);
    EXPECT_LT(distance(full_of(product), a.transposed() * y), 1e-14);
  }
}

/// A Laplacian with a random phase on each edge, which is Hermitian, plus `shift` times I.
Full magnetic(int side, Number shift, double field = 3) {
  Random random(83);
  Full a = Full::of(convection_diffusion(side, 0));
  for (int j = 0; j < a.width; ++j) {
    a(j, j) += shift;
    for (int i = 0; i < j; ++i)
      a(j, i) = std::conj(a(i, j) *= std::polar(1.0, field * random.real()));
  }
  return a;
}

void expect_solves(const Context& context, const Full& a, const std::string& options) {
  SCOPED_TRACE(options);
  Random random(84);
  const Full b = Full::random(random, a.height, 1, true);
  const FullySolved solved = solve_as<Z>(context, a, b, options + " -ksp_rtol 1e-11");
  EXPECT_TRUE(solved.converged());
  EXPECT_LT(distance(a * solved.x, b), 1e-9);
}

TEST_P(ComplexScalars, EachMethodSolvesWithEachPreconditioner) {
  const Full hermitian = 0.2 * magnetic(6, 1);
  const Full general = 0.2 * magnetic(6, {1, 0.5});
  Random random(85);
  const Full b = Full::random(random, 36, 1, true);
  for (const std::string method :
       {"cg", "minres", "gmres -ksp_gmres_restart 7", "gmres -ksp_gmres_modifiedgramschmidt",
        "gmres -ksp_gmres_basis_precision single", "fgmres", "pgmres -ksp_gmres_restart 9", "bcgs",
        "tfqmr", "richardson", "chebyshev"}) {
    const bool needs_symmetry = method == "cg" || method == "minres";
    const Full& a = needs_symmetry ? hermitian : general;
    Words types{"none",
                "jacobi",
                "pbjacobi -mat_block_size 3",
                "sor",
                "ilu -pc_factor_levels 1",
                "ilu -pc_factor_mat_ordering_type multicolor",
                "bjacobi",
                "ilu -pc_precision single",
                "gamg -pc_gamg_coarse_eq_limit 10",
                "lu",
                "qr"};
    types.insert(types.end(),
                 {needs_symmetry ? "icc" : "asm", needs_symmetry ? "cholesky" : "ilu"});
    for (const std::string& type : types) {
      expect_solves(context(), a, "-ksp_type " + method + " -pc_type " + type);
    }
    const FullySolved rough = solve_as<C>(context(), a, b, "-pc_type sor -ksp_type " + method);
    EXPECT_LT(distance(a * rough.x, b), 1e-4) << method;
  }
}

TEST_P(ComplexScalars, TakeAsManyIterationsAsTheRealMatrixThatTheyAreSimilarTo) {
  Random random(86);
  const Full real = Full::of(convection_diffusion(12, 0));
  const Full b = Full::random(random, 144, 1, false);
  Full phases(144, 144);
  for (int i = 0; i < 144; ++i) phases(i, i) = std::polar(1.0, 3 * random.real());
  const Full rotated = phases * real * phases.adjoint();
  for (const std::string method : {"cg", "minres", "gmres", "pgmres", "bcgs", "tfqmr"}) {
    const std::string options = "-ksp_rtol 1e-7 -pc_type icc -ksp_type " + method;
    const FullySolved theirs = solve_as<double>(context(), real, b, options);
    const FullySolved ours = solve_as<Z>(context(), rotated, phases * b, options);
    EXPECT_EQ(ours.iterations, theirs.iterations) << method;
    EXPECT_LT(distance(ours.x, phases * theirs.x), 1e-8) << method;
  }
}

TEST_P(ComplexScalars, MultigridStaysHermitianAndFast) {
  const Full a = magnetic(30, 0, 0.05);
  Random random(87);
  const Full b = Full::random(random, 900, 1, true);
  const Full other = Full::random(random, 900, 1, true);
  const LinearSolver cycle(sparse_of<Z>(RowLayout(context(), 900), a),
                           "-ksp_type preonly -pc_type gamg");
  EXPECT_LT(distance(other.adjoint() * applied(cycle, b), applied(cycle, other).adjoint() * b),
            1e-10);

  const Grid line(context(), {300}, 1);
  const Full damped = Full::of(tridiagonal(300)) + (Number(0, 1e-3) * Full::identity(300));
  LinearSolver geometric(sparse_of<Z>(line.layout(), damped),
                         "-pc_type mg -pc_mg_levels 4 -ksp_rtol 1e-10");
  const Full load = Full::random(random, 300, 1, true);
  const FullySolved solved = solve_with(geometric, load);
  EXPECT_LT(distance(damped * solved.x, load), 1e-6);
  EXPECT_LT(solved.iterations, 25);
  EXPECT_LT(solve_as<Z>(context(), a, b, "-ksp_type cg -pc_type gamg -ksp_rtol 1e-8").iterations,
            20);
}

TEST_P(ComplexScalars, SolveASingularSystemAndItsTranspose) {
  Random random(88);
  Full phases(8, 8);
  Full null(8, 1);
  for (int i = 0; i < 8; ++i) null(i, 0) = phases(i, i) = std::polar(1.0, 3 * random.real());
  const Full a = phases * Full::of(free_chain(8)) * phases.adjoint();
  const RowLayout layout(context(), 8);
  const std::array vectors{column_of<Z>(layout, null)};
  LinearSolver solver(sparse_of<Z>(layout, a), "-pc_type none -ksp_rtol 1e-12");
  solver.set_null_space(vectors);
  solver.set_transpose_null_space(vectors);
  const Full b = a * Full::random(random, 8, 1, true);
  EXPECT_LT(distance(a * solve_with(solver, b + null).x, b), 1e-10);

  Vector<Z> x(layout);
  solver.solve_transpose(column_of<Z>(layout, (b + null).adjoint()), x);
  EXPECT_LT(distance(a.transposed() * full_of(x), b.adjoint().transposed()), 1e-10);
}

TEST_P(ComplexScalars, ArriveAsStdComplexOrThroughTheCApi) {
  const int first = 2 * context().rank();
  const std::array offsets{0, 2, 3};
  const std::array columns{first, first + 1, first + 1};
  std::vector<Number> values{{0, 1}, {2, 0}, {1, 1}};
  const std::vector<Number> b{{0, 3}, {-1, 1}};
  const std::vector<Number> expected{1, {0, 1}};
  std::vector<Number> x(2);
  const RowLayout layout = RowLayout::from_local_size(context(), 2);
  LinearSolver(CsrMatrix<Z>::from_csr(layout, offsets, columns, as_complex(values)),
               "-ksp_type preonly")
      .solve(as_complex(b), as_complex(x));
  EXPECT_EQ(x, expected);

  x = {0, 0};
  krait_context* handle = nullptr;
  krait_matrix* matrix = nullptr;
  krait_solver* solver = nullptr;
  krait_result result{};
  const krait_csr csr{2,
                      3,
                      offsets.data(),
                      columns.data(),
                      values.data(),
                      KRAIT_INT32,
                      KRAIT_COMPLEX_DOUBLE,
                      KRAIT_HOST,
                      0};
  ASSERT_EQ(krait_context_create(with_device("").c_str(), &handle), KRAIT_OK);
  EXPECT_EQ(krait_matrix_from_csr(handle, &csr, &matrix), KRAIT_OK);
  EXPECT_EQ(krait_solver_create(matrix, "-ksp_type preonly", nullptr, &solver), KRAIT_OK);
  EXPECT_EQ(krait_solver_solve(solver, b.data(), x.data(), KRAIT_HOST, &result), KRAIT_OK);
  EXPECT_EQ(x, expected);
  krait_solver_destroy(solver);
  krait_matrix_destroy(matrix);
  EXPECT_EQ(krait_context_destroy(handle), KRAIT_OK);
}

TEST_P(ComplexScalars, CgTakesASymmetricMatrixThatIsNotHermitian) {
  Random random(89);
  const Full a = Full::of(convection_diffusion(12, 0)) + (Number(0, 0.5) * Full::identity(144));
  const Full x = Full::random(random, 144, 1, true);
  for (const std::string preconditioner : {"none", "jacobi", "sor", "ilu"}) {
    const std::string options = "-ksp_type cg -ksp_cg_type symmetric -pc_type " + preconditioner;
    const FullySolved solved = solve_as<Z>(context(), a, a * x, options + " -ksp_rtol 1e-10");
    EXPECT_TRUE(solved.converged()) << preconditioner;
    EXPECT_LT(distance(solved.x, x), 1e-8) << preconditioner;
    EXPECT_LT(distance(solve_as<C>(context(), a, a * x, options).x, x), 1e-3) << preconditioner;
  }
}

// Three wavelengths across a slightly absorbing cube.
TEST_P(ComplexScalars, AutoFollowsMultigridWithSymmetricCgForWavesInSpace) {
  constexpr int side = 21;
  constexpr int rows = side * side * side;
  constexpr double shift = 0.8;
  constexpr double absorption = 0.02;
  Triplets a{.height = rows, .width = rows};
  for (int row = 0; row < rows; ++row) {
    a.add(row, row, 6 - shift);
    for (const int step : {1, side, side * side}) {
      if (row / step % side > 0) a.add(row, row - step, -1);
      if (row / step % side < side - 1) a.add(row, row + step, -1);
    }
  }
  std::vector<Z> values;
  values.reserve(a.values.size());
  for (std::size_t p = 0; p < a.values.size(); ++p)
    values.emplace_back(a.values[p], a.rows[p] == a.columns[p] ? absorption : 0);
  CsrMatrix matrix = a.assemble<Z>(context());
  matrix.set_values(Triplets::share<Z>(context(), values));

  const std::vector<double> answer = sines(rows);
  const Vector wanted = vector_of<Z>(matrix.shape().rows, answer);
  Vector b = vector_of<Z>(wanted.layout(), a.times(answer));
  b.axpy(Z(0, absorption), wanted);
  LinearSolver solver(matrix, "-pc_type auto -ksp_rtol 1e-8");
  Vector x = solver.make_vector();
  EXPECT_TRUE(solver.solve(b, x).converged());
  x.axpy(Z(-1), wanted);
  EXPECT_LT(x.norm(), 1e-5 * wanted.norm());
  EXPECT_THAT(solver.describe().at("pc/auto/options"),
              testing::HasSubstr("-ksp_cg_type symmetric"));
}

}  // namespace
}  // namespace krait::test
