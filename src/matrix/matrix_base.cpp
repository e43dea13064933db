#include "matrix/matrix_base.hpp"

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/reductions.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {

void reject_matrix_free() {
  reject(
      "this preconditioner is built from a stored matrix, and the operator has none. Call "
      "set_preconditioner_matrix(), or use -pc_type none");
}

template <class T>
void MatrixBase<T>::apply_residual(const Vector<T>& b, const Vector<T>& x, Vector<T>& r) const {
  this->apply(x, r);
  r.aypx(T{-1}, b);
}

template <class T>
void MatrixBase<T>::apply_dot(const Vector<T>& x, Vector<T>& y, T* dot) const {
  this->apply(x, y);
  dot_on_device(y, x, dot);
}

template <class T>
const CsrMatrix<T>& MatrixBase<T>::handle() const {
  const MatrixBase& csr = storage() == Storage::wide ? *this : as_sparse();
  if (!csr.handle_) {
    const std::shared_ptr<MatrixBase> unowned(std::shared_ptr<void>(),
                                              const_cast<MatrixBase*>(&csr));
    csr.handle_ = std::make_shared<CsrMatrix<T>>(Internals::make<CsrMatrix<T>>(unowned));
  }
  return *csr.handle_;
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> MatrixBase<T>::with_diagonal_blocks(int /*size*/) const {
  return as_sparse().shared();
}

}  // namespace detail

template <class T>
void Matrix<T>::residual(const Vector<T>& b, const Vector<T>& x, Vector<T>& r) const {
  detail::require_layout(b.layout(), this->shape().rows, "the right-hand side");
  if (detail::overlap(b, r))
    detail::reject("the right-hand side and the residual must be two different vectors");
  detail::base_of(*this).apply_residual(b, x, r);
}

template <class T>
Vector<T> Matrix<T>::diagonal() const {
  const auto& [rows, columns] = this->shape();
  detail::require_square(this->shape(), "diagonal()");
  detail::require_layout(columns, rows, "the layout of the columns of a matrix with a diagonal");
  const auto stored = detail::base_of(*this).with_diagonal_blocks(1);
  const detail::SparseRows<T> block = stored->local_block();
  Vector<T> diagonal = detail::work_vector<T>(rows);
  T* entries = detail::writing(diagonal);
  for_each(detail::device_of(rows), block.rows, [=] KRAIT_HOST_DEVICE(detail::IndexRange range) {
    for (const Index row : range) entries[row] = diagonal_of(block, row);
  });
  return diagonal;
}

template <class T>
const CsrMatrix<T>& Matrix<T>::csr() const {
  return detail::base_of(*this).handle();
}

KRAIT_INSTANTIATE_CLASS(Matrix)
KRAIT_INSTANTIATE_CLASS(detail::MatrixBase)

}  // namespace krait
