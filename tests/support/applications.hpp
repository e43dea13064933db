#pragma once

// Small systems of the kinds that applications bring.

#include <vector>

#include "support/reference.hpp"

namespace krait::test {

/// Diffusion that is 10,000 times stronger in a direction that the mesh does not follow.
Triplets rotated_anisotropy(int side);

/// A vortex with diffusivity 1e-4, stabilised by streamline diffusion.
Triplets recirculation(int side);

/// First-order upwind differences for a turning wind, with no diffusion at all.
Triplets upwind_advection(int side);

/// The Laplacian of a connected graph whose degrees follow a power law, with weights over six
/// decades.
Triplets power_law_graph(Random& random, int nodes);

/// [P B'; B 0] or, with the constraints first, [0 B; B' P]. P is the Laplacian of a square grid,
/// and each row of B averages ten unknowns.
Triplets constrained_membrane(int side, bool has_constraints_first);

/// Stokes flow in a closed box, on a staggered grid. The last side² rows are the pressures, whose
/// constant it takes to zero.
Triplets stokes_in_a_box(int side);

/// Cells with a pressure that diffuses, and a saturation that is carried downstream. The block of a
/// cell has a zero on its diagonal, where an elimination without pivoting would start.
Triplets pressure_and_saturation(int side);

/// A black-oil Jacobian in whole blocks, on rock whose permeability spans three decades. A cell has
/// equations for water, oil and gas. Its unknowns are the water saturation, the pressure in pascal,
/// and the gas saturation in the first `gassy_cells` or else the dissolved gas. The fluids flow in
/// proportion to `drive`. The pattern depends only on `side`.
Triplets black_oil(int side, double drive, int gassy_cells);

/// Unknown j of each cell moves to `places[j]`, and its column is multiplied by `units[j]`.
Triplets with_other_unknowns(Triplets a, const std::vector<int>& places,
                             const std::vector<double>& units);

/// Each diagonal entry becomes the sum of the sizes of its row's other entries, over `factor`.
Triplets under_relaxed(const Triplets& a, double factor);

/// A negative definite groundwater model, in which every 37th row holds only +1, for a fixed head.
Triplets aquifer(int side, bool eliminates_columns);

/// The blocks in turn on a diagonal.
Triplets side_by_side(const std::vector<Triplets>& blocks);

}  // namespace krait::test
