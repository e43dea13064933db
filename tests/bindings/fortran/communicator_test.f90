! The integer communicators of the module mpi. Each rank solves a system of its own, and then all share one.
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
  call refuse_on_one_rank()
  call find_an_eigenpair()
  call MPI_Finalize(stat)

contains

  !> Only the first rank's arrays have the wrong size. All ranks must fail, and change nothing.
  subroutine refuse_on_one_rank()
    double precision, allocatable :: nines(:)
    character(80) :: message
    integer :: stats(5)

    nines = spread(9d0, 1, merge(2, 1, rank == 0))
    call krait_context_create(context, MPI_COMM_WORLD)
    call krait_matrix_from_csr(matrix, context, [1, 2], [rank + 1], nines, stat=stats(1))
    call krait_matrix_from_csr(matrix, context, [1, 2], [rank + 1], [2d0])
    call krait_solver_create(solver, matrix)
    call krait_matrix_set_values(matrix, nines, stats(2), message)
    call krait_matrix_apply(matrix, nines, x, stats(3))
    call krait_destroy(matrix)
    call krait_solver_set_fields(solver, 1, [rank], stats(4))
    call krait_solver_solve(solver, nines, x, result, stat=stats(5))
    if (any(stats /= krait_bad_input)) error stop "a rank has missed another's bad array"
    if (message /= "size(values) is 2, but must be 1") error stop "a rank lacks the cause"
    call krait_solver_solve(solver, [6d0], x, result)
    if (abs(x(1) - 3) > 1d-12) error stop "a failed call has changed the matrix"
    call krait_destroy(solver)
    call krait_destroy(context)
  end subroutine

  !> The largest of diag(1, 2), after a call in which only the first rank's array is too long.
  subroutine find_an_eigenpair()
    type(krait_eigen_solver) :: eigen
    type(krait_eigen_result) :: found
    double precision :: mode(2)

    call krait_context_create(context, MPI_COMM_WORLD)
    call krait_matrix_from_csr(matrix, context, [1, 2], [rank + 1], [rank + 1d0])
    call krait_eigen_solver_create(eigen, matrix)
    call krait_destroy(matrix)
    call krait_eigen_solver_solve(eigen, found)
    call krait_eigen_solver_vector(eigen, 1, mode(:2 - rank), stat=stat)
    if (stat /= krait_bad_input) error stop "a rank has missed another's bad eigenvector"
    call krait_eigen_solver_vector(eigen, 1, x)
    if (abs(found%values(1) - 2) + abs(abs(x(1)) - rank) > 1d-12) error stop "the eigenpair is wrong"
    call krait_destroy(eigen)
    call krait_destroy(context)
  end subroutine
end program
