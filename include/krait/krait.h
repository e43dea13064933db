#pragma once

/* Krait's linear solvers for C99 and later: see docs/embedding.md.
 *
 * An array has this rank's rows, of its matrix's scalar type. All ranks must
 * call each function together. Use a context and its objects from one thread at a time, and destroy
 * them in any order. A function that fails to make an object sets the handle to NULL. */

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */

#include <stdint.h>

#include <krait/detail/export.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A solve that does not converge is KRAIT_OK: see krait_result. */
typedef enum krait_status {
  KRAIT_OK = 0,
  KRAIT_BAD_INPUT = 1,
  KRAIT_OUT_OF_MEMORY = 2,
  KRAIT_DEVICE_FAILED = 3,
  KRAIT_FILE_FAILED = 4,
  KRAIT_MPI_FAILED = 5,
  KRAIT_CALLBACK_FAILED = 6,
  KRAIT_INTERNAL_ERROR = 7,
  KRAIT_ZERO_PIVOT = 8,   /**< the preconditioner can't be built from these values */
  KRAIT_NOT_CONVERGED = 9 /**< only under -ksp_error_if_not_converged */
} krait_status;

/** Where an array lies. On the CPU back end both are the same memory. */
typedef enum krait_memory { KRAIT_HOST = 0, KRAIT_DEVICE = 1 } krait_memory;

/** A complex scalar is its real part and then its imaginary part, as C's `double _Complex` is. */
typedef enum krait_scalar_type {
  KRAIT_DOUBLE = 0,
  KRAIT_FLOAT = 1,
  KRAIT_COMPLEX_DOUBLE = 2,
  KRAIT_COMPLEX_FLOAT = 3
} krait_scalar_type;

typedef enum krait_index_type { KRAIT_INT32 = 0, KRAIT_INT64 = 1 } krait_index_type;
typedef enum krait_profile_format { KRAIT_TEXT = 0, KRAIT_JSON = 1 } krait_profile_format;

typedef struct krait_context krait_context;
typedef struct krait_matrix krait_matrix;
typedef struct krait_solver krait_solver;

/** Why this thread's last failed call failed. It is valid until the next one fails. */
KRAIT_API const char* krait_error_message(void);

/** Such as "0.1.0". */
KRAIT_API const char* krait_version(void);

/* Contexts. Text that a context hands out is valid until it next hands out some, or ends. */

/** `options` may be NULL; KRAIT_OPTIONS overrides them. The context spans all ranks if MPI is
 * running, and never starts it. <krait/krait_mpi.h> takes a communicator. */
KRAIT_API krait_status krait_context_create(const char* options, krait_context** context);

/** Writes what -log_view asks for. The context is gone even if that fails. Takes NULL. */
KRAIT_API krait_status krait_context_destroy(krait_context* context);

/** The number of its GPU, or -1 on the CPU back end. */
KRAIT_API krait_status krait_context_cuda_device(const krait_context* context, int* number);

/** The cudaStream_t that Krait works on. One of yours must be on the context's GPU, and outlive the
 * context and its objects. */
KRAIT_API krait_status krait_context_stream(const krait_context* context, void** stream);
KRAIT_API krait_status krait_context_set_stream(krait_context* context, void* stream);

/** The options that nothing has read, separated by spaces. Make the solvers first. */
KRAIT_API krait_status krait_context_unused_options(krait_context* context, const char** names);

/** The profile so far, on the first rank. The context needs -log_collect or -log_view. */
KRAIT_API krait_status krait_context_profile(krait_context* context, krait_profile_format format,
                                             const char** report);

/** A row of your own in the profile. Events nest. */
KRAIT_API krait_status krait_event_begin(krait_context* context, const char* name);
KRAIT_API krait_status krait_event_end(krait_context* context);

/* Matrices */

/** This rank's rows: row i has the entries offsets[i] up to offsets[i + 1]. Columns are global,
 * from 0, in any order; repeats are summed. Leave the members that you don't set at 0. */
typedef struct krait_csr {
  int64_t rows;
  int64_t entries;
  const void* offsets;
  const void* columns;
  void* values;
  krait_index_type index_type;
  krait_scalar_type scalar_type;
  krait_memory memory;
  int block_size; /**< the rows that belong together, for pbjacobi and gamg; 0 is 1 */
} krait_csr;

/** Unless it is KRAIT_GENERAL, the entries of all ranks are the upper or the lower triangle, with
 * the diagonal, of a matrix that equals its plain or its conjugate transpose. The matrix is stored
 * whole, but its new values are only that triangle's too. */
typedef enum krait_symmetry {
  KRAIT_GENERAL = 0,
  KRAIT_SYMMETRIC = 1,
  KRAIT_HERMITIAN = 2
} krait_symmetry;

/** Entries in any order, with global indices. Repeats are summed, and a rank may add to any row.
 * Leave the members that you don't set at 0. */
typedef struct krait_coo {
  int64_t rows; /**< how many this rank owns */
  int64_t entries;
  const void* row_indices;
  const void* column_indices;
  const void* values; /**< NULL for zeros, until the values are set */
  krait_index_type index_type;
  krait_scalar_type scalar_type;
  krait_memory memory;
  int block_size;  /**< as in krait_csr */
  int first_index; /**< 0, or 1 for indices that count as Fortran's do */
  krait_symmetry symmetry;
} krait_coo;

/** A dense matrix, for a context of one rank. Entry (i, j) is values[i + j * stride]. Leave the
 * members that you don't set at 0. */
typedef struct krait_dense {
  int64_t rows;
  const void* values;
  krait_scalar_type scalar_type;
  krait_memory memory;
  int64_t stride; /**< LAPACK's leading dimension; 0 is `rows` */
} krait_dense;

/** Sets all of y from x, and returns 0. Anything else ends the call with KRAIT_CALLBACK_FAILED, on
 * all ranks. Work on the device belongs on the context's stream. */
typedef int (*krait_apply_function)(const void* x, void* y, void* user);

/** A matrix that is not stored. Leave the members that you don't set at 0. */
typedef struct krait_shell {
  int64_t rows; /**< of this rank */
  krait_apply_function apply;
  krait_apply_function apply_transpose; /**< optional */
  void* user;
  krait_scalar_type scalar_type;
  krait_memory memory; /**< where the functions want x and y */
} krait_shell;

/** Each copies the arrays, which are free again on return. */
KRAIT_API krait_status krait_matrix_from_csr(const krait_context* context, const krait_csr* csr,
                                             krait_matrix** matrix);
KRAIT_API krait_status krait_matrix_from_coo(const krait_context* context, const krait_coo* coo,
                                             krait_matrix** matrix);

/** Works in the arrays where it can. They must outlive the matrix and its solvers. */
KRAIT_API krait_status krait_matrix_wrap(const krait_context* context, const krait_csr* csr,
                                         krait_matrix** matrix);

/** Copies the values. Its solvers' default is -pc_type lu. */
KRAIT_API krait_status krait_matrix_from_dense(const krait_context* context,
                                               const krait_dense* dense, krait_matrix** matrix);

KRAIT_API krait_status krait_matrix_from_shell(const krait_context* context,
                                               const krait_shell* shell, krait_matrix** matrix);

/** Those five make square matrices. These make ones of any shape, which only lsqr solves with.
 * `columns` is how many entries of x this rank holds in y = A x. */
KRAIT_API krait_status krait_matrix_from_rectangular_csr(const krait_context* context,
                                                         const krait_csr* csr, int64_t columns,
                                                         krait_matrix** matrix);
KRAIT_API krait_status krait_matrix_from_rectangular_coo(const krait_context* context,
                                                         const krait_coo* coo, int64_t columns,
                                                         krait_matrix** matrix);
KRAIT_API krait_status krait_matrix_wrap_rectangular(const krait_context* context,
                                                     const krait_csr* csr, int64_t columns,
                                                     krait_matrix** matrix);
KRAIT_API krait_status krait_matrix_from_rectangular_dense(const krait_context* context,
                                                           const krait_dense* dense,
                                                           int64_t columns, krait_matrix** matrix);
KRAIT_API krait_status krait_matrix_from_rectangular_shell(const krait_context* context,
                                                           const krait_shell* shell,
                                                           int64_t columns, krait_matrix** matrix);

/** As krait_matrix_from_rectangular_csr(), for offsets and columns that count from 1, as Fortran's
 * do. A negative `columns` makes it square. */
KRAIT_API krait_status krait_matrix_from_one_based_csr(const krait_context* context,
                                                       const krait_csr* csr, int64_t columns,
                                                       krait_matrix** matrix);

/** As krait_matrix_from_csr(), with the `symmetry` and the `first_index` of a krait_coo. */
KRAIT_API krait_status krait_matrix_from_csr_triangle(const krait_context* context,
                                                      const krait_csr* csr, krait_symmetry symmetry,
                                                      int first_index, krait_matrix** matrix);

/** New matrices from ones in CSR: A', A B, and P' A P, with the plain transpose. They do not follow
 * later changes of their sources. Their values are listed as krait_matrix_copy_csr() lists them. */
KRAIT_API krait_status krait_matrix_transpose(const krait_matrix* a, krait_matrix** transpose);
KRAIT_API krait_status krait_matrix_multiply(const krait_matrix* a, const krait_matrix* b,
                                             krait_matrix** product);
KRAIT_API krait_status krait_matrix_ptap(const krait_matrix* a, const krait_matrix* p,
                                         krait_matrix** product);

/** A new matrix of some rows and columns. Each rank lists, on the host, the global indices of those
 * that it is to hold, which any rank may own now. No column may be listed twice. */
KRAIT_API krait_status krait_matrix_submatrix(const krait_matrix* a, int64_t row_count,
                                              const int64_t* rows, int64_t column_count,
                                              const int64_t* columns, krait_matrix** part);

/** A new matrix from `rows` x `columns` blocks in CSR, listed row by row, with NULL for a zero one.
 * Each rank has its rows of the first block, then of the second, and so on. They are the fields of
 * -pc_type fieldsplit. The second function takes new values, from blocks with the same patterns. */
KRAIT_API krait_status krait_matrix_from_blocks(int rows, int columns,
                                                const krait_matrix* const* blocks,
                                                krait_matrix** matrix);
KRAIT_API krait_status krait_matrix_set_blocks(krait_matrix* matrix, int rows, int columns,
                                               const krait_matrix* const* blocks);

/** Takes NULL. A solver keeps what it needs. */
KRAIT_API void krait_matrix_destroy(krait_matrix* matrix);

/** New values, listed as the first were. Call it for a wrapped array that has changed, too. If the
 * matrix works in an array of yours, other values are copied into that. An array on the host is
 * free again on return, and one on the device is read in the order of the context's stream. */
KRAIT_API krait_status krait_matrix_set_values(krait_matrix* matrix, const void* values,
                                               krait_memory memory);

typedef struct krait_array {
  const void* values;
  int64_t size;
} krait_array;

/** The same for a sparse matrix, from `count` arrays that count as if joined end to end. The list
 * itself is on the host. An array on the host that is listed twice is uploaded once. */
KRAIT_API krait_status krait_matrix_set_value_arrays(krait_matrix* matrix, int count,
                                                     const krait_array* arrays,
                                                     krait_memory memory);

/** `count` vectors, one after another, for gamg to keep on its coarse levels. */
KRAIT_API krait_status krait_matrix_set_near_null_space(krait_matrix* matrix, int count,
                                                        const void* vectors, krait_memory memory);

/** y = A x, which is complete on return. */
KRAIT_API krait_status krait_matrix_apply(const krait_matrix* matrix, const void* x, void* y,
                                          krait_memory memory);

/** y = A' x, with the plain transpose. */
KRAIT_API krait_status krait_matrix_apply_transpose(const krait_matrix* matrix, const void* x,
                                                    void* y, krait_memory memory);

/** The size of a matrix, and this rank's part of it. */
typedef struct krait_shape {
  int64_t rows;
  int64_t columns;
  int64_t local_rows;
  int64_t local_columns;
  int64_t first_row;
  int64_t first_column;
} krait_shape;

KRAIT_API krait_status krait_matrix_shape(const krait_matrix* matrix, krait_shape* shape);

/** The diagonal of a square matrix that is stored, with 0 where it has no entry. */
KRAIT_API krait_status krait_matrix_diagonal(const krait_matrix* matrix, void* diagonal,
                                             krait_memory memory);

/** How many entries this rank stores. */
KRAIT_API krait_status krait_matrix_local_entries(const krait_matrix* matrix, int64_t* entries);

/** Copies this rank's rows to arrays on the host: one more offset than rows, and a global column
 * and a value for each entry. Any of them may be NULL. */
KRAIT_API krait_status krait_matrix_copy_csr(const krait_matrix* matrix, int64_t* offsets,
                                             int64_t* columns, void* values);

/* Solvers */

/** Why a solve ended: see docs/convergence.md. The numbers are PETSc's, where it has one. */
typedef enum krait_reason {
  KRAIT_NO_REASON = 0,             /**< the call failed */
  KRAIT_CONVERGED_RTOL_NORMAL = 1, /**< x is a least-squares solution; only from lsqr */
  KRAIT_CONVERGED_RTOL = 2,
  KRAIT_CONVERGED_ATOL = 3,
  KRAIT_CONVERGED_ITS = 4,
  KRAIT_DIVERGED_ITS = -3,
  KRAIT_DIVERGED_DTOL = -4,
  KRAIT_DIVERGED_BREAKDOWN = -5,
  KRAIT_DIVERGED_INDEFINITE_PC = -8,
  KRAIT_DIVERGED_NANORINF = -9,
  KRAIT_DIVERGED_INDEFINITE_MAT = -10,
  KRAIT_DIVERGED_TRUE_RESIDUAL = -20
} krait_reason;

/** When a solve ends: -ksp_rtol, -ksp_atol, -ksp_divtol and -ksp_max_it. */
typedef struct krait_tolerances {
  double relative;
  double absolute;
  double divergence;
  int max_iterations;
} krait_tolerances;

typedef struct krait_result {
  int converged;
  krait_reason reason;
  const char* reason_name; /**< such as "CONVERGED_RTOL" */
  int iterations;
  double residual_norm;       /**< the last that the method tested */
  double true_residual_norm;  /**< of b - A x, computed afresh */
  const char* warning;        /**< "" or a line to show; valid until the solver's next solve */
  double first_residual_norm; /**< the first that the method tested; NaN in a batch */
} krait_result;

/** Is told each norm that -ksp_monitor would print, and returns 0. Anything else ends the solve
 * with KRAIT_CALLBACK_FAILED, on all ranks. */
typedef int (*krait_monitor_function)(int iteration, double residual_norm, void* user);

/** Sets `*reason`, which starts as KRAIT_NO_REASON, to end the solve. It must do the same on all
 * ranks, and returns as a monitor does. */
typedef int (*krait_convergence_function)(int iteration, double residual_norm, krait_reason* reason,
                                          void* user);

/** The context's options override `options`, which are written without the prefix. With `prefix`
 * "flow_" it reads -flow_ksp_rtol and so on. Either may be NULL. */
KRAIT_API krait_status krait_solver_create(const krait_matrix* matrix, const char* options,
                                           const char* prefix, krait_solver** solver);

/** Takes NULL. */
KRAIT_API void krait_solver_destroy(krait_solver* solver);

/** Changes options, written without the prefix. The context's options still override them. */
KRAIT_API krait_status krait_solver_configure(krait_solver* solver, const char* options);

/** A solver inside the preconditioner: "sub", "fieldsplit_N", "mg_coarse", or "mg_levels_N", where
 * level 0 is the coarsest. Destroy the handle as any other. Under -pc_precision single its arrays
 * are single. */
KRAIT_API krait_status krait_solver_sub_solver(krait_solver* solver, const char* name,
                                               krait_solver** nested);

/** Replaces the system's matrix with one in CSR that has the same scalar type, layouts and block
 * size, and any pattern. That counts as new values, and all settings stay. The solver keeps the new
 * matrix alive, and no longer uses the old one or the arrays that it wraps. */
KRAIT_API krait_status krait_solver_set_matrix(krait_solver* solver, const krait_matrix* matrix);

/** Builds the preconditioner from this CSR matrix, which approximates the system's. */
KRAIT_API krait_status krait_solver_set_preconditioner_matrix(krait_solver* solver,
                                                              const krait_matrix* matrix);

/** Preconditions with `inverse` itself, which is usually a shell. */
KRAIT_API krait_status krait_solver_set_preconditioner(krait_solver* solver,
                                                       const krait_matrix* inverse);

/** The rows of one physical field. Leave the members that you don't set at 0. */
typedef struct krait_field {
  const char* name;    /**< for -fieldsplit_NAME_ options; NULL for its number */
  int64_t size;        /**< how many rows this rank lists */
  const int64_t* rows; /**< global, on the host */
  int block_size;      /**< 0 is 1 */
} krait_field;

/** The fields of -pc_type fieldsplit. The rows that none of them lists are one more. */
KRAIT_API krait_status krait_solver_set_fields(krait_solver* solver, int count,
                                               const krait_field* fields);

/** For -pc_type ams and ads. The gradient has a row for each edge, with -1 and 1 in the columns of
 * its two vertices. The solver keeps it alive. */
KRAIT_API krait_status krait_solver_set_discrete_gradient(krait_solver* solver,
                                                          const krait_matrix* gradient);

/** For -pc_type ads. The curl has a row for each face, with -1 or 1 for each of its edges. */
KRAIT_API krait_status krait_solver_set_discrete_curl(krait_solver* solver,
                                                      const krait_matrix* curl);

/** For -pc_type ams and ads: the 2 or 3 coordinates of each of this rank's `vertices` in turn, in
 * the solver's scalar type. They are copied. */
KRAIT_API krait_status krait_solver_set_coordinates(krait_solver* solver, int dimensions,
                                                    int64_t vertices, const void* coordinates,
                                                    krait_memory memory);

/** `count` independent vectors, one after another, that A takes to zero; that its conjugate
 * transpose does. */
KRAIT_API krait_status krait_solver_set_null_space(krait_solver* solver, int count,
                                                   const void* vectors, krait_memory memory);
KRAIT_API krait_status krait_solver_set_transpose_null_space(krait_solver* solver, int count,
                                                             const void* vectors,
                                                             krait_memory memory);

/** Those in force: change some, and set them. */
KRAIT_API krait_status krait_solver_tolerances(krait_solver* solver, krait_tolerances* tolerances);

/** These three override the options, for the solves that follow. */
KRAIT_API krait_status krait_solver_set_tolerances(krait_solver* solver,
                                                   const krait_tolerances* tolerances);
KRAIT_API krait_status krait_solver_set_initial_guess_nonzero(krait_solver* solver,
                                                              int starts_from_x);
KRAIT_API krait_status krait_solver_set_reuse_preconditioner(krait_solver* solver, int keeps_it);

/** Divides the tested norm by `scale` in the solves that follow: for the absolute tolerance, for
 * monitors and in the result. It needs no new set-up. All ranks must give the same scale. */
KRAIT_API krait_status krait_solver_set_residual_scale(krait_solver* solver, double scale);

/** NULL for none. */
KRAIT_API krait_status krait_solver_set_monitor(krait_solver* solver,
                                                krait_monitor_function monitor, void* user);

/** Replaces the test of the tolerances, but not the limit on iterations. NULL for the usual test.
 */
KRAIT_API krait_status krait_solver_set_convergence_test(krait_solver* solver,
                                                         krait_convergence_function test,
                                                         void* user);

/** What -ksp_view prints, valid until it is next asked for. Sets the solver up first. */
KRAIT_API krait_status krait_solver_description(krait_solver* solver, const char** text);

/** A fact of the solver's description, such as "pc/type", or as JSON a whole part of it, such as ""
 * for all: see docs/library.md. It is valid until a description is next asked for. */
KRAIT_API krait_status krait_solver_describe(krait_solver* solver, const char* path,
                                             const char** fact);

/** Builds the preconditioner now, which a solve would otherwise do. */
KRAIT_API krait_status krait_solver_set_up(krait_solver* solver);

/** Solves A x = b; its transpose. x is complete on return, converged or not. */
KRAIT_API krait_status krait_solver_solve(krait_solver* solver, const void* b, void* x,
                                          krait_memory memory, krait_result* result);
KRAIT_API krait_status krait_solver_solve_transpose(krait_solver* solver, const void* b, void* x,
                                                    krait_memory memory, krait_result* result);

/** Solves for `count` right-hand sides, which lie one after another, as their solutions do. It sets
 * `count` results. See docs/many.md. */
KRAIT_API krait_status krait_solver_solve_many(krait_solver* solver, int count, const void* b,
                                               void* x, krait_memory memory, krait_result* results);

/* Batches of small, independent systems with one pattern: see docs/many.md. */

typedef struct krait_batch krait_batch;

/** Copies the pattern of one system, which must be on the host, and takes its scalar type. Its
 * values are not read. `options` and `prefix` may be NULL. */
KRAIT_API krait_status krait_batch_create(const krait_context* context, const krait_csr* pattern,
                                          const char* options, const char* prefix,
                                          krait_batch** batch);
KRAIT_API void krait_batch_destroy(krait_batch* batch);

/** Each array holds `count` systems, one after another. It sets `count` results. */
KRAIT_API krait_status krait_batch_solve(const krait_batch* batch, int count, const void* values,
                                         const void* b, void* x, krait_memory memory,
                                         krait_result* results);

/* Preconditioners and methods of your own: see docs/extending.md.
 *
 * Their functions return 0. Anything else ends the call with KRAIT_CALLBACK_FAILED, on all ranks.
 * A handle that Krait passes to one is not yours to destroy. */

/** The options of the solver that is being made, with its prefix. Valid within `create`. */
typedef struct krait_options krait_options;

/** `name` has its dash. Each sets `value` if the option is given, and lists it for -help with what
 * `value` held as its default. A text is valid within `create`. */
KRAIT_API krait_status krait_options_flag(krait_options* options, const char* name,
                                          const char* help, int* value);
KRAIT_API krait_status krait_options_integer(krait_options* options, const char* name,
                                             const char* help, int* value);
KRAIT_API krait_status krait_options_real(krait_options* options, const char* name,
                                          const char* help, double* value);
KRAIT_API krait_status krait_options_text(krait_options* options, const char* name,
                                          const char* help, const char** value);

/** Makes one instance, for vectors of which this rank has `rows`, which may be 0. `*state` starts
 * as `user`, and is passed to the other functions. */
typedef int (*krait_create_function)(krait_options* options, int64_t rows, void* user,
                                     void** state);

/** Leave the members that you don't set at 0. Only `apply` is needed. */
typedef struct krait_preconditioner_type {
  krait_create_function create;
  int (*set_up)(const krait_matrix* matrix, void* state); /**< `matrix` is valid until `destroy` */
  krait_apply_function apply;                             /**< y = B x, given the state */
  void (*destroy)(void* state);
  void* user;
  const char* description; /**< for -ksp_view */
  krait_scalar_type scalar_type;
  krait_memory memory; /**< where `apply` wants x and y */
} krait_preconditioner_type;

/** Adds a choice to -pc_type under every prefix. Call it once for each scalar type that you have.
 */
KRAIT_API krait_status krait_register_preconditioner(krait_context* context, const char* name,
                                                     const krait_preconditioner_type* type);

/** One solve by a method of yours. Its functions take arrays in the method's `memory`. */
typedef struct krait_iteration krait_iteration;

/** y = A x; z = B r. */
KRAIT_API krait_status krait_iteration_multiply(krait_iteration* iteration, const void* x, void* y);
KRAIT_API krait_status krait_iteration_precondition(krait_iteration* iteration, const void* r,
                                                    void* z);

/** Sets a scalar on the host to the sum of x[i] conj(y[i]) over all ranks. */
KRAIT_API krait_status krait_iteration_dot(krait_iteration* iteration, const void* x, const void* y,
                                           void* dot);

/** The convergence test. Call it for the first residual, and then once after each iteration. Return
 * from the solve once `keep_going` is 0. */
KRAIT_API krait_status krait_iteration_test(krait_iteration* iteration, double residual_norm,
                                            int* keep_going);

/** Ends the solve for a reason of divergence. */
KRAIT_API krait_status krait_iteration_fail(krait_iteration* iteration, krait_reason reason);

/** Leave the members that you don't set at 0. Only `solve` is needed. */
typedef struct krait_method_type {
  krait_create_function create;
  int (*solve)(krait_iteration* iteration, const void* b, void* x, void* state); /**< improves x */
  void (*destroy)(void* state);
  void* user;
  const char* description; /**< for -ksp_view */
  krait_scalar_type scalar_type;
  krait_memory memory;           /**< where `solve` wants its arrays */
  int tests_preconditioned_norm; /**< of B (b - A x); otherwise that of b - A x */
} krait_method_type;

/** Adds a choice to -ksp_type under every prefix. Call it once for each scalar type that you have.
 */
KRAIT_API krait_status krait_register_method(krait_context* context, const char* name,
                                             const krait_method_type* type);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
