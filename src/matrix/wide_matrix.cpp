#include "matrix/wide_matrix.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "matrix/wrapped_values.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Sets a band's rows of a matrix that has only whole blocks on its diagonal.
template <class T>
void copy_diagonal_blocks(const SparseMatrix<T>& band, Index first_row, int size, T* blocks) {
  const SparseRows<T> a = band.local_block();
  for_each(device_of(band.shape().rows), a.rows * size, [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index k : entries) {
      const Index row = k / size;
      const Index column = ((first_row + row) / size * size) + (k % size);
      const Index p = find(a.columns, a.begins[row], a.ends[row], column);
      blocks[(first_row * size) + k] = p < 0 ? T{} : a.values[p];
    }
  });
}

template <class T>
ValueArrays<T> values_between(const ValueArrays<T>& values, std::size_t first, std::size_t end) {
  ValueArrays<T> part;
  for (std::size_t start = 0; const std::span<const T> array : values.arrays()) {
    const std::size_t from = std::clamp(first, start, start + array.size());
    const std::size_t to = std::clamp(end, start, start + array.size());
    part.append(array.subspan(from - start, to - from));
    start += array.size();
  }
  return part;
}

}  // namespace

template <class T>
WideMatrix<T>::WideMatrix(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                          const ValueArrays<T>& values, Memory side, T* borrowed)
    : MatrixBase<T>(shape),
      pattern_(shape, offsets, columns, side, borrowed != nullptr),
      values_(
          device_of(shape.rows), pattern_.columns->size(), matrix_copies,
          {device_of(shape.rows).reaches(side) && pattern_.keeps_order() ? borrowed : nullptr}) {
  for (auto& band : pattern_.bands) {
    bands_.push_back(std::make_shared<SparseMatrix<T>>(band.assembly.pattern,
                                                       std::move(band.assembly.sources),
                                                       updating(values_) + band.first_entry));
  }
  set_values(values, side);
}

template <class T>
void WideMatrix<T>::set_values(const ValueArrays<T>& values, Memory side) {
  require_values_for(pattern_.given, values.size());
  for (const std::span<const T> array : values.arrays())  // before any band has changed
    device_of(this->shape().rows).require_side(array.data(), side, "values");
  writing(values_);
  for (std::size_t k = 0; k < bands_.size(); ++k) {
    const std::size_t first = pattern_.bands[k].first_given;
    const std::size_t end =
        k + 1 < bands_.size() ? pattern_.bands[k + 1].first_given : values.size();
    bands_[k]->set_values(values_between(values, first, end), side);
    bands_[k]->free_intake();  // a matrix this large has no memory to spare
  }
  if (this->wrapped) this->wrapped->note_new_values(values, nullptr);
}

template <class T>
void WideMatrix<T>::prepare() const {
  if (bands_version_ == version()) return;
  reading(values_);
  for (const auto& band : bands_) {
    updating(band->values());  // which have changed behind its back
    band->prepare();
  }
  bands_version_ = version();
}

template <class T>
template <class Work>
void WideMatrix<T>::for_each_band(Vector<T>& y, const Work& work) const {
  prepare();
  T* entries = writing(y);
  for (std::size_t k = 0; k < bands_.size(); ++k) {
    Vector<T> part = work_vector(bands_[k]->shape().rows, entries + pattern_.bands[k].first_row);
    work(*bands_[k], part);
  }
}

template <class T>
void WideMatrix<T>::apply(const Vector<T>& x, Vector<T>& y) const {
  require_operands(this->shape(), x, y);
  prepare();
  // Each band counts all of x as read, but reads only its own part.
  const double overcounted =
      bytes_of<T>(x.layout().local_size()) * static_cast<double>(bands_.size() - 1);
  const Event event(device_of(y.layout()), "MatMult", 0, -overcounted);
  for_each_band(y, [&](const SparseMatrix<T>& band, Vector<T>& part) { band.apply(x, part); });
}

template <class T>
void WideMatrix<T>::apply_magnitudes(const Vector<T>* x, Vector<T>& y) const {
  for_each_band(
      y, [&](const SparseMatrix<T>& band, Vector<T>& part) { band.apply_magnitudes(x, part); });
}

template <class T>
void WideMatrix<T>::apply_residual_in_double(const Vector<T>& b, const Vector<T>& x,
                                             Vector<T>& r) const {
  r = b;
  for_each_band(r, [&](const SparseMatrix<T>& band, Vector<T>& part) {
    band.apply_residual_in_double(part, x, part);
  });
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> WideMatrix<T>::with_diagonal_blocks(int size) const {
  prepare();
  auto blocks =
      std::make_shared<SparseMatrix<T>>(block_diagonal_pattern(this->shape(), size, size));
  for (std::size_t k = 0; k < bands_.size(); ++k)
    copy_diagonal_blocks(*bands_[k], pattern_.bands[k].first_row, size, writing(blocks->values()));
  return blocks;
}

template <class T>
void WideMatrix<T>::describe(Section& section) const {
  const auto& [rows, columns] = this->shape();
  section
      .say("type: {type}, with 64-bit offsets\nrows={rows}, cols={columns}, bs={block_size}\n",
           "csr", rows.size(), columns.size(), rows.block_size())
      .say("total: nonzeros={nonzeros}\nproducts read: {bands} bands of rows\n",
           pattern_.total_entries, bands_.size());
}

template <class T>
void WideMatrix<T>::refuse() const {
  reject(
      "this matrix has over {} entries on a rank. It has no transpose, and serves only for "
      "products, and for -pc_type none, pbjacobi, or jacobi of the plain kind. Use more ranks, or "
      "give set_preconditioner_matrix() a smaller matrix",
      runtime_of(this->shape().rows).most_narrow_entries);
}

KRAIT_INSTANTIATE_CLASS(WideMatrix)

}  // namespace krait::detail
