#include <krait/linear_solver.hpp>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <set>
#include <type_traits>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "matrix/shell_matrix.hpp"
#include "precond/shell.hpp"
#include "solver/krylov_solver.hpp"
#include "vector/index_set.hpp"

namespace krait {

using detail::state_of;

namespace {

template <class T>
LinearSolver<T> solver_for(const std::shared_ptr<const detail::MatrixBase<T>>& matrix,
                           std::string_view defaults, std::string_view prefix) {
  const Options& options = detail::runtime_of(matrix->shape().rows).options;
  LinearSolver<T> solver =
      detail::make_solver<T>(matrix->shape(), options.with_prefix(prefix).with_defaults(defaults),
                             std::make_shared<detail::Overrides>(), 0, matrix->storage());
  detail::change_operators(solver, [&](auto& operators) { operators.system = matrix; });
  return solver;
}

/// The solver's state, once it has heeded any type that the program has registered since.
template <class T>
detail::SolverBase<T>& in_step(LinearSolver<T>& solver) {
  detail::SolverBase<T>& state = state_of(solver);
  return state.can_take(state.operators()) ? state : detail::take_rows_back(solver);
}

template <class T, class Part>
void replace(LinearSolver<T>& solver, Part detail::Operators<T>::* part,
             std::type_identity_t<Part> value) {
  detail::change_operators(
      solver, [part, value = std::move(value)](auto& operators) { operators.*part = value; });
}

template <class T>
std::shared_ptr<const detail::NullSpace<T>> space_of(LinearSolver<T>& solver,
                                                     const RowLayout& layout,
                                                     std::span<const Vector<T>> vectors) {
  if (vectors.empty()) return nullptr;
  // A nested solver may have no shape yet.
  return in_step(solver).make_null_space(layout.size() > 0 ? layout : vectors.front().layout(),
                                         vectors);
}

/// The fields, with one more for any rows that they leave out.
std::vector<Field> completed(std::vector<Field> fields) {
  const RowLayout whole = fields.front().rows.whole_layout();
  for (const auto& [name, rows] : fields) {
    detail::require_layout(rows.whole_layout(), whole, "a field's index set");
    if (!detail::can_name_options(name)) {
      detail::reject("a field's name may have only letters, digits and underscores, unlike '{}'",
                     name);
    }
  }
  IndexSet rest = detail::rows_left_over(whole, fields);
  if (rest.layout().size() > 0) fields.push_back({"", std::move(rest)});
  std::set<std::string> names;
  for (std::size_t number = 0; const Field& field : fields) {
    const std::string name = field.name.empty() ? std::to_string(number) : field.name;
    if (!names.insert(name).second) detail::reject("two fields have the name '{}'", name);
    ++number;
  }
  return fields;
}

/// A copy whose origin is a corner of the mesh's bounding box, so that single precision can still
/// tell the vertices of a distant mesh apart. It is made on the host, since a rank that hands its
/// rows over must not open the GPU.
template <class T>
std::shared_ptr<const Vector<T>> moved_to_origin(const Vector<T>& coordinates) {
  const RowLayout& layout = coordinates.layout();
  const int axes = layout.block_size();
  if (axes != 2 && axes != 3)
    detail::reject("the coordinates need a layout with blocks of 2 or 3, not {}", axes);
  const auto copy = detail::on_all_or_none(layout, [&] {
    return std::make_shared<Vector<T>>(
        std::move(detail::copies_with<T>(layout, {&coordinates, 1}).front()));
  });
  const View<T> x = copy->update();
  for (int axis = 0; axis < axes; ++axis) {
    double own = std::numeric_limits<double>::lowest();
    for (std::size_t i = axis; i < x.size(); i += axes)
      own = std::max<double>(own, detail::real_part(x[i]));
    const auto corner = static_cast<Real<T>>(detail::runtime_of(layout).communicator->largest(own));
    for (std::size_t i = axis; i < x.size(); i += axes) x[i] -= T{corner};
  }
  return copy;
}

/// Throws before any solution has been touched.
template <class T>
void require_pairs(const Shape& shape, std::span<const Vector<T>> b, std::span<Vector<T>> x) {
  if (b.size() != x.size()) {
    detail::reject("{} right-hand sides need as many solutions, but {} were given", b.size(),
                   x.size());
  }
  detail::runtime_of(shape.rows).communicator->share_errors([&] {
    for (std::size_t k = 0; k < b.size(); ++k) {
      detail::require_layout(b[k].layout(), shape.rows, fmt::format("right-hand side {}", k));
      detail::require_layout(x[k].layout(), shape.columns, fmt::format("solution {}", k));
      for (std::size_t other = 0; other < b.size(); ++other) {
        if (detail::overlap(x[k], b[other]) || (other < k && detail::overlap(x[k], x[other]))) {
          detail::reject("solution {} shares its memory with another solution or a right-hand side",
                         k);
        }
      }
    }
  });
}

/// Has `solve` work on vectors over the caller's arrays.
template <class T, class Solve>
SolveResult solve_in_arrays(std::array<detail::Landing, 2>* landings, const Shape& map,
                            std::span<const T> b, std::span<T> x, Memory side, const Solve& solve) {
  detail::Device& device = detail::device_of(map.rows);
  std::vector<Vector<T>> wrapped;
  detail::runtime_of(map.rows).communicator->share_errors([&] {
    // b is only read.
    wrapped.push_back(Vector<T>::wrap(map.columns, {const_cast<T*>(b.data()), b.size()}, side));
    wrapped.push_back(Vector<T>::wrap(map.rows, x, side));
    if (detail::overlap(wrapped.front(), wrapped.back())) {
      detail::reject(
          "the right-hand side and the solution must be two different arrays, which do not "
          "overlap");
    }
    if (landings == nullptr || device.reaches(side)) return;
    const std::size_t bytes = std::max(b.size_bytes(), x.size_bytes());  // for the transpose too
    state_of(wrapped.front()).entries.use_on_device(landings->front().open(device, bytes));
    state_of(wrapped.back()).entries.use_on_device(landings->back().open(device, bytes));
  });
  SolveResult result = solve(wrapped.front(), wrapped.back());
  if (landings != nullptr) {
    for (detail::Landing& landing : *landings) landing.close(device);
  }
  wrapped.back().read(side);
  return result;
}

}  // namespace

template <class T>
LinearSolver<T>::LinearSolver(std::shared_ptr<detail::SolverBase<T>> state)
    : Operator<T>({state->shape().columns, state->shape().rows}), state_(std::move(state)) {}

template <class T>
LinearSolver<T>::LinearSolver(const CsrMatrix<T>& matrix, std::string_view defaults,
                              std::string_view prefix)
    : LinearSolver(solver_for<T>(detail::base_of(matrix).shared_from_this(), defaults, prefix)) {}

template <class T>
LinearSolver<T>::LinearSolver(const DenseMatrix<T>& matrix, std::string_view defaults,
                              std::string_view prefix)
    : LinearSolver(solver_for<T>(detail::base_of(matrix).shared_from_this(), defaults, prefix)) {}

template <class T>
LinearSolver<T>::LinearSolver(std::shared_ptr<const Operator<T>> map, std::string_view defaults,
                              std::string_view prefix)
    : LinearSolver(solver_for(detail::as_matrix(std::move(map)), defaults, prefix)) {}

template <class T>
LinearSolver<T>::LinearSolver(LinearSolver&& other) noexcept = default;

template <class T>
LinearSolver<T>& LinearSolver<T>::operator=(LinearSolver&& other) noexcept = default;

template <class T>
LinearSolver<T>::~LinearSolver() = default;

template <class T>
void LinearSolver<T>::configure(std::string_view options) {
  in_step(*this).configure(options);
}

template <class T>
void LinearSolver<T>::set_matrix(const CsrMatrix<T>& matrix) {
  const Shape shape = state_of(*this).shape();
  const auto& [rows, columns] = matrix.shape();
  detail::require_layout(rows, shape.rows, "the new matrix");
  detail::require_layout(columns, shape.columns, "the layout of the columns of the new matrix");
  if (rows.block_size() != shape.rows.block_size()) {
    detail::reject("the new matrix has a block size of {}, but the solver was made for {}",
                   rows.block_size(), shape.rows.block_size());
  }
  const auto system = detail::base_of(matrix).shared_from_this();
  if (!state_of(*this).can_take({.system = system})) detail::take_rows_back(*this);
  state_of(*this).replace_matrix(system);
}

template <class T>
void LinearSolver<T>::set_preconditioner_matrix(const CsrMatrix<T>& matrix) {
  replace(*this, &detail::Operators<T>::preconditioner_matrix,
          detail::base_of(matrix).shared_from_this());
}

template <class T>
void LinearSolver<T>::set_preconditioner(std::shared_ptr<const Operator<T>> inverse) {
  use_preconditioner(detail::as_preconditioner(std::move(inverse)));
}

template <class T>
void LinearSolver<T>::use_preconditioner(std::shared_ptr<Preconditioner<T>> preconditioner) {
  if (!preconditioner) detail::reject("a solver was given a null pointer for a preconditioner");
  replace(*this, &detail::Operators<T>::shell, std::move(preconditioner));
}

template <class T>
template <class S>
LinearSolver<S>& LinearSolver<T>::sub_solver(std::string_view name) {
  detail::KrylovSolver<T>& solver = detail::holder_of_nested(*this);
  const std::string key(name);
  if (LinearSolver<S>* found = solver.template find_nested<S>(key)) return *found;

  using Other = std::conditional_t<std::is_same_v<S, T>, detail::Single<T>, T>;
  if (solver.template find_nested<Other>(key) != nullptr) {
    detail::reject("the nested solver '{0}' works in {1}: ask for sub_solver<{1}>()", name,
                   detail::scalar_name<Other>());
  }
  const std::vector<std::string> names = solver.nested_names();
  if (names.empty())
    detail::reject("this solver's preconditioner holds no solver, so none is named '{}'", name);
  detail::reject("no nested solver is named '{}'. The names are: {}", name, fmt::join(names, ", "));
}

template <class T>
std::vector<std::string> LinearSolver<T>::sub_solver_names() {
  detail::KrylovSolver<T>& solver = detail::take_rows_back(*this);
  solver.set_up();
  return solver.nested_names();
}

template <class T>
void LinearSolver<T>::set_null_space(std::span<const Vector<T>> vectors) {
  replace(*this, &detail::Operators<T>::null_space, space_of(*this, this->shape().rows, vectors));
}

template <class T>
void LinearSolver<T>::set_transpose_null_space(std::span<const Vector<T>> vectors) {
  replace(*this, &detail::Operators<T>::transpose_null_space,
          space_of(*this, this->shape().columns, vectors));
}

template <class T>
void LinearSolver<T>::set_fields(std::vector<Field> fields) {
  replace(*this, &detail::Operators<T>::fields,
          fields.empty()
              ? nullptr
              : std::make_shared<const std::vector<Field>>(completed(std::move(fields))));
}

template <class T>
void LinearSolver<T>::set_discrete_gradient(const CsrMatrix<T>& gradient) {
  const auto given = state_of(gradient).shared();
  detail::change_operators(*this, [&](auto& operators) { operators.mesh.gradient = given; });
}

template <class T>
void LinearSolver<T>::set_discrete_curl(const CsrMatrix<T>& curl) {
  const auto given = state_of(curl).shared();
  detail::change_operators(*this, [&](auto& operators) { operators.mesh.curl = given; });
}

template <class T>
void LinearSolver<T>::set_coordinates(const Vector<T>& coordinates) {
  const auto copy = moved_to_origin(coordinates);
  detail::change_operators(*this, [&](auto& operators) { operators.mesh.coordinates = copy; });
}

template <class T>
void LinearSolver<T>::set_tolerances(const Tolerances& tolerances) {
  detail::require_sound(tolerances);
  state_of(*this).set_tolerances(tolerances);
}

template <class T>
void LinearSolver<T>::set_residual_scale(double scale) {
  detail::require_sound_scale(scale);
  state_of(*this).overrides()->residual_scale = scale;
}

template <class T>
void LinearSolver<T>::set_initial_guess_nonzero(bool starts_from_x) {
  state_of(*this).set_uses_guess(starts_from_x);
}

template <class T>
void LinearSolver<T>::set_reuse_preconditioner(bool keeps_it) {
  state_of(*this).overrides()->reuses_preconditioner = keeps_it;
}

template <class T>
Tolerances LinearSolver<T>::tolerances() const {
  return state_of(*this).tolerances();
}

template <class T>
void LinearSolver<T>::set_monitor(std::function<void(int, double)> monitor) {
  state_of(*this).overrides()->monitor = std::move(monitor);
}

template <class T>
void LinearSolver<T>::set_iterate_monitor(std::function<void(int, const Vector<T>&)> monitor) {
  state_of(*this).set_listener(std::move(monitor));
}

template <class T>
void LinearSolver<T>::set_convergence_test(ConvergenceFunction test) {
  state_of(*this).overrides()->convergence_test = std::move(test);
}

template <class T>
std::string LinearSolver<T>::warning() const {
  return state_of(*this).warning();
}

template <class T>
Description LinearSolver<T>::describe() {
  state_of(*this).set_up();
  detail::Section section;
  state_of(*this).describe(section);
  return detail::Internals::make<Description>(std::move(section));
}

template <class T>
void LinearSolver<T>::set_up() {
  state_of(*this).note_changed_functions();
  state_of(*this).set_up();
}

template <class T>
SolveResult LinearSolver<T>::solve(const Vector<T>& b, Vector<T>& x) {
  return state_of(*this).solve(b, x);
}

template <class T>
std::vector<SolveResult> LinearSolver<T>::solve_many(std::span<const Vector<T>> b,
                                                     std::span<Vector<T>> x) {
  require_pairs(state_of(*this).shape(), b, x);
  return state_of(*this).solve_many(b, x);
}

template <class T>
SolveResult LinearSolver<T>::solve(std::span<const T> b, std::span<T> x, Memory side) {
  return solve_in_arrays(state_of(*this).landings(), this->shape(), b, x, side,
                         [&](const Vector<T>& from, Vector<T>& to) { return solve(from, to); });
}

template <class T>
SolveResult LinearSolver<T>::solve_transpose(std::span<const T> b, std::span<T> x, Memory side) {
  return solve_in_arrays(
      state_of(*this).landings(), state_of(*this).shape(), b, x, side,
      [&](const Vector<T>& from, Vector<T>& to) { return solve_transpose(from, to); });
}

template <class T>
void LinearSolver<T>::apply(const Vector<T>& b, Vector<T>& x) const {
  detail::require_operands(this->shape(), b, x);
  const detail::Event event(detail::device_of(b.layout()), "KSPSolve", detail::Event::whole_scope);
  state_of(*this).set_up_to_apply();
  state_of(*this).apply(b, x, true);
}

template <class T>
SolveResult LinearSolver<T>::solve_transpose(const Vector<T>& b, Vector<T>& x) {
  return state_of(*this).solve_transpose(b, x);
}

template <class T>
void LinearSolver<T>::apply_transpose(const Vector<T>& b, Vector<T>& x) const {
  detail::require_operands(state_of(*this).shape(), b, x);
  x.fill(T{});  // even under -ksp_initial_guess_nonzero
  state_of(*this).solve_transpose(b, x, {.accuracy = detail::Accuracy::inexact});
}

#define KRAIT_INSTANTIATE(T)      \
  template class LinearSolver<T>; \
  template LinearSolver<T>& LinearSolver<T>::sub_solver<T>(std::string_view);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

#define KRAIT_INSTANTIATE_MIXED(T)                                                          \
  template LinearSolver<detail::Single<T>>& LinearSolver<T>::sub_solver<detail::Single<T>>( \
      std::string_view);
KRAIT_FOR_EACH_DOUBLE(KRAIT_INSTANTIATE_MIXED)

}  // namespace krait
