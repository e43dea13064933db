! The part of <krait/krait.h> that the module krait calls, with c_ in place of krait_.
module krait_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: on_host = 0, on_device = 1

  type, bind(c) :: c_csr
    integer(c_int64_t) :: rows, entries
    type(c_ptr) :: offsets, columns, values
    integer(c_int) :: index_type, scalar_type, memory, block_size
  end type

  type, bind(c) :: c_shell
    integer(c_int64_t) :: rows
    type(c_funptr) :: apply, apply_transpose
    type(c_ptr) :: user
    integer(c_int) :: scalar_type, memory
  end type

  type, bind(c) :: c_shape
    integer(c_int64_t) :: rows, columns, local_rows, local_columns, first_row, first_column
  end type

  type, bind(c) :: c_field
    type(c_ptr) :: name
    integer(c_int64_t) :: size
    type(c_ptr) :: rows
    integer(c_int) :: block_size
  end type

  type, bind(c) :: c_result
    integer(c_int) :: converged, reason
    type(c_ptr) :: reason_name
    integer(c_int) :: iterations
    real(c_double) :: residual_norm, true_residual_norm
    type(c_ptr) :: warning
  end type

  interface
    integer(c_int) function c_context_create(options, context) bind(c, name="krait_context_create")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: context
    end function

    integer(c_int) function c_context_create_on_fortran(communicator, options, context) &
        bind(c, name="krait_context_create_on_fortran")
      import
      integer(c_int), value :: communicator
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: context
    end function

    integer(c_int) function c_context_destroy(context) bind(c, name="krait_context_destroy")
      import
      type(c_ptr), value :: context
    end function

    integer(c_int) function c_context_cuda_device(context, number) &
        bind(c, name="krait_context_cuda_device")
      import
      type(c_ptr), value :: context
      integer(c_int), intent(out) :: number
    end function

    integer(c_int) function c_context_stream(context, stream) bind(c, name="krait_context_stream")
      import
      type(c_ptr), value :: context
      type(c_ptr), intent(out) :: stream
    end function

    integer(c_int) function c_context_set_stream(context, stream) &
        bind(c, name="krait_context_set_stream")
      import
      type(c_ptr), value :: context, stream
    end function

    integer(c_int) function c_context_unused_options(context, names) &
        bind(c, name="krait_context_unused_options")
      import
      type(c_ptr), value :: context
      type(c_ptr), intent(out) :: names
    end function

    integer(c_int) function c_context_profile(context, form, report) &
        bind(c, name="krait_context_profile")
      import
      type(c_ptr), value :: context
      integer(c_int), value :: form
      type(c_ptr), intent(out) :: report
    end function

    integer(c_int) function c_matrix_from_one_based_csr(context, csr, columns, matrix) &
        bind(c, name="krait_matrix_from_one_based_csr")
      import
      type(c_ptr), value :: context
      type(c_csr), intent(in) :: csr
      integer(c_int64_t), value :: columns
      type(c_ptr), intent(out) :: matrix
    end function

    integer(c_int) function c_fail_on_all_ranks(context, matrix, solver, message) &
        bind(c, name="krait_fail_on_all_ranks")
      import
      type(c_ptr), value :: context, matrix, solver
      character(kind=c_char), intent(in) :: message(*)
    end function

    integer(c_int) function c_matrix_from_shell(context, shell, matrix) &
        bind(c, name="krait_matrix_from_shell")
      import
      type(c_ptr), value :: context
      type(c_shell), intent(in) :: shell
      type(c_ptr), intent(out) :: matrix
    end function

    integer(c_int) function c_matrix_shape(matrix, sizes) bind(c, name="krait_matrix_shape")
      import
      type(c_ptr), value :: matrix
      type(c_shape), intent(out) :: sizes
    end function

    integer(c_int) function c_matrix_set_values(matrix, values, memory) &
        bind(c, name="krait_matrix_set_values")
      import
      type(c_ptr), value :: matrix, values
      integer(c_int), value :: memory
    end function

    integer(c_int) function c_matrix_set_near_null_space(matrix, count, vectors, memory) &
        bind(c, name="krait_matrix_set_near_null_space")
      import
      type(c_ptr), value :: matrix, vectors
      integer(c_int), value :: count, memory
    end function

    integer(c_int) function c_matrix_apply(matrix, x, y, memory) bind(c, name="krait_matrix_apply")
      import
      type(c_ptr), value :: matrix, x, y
      integer(c_int), value :: memory
    end function

    integer(c_int) function c_solver_create(matrix, options, prefix, solver) &
        bind(c, name="krait_solver_create")
      import
      type(c_ptr), value :: matrix
      character(kind=c_char), intent(in) :: options(*), prefix(*)
      type(c_ptr), intent(out) :: solver
    end function

    integer(c_int) function c_solver_configure(solver, options) &
        bind(c, name="krait_solver_configure")
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function c_solver_set_preconditioner_matrix(solver, matrix) &
        bind(c, name="krait_solver_set_preconditioner_matrix")
      import
      type(c_ptr), value :: solver, matrix
    end function

    integer(c_int) function c_solver_set_preconditioner(solver, inverse) &
        bind(c, name="krait_solver_set_preconditioner")
      import
      type(c_ptr), value :: solver, inverse
    end function

    integer(c_int) function c_solver_set_fields(solver, count, fields) &
        bind(c, name="krait_solver_set_fields")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      type(c_field), intent(in) :: fields(*)
    end function

    integer(c_int) function c_solver_set_null_space(solver, count, vectors, memory) &
        bind(c, name="krait_solver_set_null_space")
      import
      type(c_ptr), value :: solver, vectors
      integer(c_int), value :: count, memory
    end function

    integer(c_int) function c_solver_set_monitor(solver, monitor, user) &
        bind(c, name="krait_solver_set_monitor")
      import
      type(c_ptr), value :: solver, user
      type(c_funptr), value :: monitor
    end function

    integer(c_int) function c_solver_set_convergence_test(solver, test, user) &
        bind(c, name="krait_solver_set_convergence_test")
      import
      type(c_ptr), value :: solver, user
      type(c_funptr), value :: test
    end function

    integer(c_int) function c_solver_description(solver, text) &
        bind(c, name="krait_solver_description")
      import
      type(c_ptr), value :: solver
      type(c_ptr), intent(out) :: text
    end function

    integer(c_int) function c_solver_set_up(solver) bind(c, name="krait_solver_set_up")
      import
      type(c_ptr), value :: solver
    end function

    integer(c_int) function c_solver_solve(solver, b, x, memory, outcome) &
        bind(c, name="krait_solver_solve")
      import
      type(c_ptr), value :: solver, b, x
      integer(c_int), value :: memory
      type(c_result), intent(out) :: outcome
    end function

    integer(c_int) function c_solver_solve_transpose(solver, b, x, memory, outcome) &
        bind(c, name="krait_solver_solve_transpose")
      import
      type(c_ptr), value :: solver, b, x
      integer(c_int), value :: memory
      type(c_result), intent(out) :: outcome
    end function

    integer(c_int) function c_solver_solve_many(solver, count, b, x, memory, outcomes) &
        bind(c, name="krait_solver_solve_many")
      import
      type(c_ptr), value :: solver, b, x
      integer(c_int), value :: count, memory
      type(c_result), intent(out) :: outcomes(*)
    end function

    integer(c_int) function c_batch_create(context, pattern, options, prefix, batch) &
        bind(c, name="krait_batch_create")
      import
      type(c_ptr), value :: context
      type(c_csr), intent(in) :: pattern
      character(kind=c_char), intent(in) :: options(*), prefix(*)
      type(c_ptr), intent(out) :: batch
    end function

    integer(c_int) function c_batch_solve(batch, count, values, b, x, memory, outcomes) &
        bind(c, name="krait_batch_solve")
      import
      type(c_ptr), value :: batch, values, b, x
      integer(c_int), value :: count, memory
      type(c_result), intent(out) :: outcomes(*)
    end function

    subroutine c_matrix_destroy(matrix) bind(c, name="krait_matrix_destroy")
      import
      type(c_ptr), value :: matrix
    end subroutine

    subroutine c_solver_destroy(solver) bind(c, name="krait_solver_destroy")
      import
      type(c_ptr), value :: solver
    end subroutine

    subroutine c_batch_destroy(batch) bind(c, name="krait_batch_destroy")
      import
      type(c_ptr), value :: batch
    end subroutine

    type(c_ptr) function c_error_message() bind(c, name="krait_error_message")
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  !> With no trailing blanks; empty if it is absent.
  pure function to_c(text) result(ended)
    character(*), intent(in), optional :: text
    character(kind=c_char, len=:), allocatable :: ended

    ended = c_null_char
    if (present(text)) ended = trim(text) // c_null_char
  end function

  function from_c(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(pointer, letters, [c_strlen(pointer)])
    allocate (character(size(letters)) :: text)
    if (len(text) > 0) text = transfer(letters, text)
  end function

end module
