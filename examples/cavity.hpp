#pragma once

#include <array>

#include <krait/stencil.hpp>

/// Flow in a square box whose lid slides and whose side walls differ in temperature, in terms of
/// velocity and vorticity. Convection is upwinded, so the scheme is of first order.
struct Cavity {
  static constexpr int fields = 4;
  static constexpr int flops = 84;
  static constexpr std::array field_names{"x_velocity", "y_velocity", "Omega", "temperature"};
  static constexpr int u = 0;
  static constexpr int v = 1;
  static constexpr int omega = 2;
  static constexpr int temperature = 3;

  double lid_velocity;
  double prandtl;
  double grashof;

  /// The first guess: at rest, and warming evenly from left to right.
  KRAIT_HOST_DEVICE std::array<double, fields> operator()(const krait::GridPoint& point) const {
    return {0, 0, 0, grashof > 0 ? point.i * point.hx() : 0};
  }

  /// The residual.
  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, fields> operator()(
      const krait::GridPoint& point, const krait::Stencil<Scalar, fields>& x) const {
    const auto hx = static_cast<Scalar>(point.hx());
    const auto hy = static_cast<Scalar>(point.hy());
    const auto c = x(0, 0);
    const auto w = x(-1, 0);
    const auto e = x(1, 0);
    const auto s = x(0, -1);
    const auto n = x(0, 1);

    if (point.i == 0) return {c[u], c[v], c[omega] - ((e[v] - c[v]) / hx), c[temperature]};
    if (point.i == point.mx - 1) {
      return {c[u], c[v], c[omega] - ((c[v] - w[v]) / hx), c[temperature] - (grashof > 0 ? 1 : 0)};
    }
    if (point.j == 0) {
      return {c[u], c[v], c[omega] + ((n[u] - c[u]) / hy), c[temperature] - n[temperature]};
    }
    if (point.j == point.my - 1) {
      return {c[u] - static_cast<Scalar>(lid_velocity), c[v], c[omega] + ((c[u] - s[u]) / hy),
              c[temperature] - s[temperature]};
    }

    const auto diffusion = [&](int f) {
      return (((2 * c[f]) - w[f] - e[f]) * (hy / hx)) + (((2 * c[f]) - s[f] - n[f]) * (hx / hy));
    };
    const auto convection = [&](int f) {
      const Scalar along_x = c[u] * (c[u] > 0 ? c[f] - w[f] : e[f] - c[f]);
      const Scalar along_y = c[v] * (c[v] > 0 ? c[f] - s[f] : n[f] - c[f]);
      return (along_x * hy) + (along_y * hx);
    };
    const Scalar buoyancy = static_cast<Scalar>(grashof) * (e[temperature] - w[temperature]);
    return {diffusion(u) - ((n[omega] - s[omega]) * hx / 2),
            diffusion(v) + ((e[omega] - w[omega]) * hy / 2),
            diffusion(omega) + convection(omega) - (buoyancy * hy / 2),
            diffusion(temperature) + (static_cast<Scalar>(prandtl) * convection(temperature))};
  }
};
