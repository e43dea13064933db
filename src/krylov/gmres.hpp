#pragma once

// Restarted GMRES (Saad and Schultz, 1986). Each cycle builds an orthonormal basis V from the
// residual, with A V = V H, and x then takes the step in V that leaves the least residual.
//
// `gmres` has the kernels, for a vector (restarted.hpp) or for a panel (panel_gmres.cpp).

#include "krylov/panel_tests.hpp"
#include "krylov/system.hpp"

namespace krait::detail {

/// The test of a cycle's iteration j, from 1. At a restart, a monitor shows the recomputed norm and
/// not the estimate.
template <class Stop>
auto arnoldi_test(Stop& stop, int j, int cycle) {
  using Shown = ConvergenceControl::Shown;
  return stop.next_test(j < cycle ? Shown::always : Shown::if_last);
}

/// Arnoldi's process from v_0, until the cycle or the solve ends.
template <class Kernels, class T, class V, class Stop>
void arnoldi_cycle(Kernels& gmres, const System<T, V>& system, Stop& stop) {
  for (int j = 1; j <= gmres.cycle() && stop.keep_going(); ++j) {
    gmres.extend(system, j);  // v_j = B A v_(j-1)
    gmres.orthogonalize(j);   // h = V' v_j, v_j -= V h
    gmres.normalize_and_rotate(j, arnoldi_test(stop, j, gmres.cycle()));
  }
}

/// x += V y, or on the right side B V y, where y minimises |beta e_0 - H y| over `columns` of H.
template <class Kernels, class T, class V>
void add_correction(Kernels& gmres, const System<T, V>& system, int columns, V& x) {
  T* y = gmres.solve_least_squares(columns);  // NOLINT(misc-const-correctness): as Basis takes it
  if (!system.has(Side::right) || gmres.is_flexible()) {
    gmres.add_directions(system, x, columns, y);
    return;
  }
  gmres.work().fill(T{});
  gmres.add_directions(system, gmres.work(), columns, y);
  system.precondition(gmres.work(), gmres.correction());
  x.axpy(T{1}, gmres.correction());
}

/// Leaves the last cycle's correction for the caller to add, since a host that runs ahead does not
/// know how many columns that cycle has.
template <class Kernels, class T, class V, class Stop>
void restarted_gmres(Kernels& gmres, const System<T, V>& system, Stop& stop) {
  if (!system.starts_at_zero && stop.needs_reference())
    gmres.start_cycle(system, true, stop.reference_test());
  for (int cycles = 0;; ++cycles) {
    gmres.before_cycle(cycles);
    const bool x_is_zero = cycles == 0 && system.starts_at_zero;
    gmres.start_cycle(system, x_is_zero, stop.repeated_test());  // v_0 = r / |r|
    gmres.run_cycle(system, stop);
    if (!stop.keep_going()) return;
    add_correction(gmres, system, gmres.cycle(), system.x);
  }
}

template <class T>
void gmres_on_panel(const PanelSystem<T>& system, PanelTests& tests, int cycle);

}  // namespace krait::detail
