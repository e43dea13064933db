! Krait's objects, and what can be done with them whatever their scalar.
module krait_handles
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use krait_c
#ifdef KRAIT_WITH_MPI_F08
  use mpi_f08, only: MPI_Comm
#endif
  implicit none

  integer, parameter :: krait_ok = 0, krait_bad_input = 1, krait_out_of_memory = 2, &
    krait_device_failed = 3, krait_file_failed = 4, krait_mpi_failed = 5, &
    krait_callback_failed = 6, krait_internal_error = 7, krait_zero_pivot = 8, &
    krait_not_converged = 9
  integer, parameter :: krait_double = 0, krait_float = 1, krait_complex_double = 2, &
    krait_complex_float = 3
  integer, parameter :: krait_int32 = 0, krait_int64 = 1
  integer, parameter :: krait_general = 0, krait_symmetric = 1, krait_hermitian = 2
  integer, parameter :: krait_no_reason = 0, krait_converged_rtol_normal = 1, &
    krait_converged_rtol = 2, krait_converged_atol = 3, krait_converged_its = 4, &
    krait_diverged_its = -3, krait_diverged_dtol = -4, krait_diverged_breakdown = -5, &
    krait_diverged_indefinite_pc = -8, krait_diverged_nanorinf = -9, &
    krait_diverged_indefinite_mat = -10, krait_diverged_true_residual = -20

  abstract interface
    subroutine krait_monitor(iteration, residual_norm)
      import
      integer, intent(in) :: iteration
      real(c_double), intent(in) :: residual_norm
    end subroutine

    !> Returns krait_no_reason to go on.
    integer function krait_convergence_test(iteration, residual_norm)
      import
      integer, intent(in) :: iteration
      real(c_double), intent(in) :: residual_norm
    end function

    subroutine krait_device_apply(x, y)
      import
      type(c_ptr), intent(in) :: x, y
    end subroutine
  end interface

  !> What the library hands back to a callback. The last matrix or solver to use it frees it.
  type :: callback
    integer :: users = 0
  end type

  type, extends(callback) :: device_callback
    procedure(krait_device_apply), pointer, nopass :: apply => null()
  end type

  type :: watchers
    procedure(krait_monitor), pointer, nopass :: monitor => null()
    procedure(krait_convergence_test), pointer, nopass :: test => null()
  end type

  integer, parameter :: not_created = -1

  !> What the arrays for an object must be like, on this rank.
  type :: extents
    integer :: scalar = not_created
    integer(c_int64_t) :: rows = 0, columns = 0, entries = 0, first_row = 0
    ! The object's handle, by which other ranks learn of a bad array. A batch needs none.
    type(c_ptr) :: context = c_null_ptr, matrix = c_null_ptr, solver = c_null_ptr
  end type

  !> Refers to one of several arrays of values. krait_array_of() makes it.
  type :: krait_array
    type(c_array) :: place = c_array(c_null_ptr, 0)
    integer :: memory = on_host
    integer :: scalar = not_created  ! known only on the host
    logical :: has_gaps = .false.
  end type

  ! Each `handle` is the object of the C API.

  type :: krait_context
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: krait_matrix
    type(c_ptr) :: handle = c_null_ptr
    type(extents) :: of
    class(callback), pointer :: shell => null()
  end type

  type :: krait_solver
    type(c_ptr) :: handle = c_null_ptr
    type(extents) :: of
    type(watchers), pointer :: watch => null()
    class(callback), pointer :: shell => null(), inverse => null()
  end type

  type :: krait_batch
    type(c_ptr) :: handle = c_null_ptr
    type(extents) :: of
  end type

  type :: krait_result
    logical :: converged = .false.
    integer :: reason = krait_no_reason
    character(:), allocatable :: reason_name
    integer :: iterations = 0
    real(c_double) :: residual_norm = 0, true_residual_norm = 0
    character(:), allocatable :: warning
    real(c_double) :: first_residual_norm = 0
  end type

  interface krait_context_create
    module procedure create_on_all_ranks
#ifdef KRAIT_WITH_MPI
    module procedure create_on_handle
#endif
#ifdef KRAIT_WITH_MPI_F08
    module procedure create_on_communicator
#endif
  end interface

  interface krait_matrix_set_values
    module procedure set_values_on_device, set_value_arrays
  end interface

  interface krait_array_of
    module procedure array_on_device
  end interface

  interface krait_solver_solve
    module procedure solve_on_device
  end interface

  interface krait_batch_create
    module procedure batch_from_narrow_csr, batch_from_wide_csr
  end interface

  interface krait_destroy
    module procedure destroy_context, destroy_matrix, destroy_solver, destroy_batch
  end interface

contains

  ! Errors

  !> As with Fortran's own statements, a failure ends the program unless there is a `stat`.
  subroutine refuse(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. present(stat)) then
      write (error_unit, "(2a)") "error: ", message
      error stop 2
    end if
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  subroutine check(status, stat, errmsg)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = krait_ok
    if (status /= krait_ok) call refuse(status, from_c(c_error_message()), stat, errmsg)
  end subroutine

  !> Refuses this rank's input, and makes the call that the other ranks are in fail too.
  subroutine refuse_on_all_ranks(of, message, stat, errmsg)
    type(extents), intent(in) :: of
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_fail_on_all_ranks(of%context, of%matrix, of%solver, to_c(message)), stat, errmsg)
  end subroutine

  !> Whether an array is as an object needs it. If it is not, that is an error on all ranks.
  logical function suits(of, scalar, length, wanted, name, stat, errmsg)
    type(extents), intent(in) :: of
    integer, intent(in) :: scalar, length
    integer(c_int64_t), intent(in) :: wanted
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(100) :: message

    suits = scalar == of%scalar .and. length == wanted
    if (suits) return
    write (message, "(2a, i0, a, i0)") name, " is ", length, ", but must be ", wanted
    if (scalar /= of%scalar) message = "an array has another type or kind than the matrix"
    if (of%scalar == not_created) message = "the matrix, solver or batch has not been created"
    call refuse_on_all_ranks(of, trim(message), stat, errmsg)
  end function

  ! Contexts

  subroutine create_on_all_ranks(context, options, stat, errmsg)
    type(krait_context), intent(out) :: context
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_context_create(to_c(options), context%handle), stat, errmsg)
  end subroutine

#ifdef KRAIT_WITH_MPI
  subroutine create_on_handle(context, comm, options, stat, errmsg)
    type(krait_context), intent(out) :: context
    integer, intent(in) :: comm
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_context_create_on_fortran(comm, to_c(options), context%handle), stat, errmsg)
  end subroutine
#endif

#ifdef KRAIT_WITH_MPI_F08
  subroutine create_on_communicator(context, comm, options, stat, errmsg)
    type(krait_context), intent(out) :: context
    type(MPI_Comm), intent(in) :: comm
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call create_on_handle(context, comm%MPI_VAL, options, stat, errmsg)
  end subroutine
#endif

  subroutine destroy_context(context, stat, errmsg)
    type(krait_context), intent(inout) :: context
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_context_destroy(context%handle), stat, errmsg)
    context%handle = c_null_ptr
  end subroutine

  !> -1 on the CPU back end.
  integer function krait_context_cuda_device(context) result(number)
    type(krait_context), intent(in) :: context

    call check(c_context_cuda_device(context%handle, number))
  end function

  type(c_ptr) function krait_context_stream(context) result(stream)
    type(krait_context), intent(in) :: context

    call check(c_context_stream(context%handle, stream))
  end function

  subroutine krait_context_set_stream(context, stream, stat, errmsg)
    type(krait_context), intent(in) :: context
    type(c_ptr), intent(in) :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_context_set_stream(context%handle, stream), stat, errmsg)
  end subroutine

  function krait_context_unused_options(context) result(names)
    type(krait_context), intent(in) :: context
    character(:), allocatable :: names
    type(c_ptr) :: text

    call check(c_context_unused_options(context%handle, text))
    names = from_c(text)
  end function

  function krait_context_profile(context) result(report)
    type(krait_context), intent(in) :: context
    character(:), allocatable :: report
    type(c_ptr) :: text

    call check(c_context_profile(context%handle, 0, text))
    report = from_c(text)
  end function

  ! Matrices

  subroutine take_matrix(status, matrix, scalar, entries, stat, errmsg)
    integer(c_int), intent(in) :: status
    type(krait_matrix), intent(inout) :: matrix
    integer, intent(in) :: scalar
    integer(c_int64_t), intent(in) :: entries
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_shape) :: sizes

    call check(status, stat, errmsg)
    if (status /= krait_ok) return
    call check(c_matrix_shape(matrix%handle, sizes))
    matrix%of = extents(scalar, sizes%local_rows, sizes%local_columns, entries, sizes%first_row, &
                        matrix=matrix%handle)
  end subroutine

  !> `choice`, if it is present.
  integer function or_else(choice, otherwise)
    integer, intent(in), optional :: choice
    integer, intent(in) :: otherwise

    or_else = otherwise
    if (present(choice)) or_else = choice
  end function

  subroutine assemble_csr(matrix, context, csr, width, symmetry, stat, errmsg)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    type(c_csr), intent(in) :: csr
    integer, intent(in), optional :: width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    if (or_else(symmetry, krait_general) == krait_general) then
      status = c_matrix_from_one_based_csr(context%handle, csr, &
                                           int(or_else(width, -1), c_int64_t), matrix%handle)
    else if (present(width)) then
      status = c_fail_on_all_ranks(context%handle, c_null_ptr, c_null_ptr, &
                                   to_c("a matrix with a symmetry is square, and takes no width"))
    else
      status = c_matrix_from_csr_triangle(context%handle, csr, symmetry, 1, matrix%handle)
    end if
    call take_matrix(status, matrix, csr%scalar_type, csr%entries, stat, errmsg)
  end subroutine

  subroutine assemble_coo(matrix, context, coo, width, stat, errmsg)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    type(c_coo), intent(in) :: coo
    integer, intent(in), optional :: width
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    if (present(width)) then
      status = c_matrix_from_rectangular_coo(context%handle, coo, int(width, c_int64_t), &
                                             matrix%handle)
    else
      status = c_matrix_from_coo(context%handle, coo, matrix%handle)
    end if
    call take_matrix(status, matrix, coo%scalar_type, coo%entries, stat, errmsg)
  end subroutine

  subroutine krait_matrix_from_device_csr(matrix, context, rows, entries, offsets, columns, &
                                          values, scalar_type, index_type, block_size, width, &
                                          stat, errmsg, symmetry)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer, intent(in) :: rows, entries
    type(c_ptr), intent(in) :: offsets, columns, values
    integer, intent(in), optional :: scalar_type, index_type, block_size, width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_csr) :: csr

    csr = c_csr(rows, entries, offsets, columns, values, or_else(index_type, krait_int32), &
                or_else(scalar_type, krait_double), on_device, or_else(block_size, 1))
    call assemble_csr(matrix, context, csr, width, symmetry, stat, errmsg)
  end subroutine

  subroutine krait_matrix_from_device_coo(matrix, context, rows, entries, row_indices, &
                                          column_indices, values, scalar_type, index_type, &
                                          block_size, width, stat, errmsg, symmetry)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer, intent(in) :: rows, entries
    type(c_ptr), intent(in) :: row_indices, column_indices, values
    integer, intent(in), optional :: scalar_type, index_type, block_size, width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_coo) :: coo

    coo = c_coo(rows, entries, row_indices, column_indices, values, &
                or_else(index_type, krait_int32), or_else(scalar_type, krait_double), on_device, &
                or_else(block_size, 1), 1, or_else(symmetry, krait_general))
    call assemble_coo(matrix, context, coo, width, stat, errmsg)
  end subroutine

  !> Lets go of what `held` points to, and points it to `other`.
  subroutine hold(held, other)
    class(callback), pointer, intent(inout) :: held
    class(callback), pointer, intent(in), optional :: other
    class(callback), pointer :: former

    former => held
    held => null()
    if (present(other)) held => other
    if (associated(held)) held%users = held%users + 1
    if (.not. associated(former)) return
    former%users = former%users - 1
    if (former%users == 0) deallocate (former)
  end subroutine

  !> The matrix takes over `user`, which `shell` points to.
  subroutine make_shell(matrix, context, shell, user, stat, errmsg)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    type(c_shell), intent(in) :: shell
    class(callback), pointer, intent(in) :: user
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    status = c_matrix_from_shell(context%handle, shell, matrix%handle)
    call take_matrix(status, matrix, shell%scalar_type, 0_c_int64_t, stat, errmsg)
    call hold(matrix%shell, user)
    if (status /= krait_ok) call hold(matrix%shell)
  end subroutine

  integer(c_int) function call_on_device(x, y, user) bind(c, name="") result(status)
    type(c_ptr), value :: x, y, user
    type(device_callback), pointer :: own

    call c_f_pointer(user, own)
    call own%apply(x, y)
    status = 0
  end function

  subroutine krait_matrix_from_device_shell(matrix, context, rows, apply, scalar_type, stat, errmsg)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer, intent(in) :: rows
    procedure(krait_device_apply) :: apply
    integer, intent(in), optional :: scalar_type
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(device_callback), pointer :: own
    class(callback), pointer :: user
    type(c_shell) :: shell

    allocate (own)
    own%apply => apply
    user => own
    shell = c_shell(rows, c_funloc(call_on_device), c_null_funptr, c_loc(own), krait_double, on_device)
    if (present(scalar_type)) shell%scalar_type = scalar_type
    call make_shell(matrix, context, shell, user, stat, errmsg)
  end subroutine

  subroutine set_values_on_device(matrix, values, stat, errmsg)
    type(krait_matrix), intent(in) :: matrix
    type(c_ptr), intent(in) :: values
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_matrix_set_values(matrix%handle, values, on_device), stat, errmsg)
  end subroutine

  type(krait_array) function array_on_device(values, length) result(array)
    type(c_ptr), intent(in) :: values
    integer, intent(in) :: length

    array = krait_array(c_array(values, length), on_device)
  end function

  subroutine set_value_arrays(matrix, arrays, stat, errmsg)
    type(krait_matrix), intent(in) :: matrix
    type(krait_array), intent(in) :: arrays(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_array) :: places(size(arrays))
    logical :: is_on_host(size(arrays))

    places = arrays%place
    is_on_host = arrays%memory == on_host .and. places%size > 0
    if (matrix%of%scalar == not_created) then
      call refuse(krait_bad_input, "the matrix has not been created", stat, errmsg)
    else if (any(is_on_host .and. arrays%scalar /= matrix%of%scalar)) then
      call refuse_on_all_ranks(matrix%of, "an array has another type or kind than the matrix", &
                               stat, errmsg)
    else if (any(arrays%has_gaps)) then
      call refuse_on_all_ranks(matrix%of, "krait_array_of needs a contiguous array", stat, errmsg)
    else if (any(is_on_host) .and. any(arrays%memory == on_device)) then
      call refuse_on_all_ranks(matrix%of, "the arrays must all be on the host or all on the GPU", &
                               stat, errmsg)
    else
      call check(c_matrix_set_value_arrays(matrix%handle, size(places), places, &
                                           merge(on_host, on_device, any(is_on_host))), stat, errmsg)
    end if
  end subroutine

  subroutine destroy_matrix(matrix)
    type(krait_matrix), intent(inout) :: matrix

    call c_matrix_destroy(matrix%handle)
    call hold(matrix%shell)
    matrix = krait_matrix(of=extents())
  end subroutine

  ! Solvers

  subroutine krait_solver_create(solver, matrix, options, prefix, stat, errmsg)
    type(krait_solver), intent(out) :: solver
    type(krait_matrix), intent(in) :: matrix
    character(*), intent(in), optional :: options, prefix
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_create(matrix%handle, to_c(options), to_c(prefix), solver%handle), &
               stat, errmsg)
    if (.not. c_associated(solver%handle)) return
    call take_extents(solver, matrix)
    call hold(solver%shell, matrix%shell)
  end subroutine

  subroutine take_extents(solver, matrix)
    type(krait_solver), intent(inout) :: solver
    type(krait_matrix), intent(in) :: matrix

    solver%of = matrix%of
    solver%of%matrix = c_null_ptr  ! the matrix may be destroyed first
    solver%of%solver = solver%handle
  end subroutine

  subroutine krait_solver_configure(solver, options, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    character(*), intent(in) :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_configure(solver%handle, to_c(options)), stat, errmsg)
  end subroutine

  subroutine krait_solver_set_matrix(solver, matrix, stat, errmsg)
    type(krait_solver), intent(inout) :: solver
    type(krait_matrix), intent(in) :: matrix
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    if (solver%of%scalar == not_created .or. matrix%of%scalar == not_created) then
      call refuse_on_all_ranks(solver%of, "the solver or the matrix has not been created, or " // &
                               "has been destroyed", stat, errmsg)
      return
    end if
    status = c_solver_set_matrix(solver%handle, matrix%handle)
    if (status == krait_ok) call hold(solver%shell)
    call check(status, stat, errmsg)
  end subroutine

  subroutine krait_solver_set_residual_scale(solver, scale, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    real(c_double), intent(in) :: scale
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_set_residual_scale(solver%handle, scale), stat, errmsg)
  end subroutine

  subroutine krait_solver_set_preconditioner_matrix(solver, matrix, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    type(krait_matrix), intent(in) :: matrix
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_set_preconditioner_matrix(solver%handle, matrix%handle), stat, errmsg)
  end subroutine

  subroutine krait_solver_set_discrete_gradient(solver, gradient, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    type(krait_matrix), intent(in) :: gradient
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_set_discrete_gradient(solver%handle, gradient%handle), stat, errmsg)
  end subroutine

  subroutine krait_solver_set_discrete_curl(solver, curl, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    type(krait_matrix), intent(in) :: curl
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_set_discrete_curl(solver%handle, curl%handle), stat, errmsg)
  end subroutine

  subroutine krait_solver_set_preconditioner(solver, inverse, stat, errmsg)
    type(krait_solver), intent(inout) :: solver
    type(krait_matrix), intent(in) :: inverse
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    status = c_solver_set_preconditioner(solver%handle, inverse%handle)
    if (status == krait_ok) call hold(solver%inverse, inverse%shell)
    call check(status, stat, errmsg)
  end subroutine

  !> `field` has a number from 1 to `fields` for each of this rank's rows.
  subroutine krait_solver_set_fields(solver, fields, field, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    integer, intent(in) :: fields, field(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), allocatable, target :: rows(:)
    type(c_field) :: each(fields)
    integer :: number, row, done

    if (.not. suits(solver%of, solver%of%scalar, size(field), solver%of%rows, "size(field)", &
                    stat, errmsg)) return
    if (any(field < 1 .or. field > fields)) then
      call refuse_on_all_ranks(solver%of, "each field(i) must be from 1 to the number of fields", &
                               stat, errmsg)
      return
    end if
    allocate (rows(size(field) + 1))
    done = 0
    do number = 1, fields
      each(number) = c_field(c_null_ptr, count(field == number), c_loc(rows(done + 1)), 1)
      do row = 1, size(field)
        if (field(row) /= number) cycle
        done = done + 1
        rows(done) = solver%of%first_row + row - 1
      end do
    end do
    call check(c_solver_set_fields(solver%handle, fields, each), stat, errmsg)
  end subroutine

  integer(c_int) function call_monitor(iteration, norm, user) bind(c, name="") result(status)
    integer(c_int), value :: iteration
    real(c_double), value :: norm
    type(c_ptr), value :: user
    type(watchers), pointer :: watch

    call c_f_pointer(user, watch)
    call watch%monitor(iteration, norm)
    status = 0
  end function

  subroutine krait_solver_set_monitor(solver, monitor)
    type(krait_solver), intent(inout) :: solver
    procedure(krait_monitor) :: monitor

    if (.not. associated(solver%watch)) allocate (solver%watch)
    solver%watch%monitor => monitor
    call check(c_solver_set_monitor(solver%handle, c_funloc(call_monitor), c_loc(solver%watch)))
  end subroutine

  integer(c_int) function call_test(iteration, norm, reason, user) bind(c, name="") result(status)
    integer(c_int), value :: iteration
    real(c_double), value :: norm
    integer(c_int), intent(out) :: reason
    type(c_ptr), value :: user
    type(watchers), pointer :: watch

    call c_f_pointer(user, watch)
    reason = watch%test(iteration, norm)
    status = 0
  end function

  subroutine krait_solver_set_convergence_test(solver, test)
    type(krait_solver), intent(inout) :: solver
    procedure(krait_convergence_test) :: test

    if (.not. associated(solver%watch)) allocate (solver%watch)
    solver%watch%test => test
    call check(c_solver_set_convergence_test(solver%handle, c_funloc(call_test), &
                                             c_loc(solver%watch)))
  end subroutine

  subroutine krait_solver_set_up(solver, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_solver_set_up(solver%handle), stat, errmsg)
  end subroutine

  function krait_solver_description(solver) result(description)
    type(krait_solver), intent(in) :: solver
    character(:), allocatable :: description
    type(c_ptr) :: text

    call check(c_solver_description(solver%handle, text))
    description = from_c(text)
  end function

  !> The fact at a path such as "pc/type". It is empty after a failure.
  function krait_solver_describe(solver, path, stat, errmsg) result(fact)
    type(krait_solver), intent(in) :: solver
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: fact

    call look_up(c_solver_describe, solver%handle, path, fact, stat, errmsg)
  end function

  subroutine look_up(describe, handle, path, fact, stat, errmsg)
    procedure(fact_getter) :: describe
    type(c_ptr), intent(in) :: handle
    character(*), intent(in) :: path
    character(:), allocatable, intent(out) :: fact
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: text
    integer(c_int) :: status

    status = describe(handle, to_c(path), text)
    call check(status, stat, errmsg)
    fact = ""
    if (status == krait_ok) fact = from_c(text)
  end subroutine

  impure elemental subroutine take_result(outcome, result)
    type(c_result), intent(in) :: outcome
    type(krait_result), intent(out) :: result

    result%converged = outcome%converged /= 0
    result%reason = outcome%reason
    result%reason_name = from_c(outcome%reason_name)
    result%iterations = outcome%iterations
    result%residual_norm = outcome%residual_norm
    result%true_residual_norm = outcome%true_residual_norm
    result%warning = from_c(outcome%warning)
    result%first_residual_norm = outcome%first_residual_norm
  end subroutine

  subroutine solve_in(memory, solver, b, x, result, transpose, stat, errmsg)
    integer(c_int), intent(in) :: memory
    type(krait_solver), intent(in) :: solver
    type(c_ptr), intent(in) :: b, x
    type(krait_result), intent(out) :: result
    logical, intent(in), optional :: transpose
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_result) :: outcome
    integer(c_int) :: status

    if (is_set(transpose)) then
      status = c_solver_solve_transpose(solver%handle, b, x, memory, outcome)
    else
      status = c_solver_solve(solver%handle, b, x, memory, outcome)
    end if
    call check(status, stat, errmsg)
    if (status == krait_ok) call take_result(outcome, result)
  end subroutine

  subroutine solve_on_device(solver, b, x, result, transpose, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    type(c_ptr), intent(in) :: b, x
    type(krait_result), intent(out) :: result
    logical, intent(in), optional :: transpose
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call solve_in(on_device, solver, b, x, result, transpose, stat, errmsg)
  end subroutine

  pure logical function is_set(flag)
    logical, intent(in), optional :: flag

    is_set = .false.
    if (present(flag)) is_set = flag
  end function

  subroutine destroy_solver(solver)
    type(krait_solver), intent(inout) :: solver

    call c_solver_destroy(solver%handle)
    call hold(solver%shell)
    call hold(solver%inverse)
    if (associated(solver%watch)) deallocate (solver%watch)
    solver = krait_solver(of=extents())
  end subroutine

  ! Batches

  subroutine batch_from_narrow_csr(batch, context, offsets, columns, options, prefix, scalar_type, &
                                   stat, errmsg)
    type(krait_batch), intent(out) :: batch
    type(krait_context), intent(in) :: context
    integer(c_int32_t), intent(in) :: offsets(:), columns(:)
    character(*), intent(in), optional :: options, prefix
    integer, intent(in), optional :: scalar_type
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call batch_from_wide_csr(batch, context, int(offsets, c_int64_t), int(columns, c_int64_t), &
                             options, prefix, scalar_type, stat, errmsg)
  end subroutine

  subroutine batch_from_wide_csr(batch, context, offsets, columns, options, prefix, scalar_type, &
                                 stat, errmsg)
    type(krait_batch), intent(out) :: batch
    type(krait_context), intent(in) :: context
    integer(c_int64_t), intent(in) :: offsets(:), columns(:)
    character(*), intent(in), optional :: options, prefix
    integer, intent(in), optional :: scalar_type
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), target :: from_zero(size(offsets) + size(columns) + 1)
    type(c_csr) :: pattern

    if (any(offsets(:min(1, size(offsets))) /= 1) .or. &
        any(offsets(max(1, size(offsets)):) /= size(columns) + 1) .or. &
        any(columns < 1 .or. columns >= size(offsets))) then
      call refuse(krait_bad_input, "offsets must run from 1 to size(columns) + 1, and columns be " // &
                  "from 1 to the number of rows", stat, errmsg)
      return
    end if
    from_zero = [offsets - 1, columns - 1, 0_c_int64_t]
    pattern = c_csr(size(offsets) - 1, size(columns), c_loc(from_zero(1)), &
                    c_loc(from_zero(size(offsets) + 1)), c_null_ptr, krait_int64, krait_double, &
                    on_host, 1)
    if (present(scalar_type)) pattern%scalar_type = scalar_type
    batch%of = extents(pattern%scalar_type, pattern%rows, pattern%rows, pattern%entries, 0)
    call check(c_batch_create(context%handle, pattern, to_c(options), to_c(prefix), batch%handle), &
               stat, errmsg)
  end subroutine

  subroutine destroy_batch(batch)
    type(krait_batch), intent(inout) :: batch

    call c_batch_destroy(batch%handle)
    batch = krait_batch(of=extents())
  end subroutine

end module
