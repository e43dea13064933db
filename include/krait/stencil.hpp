#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <krait/types.hpp>

namespace krait {

/// A point of a grid on the unit interval, square or cube.
struct GridPoint {
  int i, j, k;     ///< Its place in the whole grid, from 0.
  int mx, my, mz;  ///< The grid's points in each direction; 1 in a direction that it lacks.

  /// The spacings; 1 in a direction that the grid lacks.
  KRAIT_HOST_DEVICE double hx() const { return mx > 1 ? 1.0 / (mx - 1) : 1.0; }
  KRAIT_HOST_DEVICE double hy() const { return my > 1 ? 1.0 / (my - 1) : 1.0; }
  KRAIT_HOST_DEVICE double hz() const { return mz > 1 ? 1.0 / (mz - 1) : 1.0; }
};

/// How a Jacobian is had from a point function.
enum class Differentiation : std::uint8_t {
  finite_differences,  ///< Forward, with PETSc's step.
  automatic,           ///< Exact, by dual numbers. The function must be a template on its scalar.
};

namespace detail {
/// A point and its six neighbours, in natural order: -z, -y, -x, the point, +x, +y, +z.
inline constexpr int star_points = 7;
inline constexpr int star_centre = 3;
struct StencilAccess;
}  // namespace detail

/// The unknowns at a point and at its neighbours along each axis.
template <class Scalar, std::size_t Fields>
class Stencil {
 public:
  using Values = std::array<Scalar, Fields>;

  /// The fields at the point (i + di, j + dj, k + dk). They are NaN if that is off the grid, or
  /// is neither the point itself nor one step from it along one axis.
  KRAIT_HOST_DEVICE Values operator()(int di, int dj = 0, int dk = 0) const {
    if ((di * di) + (dj * dj) + (dk * dk) > 1) return missing();
    return values_[detail::star_centre + di + (2 * dj) + (3 * dk)];
  }

 private:
  friend struct detail::StencilAccess;

  KRAIT_HOST_DEVICE static Values missing() {
    Values values{};
    for (Scalar& value : values)
      value = static_cast<Scalar>(std::numeric_limits<double>::quiet_NaN());
    return values;
  }

  std::array<Values, detail::star_points> values_;
};

}  // namespace krait
