/* Solves a small system from C, and watches the residual fall. */

#include <stdio.h>
#include <stdlib.h>

#include <krait/krait.h>

static void check(krait_status status) {
  if (status == KRAIT_OK) return;
  (void)fprintf(stderr, "error: %s\n", krait_error_message());
  exit(2);
}

static int show(int iteration, double residual_norm, void* stream) {
  return fprintf(stream, "%d: %.3f\n", iteration, residual_norm) < 0;
}

int main(void) {
  const int offsets[] = {0, 2, 5, 7};
  const int columns[] = {0, 1, 0, 1, 2, 1, 2};
  double values[] = {2, -1, -1, 2, -1, -1, 2};
  const krait_csr csr = {
      .rows = 3, .entries = 7, .offsets = offsets, .columns = columns, .values = values};
  const double b[] = {0, 0, 4};
  double x[3];

  krait_context* context = NULL;
  krait_matrix* matrix = NULL;
  krait_solver* solver = NULL;
  krait_result result;
  check(krait_context_create(NULL, &context));
  check(krait_matrix_wrap(context, &csr, &matrix));
  check(krait_solver_create(matrix, "-ksp_type cg -pc_type none", NULL, &solver));
  check(krait_solver_set_monitor(solver, show, stdout));
  check(krait_solver_solve(solver, b, x, KRAIT_HOST, &result));
  printf("x = %g %g %g after %d iterations\n", x[0], x[1], x[2], result.iterations);

  krait_solver_destroy(solver);
  krait_matrix_destroy(matrix);
  check(krait_context_destroy(context));
  return result.converged ? 0 : 1;
}
