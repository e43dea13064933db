#pragma once

// Edge and face elements of the lowest order (Whitney's forms), on a square or a cube of simplices
// whose inner vertices are moved.

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {

using Point = std::array<double, 3>;

enum class Walls : std::uint8_t {
  natural,
  identity_rows,
  without_unknowns,  // the mesh's other operators stay whole
  without_anything   // the walls' vertices and edges go too
};

struct WhitneyProblem {
  int cells = 6;  // along a side
  int dimensions = 3;
  bool has_faces = false;
  Walls walls = Walls::identity_rows;
  std::function<double(const Point&)> stiffness = [](const Point&) { return 1; };
  std::function<double(const Point&)> mass = [](const Point&) { return 1; };
};

struct WhitneySystem {
  explicit WhitneySystem(const WhitneyProblem& problem);

  /// The stiffness, plus `factor` times the mass.
  Triplets matrix(double factor = 1) const;

  int dimensions;
  Triplets stiffness;  // curl-curl or grad-div, with the walls' identity rows
  Triplets mass;       // with the same entries in the same order
  Triplets gradient;
  Triplets curl;  // empty unless the unknowns are on faces
  std::vector<double> coordinates;
  std::vector<double> b;  // in the range of the stiffness
};

template <class T>
void give_mesh(const Context& context, const WhitneySystem& system, LinearSolver<T>& solver) {
  solver.set_discrete_gradient(system.gradient.assemble<T>(context));
  if (system.curl.height > 0) solver.set_discrete_curl(system.curl.assemble<T>(context));
  const RowLayout points(context, std::ssize(system.coordinates), system.dimensions);
  solver.set_coordinates(vector_of<T>(points, system.coordinates));
}

}  // namespace krait::test
