// -pc_type fieldsplit and lsc, and matrices made of blocks.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "support/applications.hpp"
#include "support/full.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(FieldSplits);

constexpr const char* exact_splits = " -fieldsplit_ksp_type preonly -fieldsplit_pc_type lu ";
constexpr const char* saddle =
    "-ksp_type fgmres -pc_type fieldsplit -pc_fieldsplit_detect_saddle_point -fieldsplit_ksp_type "
    "preonly ";

CsrMatrix<double> in_blocks_of(int block_size, const Context& context, const Triplets& a) {
  return a.assemble(context, RowLayout(context, a.height, block_size));
}

/// For b = A s, where s has sines.
int iterations_by(LinearSolver<double>& solver, const Triplets& a) {
  const std::vector<double> b = a.times(sines(a.width));
  Vector x = solver.make_vector();
  solver.configure("-ksp_rtol 1e-8 -ksp_pc_side right");
  const SolveResult result = solver.solve(vector_of(x.layout(), b), x);
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-8);
  return result.iterations;
}

/// Rows `first` up to `last`, all listed by the first rank.
IndexSet range_of(const Context& context, const RowLayout& whole, int first, int last) {
  std::vector<int> rows(context.rank() == 0 ? last - first : 0);
  std::iota(rows.begin(), rows.end(), first);
  return {whole, rows};
}

std::vector<Vector<double>> constant_pressure(const RowLayout& layout, int side) {
  std::vector<double> entries(layout.size());
  std::fill(entries.end() - (side * side), entries.end(), 1);
  return {vector_of(layout, entries)};
}

// The counts are those of PETSc 3.18, with b = A (1, ..., 1).
TEST_P(FieldSplits, TakePetscsIterations) {
  const Triplets a = convection_diffusion(20, 0.5);
  const auto iterations = [&](int block_size, const std::string& options) {
    LinearSolver solver(in_blocks_of(block_size, context(), a),
                        "-ksp_rtol 1e-8 -pc_type " + options);
    Vector x = solver.make_vector();
    return solver.solve(vector_of(x.layout(), a.times(std::vector<double>(400, 1))), x).iterations;
  };
  const std::string relaxed = "fieldsplit -fieldsplit_pc_type jacobi -pc_fieldsplit_type ";
  EXPECT_NEAR(iterations(4, relaxed + "multiplicative"), 61, 1);
  EXPECT_NEAR(iterations(4, relaxed + "symmetric_multiplicative"), 43, 1);
  EXPECT_EQ(iterations(4, relaxed + "additive"), iterations(4, "jacobi -ksp_gmres_one_pass off"));
  for (const auto& [factors, from_a11, from_selfp] :
       {std::tuple("diag", 58, 47), {"lower", 23, 17}, {"upper", 24, 18}, {"full", 23, 17}}) {
    const std::string schur =
        fmt::format("fieldsplit -pc_fieldsplit_type schur -pc_fieldsplit_schur_fact_type {}{}",
                    factors, exact_splits);
    EXPECT_NEAR(iterations(2, schur), from_a11, 1) << factors;
    EXPECT_NEAR(iterations(2, schur + "-pc_fieldsplit_schur_precondition selfp"), from_selfp, 1)
        << factors;
  }
  EXPECT_NEAR(
      iterations(1, "composite -pc_composite_pcs jacobi,jacobi -pc_composite_type multiplicative"),
      33, 1);
  EXPECT_NEAR(iterations(1, "composite -pc_composite_pcs jacobi,none"), 89, 1);
  EXPECT_NEAR(iterations(1, "ksp -ksp_type fgmres -ksp_ksp_max_it 5 -ksp_pc_type jacobi"), 14, 1);
  EXPECT_NEAR(iterations(1, "redundant -redundant_pc_type ilu"), 23, 1);
}

// With exact blocks the preconditioned matrix has a minimal polynomial of degree 1, 2 or 3 (Murphy,
// Golub and Wathen, 2000).
TEST_P(FieldSplits, ExactFactorsNeedThePredictedIterations) {
  for (const bool has_constraints_first : {true, false}) {
    const Triplets a = constrained_membrane(10, has_constraints_first);
    for (const auto& [factors, degree] :
         {std::pair("full", 1), {"lower", 2}, {"upper", 2}, {"diag", 3}}) {
      EXPECT_EQ(iterations_to_solve(
                    context(), a,
                    fmt::format("{} -fieldsplit_0_pc_type lu -fieldsplit_1_ksp_type gmres "
                                "-fieldsplit_1_ksp_rtol 1e-13 -pc_fieldsplit_schur_fact_type {}",
                                saddle, factors)),
                degree);
    }
  }
}

TEST_P(FieldSplits, SolveASaddlePointWithNoMoreOptions) {
  EXPECT_LE(iterations_to_solve(
                context(), constrained_membrane(30, true),
                "-ksp_type fgmres -pc_type fieldsplit -pc_fieldsplit_detect_saddle_point"),
            4);
}

TEST_P(FieldSplits, WorkWithEachScalarAndInSinglePrecision) {
  for_each_scalar([&]<class T>(T) {
    Random random(160);
    const Full a = Full::random(random, 36, 36, is_complex<T>) + (12.0 * Full::identity(36));
    const Full x = Full::random(random, 36, 1, is_complex<T>);
    const std::string schur = "-pc_fieldsplit_type schur -pc_fieldsplit_schur_precondition selfp";
    for (const std::string& type : std::vector<std::string>{
             "fieldsplit -pc_fieldsplit_type symmetric_multiplicative",
             "fieldsplit -pc_precision single", "redundant",
             "fieldsplit -pc_fieldsplit_0_fields 2,0 " + schur,
             "fieldsplit -pc_fieldsplit_0_fields 0,1 -pc_fieldsplit_1_fields 1,2"}) {
      LinearSolver solver(sparse_of<T>(RowLayout(context(), 36, 3), a),
                          "-ksp_type fgmres -pc_type " + type);
      const FullySolved solved = solve_with(solver, a * x);
      EXPECT_LT(distance(solved.x, x), 1e-4) << type;
      EXPECT_LE(solved.iterations, 9) << type;
    }
  });
}

TEST_P(FieldSplits, OneSweepInvertsABlockTriangularMatrix) {
  Random random(161);
  Triplets a{.height = 60, .width = 60};
  for (int i = 0; i < 60; ++i) {
    a.add(i, i, 9);
    for (int j = 0; j < 60; ++j) {
      if (j % 3 <= i % 3 && random.below(6) == 0) a.add(i, j, random.real());
    }
  }
  const auto iterations = [&](const std::string& options) {
    LinearSolver solver(in_blocks_of(3, context(), a),
                        "-pc_type fieldsplit" + (exact_splits + options));
    return iterations_by(solver, a);
  };
  EXPECT_EQ(iterations(""), 1);
  EXPECT_EQ(iterations("-pc_fieldsplit_type additive"), 3);
  EXPECT_EQ(iterations("-pc_fieldsplit_0_fields 2 -pc_fieldsplit_1_fields 0,1"), 2);
  EXPECT_EQ(iterations("-pc_fieldsplit_0_fields 2 -pc_fieldsplit_1_fields 0,1 -pc_fieldsplit_type "
                       "symmetric_multiplicative"),
            1);
  EXPECT_EQ(iterations("-pc_fieldsplit_0_fields 0,1 -fieldsplit_0_pc_type fieldsplit "
                       "-fieldsplit_0_fieldsplit_pc_type lu"),
            1);
}

TEST_P(FieldSplits, TakeNamedIndexSetsAndAMatrixForTheSchurComplement) {
  const int side = 12;
  const Triplets a = stokes_in_a_box(side);
  const int faces = a.height - (side * side);
  const CsrMatrix matrix = a.assemble(context());
  const RowLayout& rows = matrix.shape().rows;
  LinearSolver solver(matrix,
                      "-pc_type fieldsplit -pc_fieldsplit_type schur "
                      "-pc_fieldsplit_schur_fact_type upper -fieldsplit_ksp_type preonly "
                      "-pc_fieldsplit_schur_precondition user -fieldsplit_velocity_pc_type lu "
                      "-fieldsplit_pressure_pc_type jacobi");
  const IndexSet pressures = range_of(context(), rows, faces, a.height);
  solver.set_fields({{"velocity", range_of(context(), rows, 0, faces)}, {"pressure", pressures}});
  const Triplets mass = tridiagonal(side * side, 0, -1, 0);
  solver.sub_solver("fieldsplit_pressure")
      .set_preconditioner_matrix(mass.assemble(context(), pressures.layout()));
  solver.set_null_space(constant_pressure(rows, side));
  EXPECT_LE(iterations_by(solver, a), 14);
  EXPECT_THAT(solver.sub_solver_names(), ElementsAre("fieldsplit_pressure", "fieldsplit_velocity"));

  solver.configure("-fieldsplit_pressure_pc_type lu");  // which the empty block would fail
  Vector x = solver.make_vector();
  EXPECT_LE(solver.solve_transpose(vector_of(rows, a.times(sines(a.width))), x).iterations, 14);
}

TEST_P(FieldSplits, MakeAFieldOfTheRowsLeftOver) {
  const Triplets a = side_by_side({convection_diffusion(5, 1), convection_diffusion(4, 0)});
  LinearSolver solver(
      a.assemble(context()),
      std::string("-pc_type fieldsplit -pc_fieldsplit_type additive") + exact_splits);
  solver.set_fields({{"", range_of(context(), solver.shape().rows, 25, 41)}});
  EXPECT_EQ(iterations_by(solver, a), 1);
}

TEST_P(FieldSplits, FindASaddlePointInAThoughAnotherMatrixIsGiven) {
  const int side = 12;
  const Triplets a = stokes_in_a_box(side);
  Triplets with_mass = a;
  for (int i = a.height - (side * side); i < a.height; ++i) with_mass.add(i, i, -1);
  for (const std::string more :
       {"", "-pc_precision single", "-pc_use_amat", "-ksp_diagonal_scale"}) {
    LinearSolver solver(a.assemble(context()),
                        saddle + more +
                            " -pc_fieldsplit_schur_precondition a11 -pc_fieldsplit_schur_fact_type "
                            "lower -fieldsplit_pc_type lu");
    solver.set_preconditioner_matrix(with_mass.assemble(context()));
    EXPECT_LE(iterations_by(solver, a), 16) << more;
  }
}

TEST_P(FieldSplits, PassANullSpaceToTheBlocksThatHaveIt) {
  const int side = 20;
  const Triplets a = stokes_in_a_box(side);
  for (const std::string complement : {"-pc_fieldsplit_schur_precondition selfp "
                                       "-fieldsplit_1_ksp_type cg -fieldsplit_1_pc_type lu",
                                       "-fieldsplit_1_pc_type lsc -fieldsplit_1_lsc_pc_type lu",
                                       "-fieldsplit_1_pc_type lsc -fieldsplit_1_pc_lsc_scale_diag "
                                       "-fieldsplit_1_lsc_pc_type gamg"}) {
    LinearSolver solver(a.assemble(context()), saddle + complement + " -fieldsplit_0_pc_type lu");
    solver.set_null_space(constant_pressure(solver.shape().rows, side));
    EXPECT_LE(iterations_by(solver, a), 45) << complement;
    EXPECT_EQ(solver.sub_solver("fieldsplit_1").describe().at("ksp/has_null_space"), "true");
    EXPECT_EQ(solver.sub_solver("fieldsplit_0").describe().at("ksp/has_null_space"), "false");
  }
}

TEST_P(FieldSplits, PassOnBlockSizesAndNearNullSpaces) {
  // Its smooth vectors have the rough factors of this scaling, which multigrid can't guess.
  const Triplets plain = convection_diffusion(40, 0);
  const auto factor = [](int row) { return 1 + (9.0 * (row * 7 % 5)); };
  Triplets a{.height = 3 * 1600, .width = 3 * 1600};
  std::vector<std::vector<double>> modes(3, std::vector<double>(a.height));
  for (std::size_t p = 0; p < plain.values.size(); ++p) {
    for (int field = 0; field < 3; ++field) {
      const int row = (3 * plain.rows[p]) + field;
      a.add(row, (3 * plain.columns[p]) + field,
            plain.values[p] * factor(plain.rows[p]) * factor(plain.columns[p]));
      modes[field][row] = 1 / factor(plain.rows[p]);
    }
  }
  CsrMatrix matrix = in_blocks_of(3, context(), a);
  LinearSolver solver(matrix,
                      "-pc_type fieldsplit -pc_fieldsplit_0_fields 0,2 -fieldsplit_pc_type gamg");
  const int without = iterations_by(solver, a);
  const RowLayout& rows = matrix.shape().rows;
  matrix.set_near_null_space(
      std::vector{vector_of(rows, modes[0]), vector_of(rows, modes[1]), vector_of(rows, modes[2])});
  EXPECT_LT(iterations_by(solver, a), 0.7 * without);
  EXPECT_EQ(solver.sub_solver("fieldsplit_0").shape().rows.block_size(), 2);
}

TEST_P(FieldSplits, FollowNewValues) {
  Triplets a = constrained_membrane(10, false);
  for (int i = 100; i < 110; i += 2) a.add(i, i, 0);
  for (const std::string complement :
       {"-pc_fieldsplit_schur_precondition selfp -fieldsplit_1_pc_type lu",
        "-fieldsplit_1_pc_type lsc -fieldsplit_1_lsc_pc_type lu"}) {
    const std::string options = saddle + complement + " -fieldsplit_0_pc_type lu";
    CsrMatrix matrix = a.assemble(context());
    LinearSolver solver(matrix, options);
    iterations_by(solver, a);
    Triplets later = a;
    for (std::size_t p = 0; p < a.values.size(); ++p) later.values[p] *= 1 + (a.rows[p] % 3);
    matrix.set_values(Triplets::share<double>(context(), later.values));
    LinearSolver fresh(later.assemble(context()), options);
    const Full b = Full::of(later) * Full::of(dense({sines(110)})).transposed();
    fresh.configure("-ksp_rtol 1e-8");
    EXPECT_LT(distance(solve_with(solver, b).x, solve_with(fresh, b).x), 1e-12) << complement;
  }
}

TEST_P(FieldSplits, AMatrixOfBlocksMultipliesAsTheyDoAndKnowsItsFields) {
  Random random(162);
  Triplets top = random_dominant_matrix(random, 23, 5);
  const Triplets coupling = random_matrix(random, 9, 23, 6);
  const Triplets bottom = random_dominant_matrix(random, 9, 3);
  CsrMatrix a = top.assemble(context());
  const CsrMatrix c = coupling.assemble(context());
  const CsrMatrix d = bottom.assemble(context());
  CsrMatrix whole = CsrMatrix<double>::from_blocks({{&a, nullptr}, {&c, &d}});
  const IndexSet first = IndexSet::of_block(whole.shape().rows, 0);
  const IndexSet second = IndexSet::of_block(whole.shape().rows, 1);
  LinearSolver solver(whole, std::string("-ksp_type preonly -pc_type fieldsplit") + exact_splits);

  for (int round = 0; round < 2; ++round) {
    std::vector<double> lower = coupling.times(sines(23));
    std::ranges::transform(lower, bottom.times(sines(9, 2)), lower.begin(), std::plus());
    Vector b = whole.make_vector();
    first.scatter(vector_of(a.shape().rows, top.times(sines(23))), b);
    second.scatter(vector_of(d.shape().rows, lower), b);
    Vector x = whole.make_vector();
    EXPECT_LT(solver.solve(b, x).true_residual_norm, 1e-12);
    Vector part = d.make_vector();
    second.gather(x, part);
    EXPECT_THAT(entries_of(part), near(sines(9, 2), 1e-12));

    for (double& value : top.values) value *= -3;
    a.set_values(Triplets::share<double>(context(), top.values));
    whole.set_blocks({{&a, nullptr}, {&c, &d}});
  }
  EXPECT_THAT(error_of([&] { CsrMatrix<double>::from_blocks({{&a, &c}}); }),
              HasSubstr("rows of block (0, 1) has 9 rows where 23"));
  EXPECT_THAT(error_of([&] { CsrMatrix<double>::from_blocks({{&a, nullptr}, {&c, nullptr}}); }),
              HasSubstr("column 1 of the blocks has only zero blocks"));
  EXPECT_THAT(error_of([&] { CsrMatrix<double>::from_blocks({{&a}, {&c, &d}}); }),
              HasSubstr("Give nullptr"));
  EXPECT_THAT(error_of([&] { IndexSet::of_block(whole.shape().rows, 2); }),
              HasSubstr("no block 2"));
}

TEST_P(FieldSplits, NameWhatIsWrong) {
  const Triplets a = convection_diffusion(6, 0);
  const auto error_in = [&](int block_size, const std::string& type) {
    return error_of(
        [&] { LinearSolver(in_blocks_of(block_size, context(), a), "-pc_type " + type).set_up(); });
  };
  EXPECT_THAT(error_in(1, "fieldsplit"), HasSubstr("knows of no fields"));
  EXPECT_THAT(error_in(1, "fieldsplit -pc_fieldsplit_detect_saddle_point"),
              HasSubstr("found no zeros on the diagonal"));
  EXPECT_THAT(error_in(1, "fieldsplit -pc_fieldsplit_block_size 5"),
              HasSubstr("no whole number of blocks of 5"));
  EXPECT_THAT(error_in(3, "fieldsplit -pc_fieldsplit_type schur"),
              HasSubstr("needs 2 splits, but there are 3"));
  EXPECT_THAT(error_in(3, "fieldsplit -pc_fieldsplit_0_fields 0,3"),
              HasSubstr("lists field 3, and the fields are 0 to 2"));
  EXPECT_THAT(error_in(3, "fieldsplit -pc_fieldsplit_0_fields 0.5"), HasSubstr("whole numbers"));
  EXPECT_THAT(error_in(3,
                       "fieldsplit -pc_fieldsplit_0_fields 0,1 -pc_fieldsplit_1_fields 1,2 "
                       "-pc_fieldsplit_type schur"),
              HasSubstr("share no rows"));
  EXPECT_THAT(error_in(2,
                       "fieldsplit -pc_fieldsplit_type schur -pc_fieldsplit_schur_precondition "
                       "self -fieldsplit_1_pc_type jacobi"),
              HasSubstr("selfp or a11"));
  EXPECT_THAT(error_in(1, "lsc"), HasSubstr("only for split 1"));
  EXPECT_THAT(error_in(1, "composite"), HasSubstr("needs -pc_composite_pcs"));
  EXPECT_THAT(error_in(1, "composite -pc_composite_pcs jacobi,ilus"),
              HasSubstr("did you mean ilu?"));

  LinearSolver solver(a.assemble(context()), "-pc_type fieldsplit");
  const IndexSet some = range_of(context(), solver.shape().rows, 0, 5);
  EXPECT_THAT(error_of([&] { solver.set_fields({{"a -b", some}}); }),
              HasSubstr("letters, digits and underscores"));
  EXPECT_THAT(error_of([&] { solver.set_fields({{"u", some}, {"u", some}}); }),
              AllOf(HasSubstr("two fields"), HasSubstr("'u'")));
}

}  // namespace
}  // namespace krait::test
