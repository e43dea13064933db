! The table `interfaces` through the Fortran module: see problem.h.
program from_fortran
  use, intrinsic :: iso_fortran_env, only: int32, int64, real64
  use krait
  implicit none

  character(4096) :: problem, records, options
  integer :: input, output, k
  integer(int32) :: rows, columns, entries, sides, value_sets
  integer(int32), allocatable :: offsets(:), indices(:)
  integer(int64) :: start
  real(real64), allocatable :: values(:, :), b(:, :), x(:, :)
  type(krait_context) :: context
  type(krait_matrix) :: matrix
  type(krait_solver) :: solver

  call get_command_argument(1, problem)
  call get_command_argument(2, records)
  call get_command_argument(3, options)
  open (newunit=input, file=problem, access="stream", action="read")
  open (newunit=output, file=records, access="stream", status="replace")
  read (input) rows, columns, entries, sides, value_sets
  allocate (offsets(rows + 1), indices(entries), values(entries, value_sets), b(rows, sides))
  allocate (x(columns, sides), source=0.0_real64)
  read (input) offsets, indices, values, b
  offsets = offsets + 1
  indices = indices + 1
  call krait_context_create(context)

  do k = 1, 2
    call krait_destroy(solver)
    call krait_destroy(matrix)
    call system_clock(start)
    call krait_matrix_from_csr(matrix, context, offsets, indices, values(:, 1), width=columns)
    call krait_solver_create(solver, matrix, trim(options))
    call solve_and_record()
  end do
  do k = 2, value_sets
    call system_clock(start)
    call krait_matrix_set_values(matrix, values(:, k))
    call solve_and_record()
  end do
  call krait_destroy(solver)
  call krait_destroy(matrix)
  call krait_destroy(context)

contains

  subroutine solve_and_record()
    type(krait_result) :: results(sides)
    integer(int64) :: now, rate

    if (sides == 1) then
      call krait_solver_solve(solver, b(:, 1), x(:, 1), results(1))
    else
      call krait_solver_solve(solver, b, x, results)
    end if
    call system_clock(now, rate)
    write (output) real(now - start, real64) / real(rate, real64), x
    x = 0
  end subroutine
end program
