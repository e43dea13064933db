// The C API's rectangular matrices, nested solvers, and types of the program's own.

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <krait/krait.h>

#include "support/c_api.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Reals = std::vector<double>;

using CExtensions = CApiTest;
KRAIT_RUN_ON_EACH_BACKEND(CExtensions);

/// This rank's values, which then go with the matrix.
Reals take_values(krait_matrix* matrix) {
  std::int64_t entries = 0;
  EXPECT_EQ(krait_matrix_local_entries(matrix, &entries), KRAIT_OK) << krait_error_message();
  Reals values(entries);
  EXPECT_EQ(krait_matrix_copy_csr(matrix, nullptr, nullptr, values.data()), KRAIT_OK);
  krait_matrix_destroy(matrix);
  return values;
}

TEST_P(CExtensions, RectangularMatricesMultiplyAndTranspose) {
  const int rank = context().rank();
  const std::array p_offsets{0, 1, 2};
  const std::array p_columns{rank, rank};
  Reals p_values{1, 2};
  const krait_csr p{
      2,          2, p_offsets.data(), p_columns.data(), p_values.data(), KRAIT_INT32, KRAIT_DOUBLE,
      KRAIT_HOST, 0};
  ASSERT_EQ(krait_matrix_from_rectangular_csr(handle, &p, 1, &other), KRAIT_OK);
  ASSERT_EQ(krait_matrix_from_csr(handle, &csr, &matrix), KRAIT_OK);

  krait_shape shape{};
  EXPECT_EQ(krait_matrix_shape(other, &shape), KRAIT_OK);
  EXPECT_EQ(shape.rows, 2 * shape.columns);
  EXPECT_EQ(shape.first_column, rank);
  double one = 3;
  EXPECT_EQ(krait_matrix_apply(other, &one, x.data(), KRAIT_HOST), KRAIT_OK);
  EXPECT_THAT(x, ElementsAre(3, 6));
  EXPECT_EQ(krait_matrix_apply_transpose(other, x.data(), &one, KRAIT_HOST), KRAIT_OK);
  EXPECT_EQ(one, 15);

  krait_matrix* made = nullptr;
  EXPECT_EQ(krait_matrix_multiply(matrix, other, &made), KRAIT_OK);
  EXPECT_THAT(take_values(made), ElementsAre(1, 4));
  EXPECT_EQ(krait_matrix_ptap(matrix, other, &made), KRAIT_OK);
  EXPECT_THAT(take_values(made), ElementsAre(9));
  EXPECT_EQ(krait_matrix_transpose(matrix, &made), KRAIT_OK);
  EXPECT_THAT(take_values(made), ElementsAre(3, -2, -1, 3));
  const std::array<std::int64_t, 2> backwards{(2 * rank) + 1, 2 * rank};
  EXPECT_EQ(krait_matrix_submatrix(matrix, 1, backwards.data(), 2, backwards.data(), &made),
            KRAIT_OK);
  EXPECT_THAT(take_values(made), ElementsAre(3, -2));

  EXPECT_EQ(krait_matrix_multiply(other, matrix, &made), KRAIT_BAD_INPUT);
  EXPECT_EQ(krait_solver_create(other, nullptr, nullptr, &solver), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("must be square"));
}

TEST_P(CExtensions, DenseMatricesMayBeRectangular) {
  if (context().ranks() > 1) GTEST_SKIP() << "a dense matrix lives on one rank";
  values = {1, 2, 99, 3, 4, 99, 5, 6};
  const krait_dense dense{2, values.data(), KRAIT_DOUBLE, KRAIT_HOST, 3};
  ASSERT_EQ(krait_matrix_from_rectangular_dense(handle, &dense, 3, &matrix), KRAIT_OK);
  EXPECT_EQ(krait_matrix_apply(matrix, Reals{1, 10, 100}.data(), x.data(), KRAIT_HOST), KRAIT_OK);
  EXPECT_THAT(x, ElementsAre(531, 642));
}

struct CJacobi {
  double damping = 1;
  Reals diagonal;
};

/// `alive` counts its instances.
krait_preconditioner_type c_jacobi(int* alive) {
  static int* counted = nullptr;
  counted = alive;
  krait_preconditioner_type type{};
  type.create = [](krait_options* options, std::int64_t rows, void* /*user*/, void** state) {
    double damping = 1;
    if (krait_options_real(options, "-pc_c_damping", "Scales it", &damping) != KRAIT_OK) return 1;
    *state = new CJacobi{damping, Reals(rows)};
    ++*counted;
    return 0;
  };
  type.set_up = [](const krait_matrix* a, void* state) -> int {
    return krait_matrix_diagonal(a, static_cast<CJacobi*>(state)->diagonal.data(), KRAIT_HOST);
  };
  type.apply = [](const void* x, void* y, void* state) {
    const auto& [damping, diagonal] = *static_cast<CJacobi*>(state);
    for (std::size_t i = 0; i < diagonal.size(); ++i) {
      static_cast<double*>(y)[i] = damping * static_cast<const double*>(x)[i] / diagonal[i];
    }
    return damping < 0 ? 7 : 0;
  };
  type.destroy = [](void* state) {
    delete static_cast<CJacobi*>(state);
    --*counted;
  };
  type.description = "in C";
  return type;
}

TEST_P(CExtensions, APreconditionerIsRegisteredAndNested) {
  int alive = 0;
  const krait_preconditioner_type type = c_jacobi(&alive);
  ASSERT_EQ(krait_register_preconditioner(handle, "c", &type), KRAIT_OK);
  make_solver("-ksp_type preonly -pc_type c -pc_c_damping 6");
  EXPECT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, ElementsAre(2, 8));

  EXPECT_EQ(krait_solver_configure(solver, "-pc_c_damping -1"), KRAIT_OK);
  EXPECT_EQ(solve({1, 4}), KRAIT_CALLBACK_FAILED);
  EXPECT_EQ(krait_solver_configure(solver, "-pc_c_damping much"), KRAIT_BAD_INPUT);
  EXPECT_THAT(krait_error_message(), HasSubstr("'much' is not a finite number"));

  EXPECT_EQ(krait_solver_configure(solver, "-pc_type bjacobi -pc_precision single"), KRAIT_OK);
  krait_solver* block = nullptr;
  ASSERT_EQ(krait_solver_sub_solver(solver, "sub", &block), KRAIT_OK);
  EXPECT_EQ(krait_solver_configure(block, "-pc_type c -pc_c_damping 3"), KRAIT_OK);
  EXPECT_EQ(solve({1, 4}), KRAIT_OK);
  EXPECT_THAT(x, ElementsAre(1, 4));

  krait_solver_destroy(std::exchange(solver, nullptr));
  EXPECT_EQ(fact_of(block, "pc/type"), "c");
  EXPECT_EQ(fact_of(block, "pc/description"), "in C");
  krait_solver_destroy(block);
  EXPECT_EQ(alive, 0);
}

/// For two rows a rank.
int c_richardson(krait_iteration* iteration, const void* b, void* x, void* /*state*/) {
  std::array<double, 2> r{};
  std::array<double, 2> z{};
  for (int keep_going = 0;;) {
    double squares = 0;
    if (krait_iteration_multiply(iteration, x, r.data()) != KRAIT_OK) return 1;
    for (const int i : {0, 1}) r.at(i) = static_cast<const double*>(b)[i] - r.at(i);
    krait_iteration_dot(iteration, r.data(), r.data(), &squares);
    krait_iteration_test(iteration, std::sqrt(squares), &keep_going);
    if (keep_going == 0) return 0;
    krait_iteration_precondition(iteration, r.data(), z.data());
    for (const int i : {0, 1}) static_cast<double*>(x)[i] += z.at(i);
  }
}

TEST_P(CExtensions, AMethodIsRegistered) {
  krait_method_type type{};
  EXPECT_EQ(krait_register_method(handle, "c", &type), KRAIT_BAD_INPUT);
  type.solve = c_richardson;
  ASSERT_EQ(krait_register_method(handle, "c", &type), KRAIT_OK);
  make_solver(
      "-ksp_type richardson -ksp_norm_type unpreconditioned -pc_type jacobi -ksp_rtol 1e-12");
  EXPECT_EQ(solve({1, 4}), KRAIT_OK);
  const int iterations = result.iterations;

  EXPECT_EQ(krait_solver_configure(solver, "-ksp_type c -ksp_monitor_true_residual"), KRAIT_OK);
  const std::string lines = output_of(context(), [&] { EXPECT_EQ(solve({1, 4}), KRAIT_OK); });
  EXPECT_EQ(result.reason, KRAIT_CONVERGED_RTOL);
  EXPECT_EQ(result.iterations, iterations);
  EXPECT_THAT(x, near({1, 2}, 1e-11));
  EXPECT_THAT(numbers_after(lines, "true resid norm"),
              near(numbers_after(lines, "unpreconditioned resid norm"), 1e-12));
}

}  // namespace
}  // namespace krait::test
