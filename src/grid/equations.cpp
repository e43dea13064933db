#include "grid/equations.hpp"

#include <cmath>
#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

template <class T>
void require_runnable(const Grid& grid, int fields, const PointKernel<T>& kernel) {
  if (fields != grid.fields()) {
    reject("the point function has {} fields, but the grid has {}", fields, grid.fields());
  }
  if (device_of(grid.layout()).is_cuda() && !kernel.on_cuda) {
    reject(
        "the point function was compiled without nvcc, so it can't run on the GPU. Compile its "
        "file as CUDA, or run with -device cpu");
  }
}

template <class T>
void run_points(const Grid& grid, const PointKernel<T>& kernel, PointArrays<T> arrays) {
  Device& device = device_of(grid.layout());
  arrays.patch = state_of(grid).patch;
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) {
      as_cuda(device).launch([&](const Launch& launch) { kernel.on_cuda(arrays, launch); });
      return;
    }
  }
  as_cpu(device).in_parallel(
      arrays.patch.points(),
      [&](int /*part*/, IndexRange points) { kernel.on_cpu(arrays, points); },
      star_points * grid.fields());
}

}  // namespace

template <class T>
Vector<T> sample(const Grid& grid, int fields, const PointKernel<T>& kernel) {
  require_runnable(grid, fields, kernel);
  Vector<T> values = work_vector<T>(grid.layout());
  const Event event(device_of(grid.layout()), "VecSet", 0, bytes_of<T>(grid.layout().local_size()));
  run_points(grid, kernel, {.out = writing(values)});
  return values;
}

}  // namespace detail

using detail::bytes_of;
using detail::Event;
using detail::state_of;

template <class T>
GridEquations<T>::GridEquations(const Grid& grid, detail::CompiledEquations<T> compiled) {
  detail::require_runnable(grid, compiled.fields, compiled.residual);
  state_ = std::make_shared<detail::EquationsState<T>>(grid, std::move(compiled),
                                                       detail::Halo<T>(state_of(grid).halo));
}

template <class T>
void GridEquations<T>::residual(const Vector<T>& x, Vector<T>& f) const {
  auto& [grid, compiled, halo] = state_of(*this);
  detail::require_operands(grid.layout(), x, f);
  const double rows = grid.layout().local_size();
  const Event event(detail::device_of(grid.layout()), "SNESFunctionEval",
                    compiled.flops_per_point * rows / grid.fields(), bytes_of<T>(2 * rows));
  const T* owned = detail::reading(x);
  detail::run_points(grid, compiled.residual,
                     {.owned = owned, .ghosts = halo.exchange(owned), .out = detail::writing(f)});
}

template <class T>
CsrMatrix<T> GridEquations<T>::make_matrix() const {
  auto matrix = std::make_shared<detail::SparseMatrix<T>>(
      detail::star_pattern(state_of(state_of(*this).grid)));
  matrix->set_to_zero();
  return detail::Internals::make<CsrMatrix<T>>(std::move(matrix));
}

template <class T>
void GridEquations<T>::jacobian(const Vector<T>& x, CsrMatrix<T>& matrix,
                                Differentiation how) const {
  auto& [grid, compiled, halo] = state_of(*this);
  detail::require_layout(x.layout(), grid.layout(), "the input vector");
  const detail::Pattern& pattern = state_of(matrix).pattern();
  if (&pattern != state_of(grid).pattern.lock().get()) {
    detail::reject("the Jacobian's matrix must come from make_matrix() on the same grid");
  }

  detail::require_differentiable(*this, how);

  const bool exact = how == Differentiation::automatic;
  const T step = exact ? 0 : std::sqrt(detail::epsilon<T>) * std::sqrt(1 + x.norm());  // PETSc's
  const double rows = pattern.rows();
  const double evaluations = (rows + pattern.entries()) / grid.fields();
  const Event event(detail::device_of(grid.layout()), exact ? "MatADApply" : "MatFDColorApply",
                    (compiled.flops_per_point * evaluations) + (2.0 * pattern.entries()),
                    bytes_of<T>(rows + pattern.entries()) + bytes_of<Index>(rows));
  const T* owned = detail::reading(x);
  detail::run_points(grid, exact ? compiled.exact_jacobian : compiled.jacobian,
                     {.owned = owned,
                      .ghosts = halo.exchange(owned),
                      .out = detail::writing(state_of(matrix).values()),
                      .row_offsets = detail::reading(pattern.offsets),
                      .step = step});
}

#define KRAIT_INSTANTIATE(T)       \
  template class GridEquations<T>; \
  template Vector<T> detail::sample(const Grid&, int, const detail::PointKernel<T>&);
KRAIT_FOR_EACH_REAL(KRAIT_INSTANTIATE)

}  // namespace krait
