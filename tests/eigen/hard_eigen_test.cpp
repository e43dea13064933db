// Eigenproblems in which a wrong pair can have a small residual.

#include "eigen/spectra.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

class HardEigen : public BackendTest {
 protected:
  template <class T = double>
  Reals values_of(const Triplets& a, const Triplets& b, const std::string& options) {
    const EigenResult<T> result =
        EigenSolver(a.assemble<T>(context()), b.assemble<T>(context()), options).solve();
    EXPECT_TRUE(result.converged()) << options << ": " << result.warning;
    return real_values(result);
  }

  static Triplets identity(int order) { return diagonal_matrix(Reals(order, 1)); }

  /// S A S, where every other entry of the diagonal S is `unit` and the rest are 1.
  static Triplets in_mixed_units(Triplets a, double unit) {
    for (std::size_t p = 0; p < a.values.size(); ++p)
      a.values[p] *= std::pow(unit, (a.rows[p] % 2) + (a.columns[p] % 2));
    return a;
  }
};
KRAIT_RUN_ON_EACH_BACKEND(HardEigen);

/// Of two unconnected parts, the second turns soft. The old modes are still exact.
TEST_P(HardEigen, OldVectorsHideNoNewLowModes) {
  const Triplets grid = convection_diffusion(24, 0);
  const auto parts = [&](double stiffness) {
    Triplets a = repeated(grid, 2);
    for (std::size_t p = grid.values.size(); p < a.values.size(); ++p) a.values[p] *= stiffness;
    return a.assemble(context());
  };
  std::vector<Vector<double>> old;
  for (const auto& pair :
       EigenSolver(parts(50), "-eps_nev 8 -eps_smallest_real -eps_tol 1e-12").solve().pairs)
    old.push_back(pair.vector);
  const Reals spectrum = grid_spectrum(24, false);
  for (const double stiffness : {0.02, 0.7, 4.8}) {
    Reals both = spectrum;
    for (const double value : spectrum) both.push_back(stiffness * value);
    std::ranges::sort(both);
    for (const std::string type : {"lobpcg", "lobpcg -st_pc_type jacobi", "krylovschur"}) {
      EigenSolver solver(parts(stiffness), "-eps_nev 6 -eps_smallest_real -eps_type " + type);
      solver.set_initial_space(old);
      EXPECT_THAT(real_values(solver.solve()), near(first(6, both), 1e-9)) << type;
    }
  }
}

/// B has the eigenvectors of A, and eigenvalues from -0.2 to 2.2.
TEST_P(HardEigen, APositiveDiagonalDoesNotMakeBSemidefinite) {
  const Triplets b = tridiagonal(400, 0.6, 1, 0.6);
  Reals spectrum = line_spectrum(400, false);
  for (double& value : spectrum) value /= 2.2 - (0.6 * value);
  std::ranges::sort(spectrum);
  EXPECT_THAT(values_of(tridiagonal(400), b, "-eps_nev 4 -eps_smallest_real"),
              near(first(4, spectrum), 1e-3));

  Triplets one_block = identity(400);
  for (const auto& [i, j] : {std::pair(10, 11), {11, 10}}) one_block.add(i, j, 3);
  EXPECT_THAT(values_of(identity(400), one_block, "-eps_smallest_real"), near({-0.5}, 1e-9));
}

TEST_P(HardEigen, TheUnknownsMayHaveMixedUnits) {
  for (const int order : {60, 400}) {
    const Reals lowest = first(4, line_spectrum(order, false));
    for (const std::string way : {"smallest_real", "smallest_real -eps_type lobpcg", "target 0",
                                  "target 0 -eps_non_hermitian"}) {
      const std::string options = "-eps_nev 4 -eps_" + way;
      SCOPED_TRACE(options);
      EXPECT_THAT(values_of(in_mixed_units(tridiagonal(order), 1e-8),
                            in_mixed_units(identity(order), 1e-8), options),
                  near(lowest, 1e-10));
      EXPECT_THAT(values_of<float>(in_mixed_units(tridiagonal(order), 1.0 / 32768),
                                   in_mixed_units(identity(order), 1.0 / 32768), options),
                  near(lowest, 2e-6));
    }
  }
}

TEST_P(HardEigen, VectorsAreInTheGivenUnits) {
  const Triplets a = in_mixed_units(free_chain(150), 1e-3);
  const Triplets b = in_mixed_units(identity(150), 1e-3);
  EigenSolver solver(a.assemble(context()), b.assemble(context()), "-eps_nev 2 -eps_smallest_real");
  const EigenResult<double> result = solver.solve();
  expect_orthonormal_pairs(result, a, b);
  solver.set_deflation_space(std::vector{result.pairs.at(0).vector});
  const Reals spectrum = line_spectrum(150, true);
  EXPECT_THAT(real_values(solver.solve()), near({spectrum[1], spectrum[2]}, 1e-10));
}

TEST_P(HardEigen, ATinyMassIsNotZero) {
  Reals masses(60, 1);
  masses[30] = 1e-7;
  for (const std::string kind : {"", "-eps_non_hermitian"})
    EXPECT_THAT(values_of<float>(tridiagonal(60), diagonal_matrix(masses), kind), near({2e7}, 1e2));
}

TEST_P(HardEigen, AnUnusedUnknownIsAnErrorOrIsIgnored) {
  for (const int order : {50, 400}) {
    Triplets a = tridiagonal(order);
    Triplets b = identity(order);
    a.height = a.width = b.height = b.width = order + 1;
    EXPECT_THAT(error_of([&] { values_of(a, b, "-eps_nev 3 -eps_target 0 -st_type sinvert"); }),
                HasSubstr("null vector in common"));
    EXPECT_THAT(values_of(a, b, "-eps_nev 3 -eps_smallest_real -eps_type lobpcg"),
                near(first(3, line_spectrum(order, false)), 1e-10));
  }
}

/// The eigenvalues are k ± i c, with a large c where k is 40.
TEST_P(HardEigen, ATargetForRealPartsReachesFarFromTheAxis) {
  const auto rotations = [](int count) {
    Triplets a{2 * count, 2 * count};
    for (int k = 0; k < count; ++k) {
      for (const int i : {0, 1}) {
        a.add((2 * k) + i, (2 * k) + i, k);
        a.add((2 * k) + i, (2 * k) + 1 - i, (i == 0 ? 1 : -1) * (k == 40 ? 500 : 0.1));
      }
    }
    return a;
  };
  const std::string options = "-eps_nev 2 -eps_target 40.1 -eps_target_real";
  EXPECT_THAT(values_of(rotations(80), identity(160), options), near({40, 40}, 1e-9));
  EXPECT_THAT(error_of([&] { values_of(rotations(1500), identity(3000), options); }),
              HasSubstr("needs a Hermitian problem or a small one"));
}

TEST_P(HardEigen, APenaltyDoesNotMakeAMatrixHermitian) {
  Triplets a = tridiagonal(202, -1.02, 2, -0.98);
  for (const int end : {0, 201}) a.add(end, end, 1e12);
  const double coupling = std::sqrt(1.02 * 0.98);
  EXPECT_THAT(values_of(a, identity(202), "-eps_smallest_magnitude"),
              near({2 - (coupling * (2 - line_spectrum(200, false)[0]))}, 1e-9));
}

TEST_P(HardEigen, AZeroMatrixHasZeroEigenvalues) {
  const CsrMatrix<double> zero = diagonal_matrix(Reals(150, 0)).assemble(context());
  EXPECT_THAT(real_values(EigenSolver(zero, "-eps_nev 3").solve()), near({0, 0, 0}, 0));
}

}  // namespace
}  // namespace krait::test
