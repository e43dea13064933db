// Other matrices and scaled norms, in the C API.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "support/c_api.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

using CSteps = CApiTest;
KRAIT_RUN_ON_EACH_BACKEND(CSteps);

TEST_P(CSteps, ASolverKeepsTheNewMatrixAndLetsGoOfTheOld) {
  make_solver("-ksp_rtol 1e-12 -pc_type jacobi -ksp_reuse_preconditioner");
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  const std::array upper_offsets{0, 2, 3};
  const std::array upper_columns{columns[0], columns[1], columns[1]};
  std::array<double, 3> upper_values{2, 1, 4};
  csr.entries = 3;
  csr.offsets = upper_offsets.data();
  csr.columns = upper_columns.data();
  csr.values = upper_values.data();
  ASSERT_EQ(krait_matrix_wrap(handle, &csr, &other), KRAIT_OK);
  ASSERT_EQ(krait_solver_set_matrix(solver, other), KRAIT_OK) << krait_error_message();
  krait_matrix_destroy(std::exchange(matrix, nullptr));
  krait_matrix_destroy(std::exchange(other, nullptr));
  std::ranges::fill(values, std::numeric_limits<double>::quiet_NaN());
  values = std::vector<double>();

  ASSERT_EQ(solve({4, 8}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-10));
  upper_values[1] = -1;
  ASSERT_EQ(solve({4, 8}), KRAIT_OK);
  EXPECT_THAT(x, near({3, 2}, 1e-10));
}

TEST_P(CSteps, ARefusedMatrixChangesNothing) {
  make_solver("-ksp_rtol 1e-12");
  const auto expect_refusal = [&](const krait_matrix* given, const char* words) {
    EXPECT_EQ(krait_solver_set_matrix(solver, given), KRAIT_BAD_INPUT);
    EXPECT_THAT(krait_error_message(), HasSubstr(words));
  };
  const auto expect_refusal_of = [&](const krait_csr& rows, const char* words) {
    ASSERT_EQ(krait_matrix_from_csr(handle, &rows, &other), KRAIT_OK) << krait_error_message();
    expect_refusal(other, words);
    krait_matrix_destroy(std::exchange(other, nullptr));
  };
  expect_refusal(context().rank() == 0 ? nullptr : matrix, "NULL was given for the matrix");
  std::array<float, 4> floats{1, 0, 0, 1};
  krait_csr single = csr;
  single.values = floats.data();
  single.scalar_type = KRAIT_FLOAT;
  expect_refusal_of(single, "another scalar type");
  csr.block_size = 2;
  expect_refusal_of(csr, "block size of 2");
  csr.rows = csr.entries = csr.block_size = 1;
  const std::array one_offsets{0, 1};
  const int one_column = context().rank();
  csr.offsets = one_offsets.data();
  csr.columns = &one_column;
  expect_refusal_of(csr, "the new matrix has");

  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-10));
}

TEST_P(CSteps, TheFirstAndLastNormsAreScaled) {
  make_solver(
      "-ksp_type richardson -pc_type jacobi -ksp_residual_norm 1 -ksp_rtol 0 -ksp_atol 1e-4 "
      "-ksp_initial_guess_nonzero");
  const double ranks = context().ranks();
  ASSERT_EQ(krait_solver_set_residual_scale(solver, 10 * ranks), KRAIT_OK);
  EXPECT_EQ(krait_solver_set_residual_scale(solver, context().rank() == 0 ? 0 : 1),
            KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("positive and finite"));

  x = {1, 0};
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_NEAR(result.first_residual_norm, (2.0 + 6.0) / 10, 1e-14);
  const double left = std::abs(1 - (3 * x[0]) + x[1]) + std::abs(4 + (2 * x[0]) - (3 * x[1]));
  EXPECT_NEAR(result.residual_norm, left / 10, 1e-14);
  EXPECT_THAT(left / 10, testing::AllOf(testing::Gt(1e-5), testing::Lt(1e-4)));
}

}  // namespace
}  // namespace krait::test
