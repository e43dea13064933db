! The module krait, on the matrix [3 -1; -2 3], which takes (1, 2) to (1, 4).
module fortran_callbacks
  use, intrinsic :: iso_c_binding
  use krait
  implicit none

  integer :: monitor_calls = 0

contains

  subroutine multiply(x, y)
    real(c_double), intent(in) :: x(:)
    real(c_double), intent(out) :: y(:)

    y = [3 * x(1) - x(2), 3 * x(2) - 2 * x(1)]
  end subroutine

  subroutine invert(x, y)
    real(c_double), intent(in) :: x(:)
    real(c_double), intent(out) :: y(:)

    y = [3 * x(1) + x(2), 3 * x(2) + 2 * x(1)] / 7
  end subroutine

  !> On the CPU back end, the device's memory is the host's.
  subroutine multiply_by_address(x, y)
    type(c_ptr), intent(in) :: x, y
    real(c_double), pointer :: from(:), to(:)

    call c_f_pointer(x, from, [2])
    call c_f_pointer(y, to, [2])
    call multiply(from, to)
  end subroutine

  subroutine count_calls(iteration, residual_norm)
    integer, intent(in) :: iteration
    real(c_double), intent(in) :: residual_norm

    if (iteration == monitor_calls .and. residual_norm >= 0) monitor_calls = monitor_calls + 1
  end subroutine

  integer function give_up_at_once(iteration, residual_norm) result(reason)
    integer, intent(in) :: iteration
    real(c_double), intent(in) :: residual_norm

    reason = merge(krait_diverged_dtol, krait_no_reason, iteration > 0 .and. residual_norm > 0)
  end function

end module

program module_test
  use fortran_callbacks
  implicit none

  integer(c_int), target :: offsets(3) = [1, 3, 5], columns(4) = [1, 2, 1, 2]
  real(c_double), target :: values(4) = [3, -1, -2, 3], b(2) = [1, 4], x(2)
  type(krait_context) :: context
  type(krait_matrix) :: matrix
  type(krait_solver) :: solver
  type(krait_result) :: result

  call krait_context_create(context, "-log_collect -ksp_rtol 1e-12 -misspelt")
  call krait_matrix_from_csr(matrix, context, offsets, columns, values)
  call krait_solver_create(solver, matrix, "-pc_type none")
  call test_solves()
  call test_arrays_with_gaps()
  call test_errors()
  call test_other_matrices()
  call test_coordinates()
  call test_face_elements()
  call test_triangles()
  call test_other_scalars()
  call test_batch()
  call test_callbacks()
  if (krait_context_cuda_device(context) < 0) call test_device_pointers()
  call expect(index(krait_context_profile(context), "KSPSolve") > 0, "the profile")
  call expect(krait_context_unused_options(context) == "-misspelt", "unused options")
  call krait_destroy(solver)
  call krait_destroy(matrix)
  call krait_destroy(context)

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what

    if (holds) return
    print *, "failed: ", what
    error stop 1
  end subroutine

  subroutine expect_x(first, second, what)
    integer, intent(in) :: first, second
    character(*), intent(in) :: what

    call expect(result%converged .and. all(abs(x - [first, second]) < 1e-10), what)
  end subroutine

  subroutine test_solves()
    integer :: stat
    character(:), allocatable :: fact

    call krait_solver_solve(solver, b, x, result)
    call expect_x(1, 2, "a solve")
    call expect(result%iterations == 2 .and. result%reason_name(:9) == "CONVERGED", "its result")
    call krait_solver_solve(solver, [-1.0_c_double, 5.0_c_double], x, result, transpose=.true.)
    call expect_x(1, 2, "the transpose")
    call krait_matrix_set_values(matrix, values / 2)
    call krait_solver_configure(solver, "-pc_type fieldsplit")
    call krait_solver_set_fields(solver, 2, [2, 1])
    call krait_solver_solve(solver, b, x, result)
    call expect_x(2, 4, "new values and fields")
    call expect(index(krait_solver_description(solver), "1, 1 rows") > 0, "the description")
    call expect(krait_solver_describe(solver, "pc/type") == "fieldsplit", "a fact of the description")
    fact = krait_solver_describe(solver, "pc/nothing", stat)
    call expect(fact == "" .and. stat == krait_bad_input, "a missing fact")
    call krait_matrix_set_values(matrix, values)
  end subroutine

  !> On one tetrahedron, with the square of the divergence and a lumped mass.
  subroutine test_face_elements()
    real(c_double), parameter :: outward(4) = [-1, 1, -1, 1], source(4) = [1, 2, 3, 4]
    real(c_double), parameter :: points(3, 4) = reshape([0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1], [3, 4])
    real(c_double) :: a(4, 4), fluxes(4)
    type(krait_matrix) :: system, gradient, curl
    type(krait_solver) :: own
    integer :: i, stat

    a = spread(outward, 1, 4) * spread(outward, 2, 4)
    do i = 1, 4
      a(i, i) = 2
    end do
    call krait_matrix_from_csr(system, context, [(1 + 4 * i, i=0, 4)], [(1 + mod(i, 4), i=0, 15)], &
                               pack(a, .true.))
    call krait_matrix_from_csr(gradient, context, [(1 + 2 * i, i=0, 6)], &
                               [1, 2, 1, 3, 1, 4, 2, 3, 2, 4, 3, 4], &
                               real([(-1, 1, i=1, 6)], c_double), width=4)
    call krait_matrix_from_csr(curl, context, [(1 + 3 * i, i=0, 4)], &
                               [1, 2, 4, 1, 3, 5, 2, 3, 6, 4, 5, 6], &
                               real([(1, -1, 1, i=1, 4)], c_double), width=6)
    call krait_solver_create(own, system, "-ksp_type cg -pc_type ads")
    call krait_solver_set_discrete_gradient(own, gradient)
    call krait_solver_set_discrete_curl(own, curl)
    call krait_solver_set_coordinates(own, real(points, c_float), stat)
    call expect(stat == krait_bad_input, "coordinates of another kind")
    call krait_solver_set_coordinates(own, points)
    call krait_solver_solve(own, source, fluxes, result)
    call expect(all(abs(matmul(a, fluxes) - source) < 1e-10), "a solve with ads")
    call expect(krait_solver_describe(own, "pc/elements") == "faces", "the elements of ads")
    call krait_destroy(own)
    call krait_destroy(curl)
    call krait_destroy(gradient)
    call krait_destroy(system)
  end subroutine

  subroutine test_arrays_with_gaps()
    real(c_double) :: wide(3, 2), right_sides(4, 3), solutions(2, 3)
    type(krait_result) :: results(3)

    wide = 9
    call krait_solver_solve(solver, b, wide(2, :), result)
    call expect(all(abs(pack(wide, .true.) - [9, 1, 9, 9, 2, 9]) < 1e-10), "a row as x")
    call krait_matrix_apply(matrix, wide(2, :), x)
    call expect_x(1, 4, "a product")
    right_sides(::2, :) = reshape([1, 4, 2, 8, 3, -2], [2, 3])
    call krait_solver_solve(solver, right_sides(::2, :), solutions, results)
    call expect(all(results%converged), "several results")
    call expect(all(abs(pack(solutions, .true.) - [1, 2, 2, 4, 1, 0]) < 1e-10), "several solutions")
  end subroutine

  !> Its columns are the products of `stored` with the unit vectors.
  subroutine expect_entries(stored, by_columns, what)
    type(krait_matrix), intent(in) :: stored
    integer, intent(in) :: by_columns(4)
    character(*), intent(in) :: what
    real(c_double) :: dense(2, 2)

    call krait_matrix_apply(stored, [1.0_c_double, 0.0_c_double], dense(:, 1))
    call krait_matrix_apply(stored, [0.0_c_double, 1.0_c_double], dense(:, 2))
    call expect(all(abs(pack(dense, .true.) - by_columns) < 1e-10), what)
  end subroutine

  subroutine test_coordinates()
    real(c_double), target :: diagonal(0:1), upper(1), none(0)
    real(c_float), target :: single(2)
    type(krait_matrix) :: stored
    character(200) :: message
    integer :: stat

    diagonal = [3, 4]
    upper = -1
    single = 0
    call krait_matrix_from_coo(stored, context, 2, [2, 1, 2, 1], [1, 1, 1, 2], values)
    call expect_entries(stored, [-1, 1, 3, 0], "entries with a repeat")
    call krait_destroy(stored)

    call krait_matrix_from_coo(stored, context, 2, [1, 2, 1, 2], [1, 2, 2, 1], values)
    call krait_matrix_set_values(stored, [krait_array_of(diagonal), krait_array_of(none), &
                                          krait_array_of(upper), krait_array_of(upper)])
    call krait_matrix_set_values(stored, [krait_array_of(diagonal)], stat, message)
    call expect(stat == krait_bad_input .and. index(message, "but 2 values") > 0, "too few values")
    call krait_matrix_set_values(stored, [krait_array_of(diagonal), krait_array_of(values(::2))], &
                                 stat, message)
    call expect(stat == krait_bad_input .and. index(message, "contiguous") > 0, "gaps")
    call krait_matrix_set_values(stored, [krait_array_of(diagonal), krait_array_of(single)], &
                                 stat, message)
    call expect(stat == krait_bad_input .and. index(message, "kind") > 0, "an array of singles")
    call expect_entries(stored, [3, -1, -1, 4], "several arrays")
    call krait_destroy(stored)

    call krait_matrix_from_coo(stored, context, 2, [1, 2, 0, 2], columns, values, stat=stat, &
                               errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "row_indices(3) is 0") > 0, "row 0")
    call krait_matrix_from_coo(stored, context, 2, [1, 2], columns, values, stat=stat, errmsg=message)
    call expect(message == "size(column_indices) is 4, but must be 2", "too few rows")
  end subroutine

  subroutine test_triangles()
    complex(c_float) :: image(2)
    type(krait_matrix) :: stored
    character(200) :: message
    integer :: stat

    call krait_matrix_from_csr(stored, context, [1, 3, 4], [1, 2, 2], values(:3), &
                               symmetry=krait_symmetric)
    call expect_entries(stored, [3, -1, -1, -2], "the upper triangle")
    call krait_matrix_set_values(stored, values(2:))
    call expect_entries(stored, [-1, -2, -2, 3], "new values of a triangle")
    call krait_destroy(stored)

    call krait_matrix_from_coo(stored, context, 2, [2_c_int64_t], [1_c_int64_t], [(1.0, 2.0)], &
                               symmetry=krait_hermitian, stat=stat, errmsg=message)
    if (stat == 0) then
      call krait_matrix_apply(stored, [(1.0, 0.0), (1.0, 0.0)], image)
      call expect(all(abs(image - [(1, -2), (1, 2)]) < 1e-6), "a Hermitian matrix")
      call krait_destroy(stored)
    else
      call expect(index(message, "no complex scalars") > 0, "a build with no complex scalars")
    end if

    call krait_matrix_from_csr(stored, context, offsets, columns, values, stat=stat, &
                               errmsg=message, symmetry=krait_symmetric)
    call expect(stat == krait_bad_input .and. index(message, "one triangle") > 0, "two triangles")
  end subroutine

  subroutine test_errors()
    type(krait_matrix) :: other
    type(krait_solver) :: never_made
    real(c_float) :: single(2)
    character(200) :: message
    integer :: stat

    call krait_matrix_from_csr(other, context, offsets, columns - 1, values, stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "columns(1) is 0") > 0, "a column of 0")
    call krait_solver_solve(solver, b(:1), x, result, stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. message == "size(b) is 1, but must be 2", "a short b")
    call krait_solver_solve(solver, [1.0, 4.0], single, result, stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "kind") > 0, "another kind")
    call krait_solver_configure(solver, "-pc_type jacobbi", stat, message)
    call expect(stat == krait_bad_input .and. index(message, "jacobi") > 0, "a bad option")
    call krait_solver_set_up(never_made, stat)
    call expect(stat == krait_bad_input, "a solver that was never made")
  end subroutine

  subroutine test_other_matrices()
    type(krait_matrix) :: other
    type(krait_solver) :: its_solver
    character(200) :: message
    integer :: stat

    call krait_matrix_from_shell(other, context, 2, multiply, 0.0_c_double)
    call krait_solver_create(its_solver, other, "-ksp_type bcgs -ksp_residual_norm 1")
    call krait_solver_set_matrix(its_solver, other, stat, message)
    call expect(stat == krait_bad_input .and. index(message, "shell") > 0, "a shell as new matrix")
    call krait_destroy(other)
    call krait_solver_solve(its_solver, b, x, result)
    call expect_x(1, 2, "the shell after a refusal")

    call krait_matrix_from_csr(other, context, [1, 2, 3], [2, 1], [0.5_c_double, 1.0_c_double])
    call krait_solver_set_matrix(its_solver, other)
    call krait_destroy(other)
    call krait_solver_set_matrix(its_solver, other, stat, message)
    call expect(stat == krait_bad_input .and. index(message, "destroyed") > 0, "a destroyed matrix")
    call krait_matrix_from_csr(other, context, offsets, columns, real(values, c_float))
    call krait_solver_set_matrix(its_solver, other, stat, message)
    call expect(stat == krait_bad_input .and. index(message, "scalar type") > 0, "another scalar")
    call krait_destroy(other)
    call krait_solver_set_residual_scale(its_solver, -1.0_c_double, stat, message)
    call expect(stat == krait_bad_input .and. index(message, "positive") > 0, "a negative scale")

    call krait_solver_configure(its_solver, "-pc_type none")
    call krait_solver_set_residual_scale(its_solver, 20.0_c_double)
    call krait_solver_solve(its_solver, b, x, result)
    call expect_x(4, 2, "another pattern")
    call expect(abs(result%first_residual_norm - sum(abs(b)) / 20) < 1e-14, "the scaled first norm")
    call krait_destroy(its_solver)
  end subroutine

  subroutine test_other_scalars()
    type(krait_matrix) :: other
    type(krait_solver) :: its_solver
    real(c_float) :: single(2)
    complex(c_double) :: turned(2)
    integer :: stat

    call krait_matrix_from_csr(other, context, int(offsets, c_int64_t), int(columns, c_int64_t), &
                               real(values, c_float))
    call krait_solver_create(its_solver, other, prefix="single_")
    call krait_solver_solve(its_solver, real(b, c_float), single, result)
    call expect(all(abs(single - [1, 2]) < 1e-5), "single precision and wide indices")
    call krait_destroy(its_solver)
    call krait_destroy(other)

    call krait_matrix_from_csr(other, context, offsets, columns, values * (0, 1), stat=stat)
    if (stat == krait_bad_input) return  ! a build with no complex scalars
    call krait_solver_create(its_solver, other)
    call krait_solver_solve(its_solver, b * (1, 0), turned, result)
    call expect(all(abs(turned - [(0, -1), (0, -2)]) < 1e-10), "complex scalars")
    call krait_destroy(its_solver)
    call krait_destroy(other)
  end subroutine

  subroutine test_batch()
    type(krait_batch) :: batch
    type(krait_result) :: results(2)
    real(c_double) :: solutions(2, 2)
    character(200) :: message
    integer :: stat

    call krait_batch_solve(batch, spread(values, 2, 2), spread(b, 2, 2), solutions, results, stat, &
                           message)
    call expect(stat == krait_bad_input .and. index(message, "not been created") > 0, "no batch")
    call krait_batch_create(batch, context, offsets, columns(:3), stat=stat, errmsg=message)
    call expect(stat == krait_bad_input .and. index(message, "size(columns) + 1") > 0, "bad offsets")
    call krait_batch_create(batch, context, int(offsets, c_int64_t), int(columns, c_int64_t))
    call krait_destroy(batch)
    call krait_batch_create(batch, context, offsets, columns)
    call krait_batch_solve(batch, reshape([values, 0 * values], [4, 2]), spread(b, 2, 2), solutions, &
                           results)
    call expect(all(abs(solutions(:, 1) - [1, 2]) < 1e-10), "a batch")
    call expect(all(results%converged .eqv. [.true., .false.]), "its reasons")
    call krait_destroy(batch)
  end subroutine

  subroutine test_callbacks()
    type(krait_matrix) :: shell, inverse
    type(krait_solver) :: its_solver
    type(krait_context) :: short_lived

    call krait_context_create(short_lived)
    call krait_matrix_from_shell(shell, short_lived, 2, multiply, mold=1.0_c_double)
    call krait_matrix_from_shell(inverse, short_lived, 2, invert, mold=1.0_c_double)
    call krait_solver_create(its_solver, shell)
    call krait_destroy(shell)
    call krait_destroy(short_lived)
    call krait_solver_set_monitor(its_solver, count_calls)
    call krait_solver_solve(its_solver, b, x, result)
    call expect_x(1, 2, "a shell")
    call expect(monitor_calls == 3, "a monitor")

    call krait_solver_set_convergence_test(solver, give_up_at_once)
    call krait_solver_solve(solver, b, x, result)
    call expect(result%reason == krait_diverged_dtol, "a convergence test")

    call krait_solver_set_preconditioner(its_solver, inverse)
    call krait_destroy(inverse)
    call krait_solver_solve(its_solver, b, x, result)
    call expect(result%converged .and. result%iterations == 1, "a preconditioner")
    call krait_destroy(its_solver)
  end subroutine

  subroutine test_device_pointers()
    type(krait_matrix) :: stored, shell
    type(krait_solver) :: its_solver

    call krait_matrix_from_device_csr(stored, context, 2, 4, c_loc(offsets), c_loc(columns), &
                                      c_loc(values))
    call krait_matrix_from_device_shell(shell, context, 2, multiply_by_address)
    call krait_matrix_set_values(stored, c_loc(values))
    call krait_solver_create(its_solver, shell)
    call krait_solver_set_preconditioner_matrix(its_solver, stored)
    x = 0
    call krait_solver_solve(its_solver, c_loc(b), c_loc(x), result)
    call expect_x(1, 2, "device pointers")
    call expect(result%iterations == 1, "their matrix")
    call krait_destroy(its_solver)
    call krait_destroy(stored)
    call krait_destroy(shell)

    call krait_matrix_from_device_coo(stored, context, 2, 2, c_loc(columns), c_loc(columns), &
                                      c_loc(values))
    call krait_matrix_set_values(stored, [krait_array_of(c_loc(values(3)), 1), &
                                          krait_array_of(c_loc(values), 1)])
    call expect_entries(stored, [-2, 0, 0, 3], "coordinates and arrays on the device")
    call krait_destroy(stored)
  end subroutine

end program
