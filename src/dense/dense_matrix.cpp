#include <krait/dense_matrix.hpp>

#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "dense/copies.hpp"
#include "dense/dense_store.hpp"
#include "vector/vector.hpp"

namespace krait {

using namespace detail;

namespace {

template <class T>
void multiply_half(const char* name, bool is_hermitian, T alpha, const DenseStore<T>& a,
                   const Vector<T>& x, T beta, Vector<T>& y, Half half) {
  require_square(a.shape(), name);
  require_operands(a.shape(), x, y);
  const SymmetricProduct<T> product{.alpha = alpha,
                                    .a = a.to_read(),
                                    .x = reading(x),
                                    .beta = beta,
                                    .y = beta == T{} ? writing(y) : updating(y),
                                    .half = half,
                                    .is_hermitian = is_hermitian};
  if (product.a.is_empty()) return;
  const auto entries = static_cast<double>(a.values().size());
  const Event event(a.device(), "MatMult", Event::whole_scope);
  a.device().profiler().add({.flops = flops_of<T>(2 * entries), .bytes = bytes_of<T>(entries / 2)});
  call_library(a.device(), product);
}

template <class T>
bool have_one_shape(const Operator<T>& a, const Operator<T>& b) {
  return a.shape().rows == b.shape().rows && a.shape().columns == b.shape().columns;
}

template <class T>
void copy_values(const DenseStore<T>& from, DenseStore<T>& to) {
  const DenseBlock<const T> source = from.to_read();  // which may throw, while `to` is still whole
  copy_block(to.device(), source, to.to_write());
}

void require_product_fits(const Shape& a, const Shape& b, const Shape& c) {
  if (&runtime_of(a.rows) != &runtime_of(c.rows) || &runtime_of(b.rows) != &runtime_of(c.rows)) {
    reject("gemm's matrices belong to different contexts");
  }
  if (a.rows == c.rows && a.columns == b.rows && b.columns == c.columns) return;
  reject("gemm can't put the product of {} x {} and {} x {} in {} x {}", a.rows.size(),
         a.columns.size(), b.rows.size(), b.columns.size(), c.rows.size(), c.columns.size());
}

}  // namespace

template <class T>
DenseMatrix<T>::DenseMatrix(std::shared_ptr<DenseStore<T>> state)
    : Matrix<T>(state->shape()), state_(std::move(state)) {}

template <class T>
const MatrixBase<T>* DenseMatrix<T>::matrix_base() const {
  return &state_of(*this);
}

template <class T>
DenseMatrix<T>::DenseMatrix(const Shape& shape) : DenseMatrix(work_matrix<T>(shape)) {
  set_to_zero(state_->device(), state_->to_write());
}

template <class T>
DenseMatrix<T>::DenseMatrix(const Context& context, Index rows, Index columns)
    : DenseMatrix(Shape(RowLayout(context, rows), RowLayout(context, columns))) {}

template <class T>
DenseMatrix<T>::DenseMatrix(const CsrMatrix<T>& sparse) : DenseMatrix(copy_of(state_of(sparse))) {}

template <class T>
DenseMatrix<T> DenseMatrix<T>::wrap(const Shape& shape, std::span<T> entries, Memory side) {
  DenseMatrix matrix(std::make_shared<DenseStore<T>>(shape, Borrowed{entries.data(), side}));
  if (entries.size() != matrix.state_->values().size()) {
    reject("an array of {} entries was given for a matrix of {} x {}", entries.size(),
           matrix.rows(), matrix.columns());
  }
  if (!entries.empty()) device_of(shape.rows).require_side(entries.data(), side, "entries");
  return matrix;
}

template <class T>
DenseMatrix<T>::DenseMatrix(const DenseMatrix& other) : DenseMatrix(copy_of(state_of(other))) {}

template <class T>
DenseMatrix<T>& DenseMatrix<T>::operator=(const DenseMatrix& other) {
  if (this == &other) return *this;
  const DenseStore<T>& from = state_of(other);
  if (state_ && have_one_shape(*state_, from)) {
    copy_values(from, *state_);
  } else {
    *this = copy_of(from);
  }
  return *this;
}

template <class T>
// NOLINTNEXTLINE(*-noexcept-move-*, bugprone-exception-escape): it may copy
DenseMatrix<T>& DenseMatrix<T>::operator=(DenseMatrix&& other) {
  if (this == &other) return *this;
  const bool is_seen_elsewhere = state_ && (state_.use_count() > 1 || state_->is_borrowed());
  if (is_seen_elsewhere && other.state_ && have_one_shape(*state_, *other.state_)) {
    copy_values(*other.state_, *state_);
  } else {
    state_ = std::move(other.state_);
    Matrix<T>::operator=(std::move(other));
  }
  return *this;
}

template <class T>
Index DenseMatrix<T>::rows() const {
  return state_of(*this).rows();
}

template <class T>
Index DenseMatrix<T>::columns() const {
  return state_of(*this).columns();
}

template <class T>
View<const T> DenseMatrix<T>::read(Memory side) const& {
  return state_of(*this).values().read(side);
}

template <class T>
View<T> DenseMatrix<T>::write(Memory side) & {
  return state_of(*this).values().write(side);
}

template <class T>
View<T> DenseMatrix<T>::update(Memory side) & {
  return state_of(*this).values().update(side);
}

template <class T>
void DenseMatrix<T>::apply(const Vector<T>& x, Vector<T>& y) const {
  state_of(*this).apply(x, y);
}

template <class T>
void DenseMatrix<T>::apply_transpose(const Vector<T>& x, Vector<T>& y) const {
  state_of(*this).apply_transpose(x, y);
}

template <class T>
void gemm(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const DenseMatrix<T>& b,
          std::type_identity_t<T> beta, DenseMatrix<T>& c, Transpose of_a, Transpose of_b) {
  DenseStore<T>& result = state_of(c);
  require_product_fits(shape_under(of_a, state_of(a).shape()),
                       shape_under(of_b, state_of(b).shape()), result.shape());
  for (const DenseMatrix<T>* factor : {&a, &b}) {
    if (factor == &c || state_of(*factor).values().overlaps(result.values()))
      reject("gemm's result must be another matrix than its factors, and overlap neither");
  }
  const DenseProduct<T> product{.alpha = alpha,
                                .a = state_of(a).to_read(),
                                .b = state_of(b).to_read(),
                                .beta = beta,
                                .c = beta == T{} ? result.to_write() : result.to_update(),
                                .of_a = of_a,
                                .of_b = of_b};
  if (product.c.is_empty()) return;
  const Event event(result.device(), "MatMatMult", Event::whole_scope);
  result.device().profiler().add(
      {.flops = flops_of<T>(2.0 * c.rows() * c.columns() * product.inner())});
  call_library(result.device(), product);
}

template <class T>
void gemv(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const Vector<T>& x,
          std::type_identity_t<T> beta, Vector<T>& y, Transpose of_a) {
  state_of(a).multiply(alpha, of_a, x, beta, y);
}

template <class T>
void symv(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const Vector<T>& x,
          std::type_identity_t<T> beta, Vector<T>& y, Half half) {
  multiply_half("symv", false, alpha, state_of(a), x, beta, y, half);
}

template <class T>
void hemv(std::type_identity_t<T> alpha, const DenseMatrix<T>& a, const Vector<T>& x,
          std::type_identity_t<T> beta, Vector<T>& y, Half half) {
  multiply_half("hemv", true, alpha, state_of(a), x, beta, y, half);
}

KRAIT_INSTANTIATE_CLASS(DenseMatrix)
KRAIT_INSTANTIATE_FUNCTION(gemm)
KRAIT_INSTANTIATE_FUNCTION(gemv)
KRAIT_INSTANTIATE_FUNCTION(symv)
KRAIT_INSTANTIATE_FUNCTION(hemv)

}  // namespace krait
