#include <krait/csr_matrix.hpp>

#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/layout.hpp"

namespace krait {
namespace detail {
namespace {

template <class T>
void require_matching(const Shape& shape, IndexSpan columns, std::span<const T> values) {
  Runtime& runtime = runtime_of(shape.rows);
  if (&runtime != &runtime_of(shape.columns)) {
    reject("the layouts of a matrix's rows and columns belong to different contexts");
  }
  runtime.communicator->share_errors([&] {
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

}  // namespace
}  // namespace detail

using detail::state_of;

template <class T>
CsrMatrix<T>::CsrMatrix(std::shared_ptr<detail::SparseMatrix<T>> state)
    : Operator<T>(state->shape()), state_(std::move(state)) {}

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
      detail::device_of(shape.rows).reaches(side) && assembly.sources.starts.size() == 0;
  return CsrMatrix(detail::with_values<T>(std::move(assembly), values, side,
                                          is_in_place ? values.data() : nullptr));
}

template <class T>
void CsrMatrix<T>::set_values(std::span<const T> values, Memory side) {
  state_of(*this).set_values(values, side);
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
