// -pc_type lu and cholesky through KLU, MUMPS and cuDSS.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "precond/direct/libraries.hpp"
#include "support/applications.hpp"
#include "support/cube.hpp"
#include "support/full.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class SparseDirect : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (!IsSkipped() && libraries().empty())
      GTEST_SKIP() << "no sparse direct library is installed";
  }

  static std::vector<std::string> libraries() {
    std::vector<std::string> names;
    if (on_cuda() && !detail::why_no_cudss()) names.emplace_back("cudss");
    if (!detail::why_no_klu()) names.emplace_back("klu");
    if (!detail::why_no_mumps<double>(false)) names.emplace_back("mumps");
    return names;
  }

  /// Options for one solve by each of those types, with each library.
  static std::vector<std::string> solvers(const std::vector<std::string>& types) {
    std::vector<std::string> all;
    for (const std::string& library : libraries()) {
      for (const std::string& type : types) {
        all.push_back("-ksp_type preonly -pc_factor_mat_solver_type " + library + " -pc_type " +
                      type);
      }
    }
    return all;
  }

  /// |x - s| / |s|, for b = A s.
  double error_by(const Triplets& a, const std::string& options) {
    const std::vector<double> exact = sines(a.width);
    Solved solved = solve(context(), a, a.times(exact), options);
    EXPECT_TRUE(solved.converged()) << options;
    EXPECT_EQ(solved.iterations, 1) << options;
    EXPECT_EQ(solved.warning, "") << options;
    for (int i = 0; i < a.width; ++i) solved.x[i] -= exact[i];
    return norm_of(solved.x) / norm_of(exact);
  }
};
KRAIT_RUN_ON_EACH_BACKEND(SparseDirect);

TEST_P(SparseDirect, SolvesMoreRowsThanADenseMatrixCanHave) {
  const Triplets a = convection_diffusion(220, 0);
  for (const char* type : {"lu", "cholesky"})
    EXPECT_LT(error_by(a, options_for("preonly", type)), 1e-11);
}

TEST_P(SparseDirect, SolvesAMatrixWithEnoughFillToBeOrderedTwice) {
  const Triplets a = cube(21);
  for (const std::string& options : solvers({"lu", "cholesky"}))
    EXPECT_LT(error_by(a, options), 1e-12);
}

TEST_P(SparseDirect, SolvesEachKindOfMatrixWithEachScalar) {
  for_each_scalar([&]<class T>(T) {
    Random random(150);
    for (const int order : {1, 2, 60}) {
      Full half = Full::random(random, order, order, is_complex<T>);
      for (Number& entry : half.entries) entry *= random.below(5) == 0 ? 1 : 0;
      Full signs = Full::identity(order);
      for (int i = 0; i < order; i += 2) signs(i, i) = -1;
      const Full x = Full::random(random, order, 1, is_complex<T>);
      const auto expect_solved = [&](const Full& a, const std::string& type) {
        for (const std::string& options : solvers({type})) {
          EXPECT_LT(distance(solve_as<T>(context(), a, a * x, options).x, x), 100 * epsilon<T>)
              << options << ' ' << order;
        }
      };
      expect_solved(half + (20.0 * signs), "lu");
      for (const Full& diagonal : {Full::identity(order), -1.0 * Full::identity(order), signs}) {
        expect_solved(half + half.adjoint() + (30.0 * diagonal), "cholesky");
      }
      expect_solved(half + half.transposed() + (30.0 * signs), "cholesky");
    }
  });
}

TEST_P(SparseDirect, PivotsPastZerosOnTheDiagonal) {
  for (const std::string& options : solvers({"lu", "cholesky"})) {
    for (const bool is_first : {true, false})
      EXPECT_LT(error_by(constrained_membrane(30, is_first), options), 1e-11);
  }
  Random random(151);
  Triplets shuffled = random_dominant_matrix(random, 700, 5);
  for (int& row : shuffled.rows) row = ((row * 11) + 3) % 700;
  for (const std::string& options : solvers({"lu"})) EXPECT_LT(error_by(shuffled, options), 1e-12);
}

TEST_P(SparseDirect, IsNotMisledByTheScaleOfRowsOrColumns) {
  for (const std::string& options : solvers({"lu"})) {
    Triplets a = convection_diffusion(20, 0.5);
    for (std::size_t p = 0; p < a.values.size(); ++p)
      a.values[p] *= std::pow(10, ((a.rows[p] % 7) * 4) - 20);
    a.add(5, 5, 1e30);
    EXPECT_LT(error_by(a, options), 1e-9);

    a = convection_diffusion(20, 0.5);
    for (std::size_t p = 0; p < a.values.size(); ++p)
      a.values[p] *= std::pow(10, ((a.columns[p] % 7) * 3) - 9);
    const std::vector<double> b = sines(400);
    EXPECT_LT(a.relative_residual(b, solve(context(), a, b, options).x), 1e-12) << options;
  }
}

TEST_P(SparseDirect, RefusesASingularMatrixUnlessItIsMeantToBe) {
  Triplets rounded = free_grid(25);
  for (double& value : rounded.values) value *= 0.1;
  for (const Triplets& a :
       {free_grid(25), rounded, side_by_side({free_grid(20), Triplets{1, 1}})}) {
    const std::vector<double> b = a.times(sines(a.width));
    for (const std::string& options : solvers({"lu", "cholesky"})) {
      SCOPED_TRACE(options);
      EXPECT_THAT(error_of([&] { solve(context(), a, b, options); }),
                  AllOf(HasSubstr("singular"), HasSubstr("-pc_factor_shift_type nonzero")));
      if (detail::why_no_mumps<double>(false) && options.find("klu") != std::string::npos) continue;
      for (const char* remedy : {" -pc_factor_shift_type nonzero", " -ksp_constant_null_space"}) {
        EXPECT_LT(a.relative_residual(b, solve(context(), a, b, options + remedy).x), 1e-10)
            << remedy;
      }
    }
  }
}

TEST_P(SparseDirect, CholeskyRefusesAnUnsymmetricMatrix) {
  Triplets a = convection_diffusion(20, 0);
  a.add(300, 17, 0.5);
  EXPECT_THAT(error_of([&] { solve(context(), a, sines(400), "-pc_type cholesky"); }),
              AllOf(HasSubstr("entry (300, 17) is not entry (17, 300)"), HasSubstr("-pc_type lu")));
}

TEST_P(SparseDirect, RepeatsOnlyTheNumericFactorisationForNewValues) {
  for (const std::string& options : solvers({"lu", "cholesky"})) {
    const Context logged(with_device("-log_collect"));
    const Triplets a = convection_diffusion(20, 0);
    CsrMatrix matrix = a.assemble(logged);
    LinearSolver solver(matrix, options);
    const Vector b = vector_of(matrix.shape().rows, a.times(sines(400)));
    Vector x = matrix.make_vector();
    for (const double factor : {1.0, 0.5, 0.25}) {
      solver.solve(b, x);
      EXPECT_THAT(entries_of(x), near(sines(400, factor), 1e-12));
      for (double& value : matrix.update_values()) value *= 2;
    }
    auto events = events_in(from_first_rank(logged, profile_report(logged)), "Main Stage");
    EXPECT_EQ(events["MatLUFactorSym"].count + events["MatCholFctrSym"].count, 1) << options;
    EXPECT_EQ(events["MatLUFactorNum"].count + events["MatCholFctrNum"].count, 3) << options;
    EXPECT_EQ(events["MUMPS_on_CPU"].count > 0,
              on_cuda() && options.find("mumps") != std::string::npos);
    EXPECT_EQ(events["KLU_on_CPU"].count > 0,
              on_cuda() && options.find("klu") != std::string::npos);
  }
}

TEST_P(SparseDirect, ANewViscosityAddsLittleFill) {
  if (libraries().back() != "mumps") GTEST_SKIP() << "only MUMPS puts pivots off";
  constexpr int side = 20;
  Triplets a = stokes_in_a_box(side);
  a.add(a.height - 1, a.height - 1, -1);  // which fixes the pressure's constant
  Triplets thick = a;
  const int velocities = a.height - (side * side);
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (std::max(a.rows[p], a.columns[p]) < velocities) thick.values[p] *= 1e6;
  }
  for (const std::string type : {"lu", "cholesky"}) {
    CsrMatrix matrix = a.assemble(context());
    LinearSolver solver(matrix, "-pc_factor_mat_solver_type mumps -pc_type " + type);
    const auto entries_in_factors = [&] {
      return std::stod(from_first_rank(context(), solver.describe().at("pc/entries")));
    };
    const double first = entries_in_factors();
    matrix.set_values(Triplets::share<double>(context(), thick.values));
    EXPECT_LT(entries_in_factors(), 2 * first) << type;
  }
}

TEST_P(SparseDirect, FollowsValuesThatNeedOtherPivots) {
  const Triplets definite = tridiagonal(400, -1, 4, -1);
  const Triplets hollow = tridiagonal(400, -1, 0, -1);
  for (const std::string& options : solvers({"lu", "cholesky"})) {
    CsrMatrix matrix = definite.assemble(context());
    LinearSolver solver(matrix, options);
    Vector x = matrix.make_vector();
    for (const Triplets& a : {definite, hollow, definite}) {
      matrix.set_values(Triplets::share<double>(context(), a.values));
      solver.solve(vector_of(x.layout(), a.times(sines(400))), x);
      EXPECT_THAT(entries_of(x), near(sines(400), 1e-10)) << options;
    }
  }
}

TEST_P(SparseDirect, GivesAReasonForEntriesThatAreNotFinite) {
  Triplets a = convection_diffusion(20, 0);
  a.add(3, 3, std::numeric_limits<double>::quiet_NaN());
  for (const std::string& options : solvers({"lu"}))
    EXPECT_EQ(solve(context(), a, sines(400), options).reason, LinearReason::diverged_nanorinf);
}

auto is_sparse_library() { return testing::ContainsRegex("^(KLU|MUMPS|cuDSS)"); }

TEST_P(SparseDirect, RefinesFactorsInSinglePrecision) {
  const Triplets a = convection_diffusion(30, 0.5);
  const std::string options = "-ksp_type richardson -pc_type lu -pc_precision single";
  const Solved solved = solve(context(), a, a.times(sines(900)), options);
  EXPECT_THAT(solved.x, near(sines(900), 1e-13));
  EXPECT_EQ(solved.warning, "");
  const Description description = description_of(context(), a, options);
  EXPECT_THAT(description.at("pc/library"), is_sparse_library());
  EXPECT_EQ(description.at("pc/precision"), "single");
}

TEST_P(SparseDirect, ServesAsACoarseSolverAndABlockSolver) {
  const std::string coarse =
      "-ksp_type cg -pc_type gamg -pc_mg_levels 2 -mg_coarse_ksp_type preonly -mg_coarse_pc_type "
      "cholesky ";
  const Triplets singular = free_grid(140);
  EXPECT_LE(iterations_to_solve(context(), singular, coarse + "-ksp_constant_null_space"), 15);
  EXPECT_THAT(description_of(context(), singular, coarse).at("pc/level/0/pc/library"),
              is_sparse_library());
  EXPECT_LE(
      iterations_to_solve(context(), convection_diffusion(40, 0.5), "-pc_type asm -sub_pc_type lu"),
      context().ranks() == 1 ? 1 : 25);
}

TEST_P(SparseDirect, SaysWhichLibraryDidTheWork) {
  const Triplets a = convection_diffusion(20, 0);
  const bool is_shared = context().ranks() > 1 && !detail::why_no_mumps<double>(true);
  const std::string first = is_shared ? "mumps" : libraries().front();
  const auto lu_with = [&](const std::string& options) {
    return description_of(context(), a, "-pc_type lu " + options);
  };
  const Description usual = lu_with("");
  EXPECT_THAT(detail::lower_case(usual.at("pc/library")), testing::StartsWith(first));
  EXPECT_EQ(usual.at("pc/leaves_gpu"), on_cuda() && first != "cudss" ? "true" : "false");
  EXPECT_EQ(lu_with("-pc_factor_mat_solver_type dense").at("pc/library"), "dense");
  EXPECT_EQ(lu_with("-pc_factor_invert").at("pc/is_inverted"), "true");
  EXPECT_THAT(solve(context(), a, sines(400), "-pc_type lu -pc_factor_mat_solver_type superlu_dist")
                  .warning,
              HasSubstr("superlu_dist is not installed"));
}

TEST_P(SparseDirect, SolvesManyRightHandSidesTogether) {
  const Triplets a = constrained_membrane(20, true);
  for (const std::string& options : solvers({"lu -ksp_type gmres", "cholesky -ksp_type gmres"})) {
    LinearSolver solver(a.assemble(context()), options);
    std::vector<Vector<double>> b;
    for (int k = 1; k <= 23; ++k) {
      std::vector<double> exact = sines(a.width);
      exact[k] = k;
      b.push_back(vector_of(solver.shape().rows, a.times(exact)));
    }
    std::vector x(b.size(), solver.make_vector());
    for (int k = 1; const SolveResult& result : solver.solve_many(b, x)) {
      std::vector<double> exact = sines(a.width);
      exact[k] = k;
      EXPECT_EQ(result.iterations, 1) << options;
      EXPECT_THAT(entries_of(x[k++ - 1]), near(exact, 1e-9)) << options;
    }
  }
}

TEST_P(SparseDirect, GivesTheSameBitsEachTimeOnOneRank) {
  if (context().ranks() > 1) GTEST_SKIP() << "MUMPS shares out its work as ranks come free";
  const Triplets a = convection_diffusion(80, 0.5);
  for (const std::string& options : solvers({"lu -mat_cudss_deterministic"})) {
    EXPECT_EQ(solve(context(), a, sines(6400), options).x,
              solve(context(), a, sines(6400), options).x)
        << options;
  }
}

TEST_P(SparseDirect, ColumnsOfVeryDifferentSizesAreNoSingularity) {
  Triplets a = convection_diffusion(30, 0);
  for (std::size_t p = 0; p < a.values.size(); ++p) a.values[p] *= a.columns[p] < 450 ? 1e15 : 1;
  const std::vector<double> b = sines(900);
  for (const std::string& options : solvers({"lu"}))
    EXPECT_LT(a.relative_residual(b, solve(context(), a, b, options).x), 1e-9) << options;
}

TEST_P(SparseDirect, ASmallSingularMatrixKeepsItsGoodRows) {
  if (detail::why_no_mumps<double>(false)) GTEST_SKIP() << "MUMPS is not installed";
  const Triplets a = dense({{0, 1, 0}, {0, 0, 0}, {0, 0, 2}});
  const std::vector<double> b{1, 0, 4};
  const Solved solved =
      solve(context(), a, b, "-ksp_type preonly -pc_type lu -pc_factor_shift_type nonzero");
  EXPECT_LT(a.relative_residual(b, solved.x), 1e-14);
}

}  // namespace
}  // namespace krait::test
