// A matrix's transpose is stored, so that products with it are as fast, and repeat exactly.

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

Assembly assemble_transpose(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const Buffer<GlobalIndex> global_rows(device, pattern.entries());
  const Buffer<GlobalIndex> global_columns(device, pattern.entries());
  GlobalIndex* rows = global_rows.data();
  GlobalIndex* columns = global_columns.data();
  const Index* offsets = reading(pattern.offsets);
  const Index* stored = reading(pattern.columns);
  const GlobalIndex first_row = pattern.shape.rows.first_row();
  const ColumnNumbers numbers = pattern.column_numbers();
  for_each(device, pattern.rows(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      for (Index p = offsets[row]; p < offsets[row + 1]; ++p) {
        rows[p] = first_row + row;
        columns[p] = numbers[stored[p]];
      }
    }
  });

  Coordinates swapped;
  swapped.count = pattern.entries();
  swapped.rows = Indices{.data = columns, .wide = true};
  swapped.columns = Indices{.data = rows, .wide = true};
  return assemble({pattern.shape.columns, pattern.shape.rows}, swapped);
}

}  // namespace

template <class T>
const SparseMatrix<T>& SparseMatrix<T>::transpose() const {
  const Runtime& runtime = runtime_of(this->shape().rows);
  if (!runtime.communicator->any(transpose_version_ != version())) return *transpose_;
  const Event event(*runtime.device, "MatTranspose", Event::whole_scope);
  if (!transpose_) {
    auto [pattern, sources] = assemble_transpose(*pattern_);
    transpose_ = std::make_shared<SparseMatrix>(std::move(pattern), std::move(sources));
  }
  transpose_->set_values({reading(values_), values_.size()}, Memory::device);
  transpose_->set_near_null_space(near_null_space_);
  transpose_version_ = version();
  return *transpose_;
}

template <class T>
const SparseMatrix<T>& SparseMatrix<T>::adjoint() const {
  const SparseMatrix& plain = transpose();
  if (!is_complex<T>) return plain;
  if (!adjoint_) adjoint_ = std::make_shared<SparseMatrix>(plain.pattern_);
  copy_conjugates(device_of(this->shape().rows), plain.pattern().entries(), reading(plain.values_),
                  writing(adjoint_->values_));
  return *adjoint_;
}

#define KRAIT_INSTANTIATE(T)                                          \
  template const SparseMatrix<T>& SparseMatrix<T>::transpose() const; \
  template const SparseMatrix<T>& SparseMatrix<T>::adjoint() const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
