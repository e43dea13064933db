#include "support/whitney.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace krait::test {
namespace {

using Simplex = std::vector<int>;  // its vertices, in rising order

Point cross(const Point& a, const Point& b) {
  return {(a[1] * b[2]) - (a[2] * b[1]), (a[2] * b[0]) - (a[0] * b[2]),
          (a[0] * b[1]) - (a[1] * b[0])};
}

double dot(const Point& a, const Point& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Point sum(const Point& a, double weight, const Point& b) {
  return {a[0] + (weight * b[0]), a[1] + (weight * b[1]), a[2] + (weight * b[2])};
}

Point scaled(double weight, const Point& a) { return sum({}, weight, a); }

struct SimplexMesh {
  SimplexMesh(int side, int axes) {
    Random random(1);
    const std::array stride{1, side + 1, (side + 1) * (side + 1)};
    for (int vertex = 0; vertex < stride.at(axes - 1) * (side + 1); ++vertex) {
      Point& point = points.emplace_back();
      bool starts_cell = true;
      for (int axis = 0; axis < axes; ++axis) {
        const int i = vertex / stride.at(axis) % (side + 1);
        point.at(axis) = (i + (i % side == 0 ? 0 : 0.15 * random.real())) / side;
        starts_cell = starts_cell && i < side;
      }
      std::vector<int> steps(stride.begin(), stride.begin() + axes);
      for (bool more = starts_cell; more; more = std::ranges::next_permutation(steps).found) {
        Simplex& cell = cells.emplace_back(1, vertex);
        for (const int step : steps) cell.push_back(cell.back() + step);
      }
    }
  }

  bool is_in_wall(const Simplex& simplex) const {
    for (int wall = 0; wall < 2 * (std::ssize(cells.front()) - 1); ++wall) {
      const auto lies_there = [&](int vertex) { return points[vertex].at(wall / 2) == wall % 2; };
      if (std::ranges::all_of(simplex, lies_there)) return true;
    }
    return false;
  }

  std::vector<Point> points;
  std::vector<Simplex> cells;
};

/// The parts of a simplex that have `size` vertices.
std::vector<Simplex> parts_of(const Simplex& simplex, int size) {
  std::vector<Simplex> parts;
  for (unsigned mask = 0; mask < 1U << simplex.size(); ++mask) {
    Simplex part;
    for (unsigned k = 0; k < simplex.size(); ++k) {
      if ((mask >> k & 1U) != 0) part.push_back(simplex[k]);
    }
    if (std::ssize(part) == size) parts.push_back(part);
  }
  return parts;
}

using Numbers = std::map<Simplex, int>;

Numbers number_parts(const SimplexMesh& mesh, int size, bool keeps_walls) {
  Numbers numbers;
  for (const Simplex& cell : mesh.cells) {
    for (const Simplex& part : parts_of(cell, size)) {
      if (keeps_walls || !mesh.is_in_wall(part)) numbers[part];
    }
  }
  for (int next = 0; auto& [part, number] : numbers) number = next++;
  return numbers;
}

Triplets incidence(const Numbers& rows, const Numbers& columns) {
  Triplets matrix{static_cast<int>(rows.size()), static_cast<int>(columns.size())};
  for (const auto& [simplex, row] : rows) {
    for (int k = 0; k < std::ssize(simplex); ++k) {
      Simplex side = simplex;
      side.erase(side.begin() + k);
      if (columns.contains(side)) matrix.add(row, columns.at(side), k % 2 == 0 ? 1 : -1);
    }
  }
  return matrix;
}

/// A cell's volume, and the gradient of each vertex's hat function. A triangle is given depth 1.
struct Hats {
  Hats(const SimplexMesh& mesh, const Simplex& cell) {
    std::array<Point, 3> sides{Point{}, Point{}, Point{0, 0, 1}};
    for (std::size_t k = 1; k < cell.size(); ++k)
      sides.at(k - 1) = sum(mesh.points[cell[k]], -1, mesh.points[cell[0]]);
    const double determinant = dot(sides[0], cross(sides[1], sides[2]));
    volume = std::abs(determinant) / (cell.size() == 3 ? 2 : 6);
    for (std::size_t k = 1; k < cell.size(); ++k) {
      gradient[cell[k]] = scaled(1 / determinant, cross(sides.at(k % 3), sides.at((k + 1) % 3)));
      gradient[cell[0]] = sum(gradient[cell[0]], -1, gradient[cell[k]]);
    }
  }

  double volume;
  std::map<int, Point> gradient;
};

/// A linear field by its values at the vertices, and its curl or its divergence.
struct Form {
  Form(const Simplex& on, const std::map<int, Point>& g) {
    if (on.size() == 2) {
      values = {{on[0], g.at(on[1])}, {on[1], scaled(-1, g.at(on[0]))}};
      derivative = scaled(2, cross(g.at(on[0]), g.at(on[1])));
      return;
    }
    for (int k = 0; k < 3; ++k)
      values[on[k]] = scaled(2, cross(g.at(on[(k + 1) % 3]), g.at(on[(k + 2) % 3])));
    derivative = {3 * dot(g.at(on[0]), values[on[0]])};
  }

  double mean_product(const Form& other, int dimensions) const {
    double total = 0;
    for (const auto& [i, u] : values) {
      for (const auto& [j, v] : other.values) total += (i == j ? 2 : 1) * dot(u, v);
    }
    return total / ((dimensions + 1) * (dimensions + 2));
  }

  std::map<int, Point> values;
  Point derivative{};
};

}  // namespace

WhitneySystem::WhitneySystem(const WhitneyProblem& problem) : dimensions(problem.dimensions) {
  const SimplexMesh mesh(problem.cells, dimensions);
  const int size = problem.has_faces ? 3 : 2;
  const bool is_whole = problem.walls != Walls::without_anything;
  const Numbers unknowns = number_parts(mesh, size, problem.walls <= Walls::identity_rows);
  const Numbers vertices = number_parts(mesh, 1, is_whole);
  const Numbers edges = problem.has_faces ? number_parts(mesh, 2, is_whole) : unknowns;
  gradient = incidence(edges, vertices);
  if (problem.has_faces) curl = incidence(unknowns, edges);
  for (const auto& [vertex, number] : vertices)
    std::copy_n(mesh.points[vertex[0]].begin(), dimensions, std::back_inserter(coordinates));

  const auto is_held = [&](const Simplex& part) {
    return problem.walls != Walls::natural && mesh.is_in_wall(part);
  };
  stiffness = mass = Triplets{static_cast<int>(unknowns.size()), static_cast<int>(unknowns.size())};
  for (const Simplex& cell : mesh.cells) {
    const Hats hats(mesh, cell);
    Point centre{};
    for (const int vertex : cell) centre = sum(centre, 1.0 / (dimensions + 1), mesh.points[vertex]);
    std::map<int, Form> forms;
    for (const Simplex& part : parts_of(cell, size)) {
      if (!is_held(part)) forms.emplace(unknowns.at(part), Form(part, hats.gradient));
    }
    for (const auto& [i, u] : forms) {
      for (const auto& [j, v] : forms) {
        stiffness.add(i, j,
                      problem.stiffness(centre) * hats.volume * dot(u.derivative, v.derivative));
        mass.add(i, j, problem.mass(centre) * hats.volume * u.mean_product(v, dimensions));
      }
    }
  }
  b = stiffness.times(sines(stiffness.width));
  for (const auto& [part, row] : unknowns) {
    if (!is_held(part)) continue;
    stiffness.add(row, row, 1);
    mass.add(row, row, 0);
  }
}

Triplets WhitneySystem::matrix(double factor) const {
  Triplets both = stiffness;
  for (std::size_t p = 0; p < both.values.size(); ++p) both.values[p] += factor * mass.values[p];
  return both;
}

}  // namespace krait::test
