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

/// The blocks in turn on a diagonal.
Triplets side_by_side(const std::vector<Triplets>& blocks);

}  // namespace krait::test
