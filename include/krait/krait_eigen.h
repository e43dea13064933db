#pragma once

/* Krait's eigensolver for C99 and later: see docs/eigenvalues.md. The rules of <krait/krait.h>,
 * which has the contexts and the matrices, hold here too. */

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */

#include <krait/krait.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Finds a few eigenpairs of A x = value B x, under the -eps_ and -st_ options. */
typedef struct krait_eigen_solver krait_eigen_solver;

/** Why an eigensolve ended. The numbers are SLEPc's. */
typedef enum krait_eigen_reason {
  KRAIT_EIGEN_NO_REASON = 0, /**< the call failed */
  KRAIT_EIGEN_CONVERGED_TOL = 1,
  KRAIT_EIGEN_DIVERGED_ITS = -1,
  KRAIT_EIGEN_DIVERGED_BREAKDOWN = -2
} krait_eigen_reason;

/** `pairs` is -eps_nev if all have converged, or one more if the last would otherwise lose its
 * conjugate. */
typedef struct krait_eigen_result {
  int converged; /**< whether all the pairs that were asked for have */
  krait_eigen_reason reason;
  const char* reason_name; /**< such as "CONVERGED_TOL" */
  int iterations;
  int pairs;           /**< how many have converged */
  const char* warning; /**< "" or why some are missing; valid until the solver's next solve */
} krait_eigen_result;

/** It is in double precision for every scalar type. */
typedef struct krait_eigenvalue {
  double real;
  double imaginary; /**< exactly 0 in a Hermitian problem */
  double error;     /**< |A x - value B x| / ((|A| + |value| |B|) |x|), unless -eps_conv_ is set */
} krait_eigenvalue;

/** Is told the `count` present approximations, of which the first `converged` have converged, and
 * returns 0. Anything else ends the solve with KRAIT_CALLBACK_FAILED, on all ranks. */
typedef int (*krait_eigen_monitor_function)(int iteration, int converged, int count,
                                            const krait_eigenvalue* estimates, void* user);

/** `b` is NULL for the identity. Either matrix may be sparse, dense or a shell. The solver keeps
 * them alive, and each solve takes their present values. `options` and `prefix` are as for
 * krait_solver_create(). */
KRAIT_API krait_status krait_eigen_solver_create(const krait_matrix* a, const krait_matrix* b,
                                                 const char* options, const char* prefix,
                                                 krait_eigen_solver** solver);

/** Takes NULL. */
KRAIT_API void krait_eigen_solver_destroy(krait_eigen_solver* solver);

/** The solver under the -st_ options, to configure or to give a preconditioner of your own. It is
 * LOBPCG's preconditioner, or else solves with A - target B or with B. Destroy the handle as any
 * other. */
KRAIT_API krait_status krait_eigen_solver_linear_solver(krait_eigen_solver* solver,
                                                        krait_solver** linear);

/** `count` approximate eigenvectors, one after another, for the solves that follow to start from.
 * They are copied. */
KRAIT_API krait_status krait_eigen_solver_set_initial_space(krait_eigen_solver* solver, int count,
                                                            const void* vectors,
                                                            krait_memory memory);

/** `count` independent vectors, one after another, to which the eigenvectors of a Hermitian problem
 * must be orthogonal in the inner product of B. They are copied. */
KRAIT_API krait_status krait_eigen_solver_set_deflation_space(krait_eigen_solver* solver, int count,
                                                              const void* vectors,
                                                              krait_memory memory);

/** NULL for none. */
KRAIT_API krait_status krait_eigen_solver_set_monitor(krait_eigen_solver* solver,
                                                      krait_eigen_monitor_function monitor,
                                                      void* user);

/** The solver keeps the pairs that have converged until its next solve. They count from 0, the most
 * wanted first. A solve in which some do not converge is KRAIT_OK. */
KRAIT_API krait_status krait_eigen_solver_solve(krait_eigen_solver* solver,
                                                krait_eigen_result* result);

KRAIT_API krait_status krait_eigen_solver_value(krait_eigen_solver* solver, int pair,
                                                krait_eigenvalue* value);

/** Copies an eigenvector, which is complete on return. Where a real matrix has a complex
 * eigenvalue, the vector is x + i `imaginary_part`. For any other pair, `imaginary_part` may be
 * NULL, and is otherwise set to 0. */
KRAIT_API krait_status krait_eigen_solver_vector(krait_eigen_solver* solver, int pair, void* x,
                                                 void* imaginary_part, krait_memory memory);

/** What -eps_view prints, valid until a description is next asked for. */
KRAIT_API krait_status krait_eigen_solver_description(krait_eigen_solver* solver,
                                                      const char** text);

/** As krait_solver_describe(), for a fact such as "eps/type". */
KRAIT_API krait_status krait_eigen_solver_describe(krait_eigen_solver* solver, const char* path,
                                                   const char** fact);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
