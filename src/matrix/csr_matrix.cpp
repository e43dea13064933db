#include <krait/csr_matrix.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "matrix/sparse_product.hpp"
#include "matrix/submatrix.hpp"
#include "matrix/triangle.hpp"
#include "matrix/wide_matrix.hpp"
#include "matrix/wrapped_values.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

/// `rows` has CSR's offsets, or else the row of each entry.
template <class T>
void require_matching(const Shape& shape, IndexSpan rows, IndexSpan columns,
                      const ValueArrays<T>& values, Memory side, Symmetry symmetry) {
  require_one_context(shape);
  const Runtime& runtime = runtime_of(shape.rows);
  runtime.communicator->share_errors([&] {
    if (values.size() != columns.size())
      reject("{} columns were given, but {} values", columns.size(), values.size());
    if (!runtime.group) return;
    // The CPU back end may assemble the arrays, and would not notice one that lies on the GPU.
    for (const IndexSpan indices : {rows, columns}) {
      if (indices.size() > 0) runtime.device->require_side(indices.data(), side, "indices");
    }
    for (const std::span<const T> array : values.arrays())
      runtime.device->require_side(array.data(), side, "values");
  });
  require_same_on_all_ranks(shape.rows, static_cast<int>(symmetry), "symmetry");
}

template <class T>
std::shared_ptr<SparseMatrix<T>> with_values(Assembly assembly, const ValueArrays<T>& values,
                                             Memory side, T* borrowed = nullptr) {
  auto matrix = std::make_shared<SparseMatrix<T>>(std::move(assembly.pattern),
                                                  std::move(assembly.sources), borrowed);
  matrix->set_values(values, side);
  matrix->free_intake();  // the values of most matrices never change
  return matrix;
}

/// The matrix that `make` assembles, on all ranks or on none, once the caller's arrays are free.
template <class Make>
auto assembled(const Shape& shape, const Make& make) {
  return on_all_or_none(shape.rows, [&] {
    auto matrix = make();
    device_of(shape.rows).synchronize();
    return matrix;
  });
}

/// What `make` assembles with that shape. Ranks that may hand their rows over assemble host arrays
/// on the host.
template <class T, class Make>
std::shared_ptr<MatrixBase<T>> assembled_sparse(const Shape& shape, Memory side, const Make& make) {
  const Runtime& runtime = runtime_of(shape.rows);
  const bool stays_on_host = runtime.group && !runtime.communicator->any(side != Memory::host);
  return assembled(shape, [&] {
    return stays_on_host ? std::make_shared<SparseMatrix<T>>(shape, make(shape_on_host(shape)))
                         : make(shape);
  });
}

/// `coordinates` returns the row and the column of each value, for a shape.
template <class T, class MakeCoordinates>
std::shared_ptr<MatrixBase<T>> from_entries(const Shape& whole, const MakeCoordinates& coordinates,
                                            const ValueArrays<T>& values, Memory side,
                                            Symmetry symmetry) {
  const auto assembly = [&](const Shape& shape) {
    const Event event(device_of(whole.rows), "MatSetPreallCOO", Event::whole_scope);
    return symmetry == Symmetry::none ? assemble(shape, coordinates(shape))
                                      : assemble_triangle(shape, coordinates(shape), symmetry);
  };
  return assembled_sparse<T>(whole, side, [&](const Shape& shape) {
    auto matrix = with_values<T>(assembly(shape), values, side);
    if (symmetry == Symmetry::hermitian)
      require_real_diagonal(matrix->pattern(), reading(matrix->values()));
    return matrix;
  });
}

/// `borrowed` is null, or else `values` again, for the matrix to work in if it can.
template <class T>
std::shared_ptr<MatrixBase<T>> from_rows(const Shape& whole, IndexSpan offsets, IndexSpan columns,
                                         const ValueArrays<T>& values, Memory side, T* borrowed) {
  require_matching(whole, offsets, columns, values, side, Symmetry::none);
  if (needs_wide_offsets(whole, columns.size())) {
    return assembled(whole, [&] {
      return std::make_shared<WideMatrix<T>>(whole, offsets, columns, values, side, borrowed);
    });
  }
  const Runtime& runtime = runtime_of(whole.rows);
  if (!runtime.device->reaches(side) || (runtime.group && side == Memory::host)) borrowed = nullptr;
  return assembled_sparse<T>(whole, side, [&](const Shape& shape) {
    Assembly assembly = assemble_csr(shape, offsets, columns, side, borrowed != nullptr);
    const bool is_in_place = assembly.sources.positions.size() == 0;
    return with_values<T>(std::move(assembly), values, side, is_in_place ? borrowed : nullptr);
  });
}

/// Null unless the matrix was assembled on the host.
template <class T>
const SparseMatrix<T>* host_twin(const MatrixBase<T>& matrix) {
  return matrix.storage() == Storage::sparse ? matrix.as_sparse().on_host() : nullptr;
}

/// Null unless it is one.
template <class T>
WideMatrix<T>* as_wide(const CsrMatrix<T>& matrix) {
  MatrixBase<T>& base = *Internals::pointer(matrix);
  return base.storage() == Storage::wide ? static_cast<WideMatrix<T>*>(&base) : nullptr;
}

/// Throws if `stored` can't be written, and loses none of its values. If the `given` values are in
/// its own array, they are the newest, and must not be overwritten by a copy from the host.
template <class T>
void prepare_to_write(Device& device, Mirrored<T>& stored, const ValueArrays<T>& given,
                      Memory side) {
  const bool is_own = std::ranges::any_of(given.arrays(), [&](std::span<const T> array) {
    return stored.overlaps(
        {device, array.size(), matrix_copies, {const_cast<T*>(array.data()), side}});
  });
  is_own&& given.size() == stored.size() ? writing(stored) : updating(stored);
}

/// Unlike SparseMatrix::transpose(), it leaves no copy behind in the matrix.
template <class T>
std::shared_ptr<SparseMatrix<T>> new_transpose(const SparseMatrix<T>& matrix, bool conjugates) {
  Device& device = device_of(matrix.shape().rows);
  const Event event(device, "MatTranspose", Event::whole_scope);
  const auto moved =
      with_values<T>(assemble_transpose(matrix.pattern()),
                     {reading(matrix.values()), matrix.values().size()}, Memory::device);
  moved->forget_input_order();
  if (conjugates && is_complex<T>) {
    T* values = updating(moved->values());
    copy_conjugates(device, moved->pattern().entries(), values, values);
  }
  return moved;
}

template <class T>  // NOLINTNEXTLINE(misc-no-recursion): once, to the host
std::shared_ptr<const NearNullSpace<T>> copy_modes(const RowLayout& layout,
                                                   std::span<const Vector<T>> vectors) {
  require_same_on_all_ranks(layout, std::ssize(vectors), "number of vectors");
  if (vectors.empty()) return nullptr;
  for (const Vector<T>& vector : vectors)
    require_layout(vector.layout(), layout, "a vector of the near-null space");
  if (runtime_of(layout).group) {
    const RowLayout host = shape_on_host(layout).rows;
    const auto modes = copy_modes<T>(host, copies_with(host, vectors));
    return std::make_shared<const NearNullSpace<T>>(
        NearNullSpace<T>{modes->count, {device_of(layout), modes->entries.to_host()}});
  }
  NearNullSpace<T> modes{
      .count = static_cast<int>(vectors.size()),
      .entries = Buffer<T>(device_of(layout), vectors.size() * layout.local_size())};
  for (std::size_t j = 0; j < vectors.size(); ++j) {
    if (!std::isnormal(vectors[j].norm())) {
      reject("vector {} of the near-null space is zero or not finite", j);
    }
    Vector<T> mode = modes.vector(layout, static_cast<int>(j));
    mode = vectors[j];
  }
  return std::make_shared<const NearNullSpace<T>>(std::move(modes));
}

void require_factors_fit(const Shape& left, const Shape& right, std::string_view product) {
  if (left.columns.size() != right.rows.size()) {
    reject("{} can't multiply a matrix of {} x {} by one of {} x {}", product, left.rows.size(),
           left.columns.size(), right.rows.size(), right.columns.size());
  }
  require_layout(right.rows, left.columns, fmt::format("the right factor of {}", product));
}

}  // namespace
}  // namespace detail

using detail::as_wide;
using detail::Internals;
using detail::state_of;

template <class T>
CsrMatrix<T>::CsrMatrix(std::shared_ptr<detail::MatrixBase<T>> state)
    : Matrix<T>(state->shape()), state_(std::move(state)) {}

template <class T>
const detail::MatrixBase<T>* CsrMatrix<T>::matrix_base() const {
  return Internals::pointer(*this).get();
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::from_coo(const Shape& shape, IndexSpan rows, IndexSpan columns,
                                    const ValueArrays<T>& values, Memory side, Symmetry symmetry) {
  detail::require_matching(shape, rows, columns, values, side, symmetry);
  const auto entries = [&](const Shape& of) {
    return detail::Coordinates::from_coo(of, rows, columns, side);
  };
  return CsrMatrix(detail::from_entries(shape, entries, values, side, symmetry));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::from_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                                    const ValueArrays<T>& values, Memory side, Symmetry symmetry) {
  if (symmetry == Symmetry::none)
    return CsrMatrix(detail::from_rows<T>(shape, offsets, columns, values, side, nullptr));
  detail::require_matching(shape, offsets, columns, values, side, symmetry);
  const auto entries = [&](const Shape& of) {
    detail::require_entries_fit(std::ssize(columns));
    return detail::Coordinates::from_csr(of, offsets, columns, side);
  };
  return CsrMatrix(detail::from_entries(shape, entries, values, side, symmetry));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::wrap(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                                std::span<T> values, Memory side) {
  auto matrix = detail::from_rows<T>(shape, offsets, columns, values, side, values.data());
  matrix->wrapped = detail::on_all_or_none(shape.rows, [&] {
    using Wrapped = detail::WrappedValues<T>;
    if (const auto* twin = detail::host_twin(*matrix))
      return std::make_shared<Wrapped>(twin->shape().rows, values, side, false);
    const bool is_in_place = detail::reading(matrix->values()) == values.data();
    return std::make_shared<Wrapped>(shape.rows, values, side, is_in_place);
  });
  return CsrMatrix(std::move(matrix));
}

template <class T>
void CsrMatrix<T>::set_values(const ValueArrays<T>& values, Memory side) {
  const detail::Runtime& runtime = detail::runtime_of(this->shape().rows);
  runtime.communicator->share_errors([&] {
    auto* wide = as_wide(*this);
    // An error must come before any other rank, or any band of a wide matrix, has its new values.
    if (wide != nullptr || (runtime.communicator->size() > 1 && !detail::host_twin(*state_)))
      detail::prepare_to_write(*runtime.device, state_->values(), values, side);
    wide != nullptr ? wide->set_values(values, side) : state_of(*this).set_values(values, side);
    if (side == Memory::host) return;
    for (const std::span<const T> array : values.arrays()) runtime.device->hand_back(array.data());
  });
}

template <class T>
void detail::follow_wrapped_values(const MatrixBase<T>& matrix) {
  if (!matrix.wrapped) return;
  WrappedValues<T>& wrapped = *matrix.wrapped;
  auto& changed = const_cast<MatrixBase<T>&>(matrix);
  // A view on the host may have newer values for the array.
  if (wrapped.is_in_place()) reading(matrix.values());
  if (runtime_of(matrix.shape().rows)
          .communicator->any(wrapped.is_recorded() && wrapped.has_changed())) {
    Internals::make<CsrMatrix<T>>(changed.shared_from_this())
        .set_values(wrapped.values(), wrapped.side());
  }
  if (wrapped.is_recorded()) return;
  changed.values().note_change();  // what has been derived since set_values() may be out of date
  wrapped.record();
}

template <class T>
void CsrMatrix<T>::set_near_null_space(std::span<const Vector<T>> vectors) {
  const RowLayout& layout = this->shape().columns;
  Internals::pointer(*this)->set_near_null_space(
      detail::on_all_or_none(layout, [&] { return detail::copy_modes(layout, vectors); }));
}

template <class T>
void CsrMatrix<T>::apply(const Vector<T>& x, Vector<T>& y) const {
  matrix_base()->apply(x, y);
}

template <class T>
void CsrMatrix<T>::apply_transpose(const Vector<T>& x, Vector<T>& y) const {
  matrix_base()->apply_transpose(x, y);
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::transposed() const {
  return CsrMatrix(detail::on_all_or_none(
      this->shape().rows, [&] { return detail::new_transpose(state_of(*this), false); }));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::adjoint() const {
  return CsrMatrix(detail::on_all_or_none(
      this->shape().rows, [&] { return detail::new_transpose(state_of(*this), true); }));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::times(const CsrMatrix& b) const {
  const detail::SparseMatrix<T>& left = state_of(*this);
  const detail::SparseMatrix<T>& right = state_of(b);
  detail::require_factors_fit(left.shape(), right.shape(), "times()");
  return CsrMatrix(detail::on_all_or_none(left.shape().rows, [&] {
    detail::SparseProduct<T> product(left.pattern(), right.pattern());
    auto result = std::make_shared<detail::SparseMatrix<T>>(product.pattern());
    product.multiply(reading(left.values()), reading(right.values()), writing(result->values()));
    return result;
  }));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::ptap(const CsrMatrix& p) const {
  const Shape& shape = state_of(*this).shape();
  detail::require_square(shape, "ptap()");
  detail::require_factors_fit(shape, state_of(p).shape(), "ptap()");
  detail::require_layout(p.shape().rows, shape.rows, "the right factor of ptap()");
  const detail::Event event(detail::device_of(shape.rows), "MatPtAP", detail::Event::whole_scope);
  return p.transposed().times(times(p));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::submatrix(const IndexSet& rows, const IndexSet& columns) const {
  const detail::SparseMatrix<T>& whole = state_of(*this);
  detail::require_layout(rows.whole_layout(), whole.shape().rows, "the layout of the set of rows");
  detail::require_layout(columns.whole_layout(), whole.shape().columns,
                         "the layout of the set of columns");
  const detail::Event event(detail::device_of(whole.shape().rows), "MatCreateSubMat",
                            detail::Event::whole_scope);
  return CsrMatrix(detail::on_all_or_none(whole.shape().rows, [&] {
    detail::Submatrix<T> part(detail::extract(whole.pattern(), state_of(rows), state_of(columns)));
    part.load(whole);
    return part.shared();
  }));
}

template <class T>
View<const Index> CsrMatrix<T>::read_offsets(Memory side) const& {
  if (as_wide(*this) != nullptr) {
    detail::reject("this matrix has too many entries for 32-bit offsets. Use read_offsets64()");
  }
  return state_of(*this).pattern().offsets.read(side);
}

template <class T>
View<const GlobalIndex> CsrMatrix<T>::read_offsets64(Memory side) const& {
  const auto* wide = as_wide(*this);
  return (wide != nullptr ? wide->pattern().offsets : state_of(*this).pattern().wide_offsets())
      .read(side);
}

template <class T>
View<const Index> CsrMatrix<T>::read_columns(Memory side) const& {
  const auto* wide = as_wide(*this);
  return (wide != nullptr ? *wide->pattern().columns : state_of(*this).pattern().columns)
      .read(side);
}

template <class T>
View<const T> CsrMatrix<T>::read_values(Memory side) const& {
  return Internals::pointer(*this)->values().read(side);
}

template <class T>
View<T> CsrMatrix<T>::write_values(Memory side) & {
  return Internals::pointer(*this)->values().write(side);
}

template <class T>
View<T> CsrMatrix<T>::update_values(Memory side) & {
  return Internals::pointer(*this)->values().update(side);
}

template <class T>
GlobalIndex CsrMatrix<T>::entries() const {
  const auto* wide = as_wide(*this);
  return wide != nullptr ? wide->pattern().total_entries : state_of(*this).pattern().total_entries;
}

template <class T>
GlobalIndex CsrMatrix<T>::global_column(Index stored_column) const {
  const auto* wide = as_wide(*this);
  const detail::Pattern& pattern =
      wide != nullptr ? *wide->pattern().bands.front().assembly.pattern : state_of(*this).pattern();
  const Index own = pattern.shape.columns.local_size();
  if (stored_column < 0 || std::cmp_greater_equal(stored_column - own, pattern.ghosts.size())) {
    detail::reject("this rank stores no column {}", stored_column);
  }
  return pattern.global_column(stored_column);
}

KRAIT_INSTANTIATE_FUNCTION(detail::follow_wrapped_values)
KRAIT_INSTANTIATE_CLASS(CsrMatrix)

}  // namespace krait
