// Eigenproblems whose answers are known in closed form.

#include "eigen/spectra.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

class Eigen : public BackendTest {
 protected:
  /// Solves, and checks all that needs no knowledge of the spectrum.
  Reals values_of(const Triplets& a, const std::string& options, const Triplets* b = nullptr) {
    SCOPED_TRACE(options);
    const CsrMatrix<double> matrix = a.assemble(context());
    EigenSolver solver = b != nullptr ? EigenSolver(matrix, b->assemble(context()), options)
                                      : EigenSolver(matrix, options);
    const EigenResult<double> result = solver.solve();
    EXPECT_TRUE(result.converged()) << result.warning;
    expect_orthonormal_pairs(result, a, b != nullptr ? *b : diagonal_matrix(Reals(a.height, 1)));
    return real_values(result);
  }

  static std::vector<std::string> ways_to_the_lowest() {
    return {" -eps_smallest_real", " -eps_smallest_real -eps_type lobpcg",
            " -eps_smallest_real -st_type sinvert", " -eps_smallest_magnitude"};
  }
};
KRAIT_RUN_ON_EACH_BACKEND(Eigen);

TEST_P(Eigen, EachMethodFindsTheDoubleEigenvaluesOfAGrid) {
  const Triplets a = convection_diffusion(20, 0);
  Reals spectrum = grid_spectrum(20, false);
  for (const std::string& way : ways_to_the_lowest())
    EXPECT_THAT(values_of(a, "-eps_nev 9" + way), near(first(9, spectrum), 1e-9));
  for (const std::string type :
       {"krylovschur", "lapack", "krylovschur -eps_krylovschur_blocksize 1"}) {
    EXPECT_THAT(values_of(a, "-eps_nev 9 -eps_smallest_real -eps_type " + type),
                near(first(9, spectrum), 1e-9));
  }
  std::ranges::reverse(spectrum);
  for (const std::string way : {"", " -eps_largest_real -eps_type lobpcg"})
    EXPECT_THAT(values_of(a, "-eps_nev 4" + way), near(first(4, spectrum), 1e-9));
}

TEST_P(Eigen, LobpcgTakesAnyPreconditioner) {
  const Triplets a = convection_diffusion(50, 0);
  for (const std::string type : {"auto", "gamg", "icc", "bjacobi", "sor", "fsai", "jacobi", "none",
                                 "cholesky", "gamg -st_ksp_type cg -st_ksp_max_it 3"}) {
    EXPECT_THAT(values_of(a, "-eps_nev 6 -eps_smallest_real -eps_type lobpcg -st_pc_type " + type),
                near(first(6, grid_spectrum(50, false)), 1e-9));
  }
}

TEST_P(Eigen, FindsEachCopyOfAnEigenvalueOfHighMultiplicity) {
  const Triplets a = repeated(tridiagonal(40), 7);
  const Reals line = line_spectrum(40, false);
  Reals lowest(7, line[0]);
  lowest.insert(lowest.end(), 3, line[1]);
  for (const std::string& way : ways_to_the_lowest())
    EXPECT_THAT(values_of(a, "-eps_nev 10" + way), near(lowest, 1e-9));
  EXPECT_THAT(values_of(a, "-eps_nev 7"), near(Reals(7, line.back()), 1e-9));
  EXPECT_THAT(values_of(diagonal_matrix(Reals(300, 2)), "-eps_nev 5"), near(Reals(5, 2), 1e-12));
}

TEST_P(Eigen, TellsApartACluster) {
  Reals entries{1, 1 + 1e-7, 1 + 2e-7, 1 + 3e-7, 1 + 4e-7};
  for (int k = 0; k < 300; ++k) entries.push_back(1.5 + k);
  for (const std::string& way : ways_to_the_lowest()) {
    EXPECT_THAT(values_of(diagonal_matrix(entries), "-eps_nev 6 -eps_tol 1e-12" + way),
                near(first(6, entries), 1e-10));
  }
}

/// Six unconnected parts stand for the six rigid motions of a body.
TEST_P(Eigen, FindsTheZeroModesOfAFreeBody) {
  const Triplets a = repeated(free_grid(9), 6);
  const Triplets b = diagonal_matrix(Reals(a.height, 0.5));
  Reals lowest(6, 0);
  lowest.insert(lowest.end(), 2, 2 * grid_spectrum(9, true)[1]);
  for (const std::string& way : ways_to_the_lowest())
    EXPECT_THAT(values_of(a, "-eps_nev 8" + way, &b), near(lowest, 1e-9));
}

/// Multigrid on the singular matrix itself would turn each residual into a rigid motion.
TEST_P(Eigen, LobpcgIsAsFastOnAFreeBodyAsOnAFixedOne) {
  Triplets a = repeated(free_grid(40), 3);
  for (double& value : a.values) value *= 1e9 / 7;
  const EigenResult<double> result =
      EigenSolver(a.assemble(context()),
                  "-eps_nev 9 -eps_smallest_real -eps_type lobpcg -eps_max_it 50")
          .solve();
  ASSERT_TRUE(result.converged());
  EXPECT_NEAR(result.pairs[2].value.real(), 0, 1e-3);
  EXPECT_NEAR(result.pairs[8].value.real(), 1e9 / 7 * grid_spectrum(40, true)[1], 1e-2);
}

TEST_P(Eigen, ADeflatedConstantLeavesTheFiedlerVector) {
  const CsrMatrix<double> a = free_chain(150).assemble(context());
  for (const std::string type : {"lobpcg", "krylovschur", "lapack", "auto"}) {
    EigenSolver solver(a, "-eps_smallest_real -eps_type " + type);
    solver.set_deflation_space(std::vector{a.make_vector(3.0)});
    EXPECT_THAT(real_values(solver.solve()), near({line_spectrum(150, true)[1]}, 1e-11)) << type;
  }
}

/// Linear elements, whose mass matrix has the eigenvectors of the stiffness matrix.
TEST_P(Eigen, SolvesAGeneralisedProblem) {
  const Triplets mass = tridiagonal(200, 1.0 / 6, 4.0 / 6, 1.0 / 6);
  Reals spectrum = line_spectrum(200, false);
  for (double& value : spectrum) value /= 1 - (value / 6);
  for (const std::string& way : ways_to_the_lowest()) {
    EXPECT_THAT(values_of(tridiagonal(200), "-eps_nev 5" + way, &mass),
                near(first(5, spectrum), 1e-10));
  }
  EXPECT_THAT(values_of(tridiagonal(200), "-eps_nev 2", &mass),
              near({spectrum[199], spectrum[198]}, 1e-8));
}

/// A chain in which every other point has no mass is one of half as many springs, half as stiff.
TEST_P(Eigen, ASingularMassMatrixLeavesTheFiniteEigenvalues) {
  Reals masses(201);
  for (int i = 1; i < 201; i += 2) masses[i] = 1;
  const Triplets b = diagonal_matrix(masses);
  Reals spectrum = line_spectrum(100, false);
  for (double& value : spectrum) value /= 2;
  for (const std::string& way : ways_to_the_lowest()) {
    EXPECT_THAT(values_of(tridiagonal(201), "-eps_nev 4" + way, &b),
                near(first(4, spectrum), 1e-10));
  }
  EXPECT_THAT(values_of(tridiagonal(201), "-eps_smallest_real -eps_type krylovschur", &b),
              near(first(1, spectrum), 1e-10));

  const CsrMatrix<double> a = tridiagonal(201).assemble(context());
  EXPECT_THAT(error_of([&] { EigenSolver(a, b.assemble(context())).solve(); }),
              HasSubstr("B is singular"));
  const CsrMatrix<double> two_masses =
      Triplets{201, 201, {50, 150}, {50, 150}, {1, 1}}.assemble(context());
  for (const std::string& way : ways_to_the_lowest()) {
    const EigenResult<double> result = EigenSolver(a, two_masses, "-eps_nev 4" + way).solve();
    EXPECT_FALSE(result.converged()) << way;
    EXPECT_THAT(real_values(result), near({1.0 / 51, (1.0 / 51) + (2.0 / 100)}, 1e-10)) << way;
    EXPECT_THAT(result.warning, testing::AllOf(HasSubstr("2 of 4"), HasSubstr("B is singular")));
  }
}

TEST_P(Eigen, ATargetMayBeAnEigenvalue) {
  const Reals spectrum = line_spectrum(301, false);
  for (const std::string target : {"2", "2.0000000000001", "2.000001"}) {
    Reals values = values_of(tridiagonal(301), "-eps_nev 5 -eps_target " + target);
    std::ranges::sort(values);
    EXPECT_THAT(values, near({spectrum.begin() + 148, spectrum.begin() + 153}, 1e-10));
  }
}

/// A deep well far from where the other low modes lie is hidden from an inverse at 0.
TEST_P(Eigen, TheLowestEigenvaluesMayBeNegative) {
  Triplets a = diagonal_matrix({-0.01, 1e-5, 2e-5});
  a.height = a.width = 305;
  for (int i = 3; i < 303; ++i) a.add(i, i, 1e-5 * i * i);
  for (const auto& [i, j] : {std::pair(303, 303), {304, 304}}) a.add(i, j, 1);
  for (const auto& [i, j] : {std::pair(303, 304), {304, 303}}) a.add(i, j, 1.5);
  Triplets well = a;
  well.values[0] = 5;
  for (const std::string way : {"", " -eps_type lobpcg", " -st_type sinvert"}) {
    EXPECT_THAT(values_of(a, "-eps_nev 3 -eps_smallest_real" + way),
                near({-0.5, -0.01, 1e-5}, 1e-9));
    EXPECT_THAT(values_of(well, "-eps_nev 2 -eps_smallest_real" + way), near({-0.5, 1e-5}, 1e-9));
  }
  EXPECT_THAT(values_of(well, "-eps_nev 2 -eps_target 0"), near({1e-5, 2e-5}, 1e-12));
}

/// Against the norms alone, any vector with zeros at the ends would pass.
TEST_P(Eigen, APenaltyOnTheBoundaryHidesNoError) {
  Triplets a = tridiagonal(202);
  for (const int end : {0, 201}) a.add(end, end, 1e30);
  for (const std::string& way : ways_to_the_lowest())
    EXPECT_THAT(values_of(a, "-eps_nev 3" + way), near(first(3, line_spectrum(200, false)), 1e-10));
}

/// The eigenvalues of this Toeplitz matrix are 1 + 2i cos(k pi / 201).
TEST_P(Eigen, ARealMatrixKeepsConjugatesTogether) {
  const Triplets a = tridiagonal(200, -1, 1, 1);
  const EigenResult<double> result =
      EigenSolver(a.assemble(context()), "-eps_nev 3 -eps_largest_imaginary").solve();
  ASSERT_TRUE(result.converged());
  ASSERT_EQ(result.pairs.size(), 4);
  for (int k = 0; k < 4; ++k) {
    const Number value = result.pairs[k].value;
    const int mode = 1 + (k / 2);
    EXPECT_NEAR(value.real(), 1, 1e-8);
    EXPECT_NEAR(value.imag(), (k % 2 == 0 ? 2 : -2) * std::cos(mode * std::numbers::pi / 201),
                1e-8);
    const Full x = vector_of(result.pairs[k]);
    EXPECT_NEAR(x.norm(), 1, 1e-12);
    EXPECT_LT((times(a, x) - (value * x)).norm(), 1e-7);
  }
}

TEST_P(Eigen, NeedsNoStoredMatrix) {
  const CsrMatrix<double> stored = tridiagonal(120).assemble(context());
  const auto a = make_operator(stored.shape(), [&](const auto& x, auto& y) { stored.apply(x, y); });
  const Reals spectrum = line_spectrum(120, false);
  for (const std::string way :
       {"-eps_smallest_real", "-eps_smallest_magnitude", "-eps_target -0.01"}) {
    EXPECT_THAT(real_values(EigenSolver<double>(a, nullptr, "-eps_nev 2 " + way).solve()),
                near(first(2, spectrum), 1e-9))
        << way;
  }

  EigenSolver<double> preconditioned(a, nullptr, "-eps_nev 2 -eps_smallest_real -eps_max_it 25");
  preconditioned.linear_solver().set_preconditioner_matrix(stored);
  preconditioned.linear_solver().configure("-pc_type cholesky");
  EXPECT_THAT(real_values(preconditioned.solve()), near(first(2, spectrum), 1e-9));
}

TEST_P(Eigen, ReturnsThePairsThatHaveConvergedWhenOthersHaveNot) {
  Reals entries{1000};
  for (int k = 0; k < 2000; ++k) entries.push_back(1 + (1e-4 * k));
  const CsrMatrix<double> a = diagonal_matrix(entries).assemble(context());
  for (const std::string way :
       {"-eps_max_it 1", "-eps_largest_real -eps_type lobpcg -eps_max_it 12"}) {
    const EigenResult<double> result = EigenSolver(a, "-eps_nev 3 " + way).solve();
    EXPECT_EQ(result.reason, EigenReason::diverged_its);
    EXPECT_THAT(real_values(result), near({1000}, 1e-8));
    EXPECT_THAT(result.warning, HasSubstr("1 of 3 eigenpairs have converged"));
  }
}

TEST_P(Eigen, FollowsNewValuesAndStartsFromOldVectors) {
  const Triplets grid = convection_diffusion(30, 0);
  CsrMatrix<double> a = grid.assemble(context());
  EigenSolver solver(a, "-eps_nev 3 -eps_smallest_real -eps_type lobpcg");
  const EigenResult<double> before = solver.solve();
  std::vector<Vector<double>> modes;
  modes.reserve(before.pairs.size());
  for (const EigenPair<double>& pair : before.pairs) modes.push_back(pair.vector);
  solver.set_initial_space(modes);
  for (double& value : a.update_values()) value *= 2;
  const EigenResult<double> after = solver.solve();
  EXPECT_LT(after.iterations, before.iterations);
  EXPECT_NEAR(after.pairs.at(2).value.real(), 2 * grid_spectrum(30, false)[2], 1e-10);

  solver.set_initial_space(std::span(modes).subspan(1));  // which lacks the lowest mode
  EXPECT_NEAR(solver.solve().pairs.at(0).value.real(), 2 * grid_spectrum(30, false)[0], 1e-10);
}

TEST_P(Eigen, SaysWhatItDid) {
  const CsrMatrix<double> a = tridiagonal(200).assemble(context());
  EigenSolver solver(a, "-eps_nev 2 -eps_target 1 -eps_monitor -eps_converged_reason -eps_view");
  const std::string output = output_of(context(), [&] { solver.solve(); });
  for (const char* words : {"  1 EPS nconv=", "converged (2 eigenpairs) due to CONVERGED_TOL",
                            "EPS Object", "type: sinvert"})
    EXPECT_THAT(output, HasSubstr(words));
  EXPECT_EQ(solver.describe().at("eps/type"), "krylovschur");
  EXPECT_EQ(solver.describe().at("st/pc/type"), "cholesky");
}

TEST_P(Eigen, BadInputGetsAClearError) {
  const auto error = [&](const Triplets& a, const std::string& options) {
    return error_of([&] { EigenSolver(a.assemble(context()), options).solve(); });
  };
  EXPECT_THAT(error(tridiagonal(9), "-eps_nev 10"), HasSubstr("has only 9 eigenvalues"));
  EXPECT_THAT(error(Triplets{3, 4}, ""), HasSubstr("must be square"));
  EXPECT_THAT(error(tridiagonal(9, NAN), ""), HasSubstr("NaN"));
  EXPECT_THAT(error(tridiagonal(9, 5), "-eps_hermitian"), HasSubstr("A is not"));
  EXPECT_THAT(error(tridiagonal(9, 5), "-eps_smallest_real -eps_type lobpcg"),
              HasSubstr("needs a Hermitian"));
  EXPECT_THAT(error(tridiagonal(9), "-eps_target 1+2i"), HasSubstr("complex scalars"));
  EXPECT_THAT(error(tridiagonal(9), "-eps_target 1x"), HasSubstr("not a number"));
  EXPECT_THAT(error(tridiagonal(9), "-eps_largest_real -eps_smallest_real"),
              HasSubstr("contradict"));
  EXPECT_THAT(error(tridiagonal(9), "-eps_target 1 -eps_largest_real"), HasSubstr("contradict"));
  EXPECT_THAT(values_of(tridiagonal(9), "-eps_nev 9 -eps_smallest_real"),
              near(line_spectrum(9, false), 1e-13));
}

}  // namespace
}  // namespace krait::test
