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

  /// A copy in which `change` has been applied to one unknown.
  template <class Scalar, std::size_t Fields, class Change>
  KRAIT_HOST_DEVICE static Stencil<Scalar, Fields> changed(Stencil<Scalar, Fields> stencil, int arm,
                                                           int field, const Change& change) {
#ifdef __CUDA_ARCH__
    // An index that varies would move the whole stencil from registers to memory.
#pragma unroll
    for (int a = 0; a < star_points; ++a) {
#pragma unroll
      for (int f = 0; f < int{Fields}; ++f) {
        if (a == arm && f == field) change(stencil.values_[a][f]);
      }
    }
#else
    change(stencil.values_[arm][field]);
#endif
    return stencil;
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
    for (const Index p : points) differentiate<Function::fields>(p, 0);
  }

  /// By `Count` of the fields of each point in the star.
  template <int Count>
  KRAIT_HOST_DEVICE void differentiate(Index p, int first_field) const {
    constexpr int fields = Function::fields;
    const GridPoint point = arrays.patch.point(p);
    const Patch::Star star = arrays.patch.star(p);
    const auto stencil = StencilAccess::gather<T, fields>(arrays, star);
    std::array<T, fields> unmoved{};

    // Colour -1 moves nothing. It shares the one call below, so that both values are rounded
    // alike and an entry that is zero comes out as exactly zero.
    for (int colour = -1; colour < star_points * Count; ++colour) {
      const int arm = colour < 0 ? star_centre : colour / Count;
      const int field = first_field + (colour < 0 ? 0 : colour % Count);
      if (star[arm] < 0) continue;

      const T step = colour < 0 ? T{} : arrays.step;
      const std::array<T, fields> moved =
          function(point, StencilAccess::changed(stencil, arm, field, [=](T& u) { u += step; }));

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
    for (const Index p : points) differentiate<Function::fields>(p, 0);
  }

  /// By `Count` of the fields of each point in the star.
  template <int Count>
  KRAIT_HOST_DEVICE void differentiate(Index p, int first_field) const {
    constexpr int fields = Function::fields;
    const GridPoint point = arrays.patch.point(p);
    const Patch::Star star = arrays.patch.star(p);
    const auto stencil = StencilAccess::gather<Dual<T>, fields>(arrays, star);
    for (int unknown = 0; unknown < star_points * Count; ++unknown) {
      const int arm = unknown / Count;
      const int field = first_field + (unknown % Count);
      if (star[arm] < 0) continue;

      const std::array<Dual<T>, fields> residual = function(
          point, StencilAccess::changed(stencil, arm, field, [](Dual<T>& u) { u.slope = 1; }));

      const int column = (Patch::block_position(star, arm) * fields) + field;
      for (int f = 0; f < fields; ++f) {
        arrays.out[arrays.row_offsets[(p * fields) + f] + column] = residual[f].slope;
      }
    }
  }
};

template <class Loop>
concept Differentiates = requires(Loop loop) { loop.template differentiate<1>(0, 0); };

/// On a GPU, a thread takes each field of a point, so that neighbours fill a row of a block at
/// once.
template <class Loop, int Fields>
struct FieldByField {
  Loop loop;

  KRAIT_HOST_DEVICE void operator()(IndexRange unknowns) const {
    for (const Index i : unknowns) loop.template differentiate<1>(i / Fields, i % Fields);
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
    const Loop<T, Function> loop{function, arrays};
    if constexpr (Differentiates<Loop<T, Function>>) {
      constexpr int fields = Function::fields;
      launch_over(launch, arrays.patch.points() * fields,
                  FieldByField<Loop<T, Function>, fields>{loop});
    } else {
      launch_over(launch, arrays.patch.points(), loop);
    }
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
