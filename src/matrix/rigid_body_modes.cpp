#include <krait/csr_matrix.hpp>

#include "backend/for_each.hpp"
#include "core/errors.hpp"
#include "core/scalar.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

/// A translation along an axis if both are the same, and otherwise a rotation in their plane.
template <class T>
Vector<T> rigid_motion(const Vector<T>& coordinates, int axis, int other) {
  const RowLayout& layout = coordinates.layout();
  const int dimensions = state_of(layout).block_size;
  Vector<T> motion(layout);
  const T* x = reading(coordinates);
  T* u = updating(motion);
  for_each(device_of(layout), layout.local_size() / dimensions,
           [=] KRAIT_HOST_DEVICE(IndexRange nodes) {
             for (const Index node : nodes) {
               const Index first = node * dimensions;
               u[first + other] = x[first + axis];
               u[first + axis] = axis == other ? T{1} : -x[first + other];
             }
           });
  return motion;
}

}  // namespace
}  // namespace detail

template <class T>  // NOLINTNEXTLINE(misc-no-recursion): once, to the host
std::vector<Vector<T>> rigid_body_modes(const Vector<T>& coordinates) {
  const int dimensions = detail::state_of(coordinates.layout()).block_size;
  if (dimensions != 2 && dimensions != 3) {
    detail::reject("rigid_body_modes needs coordinates whose layout has blocks of 2 or 3, not {}",
                   dimensions);
  }
  const RowLayout& layout = coordinates.layout();
  if (!detail::device_of(layout).is_open()) {
    const auto on_host =
        detail::copies_with<T>(detail::shape_on_host(layout).rows, {&coordinates, 1});
    return detail::copies_with<T>(layout, rigid_body_modes(on_host.front()));
  }
  std::vector<Vector<T>> modes;
  for (int apart = 0; apart < dimensions; ++apart) {
    for (int axis = 0; axis + apart < dimensions; ++axis) {
      modes.push_back(detail::rigid_motion(coordinates, axis, axis + apart));
    }
  }
  return modes;
}

KRAIT_INSTANTIATE_FUNCTION(rigid_body_modes)

}  // namespace krait
