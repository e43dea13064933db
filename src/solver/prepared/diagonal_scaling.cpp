#include "solver/prepared/diagonal_scaling.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "matrix/survey.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// As in PETSc, a row with a zero on the diagonal stays as it is.
template <class T>
void invert_roots(Vector<T>& diagonal) {
  T* d = updating(diagonal);
  pass(diagonal, {"VecReciprocal", 2, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) d[i] = d[i] == T{} ? 1 : 1 / std::sqrt(magnitude(d[i]));
  });
}

template <class T>
std::shared_ptr<const NearNullSpace<T>> divided(const NearNullSpace<T>& space,
                                                const Vector<T>& factors) {
  Device& device = device_of(factors.layout());
  const Index n = factors.layout().local_size();
  const int count = space.count;
  auto scaled = std::make_shared<NearNullSpace<T>>(
      NearNullSpace<T>{count, Buffer<T>(device, space.entries.size())});
  const T* d = reading(factors);
  const T* from = space.entries.data();
  T* to = scaled->entries.data();
  for_each(device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (std::ptrdiff_t j = 0; j < count; ++j) {
      for (const Index i : rows) to[(j * n) + i] = from[(j * n) + i] / d[i];
    }
  });
  return scaled;
}

/// What multigrid takes a matrix's near-null space to be if it has none: a constant in each field.
template <class T>
NearNullSpace<T> field_constants(const RowLayout& layout) {
  const int given = read_block_size(runtime_of(layout).options);
  const int fields = given > 0 ? given : state_of(layout).block_size;
  const Index n = layout.local_size();
  NearNullSpace<T> space{fields, Buffer<T>(device_of(layout), std::size_t{1} * fields * n)};
  T* entries = space.entries.data();
  for_each(device_of(layout), n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (std::ptrdiff_t j = 0; j < fields; ++j) {
      for (const Index i : rows) entries[(j * n) + i] = i % fields == j ? T{1} : T{};
    }
  });
  return space;
}

/// A Sum that keeps the largest entry of each sign.
struct Signs {
  Largest positive;
  Largest negative;

  KRAIT_HOST_DEVICE Signs operator+(Signs other) const {
    return {positive + other.positive, negative + other.negative};
  }
};

/// The sign of the other rows if there are contrary ones, and otherwise 0.
template <class T>
int sign_beside_contrary_rows(const MatrixBase<T>& matrix) {
  if (matrix.storage() != Storage::sparse) return 0;
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.as_sparse().local_block();
  const Event event(*runtime.device, "MatGetDiagonal");
  const auto own = reduce<Signs>(*runtime.device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Signs signs;
    for (const Index row : rows) {
      const Real<T> diagonal = real_part(diagonal_of(a, row));
      signs = signs + Signs{{diagonal}, {-diagonal}};
    }
    return signs;
  });
  std::array anywhere{own.positive.value, own.negative.value};
  runtime.communicator->keep_largest(anywhere);
  return anywhere[0] > 0 && anywhere[1] > 0 ? count_diagonal(matrix.as_sparse()).sign() : 0;
}

/// Negates the factors of the contrary rows.
template <class T>
void negate_contrary(const MatrixBase<T>& matrix, Vector<T>& factors) {
  const int sign = sign_beside_contrary_rows(matrix);
  if (sign == 0) return;
  const SparseRows<T> a = matrix.as_sparse().local_block();
  T* f = updating(factors);
  for_each(device_of(factors.layout()), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      if (static_cast<Real<T>>(sign) * real_part(diagonal_of(a, row)) < 0) f[row] = -f[row];
    }
  });
}

}  // namespace

template <class T>
bool has_contrary_rows(const MatrixBase<T>& matrix) {
  return sign_beside_contrary_rows(matrix) != 0;
}

template <class T>
bool DiagonalScaling<T>::update(const Operators<T>& operators,
                                const std::shared_ptr<const NullSpace<T>>& null_space) {
  const auto& system = operators.system;
  if (system->storage() == Storage::none)
    reject("-ksp_diagonal_scale needs a stored matrix, and the operator has none");
  const bool has_two = operators.to_precondition() != system;
  const bool is_current = has_two == has_two_matrices_ && null_space == given_null_space_ &&
                          to_precondition_.is_of(operators.to_precondition()) &&
                          (!has_two || system_.is_of(system));
  if (!runtime_of(factors_.layout()).communicator->any(!is_current)) return false;

  if (to_unit_diagonal_) {
    factors_ = system->diagonal();
    invert_roots(factors_);
  } else {
    factors_.fill(T{1});
  }
  has_two_matrices_ = has_two;
  make_copy(operators.to_precondition(), to_precondition_);
  if (has_two) make_copy(system, system_);  // last, since its row factors are those of b

  given_null_space_ = null_space;
  null_space_.reset();
  if (!null_space) return true;
  std::vector<Vector<T>> vectors = null_space->vectors();
  for (Vector<T>& vector : vectors) vector.pointwise_divide(vector, factors_);
  null_space_ = std::make_shared<NullSpace<T>>(factors_.layout(), vectors);
  return true;
}

template <class T>
void DiagonalScaling<T>::make_copy(const std::shared_ptr<const MatrixBase<T>>& matrix, Copy& copy) {
  const SparseMatrix<T>& sparse = matrix->as_sparse();
  if (copy.source != matrix)
    copy.scaled = std::make_shared<SparseMatrix<T>>(sparse.shared_pattern());
  row_factors_ = factors_;
  if (negates_rows_) negate_contrary(*matrix, row_factors_);
  copy.scaled->set_to_scaled(row_factors_, sparse, factors_);
  const RowLayout& rows = factors_.layout();
  auto near = matrix->near_null_space();
  if (to_unit_diagonal_)
    near = near ? divided(*near, factors_) : divided(field_constants<T>(rows), factors_);
  copy.scaled->set_near_null_space(std::move(near));
  copy.source = matrix;
  copy.version = matrix->version();
}

KRAIT_INSTANTIATE_CLASS(DiagonalScaling)
KRAIT_INSTANTIATE_FUNCTION(has_contrary_rows)

}  // namespace krait::detail
