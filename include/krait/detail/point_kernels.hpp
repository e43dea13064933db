#pragma once

// Not public API: the loops that call a user's point function.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <krait/detail/dual.hpp>
#include <krait/detail/launch.hpp>
#include <krait/detail/patch.hpp>
#include <krait/stencil.hpp>

// A point function may be compiled with nvcc in one file and without it in another.
#ifdef __CUDACC__
#define KRAIT_COMPILER_NAMESPACE with_cuda
#else
#define KRAIT_COMPILER_NAMESPACE without_cuda
#endif

namespace krait::detail {

template <class T>
struct PointArrays {
  Patch patch{};
  const T* owned = nullptr;
  const T* ghosts = nullptr;
  T* out = nullptr;
  const Index* row_offsets = nullptr;  // of the Jacobian
  T step = 0;                          // of its finite differences
};

/// A loop over a patch's points, compiled for each back end.
template <class T>
struct PointKernel {
  std::function<void(const PointArrays<T>&, IndexRange)> on_cpu;
  std::function<void(const PointArrays<T>&, const Launch&)> on_cuda;  // empty without nvcc
};

struct StencilAccess {
  template <class Scalar, std::size_t Fields, class T>
  KRAIT_HOST_DEVICE static Stencil<Scalar, Fields> gather(const PointArrays<T>& arrays,
                                                          const Patch::Star& star) {
    const Index owned = arrays.patch.points();
    Stencil<Scalar, Fields> stencil{};
    for (int arm = 0; arm < star_points; ++arm) {
      const Index p = star[arm];
      if (p < 0) {
        stencil.values_[arm] = stencil.missing();
        continue;
      }
      const T* from =
          p < owned ? arrays.owned + (p * Fields) : arrays.ghosts + ((p - owned) * Fields);
      for (std::size_t f = 0; f < Fields; ++f) stencil.values_[arm][f] = from[f];
    }
    return stencil;
  }

  template <class T, std::size_t Fields>
  KRAIT_HOST_DEVICE static T& unknown(Stencil<T, Fields>& stencil, int arm, int field) {
    return stencil.values_[arm][field];
  }
};

template <class T, class Function>
struct SampleLoop {
  Function function;
  PointArrays<T> arrays;

  KRAIT_HOST_DEVICE void operator()(IndexRange points) const {
    for (const Index p : points) {
      const auto values = function(arrays.patch.point(p));
      for (std::size_t f = 0; f < values.size(); ++f) {
        arrays.out[(p * values.size()) + f] = values[f];
      }
    }
  }
};

template <class T, class Function>
struct ResidualLoop {
  Function function;
  PointArrays<T> arrays;

  KRAIT_HOST_DEVICE void operator()(IndexRange points) const {
    constexpr std::size_t fields = Function::fields;
    for (const Index p : points) {
      const auto stencil = StencilAccess::gather<T, fields>(arrays, arrays.patch.star(p));
      const std::array<T, fields> residual = function(arrays.patch.point(p), stencil);
      for (std::size_t f = 0; f < fields; ++f) arrays.out[(p * fields) + f] = residual[f];
    }
  }
};

/// Forward differences by colouring. A colour moves exactly one unknown of each star, so a point
/// can run through all colours by itself, and the whole Jacobian takes one launch.
template <class T, class Function>
struct JacobianLoop {
  Function function;
  PointArrays<T> arrays;

  KRAIT_HOST_DEVICE void operator()(IndexRange points) const {
    for (const Index p : points) differentiate(p);
  }

  KRAIT_HOST_DEVICE void differentiate(Index p) const {
    constexpr int fields = Function::fields;
    const GridPoint point = arrays.patch.point(p);
    const Patch::Star star = arrays.patch.star(p);
    auto stencil = StencilAccess::gather<T, fields>(arrays, star);
    std::array<T, fields> unmoved{};

    // Colour -1 moves nothing. It shares the one call below, so that both values are rounded
    // alike and an entry that is zero comes out as exactly zero.
    for (int colour = -1; colour < star_points * fields; ++colour) {
      const int arm = colour < 0 ? star_centre : colour / fields;
      const int field = colour < 0 ? 0 : colour % fields;
      if (star[arm] < 0) continue;

      T& unknown = StencilAccess::unknown(stencil, arm, field);
      const T saved = unknown;
      unknown += colour < 0 ? T{} : arrays.step;
      const std::array<T, fields> moved = function(point, stencil);
      unknown = saved;

      if (colour < 0) {
        unmoved = moved;
        continue;
      }
      const int column = (Patch::block_position(star, arm) * fields) + field;
      for (int f = 0; f < fields; ++f) {
        arrays.out[arrays.row_offsets[(p * fields) + f] + column] =
            (moved[f] - unmoved[f]) * (T{1} / arrays.step);
      }
    }
  }
};

/// The same by dual numbers, with one call of the function for each unknown of a star.
template <class T, class Function>
struct ExactJacobianLoop {
  Function function;
  PointArrays<T> arrays;

  KRAIT_HOST_DEVICE void operator()(IndexRange points) const {
    for (const Index p : points) differentiate(p);
  }

  KRAIT_HOST_DEVICE void differentiate(Index p) const {
    constexpr int fields = Function::fields;
    const GridPoint point = arrays.patch.point(p);
    const Patch::Star star = arrays.patch.star(p);
    auto stencil = StencilAccess::gather<Dual<T>, fields>(arrays, star);
    for (int unknown = 0; unknown < star_points * fields; ++unknown) {
      const int arm = unknown / fields;
      if (star[arm] < 0) continue;

      T& seed = StencilAccess::unknown(stencil, arm, unknown % fields).slope;
      seed = 1;
      const std::array<Dual<T>, fields> residual = function(point, stencil);
      seed = 0;

      const int column = (Patch::block_position(star, arm) * fields) + (unknown % fields);
      for (int f = 0; f < fields; ++f) {
        arrays.out[arrays.row_offsets[(p * fields) + f] + column] = residual[f].slope;
      }
    }
  }
};

inline namespace KRAIT_COMPILER_NAMESPACE {

template <template <class, class> class Loop, class T, class Function>
PointKernel<T> compile(const Function& function) {
  PointKernel<T> kernel;
  kernel.on_cpu = [function](const PointArrays<T>& arrays, IndexRange points) {
    Loop<T, Function>{function, arrays}(points);
  };
#ifdef __CUDACC__
  kernel.on_cuda = [function](const PointArrays<T>& arrays, const Launch& launch) {
    launch_over(launch, arrays.patch.points(), Loop<T, Function>{function, arrays});
  };
#endif
  return kernel;
}

}  // namespace KRAIT_COMPILER_NAMESPACE

template <class T>
struct CompiledEquations {
  int fields = 0;
  double flops_per_point = 0;
  PointKernel<T> residual;
  PointKernel<T> jacobian;
  PointKernel<T> exact_jacobian = {};  // empty unless the function is a template
  std::vector<std::string> field_names = {};
};

}  // namespace krait::detail
