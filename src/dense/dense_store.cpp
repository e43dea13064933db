#include "dense/dense_store.hpp"

#include <algorithm>
#include <limits>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "backend/host_memory.hpp"

#include "core/errors.hpp"
#include "dense/copies.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

std::size_t checked_entry_count(const Shape& shape, std::size_t scalar_bytes) {
  const Runtime& runtime = runtime_of(shape.rows);
  require_one_context(shape);
  if (runtime.communicator->size() > 1) {
    reject("a dense matrix lives on one rank, but this context has {}",
           runtime.communicator->size());
  }
  const std::size_t entries = shape.rows.size() * shape.columns.size();
  if (entries <= max_local_count) return entries;

  const std::size_t most = std::numeric_limits<std::size_t>::max() / scalar_bytes;
  const std::size_t bytes = std::min(entries, most) * scalar_bytes;
  if (const std::size_t free = runtime.device->free_bytes(); bytes > free) {
    fail_out_of_memory(runtime.device->is_cuda() ? "device" : "host", bytes, free);
  }
  reject("a dense matrix may have {} entries, but {} x {} is more", max_local_count,
         shape.rows.size(), shape.columns.size());
}

}  // namespace

template <class T>
DenseStore<T>::DenseStore(const Shape& shape, Borrowed borrowed)
    : MatrixBase<T>(shape),
      values_(device_of(shape.rows), checked_entry_count(shape, sizeof(T)),
              {.to_device = "MatDenseCopyTo", .to_host = "MatDenseCopyFrom"}, borrowed),
      is_borrowed_(borrowed.memory != nullptr) {}

template <class T>
void DenseStore<T>::apply_magnitudes(const Vector<T>* x, Vector<T>& y) const {
  const Event event(device(), "MatRowSumAbs", 0, bytes_of<T>(values_.size()));
  const DenseBlock<const T> a = to_read();
  const T* in = x != nullptr ? reading(*x) : nullptr;
  T* out = writing(y);
  for_each(device(), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) out[i] = T{};
    for (Index j = 0; j < a.columns; ++j) {
      for (const Index i : range)
        out[i] += rough_magnitude(in != nullptr ? a(i, j) * in[j] : a(i, j));
    }
  });
}

template <class T>
void DenseStore<T>::apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                             Vector<T>& r) const {
  const auto entries = static_cast<double>(values_.size());
  const Event event(device(), "MatResidual", flops_of<T>(2 * entries), bytes_of<T>(entries));
  const DenseBlock<const T> a = to_read();
  const T* right_side = reading(b);
  const T* in = reading(x);
  T* out = writing(r);
  const Buffer<Double<T>> room(device(), a.rows);
  Double<T>* sums = room.data();
  for_each(device(), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) sums[i] = right_side[i];
    for (Index j = 0; j < a.columns; ++j) {
      for (const Index i : range) sums[i] -= Double<T>{a(i, j)} * Double<T>{in[j]};
    }
    for (const Index i : range) out[i] = static_cast<T>(sums[i]);
  });
}

template <class T>
void DenseStore<T>::copy_to(DenseBlock<T> block) const {
  copy_block(device(), to_read(), block);
}

template <class T>
std::shared_ptr<MatrixBase<OtherPrecision<T>>> DenseStore<T>::in_other_precision() const {
  return std::make_shared<DenseStore<OtherPrecision<T>>>(this->shape());
}

template <class T>
void DenseStore<T>::multiply(T alpha, Transpose how, const Vector<T>& x, T beta,
                             Vector<T>& y) const {
  require_operands(shape_under(how, this->shape()), x, y);
  const DenseProduct<T> product{
      .alpha = alpha,
      .a = to_read(),
      .b = DenseBlock<const T>::of(reading(x), x.layout().local_size(), 1),
      .beta = beta,
      .c = DenseBlock<T>::of(beta == T{} ? writing(y) : updating(y), y.layout().local_size(), 1),
      .of_a = how};
  if (product.c.is_empty()) return;
  const auto entries = static_cast<double>(values_.size());
  const Event event(device(), "MatMult", Event::whole_scope);
  device().profiler().add({.flops = flops_of<T>(2 * entries), .bytes = bytes_of<T>(entries)});
  call_library(device(), product);
}

template <class T>
const DenseStore<T>& DenseStore<T>::transpose() const {
  if (transpose_version_ == version()) return *transpose_;
  if (!transpose_) {
    transpose_ = std::make_shared<DenseStore>(shape_under(Transpose::plain, this->shape()));
  }
  copy_block(device(), to_read().transposed(), transpose_->to_write());
  transpose_version_ = version();
  return *transpose_;
}

template <class T>
const SparseMatrix<T>& DenseStore<T>::as_sparse() const {
  if (sparse_version_ == version()) return *sparse_;
  if (!sparse_) {
    sparse_ = std::make_shared<SparseMatrix<T>>(
        block_diagonal_pattern(this->shape(), std::max(rows(), 1), columns()));
  }
  copy_block(device(), to_read().transposed(),
             DenseBlock<T>::of(writing(sparse_->values()), columns(), rows()));
  sparse_version_ = version();
  return *sparse_;
}

template <class T>
void DenseStore<T>::describe(Section& section) const {
  section.say("type: {type}\nrows={rows}, cols={columns}\n", "dense", rows(), columns());
}

template <class T>
DenseMatrix<T> copy_of(const MatrixBase<T>& matrix) {
  DenseMatrix<T> copy = work_matrix<T>(matrix.shape());
  matrix.copy_to(state_of(copy).to_write());
  return copy;
}

KRAIT_INSTANTIATE_CLASS(DenseStore)
KRAIT_INSTANTIATE_FUNCTION(copy_of)

}  // namespace krait::detail
