! The part of the C API that the module krait calls, with c_ in place of krait_.
module krait_c
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: on_host = 0, on_device = 1

  type, bind(c) :: c_csr
    integer(c_int64_t) :: rows, entries
    type(c_ptr) :: offsets, columns, values
    integer(c_int) :: index_type, scalar_type, memory, block_size
  end type

  type, bind(c) :: c_coo
    integer(c_int64_t) :: rows, entries
    type(c_ptr) :: row_indices, column_indices, values
    integer(c_int) :: index_type, scalar_type, memory, block_size, first_index, symmetry
  end type

  type, bind(c) :: c_array
    type(c_ptr) :: values
    integer(c_int64_t) :: size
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
    real(c_double) :: first_residual_norm
  end type

  type, bind(c) :: c_eigen_result
    integer(c_int) :: converged, reason
    type(c_ptr) :: reason_name
    integer(c_int) :: iterations, pairs
    type(c_ptr) :: warning
  end type

  type, bind(c) :: c_eigenvalue
    complex(c_double) :: value  ! C's `real` and `imaginary`
    real(c_double) :: error
  end type

  ! The signatures that several functions share.
  abstract interface
    integer(c_int) function action(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end function

    integer(c_int) function pointer_getter(handle, found) bind(c)
      import
      type(c_ptr), value :: handle
      type(c_ptr), intent(out) :: found
    end function

    integer(c_int) function pointer_setter(handle, given) bind(c)
      import
      type(c_ptr), value :: handle, given
    end function

    integer(c_int) function vectors_setter(handle, count, vectors, memory) bind(c)
      import
      type(c_ptr), value :: handle, vectors
      integer(c_int), value :: count, memory
    end function

    integer(c_int) function callback_setter(solver, callback, user) bind(c)
      import
      type(c_ptr), value :: solver, user
      type(c_funptr), value :: callback
    end function

    integer(c_int) function single_solve(solver, b, x, memory, outcome) bind(c)
      import
      type(c_ptr), value :: solver, b, x
      integer(c_int), value :: memory
      type(c_result), intent(out) :: outcome
    end function

    integer(c_int) function fact_getter(solver, path, fact) bind(c)
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: fact
    end function

    subroutine destructor(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
  end interface

  procedure(action), bind(c, name="krait_context_destroy") :: c_context_destroy
  procedure(action), bind(c, name="krait_solver_set_up") :: c_solver_set_up
  procedure(pointer_getter), bind(c, name="krait_context_stream") :: c_context_stream
  procedure(pointer_getter), bind(c, name="krait_context_unused_options") :: &
    c_context_unused_options
  procedure(pointer_getter), bind(c, name="krait_solver_description") :: c_solver_description
  procedure(pointer_setter), bind(c, name="krait_context_set_stream") :: c_context_set_stream
  procedure(pointer_setter), bind(c, name="krait_solver_set_matrix") :: c_solver_set_matrix
  procedure(pointer_setter), bind(c, name="krait_solver_set_preconditioner_matrix") :: &
    c_solver_set_preconditioner_matrix
  procedure(pointer_setter), bind(c, name="krait_solver_set_preconditioner") :: &
    c_solver_set_preconditioner
  procedure(pointer_setter), bind(c, name="krait_solver_set_discrete_gradient") :: &
    c_solver_set_discrete_gradient
  procedure(pointer_setter), bind(c, name="krait_solver_set_discrete_curl") :: &
    c_solver_set_discrete_curl
  procedure(vectors_setter), bind(c, name="krait_matrix_set_near_null_space") :: &
    c_matrix_set_near_null_space
  procedure(vectors_setter), bind(c, name="krait_solver_set_null_space") :: c_solver_set_null_space
  procedure(callback_setter), bind(c, name="krait_solver_set_monitor") :: c_solver_set_monitor
  procedure(callback_setter), bind(c, name="krait_solver_set_convergence_test") :: &
    c_solver_set_convergence_test
  procedure(single_solve), bind(c, name="krait_solver_solve") :: c_solver_solve
  procedure(single_solve), bind(c, name="krait_solver_solve_transpose") :: c_solver_solve_transpose
  procedure(fact_getter), bind(c, name="krait_solver_describe") :: c_solver_describe
  procedure(destructor), bind(c, name="krait_matrix_destroy") :: c_matrix_destroy
  procedure(destructor), bind(c, name="krait_solver_destroy") :: c_solver_destroy
  procedure(destructor), bind(c, name="krait_batch_destroy") :: c_batch_destroy

  procedure(pointer_getter), bind(c, name="krait_eigen_solver_linear_solver") :: &
    c_eigen_solver_linear_solver
  procedure(pointer_getter), bind(c, name="krait_eigen_solver_description") :: &
    c_eigen_solver_description
  procedure(vectors_setter), bind(c, name="krait_eigen_solver_set_initial_space") :: &
    c_eigen_solver_set_initial_space
  procedure(vectors_setter), bind(c, name="krait_eigen_solver_set_deflation_space") :: &
    c_eigen_solver_set_deflation_space
  procedure(callback_setter), bind(c, name="krait_eigen_solver_set_monitor") :: &
    c_eigen_solver_set_monitor
  procedure(fact_getter), bind(c, name="krait_eigen_solver_describe") :: c_eigen_solver_describe
  procedure(destructor), bind(c, name="krait_eigen_solver_destroy") :: c_eigen_solver_destroy

  interface
    integer(c_int) function c_solver_set_coordinates(solver, dimensions, vertices, coordinates, &
                                                     memory) &
        bind(c, name="krait_solver_set_coordinates")
      import
      type(c_ptr), value :: solver, coordinates
      integer(c_int), value :: dimensions, memory
      integer(c_int64_t), value :: vertices
    end function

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

    integer(c_int) function c_context_cuda_device(context, number) &
        bind(c, name="krait_context_cuda_device")
      import
      type(c_ptr), value :: context
      integer(c_int), intent(out) :: number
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

    integer(c_int) function c_matrix_from_csr_triangle(context, csr, symmetry, first_index, &
                                                       matrix) &
        bind(c, name="krait_matrix_from_csr_triangle")
      import
      type(c_ptr), value :: context
      type(c_csr), intent(in) :: csr
      integer(c_int), value :: symmetry, first_index
      type(c_ptr), intent(out) :: matrix
    end function

    integer(c_int) function c_matrix_from_coo(context, coo, matrix) &
        bind(c, name="krait_matrix_from_coo")
      import
      type(c_ptr), value :: context
      type(c_coo), intent(in) :: coo
      type(c_ptr), intent(out) :: matrix
    end function

    integer(c_int) function c_matrix_from_rectangular_coo(context, coo, columns, matrix) &
        bind(c, name="krait_matrix_from_rectangular_coo")
      import
      type(c_ptr), value :: context
      type(c_coo), intent(in) :: coo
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

    integer(c_int) function c_matrix_set_value_arrays(matrix, count, arrays, memory) &
        bind(c, name="krait_matrix_set_value_arrays")
      import
      type(c_ptr), value :: matrix
      integer(c_int), value :: count, memory
      type(c_array), intent(in) :: arrays(*)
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

    integer(c_int) function c_solver_set_residual_scale(solver, scale) &
        bind(c, name="krait_solver_set_residual_scale")
      import
      type(c_ptr), value :: solver
      real(c_double), value :: scale
    end function

    integer(c_int) function c_solver_configure(solver, options) &
        bind(c, name="krait_solver_configure")
      import
      type(c_ptr), value :: solver
      character(kind=c_char), intent(in) :: options(*)
    end function

    integer(c_int) function c_solver_set_fields(solver, count, fields) &
        bind(c, name="krait_solver_set_fields")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: count
      type(c_field), intent(in) :: fields(*)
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

    integer(c_int) function c_eigen_solver_create(a, b, options, prefix, solver) &
        bind(c, name="krait_eigen_solver_create")
      import
      type(c_ptr), value :: a, b
      character(kind=c_char), intent(in) :: options(*), prefix(*)
      type(c_ptr), intent(out) :: solver
    end function

    integer(c_int) function c_eigen_solver_solve(solver, outcome) &
        bind(c, name="krait_eigen_solver_solve")
      import
      type(c_ptr), value :: solver
      type(c_eigen_result), intent(out) :: outcome
    end function

    integer(c_int) function c_eigen_solver_value(solver, pair, found) &
        bind(c, name="krait_eigen_solver_value")
      import
      type(c_ptr), value :: solver
      integer(c_int), value :: pair
      type(c_eigenvalue), intent(out) :: found
    end function

    integer(c_int) function c_eigen_solver_vector(solver, pair, x, imaginary_part, memory) &
        bind(c, name="krait_eigen_solver_vector")
      import
      type(c_ptr), value :: solver, x, imaginary_part
      integer(c_int), value :: pair, memory
    end function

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
