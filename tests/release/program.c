/* The C that the release's manual shows. It must build and pass with every later release, so it is
 * never edited to suit one. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <krait/krait.h>
#ifdef WITH_MPI
#include <krait/krait_mpi.h>
#endif

static void require_at(int line, int holds) {
  if (holds) return;
  printf("line %d does not hold: %s\n", line, krait_error_message());
  exit(1);
}
#define REQUIRE(holds) require_at(__LINE__, holds)
#define CALL(call) REQUIRE((call) == KRAIT_OK)

/* A = [4 -1 0; -2 4 -1; 0 -2 4] takes (1, 2, 3) to (2, 3, 8), and its transpose to (0, 1, 10). */
static const int offsets[] = {0, 2, 5, 7};
static const int columns[] = {0, 1, 0, 1, 2, 1, 2};
static double values[] = {4, -1, -2, 4, -1, -2, 4};
static const krait_csr csr = {
    .rows = 3, .entries = 7, .offsets = offsets, .columns = columns, .values = values};
static const double answer[] = {1, 2, 3};
static const double b[] = {2, 3, 8};
static const double b_of_transpose[] = {0, 1, 10};

static int is_near(const double* x, const double* expected, int size) {
  double squares = 0;
  for (int i = 0; i < size; ++i) squares += (x[i] - expected[i]) * (x[i] - expected[i]);
  return squares < 1e-16;
}

/* Destroys the solver. */
static int solves(krait_solver* solver) {
  double x[] = {0, 0, 0};
  krait_tolerances tolerances;
  krait_result result;
  CALL(krait_solver_tolerances(solver, &tolerances));
  tolerances.relative = 1e-12;
  tolerances.max_iterations = 100;
  CALL(krait_solver_set_tolerances(solver, &tolerances));
  CALL(krait_solver_solve(solver, b, x, KRAIT_HOST, &result));
  const int is_clean = result.converged && result.reason > 0 && strcmp(result.warning, "") == 0 &&
                       strstr(result.reason_name, "CONVERGED") && result.iterations > 0 &&
                       result.residual_norm < 1e-9 && result.true_residual_norm < 1e-9;
  krait_solver_destroy(solver);
  return is_clean && is_near(x, answer, 3);
}

/* Destroys the matrix, which has at most six rows. */
static int takes(krait_matrix* matrix, const double* x, const double* expected) {
  double y[6];
  krait_shape shape;
  CALL(krait_matrix_shape(matrix, &shape));
  CALL(krait_matrix_apply(matrix, x, y, KRAIT_HOST));
  krait_matrix_destroy(matrix);
  return is_near(y, expected, (int)shape.local_rows);
}

static void use_matrices(const krait_context* context, const krait_matrix* a) {
  krait_matrix* made = NULL;
  CALL(krait_matrix_transpose(a, &made));
  REQUIRE(takes(made, answer, b_of_transpose));
  CALL(krait_matrix_multiply(a, a, &made));
  REQUIRE(takes(made, answer, (double[]){5, 0, 26}));
  CALL(krait_matrix_ptap(a, a, &made));
  REQUIRE(takes(made, answer, (double[]){20, -57, 104}));
  CALL(krait_matrix_submatrix(a, 1, (int64_t[]){1}, 2, (int64_t[]){0, 2}, &made));
  REQUIRE(takes(made, (double[]){1, 3}, (double[]){-5}));
  CALL(krait_matrix_from_rectangular_csr(context, &csr, 4, &made));
  REQUIRE(takes(made, (double[]){1, 2, 3, 4}, b));

  krait_matrix* copy = NULL;
  CALL(krait_matrix_from_csr(context, &csr, &copy));
  const krait_matrix* blocks[] = {a, copy, a, NULL};
  CALL(krait_matrix_from_blocks(2, 2, blocks, &made));
  CALL(krait_matrix_set_values(copy, (double[]){1, 0, 0, 1, 0, 0, 1}, KRAIT_HOST));
  CALL(krait_matrix_set_blocks(made, 2, 2, blocks));
  REQUIRE(takes(made, (double[]){1, 2, 3, 1, 1, 1}, (double[]){3, 4, 9, 2, 3, 8}));
  krait_matrix_destroy(copy);
}

static int quarter(const void* x, void* y, void* calls) {
  for (int i = 0; i < 3; ++i) ((double*)y)[i] = ((const double*)x)[i] / 4;
  ++*(int*)calls;
  return 0;
}

static int refuse(int iteration, double residual_norm, void* user) {
  return iteration == 0 && residual_norm > 0 && user == NULL;
}

static void use_solvers(const krait_context* context, krait_matrix* a) {
  int calls = 0;
  const double by_columns[] = {4, -2, 0, -1, 4, -2, 0, -1, 4};
  const krait_dense dense = {.rows = 3, .values = by_columns, .scalar_type = KRAIT_DOUBLE};
  const krait_shell shell = {.rows = 3, .apply = quarter, .user = &calls, .memory = KRAIT_HOST};
  krait_matrix* other = NULL;
  krait_solver* solver = NULL;
  CALL(krait_matrix_from_dense(context, &dense, &other));
  CALL(krait_solver_create(other, NULL, NULL, &solver));
  krait_matrix_destroy(other);
  REQUIRE(solves(solver));

  CALL(krait_matrix_from_shell(context, &shell, &other));
  CALL(krait_solver_create(a, "-ksp_type bcgs", "own_", &solver));
  CALL(krait_solver_set_preconditioner(solver, other));
  krait_matrix_destroy(other);
  REQUIRE(solves(solver) && calls > 0);

  const krait_field field = {.name = "middle", .size = 1, .rows = (int64_t[]){1}};
  const char* text = NULL;
  krait_solver* nested = NULL;
  CALL(krait_solver_create(a, "-pc_type fieldsplit", NULL, &solver));
  CALL(krait_solver_set_preconditioner_matrix(solver, a));
  CALL(krait_solver_set_fields(solver, 1, &field));
  CALL(krait_solver_sub_solver(solver, "fieldsplit_middle", &nested));
  CALL(krait_solver_configure(nested, "-pc_type sor"));
  krait_solver_destroy(nested);
  CALL(krait_solver_set_initial_guess_nonzero(solver, 1));
  CALL(krait_solver_set_reuse_preconditioner(solver, 1));
  CALL(krait_solver_set_up(solver));
  CALL(krait_solver_description(solver, &text));
  REQUIRE(strstr(text, "type: sor") && solves(solver));

  double x[6];
  krait_result results[2];
  CALL(krait_solver_create(a, NULL, NULL, &solver));
  CALL(krait_solver_solve_transpose(solver, b_of_transpose, x, KRAIT_HOST, results));
  REQUIRE(is_near(x, answer, 3));
  CALL(krait_solver_solve_many(solver, 2, (double[]){4, 6, 16, 2, 3, 8}, x, KRAIT_HOST, results));
  REQUIRE(results[1].converged && is_near(x, (double[]){2, 4, 6, 1, 2, 3}, 6));
  CALL(krait_solver_set_monitor(solver, refuse, NULL));
  REQUIRE(krait_solver_solve(solver, b, x, KRAIT_HOST, results) == KRAIT_CALLBACK_FAILED);
  REQUIRE(krait_solver_configure(solver, "-pc_type unknown") == KRAIT_BAD_INPUT);
  REQUIRE(strstr(krait_error_message(), "unknown") != NULL);
  krait_solver_destroy(solver);

  krait_batch* batch = NULL;
  CALL(krait_batch_create(context, &csr, "-ksp_rtol 1e-12", NULL, &batch));
  CALL(krait_batch_solve(batch, 1, values, b, x, KRAIT_HOST, results));
  REQUIRE(results[0].reason == KRAIT_CONVERGED_RTOL && is_near(x, answer, 3));
  krait_batch_destroy(batch);
}

typedef struct {
  double scale;
  double diagonal[3];
} jacobi;

static int create(krait_options* options, int64_t rows, void* user, void** state) {
  jacobi* self = calloc(1, sizeof(jacobi));
  int flag = 0;
  int count = 0;
  const char* text = "";
  *state = self;
  return !self || user || rows > 3 || krait_options_real(options, "-scale", "A", &self->scale) ||
         krait_options_flag(options, "-flag", "B", &flag) || !flag ||
         krait_options_integer(options, "-count", "C", &count) || count != 2 ||
         krait_options_text(options, "-text", "D", &text) || strcmp(text, "word") != 0;
}

static int set_up(const krait_matrix* a, void* state) {
  double entries[7];
  return krait_matrix_copy_csr(a, NULL, NULL, entries) || !is_near(entries, values, 7) ||
         krait_matrix_diagonal(a, ((jacobi*)state)->diagonal, KRAIT_HOST);
}

static int apply(const void* x, void* y, void* state) {
  const jacobi* self = state;
  for (int i = 0; i < 3; ++i)
    ((double*)y)[i] = self->scale * ((const double*)x)[i] / self->diagonal[i];
  return 0;
}

/* Richardson's method, which tests the 1-norm of the residual. */
static int iterate(krait_iteration* iteration, const void* right, void* x, void* state) {
  double r[3];
  double z[3];
  for (int goes_on = state == NULL; goes_on;) {
    double norm = 0;
    double along = 0;
    CALL(krait_iteration_multiply(iteration, x, r));
    for (int i = 0; i < 3; ++i) {
      r[i] = ((const double*)right)[i] - r[i];
      norm += r[i] < 0 ? -r[i] : r[i];
    }
    CALL(krait_iteration_precondition(iteration, r, z));
    CALL(krait_iteration_dot(iteration, r, z, &along));
    if (along < 0) return krait_iteration_fail(iteration, KRAIT_DIVERGED_INDEFINITE_PC);
    CALL(krait_iteration_test(iteration, norm, &goes_on));
    for (int i = 0; goes_on && i < 3; ++i) ((double*)x)[i] += z[i];
  }
  return 0;
}

static void use_own_types(krait_context* context, const krait_matrix* a) {
  const krait_preconditioner_type pc = {
      .create = create, .set_up = set_up, .apply = apply, .destroy = free};
  const krait_method_type method = {.solve = iterate, .memory = KRAIT_HOST};
  CALL(krait_register_preconditioner(context, "my_jacobi", &pc));
  CALL(krait_register_method(context, "my_method", &method));
  krait_solver* solver = NULL;
  CALL(krait_solver_create(
      a, "-ksp_type my_method -pc_type my_jacobi -scale 1 -flag -count 2 -text word", NULL,
      &solver));
  REQUIRE(solves(solver));
}

int main(void) {
  krait_context* context = NULL;
  krait_matrix* a = NULL;
#ifdef WITH_MPI
  MPI_Init(NULL, NULL);
  CALL(krait_context_create_on(MPI_COMM_WORLD, NULL, &context));
  CALL(krait_context_destroy(context));
#endif
  CALL(krait_context_create(NULL, &context));
  CALL(krait_matrix_wrap(context, &csr, &a));
  use_matrices(context, a);
  use_solvers(context, a);
  use_own_types(context, a);
  CALL(krait_context_destroy(context));
  krait_matrix_destroy(a);
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  puts("All is as it was");
  return 0;
}
