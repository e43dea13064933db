#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

#include <krait/krait.h>

#include "support/c_api.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

using CApi = CApiTest;
KRAIT_RUN_ON_EACH_BACKEND(CApi);

TEST_P(CApi, SolvesWithADenseMatrix) {
  if (context().ranks() > 1) GTEST_SKIP() << "a dense matrix lives on one rank";
  values = {3, -1, 99, -2, 3};
  const krait_dense dense{2, values.data(), KRAIT_DOUBLE, KRAIT_HOST, 3};
  ASSERT_EQ(krait_matrix_from_dense(handle, &dense, &matrix), KRAIT_OK);
  make_solver("-ksp_type preonly");
  EXPECT_EQ(solve({-1, 5}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-15));
  values = {1, 2, 99, 2, 4};
  EXPECT_EQ(krait_matrix_set_values(matrix, values.data(), KRAIT_HOST), KRAIT_OK);
  EXPECT_EQ(solve({1, 1}), KRAIT_ZERO_PIVOT);
  EXPECT_EQ(krait_matrix_set_values(matrix, nullptr, KRAIT_HOST), KRAIT_BAD_INPUT);
}

/// y = M x, for the 2 x 2 matrix by rows that `user` points to. Fails if that starts with 0.
int multiply(const void* x, void* y, void* user) {
  const auto* m = static_cast<const double*>(user);
  const auto* in = static_cast<const double*>(x);
  auto* out = static_cast<double*>(y);
  out[0] = (m[0] * in[0]) + (m[1] * in[1]);
  out[1] = (m[2] * in[0]) + (m[3] * in[1]);
  return m[0] == 0 ? 7 : 0;
}

krait_shell shell_of(Reals& entries) {
  return {.rows = 2,
          .apply = multiply,
          .apply_transpose = nullptr,
          .user = entries.data(),
          .scalar_type = KRAIT_DOUBLE,
          .memory = KRAIT_HOST};
}

TEST_P(CApi, SolvesMultipliesAndFollowsNewValues) {
  make_solver("-pc_type none -ksp_rtol 1e-12");
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
  EXPECT_EQ(result.converged, 1);
  EXPECT_EQ(result.iterations, 2);
  EXPECT_THAT(result.reason_name, testing::StartsWith("CONVERGED_"));

  Reals y(2);
  ASSERT_EQ(krait_matrix_apply(matrix, x.data(), y.data(), KRAIT_HOST), KRAIT_OK);
  EXPECT_THAT(y, near({1, 4}, 1e-12));
  ASSERT_EQ(krait_solver_solve_transpose(solver, y.data(), x.data(), KRAIT_HOST, &result),
            KRAIT_OK);
  EXPECT_THAT(x, near({11.0 / 7, 13.0 / 7}, 1e-12));

  values[1] = values[2] = 0;
  ASSERT_EQ(krait_matrix_set_values(matrix, values.data(), KRAIT_HOST), KRAIT_OK);
  solve({3, 9});
  EXPECT_THAT(x, near({1, 3}, 1e-12));
}

TEST_P(CApi, TakesFloatsAndWideIndices) {
  const std::vector<std::int64_t> wide_offsets(offsets.begin(), offsets.end());
  const std::vector<std::int64_t> wide_columns(columns.begin(), columns.end());
  std::vector<float> floats{3, -1, -2, 3};
  const krait_csr wide{2,
                       4,
                       wide_offsets.data(),
                       wide_columns.data(),
                       floats.data(),
                       KRAIT_INT64,
                       KRAIT_FLOAT,
                       KRAIT_HOST,
                       2};
  ASSERT_EQ(krait_matrix_from_csr(handle, &wide, &matrix), KRAIT_OK);
  make_solver("-pc_type pbjacobi");
  const std::vector<float> b{1, 4};
  ASSERT_EQ(krait_solver_solve(solver, b.data(), floats.data(), KRAIT_HOST, &result), KRAIT_OK);
  EXPECT_EQ(result.iterations, 1);
  EXPECT_NEAR(floats[1], 2, 1e-5);

  ASSERT_EQ(krait_matrix_from_csr(handle, &csr, &other), KRAIT_OK);
  EXPECT_EQ(krait_solver_set_preconditioner_matrix(solver, other), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("another scalar type"));
}

TEST_P(CApi, SolvesAndReadsAMatrixThatNeedsWideOffsets) {
  ASSERT_EQ(krait_context_destroy(handle), KRAIT_OK);
  ASSERT_EQ(krait_context_create(with_device("-mat_wide_above 2").c_str(), &handle), KRAIT_OK);
  const std::vector<std::int64_t> wide_offsets(offsets.begin(), offsets.end());
  const std::vector<std::int64_t> wide_columns(columns.begin(), columns.end());
  csr.offsets = wide_offsets.data();
  csr.columns = wide_columns.data();
  csr.index_type = KRAIT_INT64;
  make_solver("-ksp_rtol 1e-12");
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));

  std::vector<std::int64_t> read_offsets(3);
  std::vector<std::int64_t> read_columns(4);
  ASSERT_EQ(krait_matrix_copy_csr(matrix, read_offsets.data(), read_columns.data(), nullptr),
            KRAIT_OK);
  EXPECT_EQ(read_offsets, wide_offsets);
  EXPECT_EQ(read_columns, wide_columns);
  EXPECT_EQ(krait_matrix_transpose(matrix, &other), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("over 2 entries on a rank"));
}

TEST_P(CApi, SolvesInDeviceArrays) {
  make_solver("-ksp_rtol 1e-12");
  const RowLayout layout = RowLayout::from_local_size(context(), 2);
  const Vector<double> b(layout, 7);
  Vector<double> solution(layout);
  context().synchronize();
  ASSERT_EQ(krait_solver_solve(solver, b.read(Memory::device).data(),
                               solution.write(Memory::device).data(), KRAIT_DEVICE, &result),
            KRAIT_OK);
  EXPECT_NEAR(solution.read()[0], 4, 1e-12);
  EXPECT_NEAR(solution.read()[1], 5, 1e-12);
}

TEST_P(CApi, CallsBackForTheOperatorThePreconditionerAndTheMonitor) {
  Reals inverse{3.0 / 7, 1.0 / 7, 2.0 / 7, 3.0 / 7};
  const krait_shell forward = shell_of(values);
  const krait_shell backward = shell_of(inverse);
  ASSERT_EQ(krait_matrix_from_shell(handle, &forward, &matrix), KRAIT_OK);
  ASSERT_EQ(krait_matrix_from_shell(handle, &backward, &other), KRAIT_OK);
  make_solver(nullptr);
  Reals norms;
  const auto record = [](int /*iteration*/, double norm, void* user) {
    static_cast<Reals*>(user)->push_back(norm);
    return 0;
  };
  ASSERT_EQ(krait_solver_set_preconditioner(solver, other), KRAIT_OK);
  ASSERT_EQ(krait_solver_set_monitor(solver, record, &norms), KRAIT_OK);
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
  EXPECT_THAT(norms, near({std::sqrt(5.0 * context().ranks()), 0}, 1e-12));

  const bool fails = context().rank() == 0;
  if (fails) inverse[0] = 0;
  EXPECT_EQ(solve({1, 4}), KRAIT_CALLBACK_FAILED);
  EXPECT_THAT(krait_error_message(), HasSubstr(fails ? "returned 7" : "on another rank"));
  EXPECT_EQ(result.converged, 0);
  EXPECT_EQ(krait_matrix_set_values(matrix, values.data(), KRAIT_HOST), KRAIT_BAD_INPUT);
}

TEST_P(CApi, NoExceptionCrossesItAndTheSolverStaysUsable) {
  make_solver("-pc_type none");
  krait_solver_set_monitor(
      solver, [](int, double, void*) -> int { throw std::runtime_error("mine"); }, nullptr);
  EXPECT_EQ(solve({1, 4}), KRAIT_INTERNAL_ERROR);
  EXPECT_STREQ(krait_error_message(), "mine");
  krait_solver_set_monitor(solver, nullptr, nullptr);
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
}

TEST_P(CApi, DescribesASolverAsFactsAndAsText) {
  make_solver("-ksp_type bcgs -ksp_rtol 0.25 -pc_type composite -pc_composite_pcs jacobi,sor");
  EXPECT_EQ(fact_of(solver, "ksp/type"), "bcgs");
  EXPECT_EQ(fact_of(solver, "ksp/rtol"), "0.25");
  EXPECT_EQ(fact_of(solver, "ksp/uses_guess"), "false");
  EXPECT_EQ(fact_of(solver, "pc/solver/1/pc/type"), "sor");
  EXPECT_EQ(fact_of(solver, ""),
            R"({"ksp":)" + fact_of(solver, "ksp") + R"(,"pc":)" + fact_of(solver, "pc") + '}');
  const char* text = nullptr;
  ASSERT_EQ(krait_solver_description(solver, &text), KRAIT_OK);
  EXPECT_THAT(text, HasSubstr("\n  type: bcgs\n"));

  const char* fact = nullptr;
  EXPECT_EQ(krait_solver_describe(solver, "pc/solver/2", &fact), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("nothing at 'pc/solver/2'"));
  EXPECT_EQ(krait_solver_describe(solver, nullptr, &fact), KRAIT_BAD_INPUT);
  EXPECT_EQ(fact, nullptr);
  EXPECT_EQ(krait_solver_describe(solver, "ksp/type", nullptr), KRAIT_BAD_INPUT);
}

TEST_P(CApi, HonoursTolerancesAGuessAndANullSpace) {
  make_solver("-pc_type none");
  krait_tolerances tolerances{};
  ASSERT_EQ(krait_solver_tolerances(solver, &tolerances), KRAIT_OK);
  EXPECT_EQ(tolerances.relative, 1e-5);
  tolerances.max_iterations = 1;
  ASSERT_EQ(krait_solver_set_tolerances(solver, &tolerances), KRAIT_OK);
  EXPECT_EQ(fact_of(solver, "ksp/max_it"), "1");
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_EQ(result.converged, 0);
  EXPECT_EQ(result.reason, KRAIT_DIVERGED_ITS);
  x = {1, 2};
  krait_solver_set_initial_guess_nonzero(solver, 1);
  solve({1, 4});
  EXPECT_EQ(result.iterations, 0);

  const Reals singular{1, -1, -1, 1};
  const Reals constant{1, 1};
  krait_matrix_set_values(matrix, singular.data(), KRAIT_HOST);
  krait_solver_set_initial_guess_nonzero(solver, 0);
  ASSERT_EQ(krait_solver_set_null_space(solver, 1, constant.data(), KRAIT_HOST), KRAIT_OK);
  ASSERT_EQ(krait_solver_set_transpose_null_space(solver, 1, constant.data(), KRAIT_HOST),
            KRAIT_OK);
  solve({3, 1});
  EXPECT_THAT(x, near({0.5, -0.5}, 1e-12));
}

TEST_P(CApi, AZeroPivotHasAStatusOfItsOwnAndOtherValuesMayDo) {
  values[0] = 0;
  make_solver("-ksp_rtol 1e-12");
  EXPECT_EQ(solve({1, 4}), KRAIT_ZERO_PIVOT);
  values[0] = 3;
  ASSERT_EQ(krait_matrix_set_values(matrix, values.data(), KRAIT_HOST), KRAIT_OK);
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
}

TEST_P(CApi, BadInputGetsAStatusAndAMessage) {
  const auto expect_refusal = [](krait_status status, const char* cause) {
    EXPECT_EQ(status, KRAIT_BAD_INPUT) << cause;
    EXPECT_THAT(krait_error_message(), HasSubstr(cause));
  };
  krait_context* failed = handle;
  expect_refusal(krait_context_create("-device abacus", &failed), "'abacus' is unknown");
  EXPECT_EQ(failed, nullptr);
  expect_refusal(krait_matrix_wrap(nullptr, &csr, &matrix), "NULL was given for the context");
  expect_refusal(krait_matrix_wrap(handle, &csr, nullptr), "NULL");
  krait_csr broken = csr;
  broken.values = nullptr;
  expect_refusal(krait_matrix_wrap(handle, &broken, &matrix),
                 "null pointer was given for the values");
  broken.entries = 3;
  expect_refusal(krait_matrix_from_csr(handle, &broken, &matrix), "ends at offset 4");
  broken.entries = context().rank() == 0 ? -1 : 4;
  expect_refusal(krait_matrix_from_csr(handle, &broken, &matrix), "-1 entries");

  make_solver("-ksp_rtl 1");
  krait_solver* second = nullptr;
  expect_refusal(krait_solver_create(matrix, "-pc_type jacobbi", "b_", &second),
                 "did you mean jacobi");
  expect_refusal(krait_solver_solve(solver, nullptr, x.data(), KRAIT_HOST, &result),
                 "null pointer");
  expect_refusal(krait_event_end(handle), "had not begun");
  const char* names = nullptr;
  ASSERT_EQ(krait_context_unused_options(handle, &names), KRAIT_OK);
  EXPECT_STREQ(names, "-ksp_rtl");
}

TEST_P(CApi, GivesTheProfile) {
  make_solver(nullptr);
  krait_event_begin(handle, "My \"step\"");
  solve({1, 4});
  krait_event_end(handle);
  const char* report = nullptr;
  ASSERT_EQ(krait_context_profile(handle, KRAIT_JSON, &report), KRAIT_OK);
  EXPECT_THAT(from_first_rank(context(), report), HasSubstr(R"("My \"step\"")"));
  solve({1, 4});
  ASSERT_EQ(krait_context_profile(handle, KRAIT_TEXT, &report), KRAIT_OK);
  EXPECT_THAT(from_first_rank(context(), report), testing::ContainsRegex("KSPSolve +2 "));
}

TEST_P(CApi, RefusesArraysThatOverlap) {
  make_solver("");
  std::vector<double> both{1, 2, 3};
  EXPECT_EQ(krait_matrix_apply(matrix, both.data(), &both[1], KRAIT_HOST), KRAIT_BAD_INPUT);
  EXPECT_EQ(krait_solver_solve(solver, &both[1], both.data(), KRAIT_HOST, &result),
            KRAIT_BAD_INPUT);
  EXPECT_EQ(both, std::vector<double>({1, 2, 3}));
}

TEST_P(CApi, TakesAConvergenceTestAndMayMakeAFailureAStatus) {
  make_solver("-pc_type none -ksp_error_if_not_converged");
  const auto give_up = [](int iteration, double /*norm*/, krait_reason* reason, void* /*user*/) {
    if (iteration == 1) *reason = KRAIT_DIVERGED_DTOL;
    return 0;
  };
  ASSERT_EQ(krait_solver_set_convergence_test(solver, give_up, nullptr), KRAIT_OK);
  EXPECT_EQ(solve({1, 4}), KRAIT_NOT_CONVERGED);
  EXPECT_THAT(krait_error_message(), testing::HasSubstr("DIVERGED_DTOL after 1 iterations"));
  ASSERT_EQ(krait_solver_set_convergence_test(solver, nullptr, nullptr), KRAIT_OK);
  EXPECT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
}

TEST_P(CApi, SplitsByFields) {
  make_solver(
      "-pc_type fieldsplit -pc_fieldsplit_type schur -fieldsplit_pc_type jacobi "
      "-fieldsplit_rest_ksp_rtol 1e-12");
  const std::int64_t own = 2 * context().rank();
  const std::int64_t other_row = own + 1;
  const std::array fields{krait_field{nullptr, 1, &own, 0}, krait_field{"rest", 1, &other_row, 0}};
  ASSERT_EQ(krait_solver_set_fields(solver, 2, fields.data()), KRAIT_OK) << krait_error_message();
  ASSERT_EQ(solve({1, 4}), KRAIT_OK) << krait_error_message();
  EXPECT_EQ(result.iterations, 1);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
  EXPECT_EQ(krait_solver_set_fields(solver, 1, nullptr), KRAIT_BAD_INPUT);
}

TEST_P(CApi, JoinsBlocksAndFitsByLeastSquares) {
  ASSERT_EQ(krait_matrix_from_csr(handle, &csr, &other), KRAIT_OK);
  const std::array<const krait_matrix*, 2> twice{other, other};
  ASSERT_EQ(krait_matrix_from_blocks(2, 1, twice.data(), &matrix), KRAIT_OK)
      << krait_error_message();
  make_solver("-ksp_type lsqr -ksp_rtol 1e-12");
  ASSERT_EQ(solve({0, 5, 2, 3}), KRAIT_OK) << krait_error_message();
  EXPECT_EQ(result.reason, KRAIT_CONVERGED_RTOL_NORMAL);
  EXPECT_THAT(x, near({1, 2}, 1e-12));

  for (double& value : values) value *= 2;
  ASSERT_EQ(krait_matrix_set_values(other, values.data(), KRAIT_HOST), KRAIT_OK);
  ASSERT_EQ(krait_matrix_set_blocks(matrix, 2, 1, twice.data()), KRAIT_OK);
  ASSERT_EQ(solve({0, 5, 2, 3}), KRAIT_OK);
  EXPECT_THAT(x, near({0.5, 1}, 1e-12));
}

TEST_P(CApi, BadInputOnOneRankFailsOnAllAndChangesNothing) {
  ASSERT_EQ(krait_matrix_from_csr(handle, &csr, &matrix), KRAIT_OK);
  make_solver("-pc_type jacobi -ksp_rtol 1e-12");
  const bool is_last = context().rank() == context().ranks() - 1;
  const Reals ones(4, 1);
  const double* array = is_last ? nullptr : ones.data();
  const krait_matrix* operand = is_last ? nullptr : matrix;
  const krait_tolerances loose{is_last ? -1 : 0.9, 0, 1e4, 1};
  krait_csr broken = csr;
  broken.entries = is_last ? -1 : csr.entries;

  const std::vector statuses{
      krait_matrix_from_csr(handle, is_last ? nullptr : &csr, &other),
      krait_matrix_wrap(handle, &broken, &other),
      krait_matrix_multiply(matrix, operand, &other),
      krait_matrix_set_values(matrix, array, KRAIT_HOST),
      krait_matrix_set_blocks(matrix, 1, 1, &operand),
      krait_matrix_set_near_null_space(matrix, 1, array, KRAIT_HOST),
      krait_matrix_apply(matrix, array, x.data(), KRAIT_HOST),
      krait_solver_set_preconditioner(solver, operand),
      krait_solver_set_preconditioner_matrix(solver, operand),
      krait_solver_set_null_space(solver, 1, array, KRAIT_HOST),
      krait_solver_set_transpose_null_space(solver, is_last ? -1 : 1, ones.data(), KRAIT_HOST),
      krait_solver_set_fields(solver, is_last ? 1 : 0, nullptr),
      krait_solver_set_tolerances(solver, &loose),
      krait_solver_solve(solver, ones.data(), x.data(), KRAIT_HOST, is_last ? nullptr : &result),
      krait_solver_solve_many(solver, 1, array, x.data(), KRAIT_HOST, &result)};
  EXPECT_THAT(statuses, testing::Each(KRAIT_BAD_INPUT));
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(x, Reals({0, 0}));
  ASSERT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, near({1, 2}, 1e-12));
}

}  // namespace
}  // namespace krait::test
