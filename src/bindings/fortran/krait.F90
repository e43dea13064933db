module krait_double_arrays
#define SCALAR real(c_double)
#define SCALAR_TYPE krait_double
#include "krait_arrays.inc"
end module

module krait_float_arrays
#define SCALAR real(c_float)
#define SCALAR_TYPE krait_float
#include "krait_arrays.inc"
end module

module krait_complex_double_arrays
#define SCALAR complex(c_double)
#define SCALAR_TYPE krait_complex_double
#include "krait_arrays.inc"
end module

module krait_complex_float_arrays
#define SCALAR complex(c_float)
#define SCALAR_TYPE krait_complex_float
#include "krait_arrays.inc"
end module

!> Krait's linear solvers and eigensolver for Fortran 2008: see docs/fortran.md.
module krait
  use krait_double_arrays
  use krait_float_arrays
  use krait_complex_double_arrays
  use krait_complex_float_arrays
  use krait_handles, only: &
    krait_context, krait_matrix, krait_solver, krait_batch, krait_result, krait_destroy, &
    krait_array, krait_array_of, krait_general, krait_symmetric, krait_hermitian, &
    krait_monitor, krait_convergence_test, krait_device_apply, &
    krait_context_create, krait_context_cuda_device, krait_context_stream, &
    krait_context_set_stream, krait_context_unused_options, krait_context_profile, &
    krait_matrix_from_device_csr, krait_matrix_from_device_coo, krait_matrix_from_device_shell, &
    krait_matrix_set_values, &
    krait_solver_create, krait_solver_configure, krait_solver_set_preconditioner_matrix, &
    krait_solver_set_discrete_gradient, krait_solver_set_discrete_curl, &
    krait_solver_set_matrix, krait_solver_set_residual_scale, &
    krait_solver_set_preconditioner, krait_solver_set_fields, krait_solver_set_monitor, &
    krait_solver_set_convergence_test, krait_solver_set_up, krait_solver_description, &
    krait_solver_describe, krait_solver_solve, krait_batch_create, &
    krait_ok, krait_bad_input, krait_out_of_memory, krait_device_failed, krait_file_failed, &
    krait_mpi_failed, krait_callback_failed, krait_internal_error, krait_zero_pivot, &
    krait_not_converged, &
    krait_double, krait_float, krait_complex_double, krait_complex_float, krait_int32, krait_int64, &
    krait_no_reason, krait_converged_rtol_normal, krait_converged_rtol, krait_converged_atol, &
    krait_converged_its, krait_diverged_its, krait_diverged_dtol, krait_diverged_breakdown, &
    krait_diverged_indefinite_pc, krait_diverged_nanorinf, krait_diverged_indefinite_mat, &
    krait_diverged_true_residual
  use krait_eigen_handles, only: &
    krait_eigen_solver, krait_eigen_result, krait_eigen_monitor, krait_destroy, &
    krait_eigen_solver_create, krait_eigen_solver_set_initial_space, &
    krait_eigen_solver_set_deflation_space, krait_eigen_solver_set_monitor, &
    krait_eigen_solver_solve, krait_eigen_solver_vector, krait_eigen_solver_description, &
    krait_eigen_solver_describe, &
    krait_eigen_no_reason, krait_eigen_converged_tol, krait_eigen_diverged_its, &
    krait_eigen_diverged_breakdown
  implicit none
end module
