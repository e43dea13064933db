! The integer communicators of the module mpi. Each rank solves a system of its own.
program communicator_test
  use mpi
  use krait
  implicit none

  type(krait_context) :: context
  type(krait_matrix) :: matrix
  type(krait_solver) :: solver
  type(krait_result) :: result
  double precision :: x(1)
  integer :: rank, stat

  call krait_context_create(context, MPI_COMM_SELF, stat=stat)
  if (stat /= krait_bad_input) error stop "a communicator was taken before MPI_Init"
  call MPI_Init(stat)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, stat)
  call krait_context_create(context, MPI_COMM_SELF, "-ksp_type cg")
  call krait_matrix_from_csr(matrix, context, [1, 2], [1], [2d0])
  call krait_solver_create(solver, matrix)
  call krait_solver_solve(solver, [2d0 * rank], x, result)
  if (abs(x(1) - rank) > 1d-12) error stop "a rank has the wrong answer"
  call krait_destroy(solver)
  call krait_destroy(matrix)
  call krait_destroy(context)
  call MPI_Finalize(stat)
end program
