#include "dense/dense_store.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "backend/event.hpp"
#include "backend/host_memory.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "dense/copies.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

std::size_t count_entries(const Shape& shape, std::size_t scalar_bytes) {
  const Runtime& runtime = runtime_of(shape.rows);
  if (&runtime != &runtime_of(shape.columns)) {
    reject("the layouts of a matrix's rows and columns belong to different contexts");
  }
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

std::shared_ptr<const Pattern> full_pattern(const Shape& shape) {
  const Index rows = shape.rows.local_size();
  const Index width = shape.columns.local_size();
  auto pattern = std::make_shared<Pattern>(shape, rows * width, std::vector<GlobalIndex>());
  Index* offsets = writing(pattern->offsets);
  Index* columns = writing(pattern->columns);
  for_each(device_of(shape.rows), rows + 1, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) offsets[row] = row * width;
  });
  for_each(device_of(shape.rows), rows * width, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) columns[p] = p % width;
  });
  pattern->complete();
  return pattern;
}

}  // namespace

void require_square(const Shape& shape, std::string_view routine) {
  if (shape.rows.size() == shape.columns.size()) return;
  reject("{} needs a square matrix, not one of {} x {}", routine, shape.rows.size(),
         shape.columns.size());
}

template <class T>
DenseStore<T>::DenseStore(const Shape& shape, Borrowed borrowed)
    : Operator<T>(shape),
      values_(device_of(shape.rows), count_entries(shape, sizeof(T)),
              {.to_device = "MatDenseCopyTo", .to_host = "MatDenseCopyFrom"}, borrowed),
      is_borrowed_(borrowed.memory != nullptr) {}

template <class T>
void DenseStore<T>::load(const SparseMatrix<T>& sparse) {
  const Event event(device(), "MatConvert");
  const SparseRows<T> from = sparse.rows();
  const DenseBlock<T> to = to_write();
  set_to_zero(device(), to);
  for_each_in_teams(device(), from.rows, sparse.pattern().mean_length(),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      for (Index p = from.begins[row] + team.member; p < from.ends[row];
                           p += team.size) {
                        to(row, from.columns[p]) = from.values[p];
                      }
                    });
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
  if (!sparse_) sparse_ = std::make_shared<SparseMatrix<T>>(full_pattern(this->shape()));
  copy_block(device(), to_read().transposed(),
             DenseBlock<T>::of(writing(sparse_->values()), columns(), rows()));
  sparse_version_ = version();
  return *sparse_;
}

template <class T>
std::string DenseStore<T>::view() const {
  return fmt::format("type: dense\nrows={}, cols={}\n", rows(), columns());
}

template <class T>
DenseMatrix<T> copy_of(const DenseStore<T>& matrix) {
  DenseMatrix<T> copy = work_matrix<T>(matrix.shape());
  copy_block(matrix.device(), matrix.to_read(), state_of(copy).to_write());
  return copy;
}

#define KRAIT_INSTANTIATE(T)    \
  template class DenseStore<T>; \
  template DenseMatrix<T> copy_of(const DenseStore<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
