! The eigensolver, and what can be done with one whatever its scalar.
module krait_eigen_handles
  use, intrinsic :: iso_c_binding
  use krait_c
  use krait_handles
  implicit none

  integer, parameter :: krait_eigen_no_reason = 0, krait_eigen_converged_tol = 1, &
    krait_eigen_diverged_its = -1, krait_eigen_diverged_breakdown = -2

  abstract interface
    !> The first `converged` of the present approximations have converged.
    subroutine krait_eigen_monitor(iteration, converged, values, errors)
      import
      integer, intent(in) :: iteration, converged
      complex(c_double), intent(in) :: values(:)
      real(c_double), intent(in) :: errors(:)
    end subroutine
  end interface

  type :: eigen_watcher
    procedure(krait_eigen_monitor), pointer, nopass :: monitor => null()
  end type

  type :: krait_eigen_solver
    type(c_ptr) :: handle = c_null_ptr
    type(krait_solver) :: linear  ! under the -st_ options; it is destroyed with the eigensolver
    type(eigen_watcher), pointer :: watch => null()
    class(callback), pointer :: a_shell => null(), b_shell => null()
  end type

  type :: krait_eigen_result
    logical :: converged = .false.
    integer :: reason = krait_eigen_no_reason
    character(:), allocatable :: reason_name
    integer :: iterations = 0, pairs = 0
    complex(c_double), allocatable :: values(:)
    real(c_double), allocatable :: errors(:)
    character(:), allocatable :: warning
  end type

  interface krait_eigen_solver_create
    module procedure create_standard, create_generalised
  end interface

  interface krait_eigen_solver_set_initial_space
    module procedure set_initial_space_on_device
  end interface

  interface krait_eigen_solver_set_deflation_space
    module procedure set_deflation_space_on_device
  end interface

  interface krait_eigen_solver_vector
    module procedure eigenvector_on_device
  end interface

  interface krait_destroy
    module procedure destroy_eigen_solver
  end interface

contains

  subroutine create_standard(solver, a, options, prefix, stat, errmsg)
    type(krait_eigen_solver), intent(out) :: solver
    type(krait_matrix), intent(in) :: a
    character(*), intent(in), optional :: options, prefix
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call make_eigen_solver(solver, a, krait_matrix(of=extents()), options, prefix, stat, errmsg)
  end subroutine

  subroutine create_generalised(solver, a, b, options, prefix, stat, errmsg)
    type(krait_eigen_solver), intent(out) :: solver
    type(krait_matrix), intent(in) :: a, b
    character(*), intent(in), optional :: options, prefix
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (c_associated(b%handle)) then
      call make_eigen_solver(solver, a, b, options, prefix, stat, errmsg)
    else  ! which C would take for the identity
      call refuse_on_all_ranks(a%of, "B has not been created, or has been destroyed", stat, errmsg)
    end if
  end subroutine

  subroutine make_eigen_solver(solver, a, b, options, prefix, stat, errmsg)
    type(krait_eigen_solver), intent(out) :: solver
    type(krait_matrix), intent(in) :: a, b
    character(*), intent(in), optional :: options, prefix
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int) :: status

    status = c_eigen_solver_create(a%handle, b%handle, to_c(options), to_c(prefix), solver%handle)
    if (status == krait_ok) status = c_eigen_solver_linear_solver(solver%handle, solver%linear%handle)
    if (status == krait_ok) then
      call take_extents(solver%linear, a)
      call hold(solver%a_shell, a%shell)
      call hold(solver%b_shell, b%shell)
    else
      call destroy_eigen_solver(solver)
    end if
    call check(status, stat, errmsg)
  end subroutine

  subroutine set_initial_space_on_device(solver, vectors, count, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    type(c_ptr), intent(in) :: vectors
    integer, intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_eigen_solver_set_initial_space(solver%handle, count, vectors, on_device), stat, errmsg)
  end subroutine

  subroutine set_deflation_space_on_device(solver, vectors, count, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    type(c_ptr), intent(in) :: vectors
    integer, intent(in) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call check(c_eigen_solver_set_deflation_space(solver%handle, count, vectors, on_device), &
               stat, errmsg)
  end subroutine

  integer(c_int) function call_eigen_monitor(iteration, converged, count, estimates, user) &
      bind(c, name="") result(status)
    integer(c_int), value :: iteration, converged, count
    type(c_eigenvalue), intent(in) :: estimates(count)
    type(c_ptr), value :: user
    type(eigen_watcher), pointer :: watch

    call c_f_pointer(user, watch)
    call watch%monitor(iteration, converged, estimates%value, estimates%error)
    status = 0
  end function

  subroutine krait_eigen_solver_set_monitor(solver, monitor)
    type(krait_eigen_solver), intent(inout) :: solver
    procedure(krait_eigen_monitor) :: monitor

    if (.not. associated(solver%watch)) allocate (solver%watch)
    solver%watch%monitor => monitor
    call check(c_eigen_solver_set_monitor(solver%handle, c_funloc(call_eigen_monitor), &
                                          c_loc(solver%watch)))
  end subroutine

  subroutine krait_eigen_solver_solve(solver, result, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    type(krait_eigen_result), intent(out) :: result
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_eigen_result) :: outcome
    type(c_eigenvalue) :: found
    integer(c_int) :: status
    integer :: pair

    status = c_eigen_solver_solve(solver%handle, outcome)
    call check(status, stat, errmsg)
    if (status /= krait_ok) return
    result%converged = outcome%converged /= 0
    result%reason = outcome%reason
    result%reason_name = from_c(outcome%reason_name)
    result%iterations = outcome%iterations
    result%pairs = outcome%pairs
    result%warning = from_c(outcome%warning)
    allocate (result%values(result%pairs), result%errors(result%pairs))
    do pair = 1, result%pairs
      call check(c_eigen_solver_value(solver%handle, pair - 1, found))
      result%values(pair) = found%value
      result%errors(pair) = found%error
    end do
  end subroutine

  subroutine eigenvector_on_device(solver, pair, x, imaginary_part, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    integer, intent(in) :: pair
    type(c_ptr), intent(in) :: x
    type(c_ptr), intent(in), optional :: imaginary_part
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: imaginary

    imaginary = c_null_ptr
    if (present(imaginary_part)) imaginary = imaginary_part
    call check(c_eigen_solver_vector(solver%handle, pair - 1, x, imaginary, on_device), stat, errmsg)
  end subroutine

  function krait_eigen_solver_description(solver) result(description)
    type(krait_eigen_solver), intent(in) :: solver
    character(:), allocatable :: description
    type(c_ptr) :: text

    call check(c_eigen_solver_description(solver%handle, text))
    description = from_c(text)
  end function

  !> The fact at a path such as "eps/type". It is empty after a failure.
  function krait_eigen_solver_describe(solver, path, stat, errmsg) result(fact)
    type(krait_eigen_solver), intent(in) :: solver
    character(*), intent(in) :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: fact

    call look_up(c_eigen_solver_describe, solver%handle, path, fact, stat, errmsg)
  end function

  subroutine destroy_eigen_solver(solver)
    type(krait_eigen_solver), intent(inout) :: solver

    call c_eigen_solver_destroy(solver%handle)
    solver%handle = c_null_ptr
    call destroy_solver(solver%linear)
    call hold(solver%a_shell)
    call hold(solver%b_shell)
    if (associated(solver%watch)) deallocate (solver%watch)
  end subroutine

end module
