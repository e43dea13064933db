/* A program written against release 0.1.0. It must build and pass with every later one, so it is
 * never edited to suit them. It lists each struct's members by position, as such programs may. */

#include <stdio.h>
#include <string.h>

#include <krait/krait.h>

static int quarter(const void* x, void* y, void* user) {
  for (int i = 0; i < 3; ++i) ((double*)y)[i] = ((const double*)x)[i] / 4;
  ++*(int*)user;
  return 0;
}

static int solves(krait_solver* solver) {
  const double b[] = {2, 3, 8};
  const krait_tolerances tolerances = {1e-12, 0, 1e4, 50};
  double x[] = {0, 0, 0};
  krait_result result;
  if (krait_solver_set_tolerances(solver, &tolerances) != KRAIT_OK) return 0;
  if (krait_solver_solve(solver, b, x, KRAIT_HOST, &result) != KRAIT_OK) return 0;
  double squares = 0;
  for (int i = 0; i < 3; ++i) squares += (x[i] - i - 1) * (x[i] - i - 1);
  return result.converged && strcmp(result.warning, "") == 0 && squares < 1e-20;
}

int main(void) {
  const int offsets[] = {0, 2, 5, 7};
  const int columns[] = {0, 1, 0, 1, 2, 1, 2};
  double values[] = {4, -1, -2, 4, -1, -2, 4};
  const double by_columns[] = {4, -2, 0, -1, 4, -2, 0, -1, 4};
  int calls = 0;
  const krait_csr csr = {3, 7, offsets, columns, values, KRAIT_INT32, KRAIT_DOUBLE, KRAIT_HOST, 0};
  const krait_dense dense = {3, by_columns, KRAIT_DOUBLE, KRAIT_HOST, 0};
  const krait_shell shell = {3, quarter, NULL, &calls, KRAIT_DOUBLE, KRAIT_HOST};

  krait_context* context = NULL;
  krait_matrix* matrices[] = {NULL, NULL, NULL};
  krait_solver* iterative = NULL;
  krait_solver* direct = NULL;
  const int works =
      krait_context_create(NULL, &context) == KRAIT_OK &&
      krait_matrix_wrap(context, &csr, &matrices[0]) == KRAIT_OK &&
      krait_matrix_from_dense(context, &dense, &matrices[1]) == KRAIT_OK &&
      krait_matrix_from_shell(context, &shell, &matrices[2]) == KRAIT_OK &&
      krait_solver_create(matrices[0], "-ksp_type bcgs", "own_", &iterative) == KRAIT_OK &&
      krait_solver_set_preconditioner(iterative, matrices[2]) == KRAIT_OK &&
      krait_solver_create(matrices[1], NULL, NULL, &direct) == KRAIT_OK && solves(iterative) &&
      solves(direct) && calls > 0;
  puts(works ? "All is as it was" : krait_error_message());

  krait_context_destroy(context);
  for (int i = 0; i < 3; ++i) krait_matrix_destroy(matrices[i]);
  krait_solver_destroy(iterative);
  krait_solver_destroy(direct);
  return works ? 0 : 1;
}
