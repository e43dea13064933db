! The module krait with arrays on a GPU. It ends with status 77, which counts as skipped, if there is none.
program device_test
  use, intrinsic :: iso_c_binding
  use krait
  implicit none

  interface
    integer(c_int) function cuda_malloc(array, bytes) bind(c, name="cudaMalloc")
      import
      type(c_ptr), intent(out) :: array
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function cuda_memcpy(to, from, bytes, way) bind(c, name="cudaMemcpy")
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
      integer(c_int), value :: way
    end function
  end interface

  integer(c_int), parameter :: either_way = 4
  integer(c_int), target :: offsets(3) = [1, 3, 5], columns(4) = [1, 2, 1, 2]
  real(c_double), target :: values(4) = [3, -1, -2, 3], b(2) = [1, 4], x(2) = 0
  type(krait_context) :: context
  type(krait_matrix) :: matrix
  type(krait_solver) :: solver
  type(krait_result) :: result
  type(krait_eigen_solver) :: eigen
  type(krait_eigen_result) :: found
  type(c_ptr) :: x_on_gpu

  call krait_context_create(context)
  if (krait_context_cuda_device(context) < 0) stop 77
  call krait_matrix_from_device_csr(matrix, context, 2, 4, on_gpu(c_loc(offsets), 12), &
                                    on_gpu(c_loc(columns), 16), on_gpu(c_loc(values), 32))
  call krait_solver_create(solver, matrix)
  x_on_gpu = on_gpu(c_loc(x), 16)
  call krait_solver_solve(solver, on_gpu(c_loc(b), 16), x_on_gpu, result)
  if (cuda_memcpy(c_loc(x), x_on_gpu, 16_c_size_t, either_way) /= 0) error stop 1
  if (.not. result%converged .or. any(abs(x - [1, 2]) > 1e-10)) error stop 1

  ! The largest eigenvalue is 3 + sqrt(2), and its vector is along (1, -sqrt(2)).
  call krait_eigen_solver_create(eigen, matrix)
  call krait_eigen_solver_set_initial_space(eigen, x_on_gpu, 1)
  call krait_eigen_solver_solve(eigen, found)
  call krait_eigen_solver_vector(eigen, 1, x_on_gpu)
  if (cuda_memcpy(c_loc(x), x_on_gpu, 16_c_size_t, either_way) /= 0) error stop 1
  if (abs(found%values(1) - 3 - sqrt(2d0)) + abs(x(1) * x(2) + sqrt(2d0) / 3) > 1e-10) error stop 1
  call krait_destroy(eigen)
  call krait_destroy(solver)
  call krait_destroy(matrix)
  call krait_destroy(context)

contains

  type(c_ptr) function on_gpu(array, bytes)
    type(c_ptr), intent(in) :: array
    integer, intent(in) :: bytes

    if (cuda_malloc(on_gpu, int(bytes, c_size_t)) /= 0) error stop 1
    if (cuda_memcpy(on_gpu, array, int(bytes, c_size_t), either_way) /= 0) error stop 1
  end function

end program
