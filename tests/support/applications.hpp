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

/// The blocks in turn on a diagonal.
Triplets side_by_side(const std::vector<Triplets>& blocks);

}  // namespace krait::test
