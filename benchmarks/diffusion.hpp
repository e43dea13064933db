#pragma once

#include <array>

#include <krait/grid.hpp>

/// -div(k grad u) on a grid of inner points, between walls at 0. With the defaults, its matrix is
/// that of examples/poisson.
struct Diffusion {
  static constexpr int fields = 1;

  double anisotropy = 1;  // each axis conducts this many times as well as the one before
  double jump = 1;        // k on the black squares of a chessboard; 1 on the white

  KRAIT_HOST_DEVICE double k(const krait::GridPoint& p, std::array<int, 3> step) const {
    const int squares =
        (8 * (p.i + step[0]) / p.mx) + (8 * (p.j + step[1]) / p.my) + (8 * (p.k + step[2]) / p.mz);
    return squares % 2 == 1 ? jump : 1;
  }

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const krait::GridPoint& p,
                                                     const krait::Stencil<Scalar, 1>& u) const {
    const std::array place{p.i, p.j, p.k};
    const std::array size{p.mx, p.my, p.mz};
    Scalar outflow = 0;
    double conductivity = 1;
    for (int axis = 0; axis < 3 && size[axis] > 1; ++axis) {
      for (int way = -1; way <= 1; way += 2) {
        std::array<int, 3> step{};
        const bool at_wall = place[axis] + way < 0 || place[axis] + way == size[axis];
        step[axis] = at_wall ? 0 : way;
        const auto face =
            static_cast<Scalar>(conductivity * 2 / ((1 / k(p, {})) + (1 / k(p, step))));
        outflow += face * (at_wall ? u(0)[0] : u(0)[0] - u(step[0], step[1], step[2])[0]);
      }
      conductivity *= anisotropy;
    }
    return {outflow};
  }

  template <class T = double>
  krait::CsrMatrix<T> matrix_on(const krait::Grid& grid) const {
    const auto equations = krait::discretize<T>(grid, *this);
    krait::CsrMatrix<T> matrix = equations.make_matrix();
    equations.jacobian(matrix.make_vector(), matrix, krait::Differentiation::automatic);
    return matrix;
  }
};
