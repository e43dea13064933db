#include "solver/handover/gathered_operators.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "grid/equations.hpp"

namespace krait::detail {
namespace {

template <class T>
auto matrices_of(const Operators<T>& operators) {
  return std::array{operators.system, operators.jacobian, operators.preconditioner_matrix,
                    operators.mesh.gradient, operators.mesh.curl};
}

/// The coordinates are gathered rank after rank, so the gradient's columns must be too.
template <class T>
bool can_gather_vertices(const MeshOperators<T>& mesh) {
  const auto can_gather = [](const RowLayout& layout) {
    return is_gathered_in_order(layout) && GatheredLayout::is_possible(layout);
  };
  return (!mesh.gradient || can_gather(mesh.gradient->shape().columns)) &&
         (!mesh.coordinates || can_gather(mesh.coordinates->layout()));
}

}  // namespace

template <class T>
GatheredOperators<T>::GatheredOperators(const Shape& shape)
    : shape_(shape),
      group_(runtime_of(shape.rows).group.get()),
      owners_(runtime_of(shape.rows).among_owners()) {
  rows_ = std::make_shared<GatheredLayout>(shape.rows, owners_, sizeof(T));
  columns_ = shape.columns == shape.rows
                 ? rows_
                 : std::make_shared<GatheredLayout>(shape.columns, owners_, sizeof(T));
}

template <class T>
bool GatheredOperators<T>::is_possible(const Operators<T>& operators) {
  return !operators.shell && can_gather_vertices(operators.mesh) &&
         std::ranges::all_of(matrices_of(operators), [](const auto& matrix) {
           return !matrix || GatheredMatrix<T>::is_possible(*matrix);
         });
}

template <class T>
Operators<T> GatheredOperators<T>::copies_of(const Operators<T>& given) {
  return {.system = copy_of(given.system),
          .jacobian = copy_of(given.jacobian),
          .linearization = copy_of(given.linearization),
          .preconditioner_matrix = copy_of(given.preconditioner_matrix),
          .null_space = copy_of(given.null_space, columns()),
          .transpose_null_space = copy_of(given.transpose_null_space, rows()),
          .fields = copy_of(given.fields),
          .mesh = {.gradient = copy_of(given.mesh.gradient),
                   .curl = copy_of(given.mesh.curl),
                   .coordinates = copy_of(given.mesh.coordinates)}};
}

template <class T>
void GatheredOperators<T>::keep_only(const Operators<T>& given) {
  matrices_.remove_if([&](const GatheredMatrix<T>& copy) {
    return std::ranges::count(matrices_of(given), copy.source()) == 0;
  });
  std::erase_if(null_spaces_, [&](const auto& copy) {
    return copy.first != given.null_space && copy.first != given.transpose_null_space;
  });
  std::erase_if(fields_, [&](const auto& copy) { return copy.first != given.fields; });
  std::erase_if(coordinates_,
                [&](const auto& copy) { return copy.first != given.mesh.coordinates; });
}

template <class T>
const GatheredLayout& GatheredOperators<T>::gathered(const RowLayout& spread) {
  if (spread == shape_.rows) return rows();
  if (spread == shape_.columns) return columns();
  for (const auto& [known, layout] : others_) {
    if (known == spread && known.block_size() == spread.block_size()) return layout;
  }
  return others_.emplace_back(spread, GatheredLayout(spread, owners_, sizeof(T))).second;
}

template <class T>
auto GatheredOperators<T>::copy_of(const std::shared_ptr<const MatrixBase<T>>& matrix)
    -> std::shared_ptr<const MatrixBase<T>> {
  if (!matrix) return nullptr;
  const auto known = std::ranges::find(matrices_, matrix, &GatheredMatrix<T>::source);
  if (known != matrices_.end()) return known->on_owner();
  const GatheredLayout& its_rows = gathered(matrix->shape().rows);
  return matrices_.emplace_back(matrix, its_rows, gathered(matrix->shape().columns)).on_owner();
}

template <class T>
auto GatheredOperators<T>::copy_of(const std::shared_ptr<const Vector<T>>& coordinates)
    -> std::shared_ptr<const Vector<T>> {
  if (!coordinates) return nullptr;
  if (coordinates_.contains(coordinates)) return coordinates_[coordinates];
  const GatheredLayout layout(coordinates->layout(), owners_, sizeof(T));
  std::vector<Vector<T>> whole = make_vectors(layout, 1);
  gather(layout, {coordinates.get(), 1}, whole);
  return coordinates_[coordinates] =
             whole.empty() ? nullptr : std::make_shared<Vector<T>>(std::move(whole.front()));
}

template <class T>
auto GatheredOperators<T>::copy_of(const std::shared_ptr<const NullSpace<T>>& space,
                                   const GatheredLayout& layout)
    -> std::shared_ptr<const NullSpace<T>> {
  if (!space || null_spaces_.contains(space)) return space ? null_spaces_[space] : nullptr;
  const std::vector<Vector<T>> own = space->vectors();
  std::vector<Vector<T>> whole = make_vectors(layout, own.size());
  gather(layout, own, whole);
  std::shared_ptr<const NullSpace<T>> copy;
  group_->on_owner([&] { copy = std::make_shared<NullSpace<T>>(layout.layout(), whole); });
  return null_spaces_[space] = copy;
}

template <class T>
auto GatheredOperators<T>::copy_of(const std::shared_ptr<const std::vector<Field>>& fields)
    -> std::shared_ptr<const std::vector<Field>> {
  if (!fields || fields_.contains(fields)) return fields ? fields_[fields] : nullptr;
  std::vector<Field> copies;
  for (const Field& field : *fields) {
    const std::vector<GlobalIndex> listed = concatenated(
        group_->members().deliver<GlobalIndex>({{0, columns().numbers_of(field.rows.indices())}}));
    group_->on_owner([&] {
      copies.push_back(
          {field.name, IndexSet(columns().layout(), listed, field.rows.layout().block_size())});
    });
  }
  return fields_[fields] = std::make_shared<std::vector<Field>>(std::move(copies));
}

template <class T>
auto GatheredOperators<T>::copy_of(const std::shared_ptr<const Linearization<T>>& linearization)
    -> std::shared_ptr<const Linearization<T>> {
  if constexpr (!is_complex<T>) {
    if (linearization && linearization != linearization_) {
      linearized_at_ = make_vectors(columns(), 1);
      group_->on_owner([&] {
        owners_linearization_ = std::make_shared<Linearization<T>>(
            equations_on(grid_of(columns().layout()), linearization->equations),
            linearization->differentiation, nullptr);
      });
      linearization_ = linearization;
    }
  }
  return linearization ? owners_linearization_ : nullptr;
}

template <class T>
void GatheredOperators<T>::refresh() {
  for (GatheredMatrix<T>& matrix : matrices_) matrix.refresh();
  if (!linearization_) return;
  const Vector<T>* at = linearization_->at;
  if (at != nullptr) gather(columns(), {at, 1}, linearized_at_);
  if (owners_linearization_)
    owners_linearization_->at = at != nullptr ? linearized_at_.data() : nullptr;
}

template <class T>
std::vector<Vector<T>> GatheredOperators<T>::make_vectors(const GatheredLayout& layout,
                                                          std::size_t count) const {
  std::vector<Vector<T>> vectors;
  group_->on_owner([&] {
    while (vectors.size() < count) vectors.emplace_back(layout.layout());
  });
  return vectors;
}

template <class T>
void GatheredOperators<T>::gather(const GatheredLayout& layout, std::span<const Vector<T>> own,
                                  std::span<Vector<T>> whole) const {
  // No rank may throw while the others wait in shared memory.
  runtime_of(shape_.rows).communicator->share_errors([&] {
    for (const Vector<T>& vector : own) vector.read();
  });
  for (std::size_t k = 0; k < own.size(); ++k)
    layout.gather<T>(own[k].read().data(), group_->is_owner() ? writing(whole[k]) : nullptr);
}

template <class T>
void GatheredOperators<T>::scatter(const GatheredLayout& layout, std::span<const Vector<T>> whole,
                                   std::span<Vector<T>> own) const {
  runtime_of(shape_.rows).communicator->share_errors([&] {
    for (Vector<T>& vector : own) vector.write();
  });
  for (std::size_t k = 0; k < own.size(); ++k)
    layout.scatter<T>(group_->is_owner() ? reading(whole[k]) : nullptr, own[k].write().data());
}

KRAIT_INSTANTIATE_CLASS(GatheredOperators)

}  // namespace krait::detail
