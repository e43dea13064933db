! The body of a module with the procedures that take arrays of the type SCALAR, which the C API calls
! SCALAR_TYPE. An array with gaps is copied in and out by the compiler.
  use, intrinsic :: iso_c_binding
  use krait_c
  use krait_handles
  use krait_eigen_handles
  implicit none
  private
  public :: krait_matrix_from_csr, krait_matrix_from_coo, krait_matrix_from_shell, &
    krait_matrix_set_values, krait_array_of, krait_matrix_set_near_null_space, krait_matrix_apply, &
    krait_solver_set_null_space, krait_solver_set_coordinates, krait_solver_solve, krait_batch_solve, &
    krait_eigen_solver_set_initial_space, krait_eigen_solver_set_deflation_space, &
    krait_eigen_solver_vector

  abstract interface
    subroutine product(x, y)
      import
      SCALAR, intent(in) :: x(:)
      SCALAR, intent(out) :: y(:)
    end subroutine
  end interface

  type, extends(callback) :: host_callback
    integer :: rows = 0
    procedure(product), pointer, nopass :: apply => null()
  end type

  interface krait_matrix_from_csr
    module procedure from_narrow_csr, from_wide_csr
  end interface

  interface krait_matrix_from_coo
    module procedure from_narrow_coo, from_wide_coo
  end interface

  interface krait_array_of
    module procedure array_on_host
  end interface

  interface krait_matrix_from_shell
    module procedure from_shell
  end interface

  interface krait_matrix_set_values
    module procedure set_values
  end interface

  interface krait_matrix_set_near_null_space
    module procedure set_near_null_space
  end interface

  interface krait_matrix_apply
    module procedure multiply
  end interface

  interface krait_solver_set_null_space
    module procedure set_null_space
  end interface

  interface krait_solver_set_coordinates
    module procedure set_coordinates
  end interface

  interface krait_solver_solve
    module procedure solve_one, solve_many
  end interface

  interface krait_batch_solve
    module procedure solve_batch
  end interface

  interface krait_eigen_solver_set_initial_space
    module procedure set_initial_space
  end interface

  interface krait_eigen_solver_set_deflation_space
    module procedure set_deflation_space
  end interface

  interface krait_eigen_solver_vector
    module procedure eigenvector
  end interface

contains

  !> Null for an empty array, which Fortran gives no address.
  type(c_ptr) function address_of(array, length)
    integer, intent(in) :: length
    SCALAR, intent(in), target :: array(length)

    address_of = c_null_ptr
    if (length > 0) address_of = c_loc(array(1))
  end function

  subroutine from_narrow_csr(matrix, context, offsets, columns, values, block_size, width, &
                             stat, errmsg, symmetry)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer(c_int32_t), intent(in), target, contiguous :: offsets(:), columns(:)
    SCALAR, intent(in), target, contiguous :: values(:)
    integer, intent(in), optional :: block_size, width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_csr) :: csr

    csr = c_csr(size(offsets) - 1, size(columns), c_null_ptr, c_null_ptr, c_null_ptr, krait_int32, &
                SCALAR_TYPE, on_host, or_else(block_size, 1))
    if (size(offsets) > 0) csr%offsets = c_loc(offsets(1))
    if (size(columns) > 0) csr%columns = c_loc(columns(1))
    call fill_csr(matrix, context, csr, values, width, symmetry, stat, errmsg)
  end subroutine

  subroutine from_wide_csr(matrix, context, offsets, columns, values, block_size, width, &
                           stat, errmsg, symmetry)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer(c_int64_t), intent(in), target, contiguous :: offsets(:), columns(:)
    SCALAR, intent(in), target, contiguous :: values(:)
    integer, intent(in), optional :: block_size, width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_csr) :: csr

    csr = c_csr(size(offsets) - 1, size(columns), c_null_ptr, c_null_ptr, c_null_ptr, krait_int64, &
                SCALAR_TYPE, on_host, or_else(block_size, 1))
    if (size(offsets) > 0) csr%offsets = c_loc(offsets(1))
    if (size(columns) > 0) csr%columns = c_loc(columns(1))
    call fill_csr(matrix, context, csr, values, width, symmetry, stat, errmsg)
  end subroutine

  !> Assembles a `csr` that lacks only its values.
  subroutine fill_csr(matrix, context, csr, values, width, symmetry, stat, errmsg)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    type(c_csr), intent(inout) :: csr
    SCALAR, intent(in), target, contiguous :: values(:)
    integer, intent(in), optional :: width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. suits(extents(SCALAR_TYPE, context=context%handle), SCALAR_TYPE, size(values), &
                    csr%entries, "size(values)", stat, errmsg)) return
    csr%values = address_of(values, size(values))
    call assemble_csr(matrix, context, csr, width, symmetry, stat, errmsg)
  end subroutine

  subroutine from_narrow_coo(matrix, context, rows, row_indices, column_indices, values, &
                             block_size, width, stat, errmsg, symmetry)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer, intent(in) :: rows
    integer(c_int32_t), intent(in) :: row_indices(:), column_indices(:)
    SCALAR, intent(in) :: values(:)
    integer, intent(in), optional :: block_size, width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call from_wide_coo(matrix, context, rows, int(row_indices, c_int64_t), &
                       int(column_indices, c_int64_t), values, block_size, width, stat, errmsg, &
                       symmetry)
  end subroutine

  subroutine from_wide_coo(matrix, context, rows, row_indices, column_indices, values, &
                           block_size, width, stat, errmsg, symmetry)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer, intent(in) :: rows
    integer(c_int64_t), intent(in), target, contiguous :: row_indices(:), column_indices(:)
    SCALAR, intent(in), target, contiguous :: values(:)
    integer, intent(in), optional :: block_size, width, symmetry
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(extents) :: of
    type(c_coo) :: coo

    of = extents(SCALAR_TYPE, entries=size(row_indices), context=context%handle)
    if (.not. suits(of, SCALAR_TYPE, size(column_indices), of%entries, "size(column_indices)", &
                    stat, errmsg)) return
    if (.not. suits(of, SCALAR_TYPE, size(values), of%entries, "size(values)", stat, errmsg)) return
    coo = c_coo(rows, size(values), c_null_ptr, c_null_ptr, address_of(values, size(values)), &
                krait_int64, SCALAR_TYPE, on_host, or_else(block_size, 1), 1, &
                or_else(symmetry, krait_general))
    if (size(values) > 0) coo%row_indices = c_loc(row_indices(1))
    if (size(values) > 0) coo%column_indices = c_loc(column_indices(1))
    call assemble_coo(matrix, context, coo, width, stat, errmsg)
  end subroutine

  integer(c_int) function call_on_host(x, y, user) bind(c, name="") result(status)
    type(c_ptr), value :: x, y, user
    type(host_callback), pointer :: own
    SCALAR, pointer :: from(:), to(:)

    call c_f_pointer(user, own)
    call c_f_pointer(x, from, [own%rows])
    call c_f_pointer(y, to, [own%rows])
    call own%apply(from, to)
    status = 0
  end function

  !> `mold` only shows the type of the scalars.
  subroutine from_shell(matrix, context, rows, apply, mold, stat, errmsg)
    type(krait_matrix), intent(out) :: matrix
    type(krait_context), intent(in) :: context
    integer, intent(in) :: rows
    procedure(product) :: apply
    SCALAR, intent(in) :: mold
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(host_callback), pointer :: own
    class(callback), pointer :: user

    allocate (own)
    own%rows = rows
    own%apply => apply
    user => own
    call make_shell(matrix, context, c_shell(rows, c_funloc(call_on_host), c_null_funptr, &
                                             c_loc(own), SCALAR_TYPE, on_host), user, stat, errmsg)
  end subroutine

  subroutine set_values(matrix, values, stat, errmsg)
    type(krait_matrix), intent(in) :: matrix
    SCALAR, intent(in), target, contiguous :: values(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. suits(matrix%of, SCALAR_TYPE, size(values), matrix%of%entries, "size(values)", &
                    stat, errmsg)) return
    call check(c_matrix_set_values(matrix%handle, address_of(values, size(values)), on_host), &
               stat, errmsg)
  end subroutine

  !> A pointer, so that the compiler passes the array itself and never a temporary copy.
  type(krait_array) function array_on_host(values) result(array)
    SCALAR, intent(in), pointer :: values(:)

    array = krait_array(c_array(c_null_ptr, size(values, kind=c_int64_t)), on_host, SCALAR_TYPE)
    if (size(values) > 0) array%place%values = c_loc(values(lbound(values, 1)))
    array%has_gaps = size(values) > 1 .and. .not. is_contiguous(values)
  end function

  !> Hands the columns of `vectors` to a function of the C API.
  subroutine give_vectors(setter, handle, of, vectors, stat, errmsg)
    procedure(vectors_setter) :: setter
    type(c_ptr), intent(in) :: handle
    type(extents), intent(in) :: of
    SCALAR, intent(in), target, contiguous :: vectors(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. suits(of, SCALAR_TYPE, size(vectors, 1), of%columns, "size(vectors, 1)", &
                    stat, errmsg)) return
    call check(setter(handle, size(vectors, 2), address_of(vectors, size(vectors)), on_host), &
               stat, errmsg)
  end subroutine

  subroutine set_near_null_space(matrix, vectors, stat, errmsg)
    type(krait_matrix), intent(in) :: matrix
    SCALAR, intent(in), target, contiguous :: vectors(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call give_vectors(c_matrix_set_near_null_space, matrix%handle, matrix%of, vectors, stat, errmsg)
  end subroutine

  subroutine multiply(matrix, x, y, stat, errmsg)
    type(krait_matrix), intent(in) :: matrix
    SCALAR, intent(in), target, contiguous :: x(:)
    SCALAR, intent(inout), target, contiguous :: y(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. suits(matrix%of, SCALAR_TYPE, size(x), matrix%of%columns, "size(x)", stat, errmsg)) return
    if (.not. suits(matrix%of, SCALAR_TYPE, size(y), matrix%of%rows, "size(y)", stat, errmsg)) return
    call check(c_matrix_apply(matrix%handle, address_of(x, size(x)), address_of(y, size(y)), &
                              on_host), stat, errmsg)
  end subroutine

  subroutine set_null_space(solver, vectors, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    SCALAR, intent(in), target, contiguous :: vectors(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call give_vectors(c_solver_set_null_space, solver%handle, solver%of, vectors, stat, errmsg)
  end subroutine

  !> Each column of `points` has the coordinates of one vertex.
  subroutine set_coordinates(solver, points, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    SCALAR, intent(in), target, contiguous :: points(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. suits(solver%of, SCALAR_TYPE, 0, 0_c_int64_t, "", stat, errmsg)) return  ! any length
    call check(c_solver_set_coordinates(solver%handle, size(points, 1), size(points, 2, c_int64_t), &
                                        address_of(points, size(points)), on_host), stat, errmsg)
  end subroutine

  subroutine solve_one(solver, b, x, result, transpose, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    SCALAR, intent(in), target, contiguous :: b(:)
    SCALAR, intent(inout), target, contiguous :: x(:)
    type(krait_result), intent(out) :: result
    logical, intent(in), optional :: transpose
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t) :: of_b, of_x

    of_b = merge(solver%of%columns, solver%of%rows, is_set(transpose))
    of_x = merge(solver%of%rows, solver%of%columns, is_set(transpose))
    if (.not. suits(solver%of, SCALAR_TYPE, size(b), of_b, "size(b)", stat, errmsg)) return
    if (.not. suits(solver%of, SCALAR_TYPE, size(x), of_x, "size(x)", stat, errmsg)) return
    call solve_in(on_host, solver, address_of(b, size(b)), address_of(x, size(x)), result, &
                  transpose, stat, errmsg)
  end subroutine

  !> Whether an array has a column of that length for each of `count` systems.
  logical function has_columns(of, array, length, count, name, stat, errmsg)
    type(extents), intent(in) :: of
    SCALAR, intent(in) :: array(:, :)
    integer(c_int64_t), intent(in) :: length
    integer, intent(in) :: count
    character(*), intent(in) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    has_columns = suits(of, SCALAR_TYPE, size(array, 1), length, "size(" // name // ", 1)", &
                        stat, errmsg)
    if (has_columns) has_columns = suits(of, SCALAR_TYPE, size(array, 2), int(count, c_int64_t), &
                                         "size(" // name // ", 2)", stat, errmsg)
  end function

  subroutine solve_many(solver, b, x, results, stat, errmsg)
    type(krait_solver), intent(in) :: solver
    SCALAR, intent(in), target, contiguous :: b(:, :)
    SCALAR, intent(inout), target, contiguous :: x(:, :)
    type(krait_result), intent(out) :: results(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_result) :: outcomes(size(results))
    integer(c_int) :: status

    if (.not. has_columns(solver%of, b, solver%of%rows, size(results), "b", stat, errmsg)) return
    if (.not. has_columns(solver%of, x, solver%of%columns, size(results), "x", stat, errmsg)) return
    status = c_solver_solve_many(solver%handle, size(results), address_of(b, size(b)), &
                                 address_of(x, size(x)), on_host, outcomes)
    call check(status, stat, errmsg)
    if (status == krait_ok) call take_result(outcomes, results)
  end subroutine

  subroutine solve_batch(batch, values, b, x, results, stat, errmsg)
    type(krait_batch), intent(in) :: batch
    SCALAR, intent(in), target, contiguous :: values(:, :), b(:, :)
    SCALAR, intent(inout), target, contiguous :: x(:, :)
    type(krait_result), intent(out) :: results(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_result), allocatable :: outcomes(:)
    integer(c_int) :: status

    associate (of => batch%of, count => size(results))
      if (.not. has_columns(of, values, of%entries, count, "values", stat, errmsg)) return
      if (.not. has_columns(of, b, of%rows, count, "b", stat, errmsg)) return
      if (.not. has_columns(of, x, of%rows, count, "x", stat, errmsg)) return
      allocate (outcomes(count))
      status = c_batch_solve(batch%handle, count, address_of(values, size(values)), &
                             address_of(b, size(b)), address_of(x, size(x)), on_host, outcomes)
    end associate
    call check(status, stat, errmsg)
    if (status == krait_ok) call take_result(outcomes, results)
  end subroutine

  subroutine set_initial_space(solver, vectors, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    SCALAR, intent(in), target, contiguous :: vectors(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call give_vectors(c_eigen_solver_set_initial_space, solver%handle, solver%linear%of, vectors, &
                      stat, errmsg)
  end subroutine

  subroutine set_deflation_space(solver, vectors, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    SCALAR, intent(in), target, contiguous :: vectors(:, :)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call give_vectors(c_eigen_solver_set_deflation_space, solver%handle, solver%linear%of, vectors, &
                      stat, errmsg)
  end subroutine

  subroutine eigenvector(solver, pair, x, imaginary_part, stat, errmsg)
    type(krait_eigen_solver), intent(in) :: solver
    integer, intent(in) :: pair
    SCALAR, intent(inout), target, contiguous :: x(:)
    SCALAR, intent(inout), target, contiguous, optional :: imaginary_part(:)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: imaginary

    imaginary = c_null_ptr
    associate (of => solver%linear%of)
      if (.not. suits(of, SCALAR_TYPE, size(x), of%rows, "size(x)", stat, errmsg)) return
      if (present(imaginary_part)) then
        if (.not. suits(of, SCALAR_TYPE, size(imaginary_part), of%rows, "size(imaginary_part)", &
                        stat, errmsg)) return
        imaginary = address_of(imaginary_part, size(x))
      end if
    end associate
    call check(c_eigen_solver_vector(solver%handle, pair - 1, address_of(x, size(x)), imaginary, &
                                     on_host), stat, errmsg)
  end subroutine

#undef SCALAR
#undef SCALAR_TYPE
