! A string under its own weight, -u'' = 8 with u = 0 at both ends, on any number of ranks.
program hanging_string
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use krait
  implicit none

  integer, parameter :: n = 99
  real(real64), parameter :: h = 1.0_real64 / (n + 1)
  type(krait_context) :: context
  type(krait_matrix) :: matrix
  type(krait_solver) :: solver
  type(krait_result) :: result
  integer, allocatable :: offsets(:), columns(:)
  real(real64), allocatable :: values(:), b(:), u(:)
  real(real64) :: middle
  integer :: rank, ranks, first, last, row, column

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  first = rank * n / ranks + 1
  last = (rank + 1) * n / ranks

  ! This rank's rows, with the columns numbered over all ranks.
  offsets = [1]
  allocate (columns(0), values(0))
  do row = first, last
    do column = max(row - 1, 1), min(row + 1, n)
      columns = [columns, column]
      values = [values, merge(2, -1, column == row) / h**2]
    end do
    offsets = [offsets, size(columns) + 1]
  end do
  allocate (b(first:last), u(first:last))
  b = 8

  call krait_context_create(context, MPI_COMM_WORLD)
  call krait_matrix_from_csr(matrix, context, offsets, columns, values)
  call krait_solver_create(solver, matrix, "-ksp_type cg -pc_type jacobi -ksp_rtol 1e-10")
  call krait_solver_solve(solver, b, u, result)

  call MPI_Reduce(maxval(u), middle, 1, MPI_DOUBLE_PRECISION, MPI_MAX, 0, MPI_COMM_WORLD)
  if (rank == 0) print "(2a, i0, a, f8.6)", result%reason_name, " after ", result%iterations, &
    " iterations; the middle is at ", middle

  call krait_destroy(solver)
  call krait_destroy(matrix)
  call krait_destroy(context)
  call MPI_Finalize()
  if (.not. result%converged) stop 1
end program
