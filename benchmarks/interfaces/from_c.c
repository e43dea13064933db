// The table `interfaces` through the C API: see problem.h.

#include <stdlib.h>

#include <krait/krait.h>

#include "problem.h"

static void check(krait_status status) {
  if (status == KRAIT_OK) return;
  fputs(krait_error_message(), stderr);
  exit(2);
}

static void solve(krait_solver* solver, const Problem* p) {
  krait_result results[p->sides];
  check(p->sides == 1 ? krait_solver_solve(solver, p->b, p->x, KRAIT_HOST, results)
                      : krait_solver_solve_many(solver, p->sides, p->b, p->x, KRAIT_HOST, results));
}

int main(int argc, char** argv) {
  const Problem p = open_problem(argc, argv);
  const krait_csr csr = {.rows = p.rows,
                         .entries = p.entries,
                         .offsets = p.offsets,
                         .columns = p.indices,
                         .values = p.values};
  krait_context* context = NULL;
  krait_matrix* matrix = NULL;
  krait_solver* solver = NULL;
  check(krait_context_create(NULL, &context));

  for (int call = 0; call < 2; ++call) {
    krait_solver_destroy(solver);
    krait_matrix_destroy(matrix);
    const double start = seconds_now();
    check(p.rows == p.columns
              ? krait_matrix_from_csr(context, &csr, &matrix)
              : krait_matrix_from_rectangular_csr(context, &csr, p.columns, &matrix));
    check(krait_solver_create(matrix, p.options, NULL, &solver));
    solve(solver, &p);
    record(&p, start);
  }
  for (size_t set = 1; set < (size_t)p.value_sets; ++set) {
    const double start = seconds_now();
    check(krait_matrix_set_values(matrix, p.values + (set * p.entries), KRAIT_HOST));
    solve(solver, &p);
    record(&p, start);
  }
  krait_solver_destroy(solver);
  krait_matrix_destroy(matrix);
  check(krait_context_destroy(context));
  return 0;
}
