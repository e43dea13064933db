! The Fortran that the release's manual shows, with the manual's names of the arguments. It must build
! and pass with every later release, so it is never edited to suit one.
module released_callbacks
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use krait
  implicit none

  integer :: norms = 0

contains

  !> A = [4 -1 0; -2 4 -1; 0 -2 4] takes (1, 2, 3) to (2, 3, 8), and its transpose to (0, 1, 10).
  subroutine multiply(x, y)
    real(real64), intent(in) :: x(:)
    real(real64), intent(out) :: y(:)

    y = 4 * x - eoshift(x, 1) - 2 * eoshift(x, -1)
  end subroutine

  !> On the CPU back end, the device's memory is the host's.
  subroutine multiply_by_address(x, y)
    type(c_ptr), intent(in) :: x, y
    real(real64), pointer :: from(:), to(:)

    call c_f_pointer(x, from, [3])
    call c_f_pointer(y, to, [3])
    call multiply(from, to)
  end subroutine

  subroutine count_norms(iteration, residual_norm)
    integer, intent(in) :: iteration
    real(real64), intent(in) :: residual_norm

    if (iteration == norms .and. residual_norm >= 0) norms = norms + 1
  end subroutine

  integer function give_up(iteration, residual_norm) result(reason)
    integer, intent(in) :: iteration
    real(real64), intent(in) :: residual_norm

    reason = merge(-4, krait_no_reason, iteration > 0 .and. residual_norm > 0)
  end function

end module

program released
#ifdef WITH_MPI
  use mpi_f08
#endif
  use released_callbacks
  implicit none

  integer, target :: offsets(4) = [1, 3, 6, 8], columns(7) = [1, 2, 1, 2, 3, 2, 3]
  real(real64), target :: values(7) = [4, -1, -2, 4, -1, -2, 4], b(3) = [2, 3, 8], x(3)
  real(real64) :: many(3, 2)
  real(real32) :: single(3)
  type(krait_context) :: context
  type(krait_matrix) :: matrix, other
  type(krait_solver) :: solver
  type(krait_batch) :: batch
  type(krait_result) :: result, results(2)
  character(200) :: message
  integer :: stat

#ifdef WITH_MPI
  call MPI_Init()
  call krait_context_create(context, comm=MPI_COMM_WORLD)
  call krait_destroy(context)
  call krait_context_create(context, MPI_COMM_WORLD%MPI_VAL, "-device cpu")
  call krait_destroy(context)
#endif
  call krait_context_create(context, options="-log_collect -ksp_rtol 1e-12 -misspelt")
  call krait_matrix_from_csr(matrix, context, offsets, columns, 2 * values, block_size=1, width=3)
  call krait_matrix_set_values(matrix, values=values)
  call krait_matrix_set_near_null_space(matrix, vectors=spread([1d0, 1d0, 1d0], 2, 1))
  call krait_matrix_apply(matrix, x=[1d0, 2d0, 3d0], y=x)
  call require(all(abs(x - b) < 1e-12), "a product")

  call krait_solver_create(solver, matrix, "-pc_type none")
  call krait_solver_set_monitor(solver, monitor=count_norms)
  call krait_solver_set_up(solver)
  call krait_solver_solve(solver, b, x, result)
  call require_answer("a solve")
  call require(result%reason == 2 .and. result%reason_name == "CONVERGED_RTOL", "the reason")
  call require(result%iterations == norms - 1 .and. result%warning == "", "a monitor")
  call require(max(result%residual_norm, result%true_residual_norm) < 1e-10, "the norms")
  call krait_solver_solve(solver, [0d0, 1d0, 10d0], x, result, transpose=.true.)
  call require_answer("the transpose")
  call krait_solver_configure(solver, options="-pc_type fieldsplit")
  call krait_solver_set_fields(solver, fields=2, field=[1, 2, 1])
  call krait_solver_solve(solver, spread(b, 2, 2), many, results)
  call require_answers("fields, and several right-hand sides")
  call require(index(krait_solver_description(solver), "fieldsplit") > 0, "the description")
  call krait_solver_configure(solver, "-pc_type unknown", stat=stat, errmsg=message)
  call require(stat == krait_bad_input .and. index(message, "unknown") > 0, "an error")
  call krait_destroy(solver)

  call krait_matrix_from_shell(other, context, rows=3, apply=multiply, mold=1d0)
  call krait_solver_create(solver, other)
  call krait_solver_set_preconditioner(solver, inverse=other)
  call krait_solver_solve(solver, b, x, result, stat=stat)
  call require(stat == krait_ok, "the status")
  call require_answer("shells")
  call krait_solver_set_convergence_test(solver, test=give_up)
  call krait_solver_solve(solver, b, x, result)
  call require(result%reason_name == "DIVERGED_DTOL", "a convergence test")
  call destroy_solver_and_other()

  call krait_matrix_from_csr(other, context, [1, 3, 5], [1, 2, 1, 2], [1d0, -1d0, -1d0, 1d0])
  call krait_solver_create(solver, other, "-pc_type none")
  call krait_solver_set_null_space(solver, vectors=spread([1d0, 1d0], 2, 1))
  call krait_solver_solve(solver, [2d0, -2d0], x(::2), result)
  call require(result%converged .and. all(abs(x(::2) - [1, -1]) < 1e-10), "a null space")
  call destroy_solver_and_other()

  call krait_matrix_from_csr(other, context, int(offsets, int64), int(columns, int64), real(values, real32))
  call krait_solver_create(solver, other, prefix="single_")
  call krait_solver_solve(solver, real(b, real32), single, result)
  call require(result%converged .and. all(abs(single - [1, 2, 3]) < 1e-4), "single precision")
  call destroy_solver_and_other()

#ifdef WITH_COMPLEX
  block
    complex(real64) :: z(3)

    call krait_matrix_from_csr(other, context, offsets, columns, values * (0, 1))
    call krait_solver_create(solver, other)
    call krait_solver_solve(solver, b * (0, 1), z, result)
    x = real(z)
    call require_answer("complex scalars")
    call destroy_solver_and_other()
  end block
#endif

  call krait_batch_create(batch, context, offsets, columns, options="-ksp_type gmres", scalar_type=krait_double)
  call krait_batch_solve(batch, spread(values, 2, 2), spread(b, 2, 2), many, results=results)
  call require_answers("a batch")
  call krait_destroy(batch)

  call krait_destroy(matrix)
  call krait_matrix_from_device_csr(matrix, context, rows=3, entries=7, offsets=c_loc(offsets), &
    columns=c_loc(columns), values=c_loc(values), scalar_type=krait_double, index_type=krait_int32)
  call krait_matrix_set_values(matrix, c_loc(values))
  call krait_matrix_from_device_shell(other, context, rows=3, apply=multiply_by_address)
  call krait_solver_create(solver, other)
  call krait_solver_set_preconditioner_matrix(solver, matrix=matrix)
  call krait_solver_solve(solver, c_loc(b), c_loc(x), result)
  call require_answer("arrays by their addresses")
  call destroy_solver_and_other()
  call require(all([krait_float, krait_complex_double, krait_complex_float, krait_int64] == [1, 2, 3, 1]), &
    "the constants")
  if (krait_context_cuda_device(context) >= 0) call krait_context_set_stream(context, krait_context_stream(context))

  call require(index(krait_context_profile(context), "KSPSolve") > 0, "the profile")
  call require(krait_context_unused_options(context) == "-misspelt", "unused options")
  call krait_destroy(context)
  call krait_destroy(matrix)
#ifdef WITH_MPI
  call MPI_Finalize()
#endif
  print "(a)", "All is as it was"

contains

  subroutine require(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    print *, "failed: ", what
    error stop 1
  end subroutine

  subroutine require_answer(what)
    character(*), intent(in) :: what

    call require(result%converged .and. all(abs(x - [1, 2, 3]) < 1e-9), what)
    x = 0
  end subroutine

  subroutine require_answers(what)
    character(*), intent(in) :: what

    call require(all(results%converged) .and. all(abs(many - spread([1, 2, 3], 2, 2)) < 1e-9), what)
    many = 0
  end subroutine

  subroutine destroy_solver_and_other()
    call krait_destroy(solver)
    call krait_destroy(other)
  end subroutine

end program
