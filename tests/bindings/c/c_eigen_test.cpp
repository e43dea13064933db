// <krait/krait_eigen.h>, on tridiagonal matrices with constant diagonals.

#include <krait/krait_eigen.h>

#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "support/c_api.hpp"

namespace krait::test {
namespace {

using testing::Each;
using testing::HasSubstr;

constexpr int order = 60;

double angle_of(int mode) { return mode * std::numbers::pi / (order + 1); }

/// Of the matrix with the diagonals -1, 2, -1. Modes count from 1.
double string_value(int mode) { return 2 - (2 * std::cos(angle_of(mode))); }

int multiply_by(const void* x, void* y, void* matrix) {
  return krait_matrix_apply(static_cast<const krait_matrix*>(matrix), x, y, KRAIT_HOST);
}

class CEigen : public CApiTest {
 protected:
  void TearDown() override {
    CApiTest::TearDown();
    krait_matrix_destroy(shell);
    krait_eigen_solver_destroy(eigen);
  }

  RowLayout layout() { return {context(), order}; }

  template <class T = double>
  krait_matrix* tridiagonal(std::array<T, 3> diagonals, krait_scalar_type type = KRAIT_DOUBLE) {
    std::vector<GlobalIndex> row_indices;
    std::vector<GlobalIndex> column_indices;
    std::vector<T> entries;
    const RowLayout rows = layout();
    for (GlobalIndex row = rows.first_row(); row < rows.first_row() + rows.local_size(); ++row) {
      for (const GlobalIndex column : {row - 1, row, row + 1}) {
        if (column < 0 || column == order) continue;
        row_indices.push_back(row);
        column_indices.push_back(column);
        entries.push_back(diagonals.at(column - row + 1));
      }
    }
    krait_coo coo{};
    coo.rows = rows.local_size();
    coo.entries = std::ssize(entries);
    coo.row_indices = row_indices.data();
    coo.column_indices = column_indices.data();
    coo.values = entries.data();
    coo.index_type = KRAIT_INT64;
    coo.scalar_type = type;
    krait_matrix* made = nullptr;
    EXPECT_EQ(krait_matrix_from_coo(handle, &coo, &made), KRAIT_OK) << krait_error_message();
    return made;
  }

  void make_shell(krait_apply_function apply, void* user) {
    krait_shell given{};
    given.rows = layout().local_size();
    given.apply = apply;
    given.user = user;
    ASSERT_EQ(krait_matrix_from_shell(handle, &given, &shell), KRAIT_OK);
  }

  void make_eigen_solver(const krait_matrix* a, const krait_matrix* b, const char* options) {
    krait_eigen_solver_destroy(eigen);
    ASSERT_EQ(krait_eigen_solver_create(a, b, options, nullptr, &eigen), KRAIT_OK)
        << krait_error_message();
  }

  krait_eigenvalue value_of(int pair) {
    krait_eigenvalue value{};
    EXPECT_EQ(krait_eigen_solver_value(eigen, pair, &value), KRAIT_OK) << krait_error_message();
    return value;
  }

  /// Solves, and returns the real parts.
  std::vector<double> eigenvalues() {
    EXPECT_EQ(krait_eigen_solver_solve(eigen, &found), KRAIT_OK) << krait_error_message();
    std::vector<double> real_parts(found.pairs);
    for (int pair = 0; pair < found.pairs; ++pair) real_parts[pair] = value_of(pair).real;
    return real_parts;
  }

  /// An eigenvector of length 1 of any symmetric one of these matrices.
  Vector<double> string_mode(int mode) {
    std::vector<double> entries(order);
    for (int row = 0; row < order; ++row)
      entries[row] = std::sqrt(2.0 / (order + 1)) * std::sin((row + 1) * angle_of(mode));
    return vector_of(layout(), entries);
  }

  template <class T>
  void expect_largest(std::array<T, 3> diagonals, krait_scalar_type type, double tolerance) {
    krait_matrix* a = tridiagonal(diagonals, type);
    make_eigen_solver(a, nullptr, "-eps_nev 2");
    EXPECT_THAT(eigenvalues(), near({string_value(order), string_value(order - 1)}, tolerance));
    std::vector<T> mode(layout().local_size());
    std::vector<T> product(mode.size());
    ASSERT_EQ(krait_eigen_solver_vector(eigen, 1, mode.data(), nullptr, KRAIT_HOST), KRAIT_OK);
    ASSERT_EQ(krait_matrix_apply(a, mode.data(), product.data(), KRAIT_HOST), KRAIT_OK);
    krait_matrix_destroy(a);
    const auto unit = Vector<T>::wrap(layout(), mode);
    auto residual = Vector<T>::wrap(layout(), product);
    residual.axpy(static_cast<Real<T>>(-string_value(order - 1)), unit);
    EXPECT_NEAR(unit.norm(), 1, tolerance);
    EXPECT_LT(residual.norm(), tolerance);
  }

  krait_matrix* shell = nullptr;
  krait_eigen_solver* eigen = nullptr;
  krait_eigen_result found{};
};

KRAIT_RUN_ON_EACH_BACKEND(CEigen);

TEST_P(CEigen, FindsTheModesOfAStringWithItsMassMatrix) {
  matrix = tridiagonal({-1, 2, -1});
  other = tridiagonal({1, 4, 1});
  make_eigen_solver(matrix, other, "-eps_type krylovschur -eps_nev 3 -eps_target 0");
  krait_matrix_destroy(std::exchange(other, nullptr));
  const auto mass = [](int mode) { return 6 - string_value(mode); };
  const auto exact = [&](int mode) { return string_value(mode) / mass(mode); };
  EXPECT_THAT(eigenvalues(), near({exact(1), exact(2), exact(3)}, 1e-10));
  EXPECT_EQ(found.converged, 1);
  EXPECT_EQ(found.reason, KRAIT_EIGEN_CONVERGED_TOL);
  EXPECT_STREQ(found.reason_name, "CONVERGED_TOL");
  EXPECT_STREQ(found.warning, "");
  EXPECT_EQ(value_of(2).imaginary, 0);
  EXPECT_LE(value_of(2).error, 1e-8);

  for (const krait_memory memory : {KRAIT_HOST, KRAIT_DEVICE}) {
    const Memory side = memory == KRAIT_HOST ? Memory::host : Memory::device;
    Vector<double> mode(layout());
    Vector<double> imaginary(layout(), 9);
    context().synchronize();  // the handle has a stream of its own
    ASSERT_EQ(krait_eigen_solver_vector(eigen, 1, mode.update(side).data(),
                                        imaginary.update(side).data(), memory),
              KRAIT_OK);
    EXPECT_NEAR(std::abs(mode.dot(string_mode(2))), 1 / std::sqrt(mass(2)), 1e-8);
    EXPECT_THAT(entries_of(imaginary), Each(0));
  }

  const char* text = "";
  ASSERT_EQ(krait_eigen_solver_describe(eigen, "st/type", &text), KRAIT_OK);
  EXPECT_STREQ(text, "sinvert");
  ASSERT_EQ(krait_eigen_solver_description(eigen, &text), KRAIT_OK);
  EXPECT_THAT(text, HasSubstr("krylovschur"));
}

TEST_P(CEigen, TakesEachScalar) {
  expect_largest<double>({-1, 2, -1}, KRAIT_DOUBLE, 1e-6);
  expect_largest<float>({-1, 2, -1}, KRAIT_FLOAT, 1e-3);
#if KRAIT_WITH_COMPLEX
  expect_largest<Complex<double>>({{{0, 1}, 2, {0, -1}}}, KRAIT_COMPLEX_DOUBLE, 1e-6);
  expect_largest<Complex<float>>({{{0, 1}, 2, {0, -1}}}, KRAIT_COMPLEX_FLOAT, 1e-3);
#endif
}

TEST_P(CEigen, GivesBothPartsOfAComplexPair) {
  matrix = tridiagonal({-1, 2, 1});
  make_eigen_solver(matrix, nullptr, "-eps_largest_imaginary");
  EXPECT_THAT(eigenvalues(), near({2, 2}, 1e-7));
  const double imaginary = value_of(0).imaginary;
  EXPECT_NEAR(std::abs(imaginary), 2 * std::cos(angle_of(1)), 1e-7);
  EXPECT_EQ(value_of(1).imaginary, -imaginary);

  std::vector<double> u(layout().local_size());
  std::vector<double> v(u.size());
  std::vector<double> product(u.size());
  ASSERT_EQ(krait_eigen_solver_vector(eigen, 0, u.data(), v.data(), KRAIT_HOST), KRAIT_OK);
  ASSERT_EQ(krait_matrix_apply(matrix, u.data(), product.data(), KRAIT_HOST), KRAIT_OK);
  for (std::size_t i = 0; i < u.size(); ++i)
    EXPECT_NEAR(product[i], (2 * u[i]) - (imaginary * v[i]), 1e-7);
  EXPECT_NEAR(std::hypot(Vector<double>::wrap(layout(), u).norm(),
                         Vector<double>::wrap(layout(), v).norm()),
              1, 1e-10);

  EXPECT_EQ(krait_eigen_solver_vector(eigen, 0, u.data(), nullptr, KRAIT_HOST), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("an array for each part"));
  EXPECT_EQ(krait_eigen_solver_vector(eigen, 0, u.data(), u.data(), KRAIT_HOST), KRAIT_BAD_INPUT);
}

TEST_P(CEigen, TakesAShellAndBothSpaces) {
  matrix = tridiagonal({-1, 2, -1});
  make_shell(multiply_by, matrix);
  make_eigen_solver(shell, nullptr,
                    "-eps_type lobpcg -eps_hermitian -eps_smallest_real -eps_max_it 3");
  const Vector<double> first = string_mode(1);
  const Vector<double> second = string_mode(2);
  ASSERT_EQ(krait_eigen_solver_set_deflation_space(eigen, 1, first.read().data(), KRAIT_HOST),
            KRAIT_OK);
  EXPECT_THAT(eigenvalues(), testing::IsEmpty());
  EXPECT_EQ(found.converged, 0);
  EXPECT_EQ(found.reason, KRAIT_EIGEN_DIVERGED_ITS);
  EXPECT_STRNE(found.warning, "");
  ASSERT_EQ(krait_eigen_solver_set_initial_space(eigen, 1, second.read().data(), KRAIT_HOST),
            KRAIT_OK);
  EXPECT_THAT(eigenvalues(), near({string_value(2)}, 1e-12));
}

TEST_P(CEigen, TakesAPreconditionerAndAMonitor) {
  matrix = tridiagonal({-1, 2, -1});
  krait_solver* exact = nullptr;
  ASSERT_EQ(
      krait_solver_create(matrix, "-ksp_type cg -pc_type none -ksp_rtol 1e-10", "exact_", &exact),
      KRAIT_OK);
  make_shell(
      [](const void* from, void* to, void* inverse) -> int {
        krait_result solved;
        return krait_solver_solve(static_cast<krait_solver*>(inverse), from, to, KRAIT_HOST,
                                  &solved);
      },
      exact);
  make_eigen_solver(matrix, nullptr, "-eps_type lobpcg -eps_smallest_real -eps_nev 2");
  ASSERT_EQ(krait_eigen_solver_linear_solver(eigen, &solver), KRAIT_OK);
  ASSERT_EQ(krait_solver_set_preconditioner(solver, shell), KRAIT_OK) << krait_error_message();

  std::vector<double> last;
  const auto keep = [](int, int, int count, const krait_eigenvalue* estimates, void* user) {
    if (count >= 2)
      *static_cast<std::vector<double>*>(user) = {estimates[0].real, estimates[1].real};
    return 0;
  };
  ASSERT_EQ(krait_eigen_solver_set_monitor(eigen, keep, &last), KRAIT_OK);
  EXPECT_THAT(eigenvalues(), near({string_value(1), string_value(2)}, 1e-10));
  EXPECT_THAT(last, near({string_value(1), string_value(2)}, 1e-8));
  EXPECT_EQ(fact_of(solver, "pc/type"), "shell");

  int status = context().rank() == 0 ? 7 : 0;
  const auto fail = [](int, int, int, const krait_eigenvalue*, void* user) {
    return *static_cast<int*>(user);
  };
  ASSERT_EQ(krait_eigen_solver_set_monitor(eigen, fail, &status), KRAIT_OK);
  EXPECT_EQ(krait_eigen_solver_solve(eigen, &found), KRAIT_CALLBACK_FAILED);
  EXPECT_EQ(found.reason, KRAIT_EIGEN_NO_REASON);
  krait_eigenvalue stale;
  EXPECT_EQ(krait_eigen_solver_value(eigen, 0, &stale), KRAIT_BAD_INPUT);
  ASSERT_EQ(krait_eigen_solver_set_monitor(eigen, nullptr, nullptr), KRAIT_OK);
  EXPECT_THAT(eigenvalues(), testing::SizeIs(2));

  krait_eigen_solver_destroy(std::exchange(eigen, nullptr));  // the inner handle stays valid
  EXPECT_EQ(fact_of(solver, "pc/type"), "shell");
  krait_solver_destroy(exact);
}

TEST_P(CEigen, NamesBadInputOnAllRanks) {
  const auto expect_refusal = [](krait_status status, const char* cause) {
    EXPECT_EQ(status, KRAIT_BAD_INPUT);
    EXPECT_THAT(krait_error_message(), HasSubstr(cause));
  };
  matrix = tridiagonal({-1, 2, -1});
  other = tridiagonal<float>({1, 4, 1}, KRAIT_FLOAT);
  expect_refusal(krait_eigen_solver_create(nullptr, matrix, "", "", &eigen), "NULL");
  expect_refusal(krait_eigen_solver_create(matrix, other, "", "", &eigen), "another scalar type");
  expect_refusal(krait_eigen_solver_create(matrix, nullptr, "-eps_type qr", "", &eigen),
                 "-eps_type");
  EXPECT_EQ(eigen, nullptr);
  expect_refusal(krait_eigen_solver_solve(eigen, &found), "NULL");

  make_eigen_solver(matrix, nullptr, nullptr);
  const bool is_first = context().rank() == 0;
  std::vector<double> mode(layout().local_size());
  expect_refusal(krait_eigen_solver_set_initial_space(eigen, -1, nullptr, KRAIT_HOST),
                 "-1 vectors");
  EXPECT_THAT(eigenvalues(), near({string_value(order)}, 1e-7));
  expect_refusal(krait_eigen_solver_solve(eigen, is_first ? nullptr : &found), "result");
  expect_refusal(
      krait_eigen_solver_vector(eigen, is_first ? 1 : 0, mode.data(), nullptr, KRAIT_HOST),
      "not among the 1");
  expect_refusal(
      krait_eigen_solver_vector(eigen, 0, is_first ? nullptr : mode.data(), nullptr, KRAIT_HOST),
      "null");
  EXPECT_NEAR(value_of(0).real, string_value(order), 1e-7);
}

}  // namespace
}  // namespace krait::test
