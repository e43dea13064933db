#include "solver/operators.hpp"

#include "core/errors.hpp"
#include "precond/shell.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

template <class T>
void require_square_on(const RowLayout& layout, const Operator<T>* map, std::string_view what) {
  if (map == nullptr) return;
  const auto& [rows, columns] = map->shape();
  if (rows.size() != columns.size()) {
    reject("{} must be square, but is {} x {}", what, rows.size(), columns.size());
  }
  require_layout(rows, layout, what);
  require_layout(columns, layout, fmt::format("the layout of the columns of {}", what));
}

template <class T>
std::shared_ptr<const MatrixBase<T>> shared_transpose(
    const std::shared_ptr<const MatrixBase<T>>& matrix) {
  return matrix ? matrix->transpose().shared_from_this() : nullptr;
}

template <class T>
std::shared_ptr<const NullSpace<T>> conjugate_of(const std::shared_ptr<const NullSpace<T>>& space) {
  return is_complex<T> && space ? space->conjugated() : space;
}

}  // namespace

template <class T>
bool Operators<T>::can_keep_preconditioner_of(const Operators& before) const {
  const bool has_same_matrix = !before.system || to_precondition() == before.to_precondition();
  return has_same_matrix && shell == before.shell && equations() == before.equations() &&
         fields_in_force() == before.fields_in_force() && mesh_in_force() == before.mesh_in_force();
}

template <class T>
bool Operators<T>::is_same_problem_as(const Operators& before) const {
  return (!before.system || system == before.system) && can_keep_preconditioner_of(before) &&
         !null_space == !before.null_space;
}

template <class T>
Operators<T> Operators<T>::without_second_matrix() const {
  Operators plain = *this;
  plain.preconditioner_matrix = plain.jacobian = nullptr;
  return plain;
}

template <class T>
void Operators<T>::require_layouts(const Shape& shape) const {
  const RowLayout& layout = shape.columns;
  if (shape.rows.size() == layout.size())
    require_square_on<T>(shape.rows, system.get(), "a solver's matrix");
  if (to_precondition() != system)
    require_square_on<T>(layout, to_precondition().get(), "the preconditioner's matrix");
  require_square_on<T>(layout, shell.get(), "the preconditioner");
  if (null_space) require_layout(null_space->layout(), layout, "the null space");
  if (transpose_null_space)
    require_layout(transpose_null_space->layout(), shape.rows, "the null space");
  for (const Field& field : fields ? *fields : std::vector<Field>())
    require_layout(field.rows.whole_layout(), layout, "a field's index set");
  for (const MatrixPointer& matrix : {mesh.gradient, mesh.curl}) {
    if (matrix) require_one_context({layout, matrix->shape().rows});
  }
  if (mesh.coordinates) require_one_context({layout, mesh.coordinates->layout()});
}

template <class T>
Operators<T> Operators<T>::transposed() const {
  return {.system = shared_transpose(system),
          .preconditioner_matrix =
              to_precondition() != system ? shared_transpose(to_precondition()) : nullptr,
          .shell = shell ? transpose_of(shell) : nullptr,
          .null_space = conjugate_of(transpose_null_space),
          .transpose_null_space = conjugate_of(null_space),
          .fields = fields_in_force(),
          .mesh = mesh_in_force()};
}

#define KRAIT_INSTANTIATE(T) template struct Operators<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
