#include <krait/csr_matrix.hpp>

#include <cmath>
#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "matrix/sparse_product.hpp"
#include "matrix/submatrix.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

template <class T>
void require_matching(const Shape& shape, IndexSpan columns, std::span<const T> values) {
  require_one_context(shape);
  runtime_of(shape.rows).communicator->share_errors([&] {
    if (values.size() == columns.size()) return;
    reject("{} columns were given, but {} values", columns.size(), values.size());
  });
}

template <class Reader>
Assembly assemble_from(const Shape& shape, const Reader& read, IndexSpan first, IndexSpan columns,
                       Memory side) {
  const Runtime& runtime = runtime_of(shape.rows);
  const Event event(*runtime.device, "MatSetPreallCOO", Event::whole_scope);
  Coordinates given;
  runtime.communicator->share_errors([&] { given = read(shape, first, columns, side); });
  return assemble(shape, given);
}

Assembly borrow_or_assemble(const Shape& shape, IndexSpan offsets, IndexSpan columns, Memory side) {
  if (!is_as_stored(shape, offsets, columns, side)) {
    return assemble_from(shape, Coordinates::from_csr, offsets, columns, side);
  }
  auto pattern = std::make_shared<Pattern>(shape, static_cast<Index>(columns.size()),
                                           static_cast<const Index*>(offsets.data()),
                                           static_cast<const Index*>(columns.data()));
  pattern->complete();
  return {.pattern = std::move(pattern), .sources = {}};
}

template <class T>
std::shared_ptr<SparseMatrix<T>> with_values(Assembly assembly, std::span<const T> values,
                                             Memory side, T* borrowed = nullptr) {
  auto matrix = std::make_shared<SparseMatrix<T>>(std::move(assembly.pattern),
                                                  std::move(assembly.sources), borrowed);
  matrix->set_values(values, side);
  return matrix;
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

template <class T>
std::shared_ptr<const NearNullSpace<T>> copy_modes(const RowLayout& layout,
                                                   std::span<const Vector<T>> vectors) {
  if (vectors.empty()) return nullptr;
  NearNullSpace<T> modes{
      .count = static_cast<int>(vectors.size()),
      .entries = Buffer<T>(device_of(layout), vectors.size() * layout.local_size())};
  for (std::size_t j = 0; j < vectors.size(); ++j) {
    require_layout(vectors[j].layout(), layout, "a vector of the near-null space");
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

using detail::state_of;

template <class T>
CsrMatrix<T>::CsrMatrix(std::shared_ptr<detail::SparseMatrix<T>> state)
    : Matrix<T>(state->shape()), state_(std::move(state)) {}

template <class T>
const detail::MatrixBase<T>* CsrMatrix<T>::matrix_base() const {
  return &state_of(*this);
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::from_coo(const Shape& shape, IndexSpan rows, IndexSpan columns,
                                    std::span<const T> values, Memory side) {
  detail::require_matching(shape, columns, values);
  return CsrMatrix(detail::with_values(
      detail::assemble_from(shape, detail::Coordinates::from_coo, rows, columns, side), values,
      side));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::from_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                                    std::span<const T> values, Memory side) {
  detail::require_matching(shape, columns, values);
  return CsrMatrix(detail::with_values(
      detail::assemble_from(shape, detail::Coordinates::from_csr, offsets, columns, side), values,
      side));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::wrap(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                                std::span<T> values, Memory side) {
  detail::require_matching<T>(shape, columns, values);
  detail::Assembly assembly = detail::borrow_or_assemble(shape, offsets, columns, side);
  const bool is_in_place =
      detail::device_of(shape.rows).reaches(side) && assembly.sources.positions.size() == 0;
  return CsrMatrix(detail::with_values<T>(std::move(assembly), values, side,
                                          is_in_place ? values.data() : nullptr));
}

template <class T>
void CsrMatrix<T>::set_values(std::span<const T> values, Memory side) {
  state_of(*this).set_values(values, side);
}

template <class T>
void CsrMatrix<T>::set_near_null_space(std::span<const Vector<T>> vectors) {
  detail::state_of(*this).set_near_null_space(detail::copy_modes(this->shape().columns, vectors));
}

template <class T>
void CsrMatrix<T>::apply(const Vector<T>& x, Vector<T>& y) const {
  state_of(*this).apply(x, y);
}

template <class T>
void CsrMatrix<T>::apply_transpose(const Vector<T>& x, Vector<T>& y) const {
  state_of(*this).apply_transpose(x, y);
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::transposed() const {
  return CsrMatrix(detail::new_transpose(state_of(*this), false));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::adjoint() const {
  return CsrMatrix(detail::new_transpose(state_of(*this), true));
}

template <class T>
CsrMatrix<T> CsrMatrix<T>::times(const CsrMatrix& b) const {
  const detail::SparseMatrix<T>& left = state_of(*this);
  const detail::SparseMatrix<T>& right = state_of(b);
  detail::require_factors_fit(left.shape(), right.shape(), "times()");
  detail::SparseProduct<T> product(left.pattern(), right.pattern());
  auto result = std::make_shared<detail::SparseMatrix<T>>(product.pattern());
  product.multiply(reading(left.values()), reading(right.values()), writing(result->values()));
  return CsrMatrix(std::move(result));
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
  detail::Submatrix<T> part(detail::extract(whole.pattern(), state_of(rows), state_of(columns)));
  part.load(whole);
  return CsrMatrix(part.shared());
}

template <class T>
View<const Index> CsrMatrix<T>::read_offsets(Memory side) const& {
  return state_of(*this).pattern().offsets.read(side);
}

template <class T>
View<const Index> CsrMatrix<T>::read_columns(Memory side) const& {
  return state_of(*this).pattern().columns.read(side);
}

template <class T>
View<const T> CsrMatrix<T>::read_values(Memory side) const& {
  return state_of(*this).values().read(side);
}

template <class T>
View<T> CsrMatrix<T>::write_values(Memory side) & {
  return state_of(*this).values().write(side);
}

template <class T>
View<T> CsrMatrix<T>::update_values(Memory side) & {
  return state_of(*this).values().update(side);
}

template <class T>
GlobalIndex CsrMatrix<T>::entries() const {
  return state_of(*this).pattern().total_entries;
}

template <class T>
GlobalIndex CsrMatrix<T>::global_column(Index stored_column) const {
  const detail::Pattern& pattern = state_of(*this).pattern();
  const Index own = pattern.shape.columns.local_size();
  if (stored_column < 0 || std::cmp_greater_equal(stored_column - own, pattern.ghosts.size())) {
    detail::reject("this rank stores no column {}", stored_column);
  }
  return pattern.global_column(stored_column);
}

#define KRAIT_INSTANTIATE(T) template class CsrMatrix<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
