! The eigensolver of the module krait, on tridiagonal matrices with constant diagonals.
module eigen_callbacks
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: n = 40
  real(c_double), parameter :: pi = acos(-1d0)
  real(c_double) :: first_value = 0, last_value = 0, last_error = 1
  integer :: inversions = 0

contains

  !> The matrix with the diagonals -1, 2, -1.
  subroutine stiffness(x, y)
    real(c_double), intent(in) :: x(:)
    real(c_double), intent(out) :: y(:)

    y = 2 * x - eoshift(x, 1) - eoshift(x, -1)
  end subroutine

  !> Its inverse, by Green's function.
  subroutine flexibility(x, y)
    real(c_double), intent(in) :: x(:)
    real(c_double), intent(out) :: y(:)
    integer :: i, j

    y = [(sum([(min(i, j) * (n + 1 - max(i, j)) * x(j), j = 1, n)]) / (n + 1), i = 1, n)]
    inversions = inversions + 1
  end subroutine

  subroutine keep_first(iteration, converged, values, errors)
    integer, intent(in) :: iteration, converged
    complex(c_double), intent(in) :: values(:)
    real(c_double), intent(in) :: errors(:)

    if (converged > size(values) .or. size(errors) /= size(values)) error stop 1
    if (iteration == 1) first_value = real(values(1))
    last_value = real(values(1))
    last_error = errors(1)
  end subroutine

end module

program eigen_test
  use eigen_callbacks
  use krait
  implicit none

  integer :: i
  integer, parameter :: rows(*) = [(i, i = 2, n), (i, i = 1, n), (i, i = 1, n - 1)], &
    columns(*) = [(i, i = 1, n - 1), (i, i = 1, n), (i, i = 2, n)]
  real(c_double), parameter :: cosines(*) = cos([1, 2, 3] * pi / (n + 1))
  type(krait_context) :: context
  type(krait_matrix) :: a, b
  type(krait_eigen_solver) :: solver
  type(krait_eigen_result) :: result

  call krait_context_create(context)
  call test_generalised()
  call test_shells()
  call test_complex_pair()
  call test_other_scalars()
  call test_errors()
  call krait_destroy(context)

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    print *, "failed: ", what
    error stop 1
  end subroutine

  subroutine expect_values(exact, tolerance, what)
    real(c_double), intent(in) :: exact(:), tolerance
    character(*), intent(in) :: what

    call krait_eigen_solver_solve(solver, result)
    call expect(result%converged .and. result%pairs == size(exact), what)
    call expect(all(abs(result%values - exact) < tolerance), what)
  end subroutine

  function diagonals(below, middle, above) result(values)
    integer, intent(in) :: below, middle, above
    real(c_double) :: values(size(rows))

    values = [spread(below, 1, n - 1), spread(middle, 1, n), spread(above, 1, n - 1)]
  end function

  function sine(mode)
    integer, intent(in) :: mode
    real(c_double) :: sine(n)

    sine = sin([(i, i = 1, n)] * mode * pi / (n + 1))
  end function

  subroutine destroy_all()
    call krait_destroy(solver)
    call krait_destroy(a)
    call krait_destroy(b)
  end subroutine

  subroutine test_generalised()
    real(c_double), target :: modes(2, n), x(n)

    call krait_matrix_from_coo(a, context, n, rows, columns, diagonals(-1, 2, -1))
    call krait_matrix_from_coo(b, context, n, rows, columns, diagonals(1, 4, 1))
    call krait_eigen_solver_create(solver, a, b, "-eps_nev 3 -eps_type krylovschur -eps_target 0")
    call expect_values((1 - cosines) / (2 + cosines), 1d-10, "a generalised problem")
    call expect(result%reason == krait_eigen_converged_tol .and. result%warning == "" .and. &
                result%reason_name == "CONVERGED_TOL" .and. all(result%errors <= 1d-8), "its result")
    call krait_eigen_solver_vector(solver, 2, modes(2, :))
    call expect(all(abs(abs(modes(2, :)) - abs(sine(2)) / sqrt((n + 1) * (2 + cosines(2)))) < 1d-6), &
                "an eigenvector with gaps")
    call expect(krait_eigen_solver_describe(solver, "st/type") == "sinvert", "a fact")
    call expect(index(krait_eigen_solver_description(solver), "krylovschur") > 0, "the description")
    call krait_matrix_set_values(a, diagonals(-2, 4, -2))
    call expect_values(2 * (1 - cosines) / (2 + cosines), 1d-10, "new values")

    if (krait_context_cuda_device(context) < 0) then  ! the device's memory is then the host's
      call krait_eigen_solver_vector(solver, 2, c_loc(x))
      call krait_eigen_solver_set_deflation_space(solver, c_loc(x), 1)
      call krait_eigen_solver_vector(solver, 1, c_loc(x))
      call krait_eigen_solver_set_initial_space(solver, c_loc(x), 1)
      call krait_eigen_solver_solve(solver, result)
      call expect(abs(result%values(2) - 2 * (1 - cosines(3)) / (2 + cosines(3))) < 1d-10, &
                  "device pointers")
    end if
    call destroy_all()
  end subroutine

  subroutine test_shells()
    call krait_matrix_from_shell(a, context, n, stiffness, 0d0)
    call krait_matrix_from_shell(b, context, n, flexibility, 0d0)
    call krait_eigen_solver_create(solver, a, "-eps_type lobpcg -eps_hermitian -eps_smallest_real")
    call krait_solver_set_preconditioner(solver%linear, b)
    call krait_destroy(a)
    call krait_destroy(b)
    call krait_eigen_solver_set_monitor(solver, keep_first)
    call krait_eigen_solver_set_deflation_space(solver, reshape(sine(1), [n, 1]))
    call expect_values(2 - 2 * cosines(2:2), 1d-10, "shells and a deflation space")
    call expect(inversions > 0, "the preconditioner")
    call expect(abs(last_value - result%values(1)) < 1d-10 .and. last_error <= 1d-8, "the monitor")
    call krait_eigen_solver_set_initial_space(solver, reshape(sine(2), [n, 1]))
    call krait_eigen_solver_solve(solver, result)
    call expect(abs(first_value - (2 - 2 * cosines(2))) < 1d-10, "an initial space")
    call destroy_all()
  end subroutine

  subroutine test_complex_pair()
    real(c_double) :: u(n), v(n), product(n)

    call krait_matrix_from_coo(a, context, n, rows, columns, diagonals(-1, 2, 1))
    call krait_eigen_solver_create(solver, a, "-eps_largest_imaginary")
    call krait_eigen_solver_solve(solver, result)
    call expect(result%pairs == 2 .and. all(abs(abs(aimag(result%values)) - 2 * cosines(1)) < 1d-7), &
                "a conjugate pair")
    call krait_eigen_solver_vector(solver, 2, u, v)
    call krait_matrix_apply(a, u, product)
    call expect(norm2(v) > 0.1 .and. &
                all(abs(product - real(result%values(2) * cmplx(u, v, c_double))) < 1d-7), "its vector")
    call destroy_all()
  end subroutine

  subroutine test_other_scalars()
    complex(c_float) :: x(n)
    integer :: stat

    call krait_matrix_from_coo(a, context, n, rows, columns, real(diagonals(-1, 2, -1), c_float))
    call krait_eigen_solver_create(solver, a)
    call expect_values(2 + 2 * cosines(:1), 1d-4, "single precision")
    call destroy_all()

    call krait_matrix_from_coo(a, context, n, rows, columns, &
                               cmplx(diagonals(0, 2, 0), diagonals(1, 0, -1), c_float), stat=stat)
    if (stat /= krait_ok) return  ! this Krait has no complex scalars
    call krait_eigen_solver_create(solver, a)
    call expect_values(2 + 2 * cosines(:1), 1d-4, "a Hermitian matrix")
    call krait_eigen_solver_vector(solver, 1, x)
    call expect(all(abs(abs(x) - sine(1) / norm2(sine(1))) < 1d-2), "its vector")
    call destroy_all()
  end subroutine

  subroutine test_errors()
    real(c_double) :: x(n)
    character(100) :: message
    integer :: stat

    call krait_matrix_from_coo(a, context, n, rows, columns, diagonals(-1, 2, -1))
    call krait_eigen_solver_create(solver, a, b, stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "B has not been") > 0, "a missing B")
    call krait_eigen_solver_vector(solver, 1, x, stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "not been created") > 0, "no solver")
    call krait_eigen_solver_create(solver, a, "-eps_type lobpcg -eps_smallest_real -eps_max_it 1 " // &
                                   "-st_pc_type none")
    call krait_eigen_solver_set_initial_space(solver, reshape(x, [n / 2, 2]), stat, message)
    call expect(message == "size(vectors, 1) is 20, but must be 40", "short vectors")
    call krait_eigen_solver_solve(solver, result)
    call expect(.not. result%converged .and. result%reason == krait_eigen_diverged_its .and. &
                size(result%values) == 0 .and. len(result%warning) > 0, "too few iterations")
    call krait_eigen_solver_vector(solver, 1, x, stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "not among the 0") > 0, "no such pair")
    call destroy_all()
  end subroutine

end program
