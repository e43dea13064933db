#include "support/applications.hpp"

#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>

namespace krait::test {
namespace {

using Point = std::array<double, 2>;

double dot(Point one, Point other) { return (one[0] * other[0]) + (one[1] * other[1]); }

/// An element's entry, over its area, from its centre and the gradients of a test and a trial
/// function.
using Form = std::function<double(Point centre, Point test, Point trial)>;

/// Linear elements on a jittered triangulation of the unit square, with the walls eliminated.
Triplets linear_elements(int side, const Form& form) {
  Random random(140);
  const int line = side + 2;
  std::vector<Point> points;
  std::vector<int> rows;
  for (int node = 0; node < line * line; ++node) {
    const std::array place{node % line, node / line};
    const bool is_inside = place[0] % (line - 1) != 0 && place[1] % (line - 1) != 0;
    const double jitter = is_inside ? 0.15 : 0;
    points.push_back({(place[0] + (jitter * random.real())) / (line - 1),
                      (place[1] + (jitter * random.real())) / (line - 1)});
    rows.push_back(is_inside ? place[0] - 1 + (side * (place[1] - 1)) : -1);
  }

  Triplets a{.height = side * side, .width = side * side};
  const auto add_triangle = [&](std::array<int, 3> nodes) {
    const auto [p, q, r] = std::array{points[nodes[0]], points[nodes[1]], points[nodes[2]]};
    const double twice_area = ((q[0] - p[0]) * (r[1] - p[1])) - ((r[0] - p[0]) * (q[1] - p[1]));
    const auto gradient = [&](int corner) {
      const Point from = points[nodes.at((corner + 1) % 3)];
      const Point to = points[nodes.at((corner + 2) % 3)];
      return Point{(from[1] - to[1]) / twice_area, (to[0] - from[0]) / twice_area};
    };
    const Point centre{(p[0] + q[0] + r[0]) / 3, (p[1] + q[1] + r[1]) / 3};
    for (int pair = 0; pair < 9; ++pair) {
      const int row = rows[nodes.at(pair / 3)];
      const int column = rows[nodes.at(pair % 3)];
      if (row >= 0 && column >= 0)
        a.add(row, column, twice_area / 2 * form(centre, gradient(pair / 3), gradient(pair % 3)));
    }
  };
  for (int node = 0; node < line * (line - 1); ++node) {
    if (node % line == line - 1) continue;
    add_triangle({node, node + 1, node + line + 1});
    add_triangle({node, node + line + 1, node + line});
  }
  return a;
}

/// By equation, and then by unknown.
using CellBlock = std::array<std::array<double, 3>, 3>;

void add_block(Triplets& a, int cell, int other, double factor, const CellBlock& block) {
  for (int k = 0; k < 9; ++k)
    a.add((3 * cell) + (k / 3), (3 * other) + (k % 3), factor * block.at(k / 3).at(k % 3));
}

}  // namespace

Triplets rotated_anisotropy(int side) {
  const Point way{std::cos(std::numbers::pi / 7), std::sin(std::numbers::pi / 7)};
  return linear_elements(side, [&](Point /*centre*/, Point test, Point trial) {
    return (1e-4 * dot(test, trial)) + (dot(way, test) * dot(way, trial));
  });
}

Triplets recirculation(int side) {
  return linear_elements(side, [&](Point centre, Point test, Point trial) {
    const double x = (2 * centre[0]) - 1;
    const double y = (2 * centre[1]) - 1;
    const Point wind{2 * y * (1 - (x * x)), -2 * x * (1 - (y * y))};
    const double time = 1 / (2 * side * std::sqrt(dot(wind, wind)));
    return (1e-4 * dot(test, trial)) + (((1.0 / 3) + (time * dot(wind, test))) * dot(wind, trial));
  });
}

Triplets upwind_advection(int side) {
  Triplets a{.height = side * side, .width = side * side};
  for (int i = 0; i < a.height; ++i) {
    const int line = i / side;
    const double angle = 0.1 + (1.3 * line / side);
    a.add(i, i, std::cos(angle) + std::sin(angle));
    if (i % side > 0) a.add(i, i - 1, -std::cos(angle));
    if (line > 0) a.add(i, i - side, -std::sin(angle));
  }
  return a;
}

Triplets power_law_graph(Random& random, int nodes) {
  Triplets a{.height = nodes, .width = nodes};
  const auto link = [&](int i, int j) {
    const double weight = std::pow(10, 3 * random.real());
    a.add(i, i, weight);
    a.add(j, j, weight);
    a.add(i, j, -weight);
    a.add(j, i, -weight);
  };
  const auto popular = [&] {
    return static_cast<int>((nodes - 1) * std::pow(std::abs(random.real()), 3));
  };
  for (int i = 1; i < nodes; ++i) link(i, random.below(i));
  for (int k = 0; k < 4 * nodes; ++k) {
    const int i = popular();
    link(i, popular());
  }
  return a;
}

Triplets constrained_membrane(int side, bool has_constraints_first) {
  const Triplets membrane = convection_diffusion(side, 0);
  const int constraints = membrane.height / 10;
  const int first_unknown = has_constraints_first ? constraints : 0;
  const int first_constraint = has_constraints_first ? 0 : membrane.height;
  Triplets a{.height = membrane.height + constraints, .width = membrane.height + constraints};
  for (std::size_t p = 0; p < membrane.values.size(); ++p) {
    a.add(first_unknown + membrane.rows[p], first_unknown + membrane.columns[p],
          membrane.values[p]);
  }
  for (int i = 0; i < 10 * constraints; ++i) {
    a.add(first_constraint + (i / 10), first_unknown + i, 0.1);
    a.add(first_unknown + i, first_constraint + (i / 10), 0.1);
  }
  return a;
}

Triplets stokes_in_a_box(int side) {
  const int faces = 2 * (side - 1) * side;
  Triplets a{.height = faces + (side * side), .width = faces + (side * side)};
  for (int row = 0; row < faces; ++row) {
    const int along = row / 2 % (side - 1);
    const int across = row / 2 / (side - 1);
    a.add(row, row, 4);
    if (along > 0) a.add(row, row - 2, -1);
    if (along < side - 2) a.add(row, row + 2, -1);
    if (across > 0) a.add(row, row - (2 * (side - 1)), -1);
    if (across < side - 1) a.add(row, row + (2 * (side - 1)), -1);
    for (const int after : {0, 1}) {
      const int cell = faces + (row % 2 == 0 ? (across * side) + along + after
                                             : ((along + after) * side) + across);
      a.add(row, cell, (2 * after) - 1);
      a.add(cell, row, (2 * after) - 1);  // NOLINT(readability-suspicious-call-argument)
    }
  }
  return a;
}

Triplets pressure_and_saturation(int side) {
  const Triplets diffusion = convection_diffusion(side, 0);
  Triplets a{.height = 2 * diffusion.height, .width = 2 * diffusion.height};
  for (std::size_t p = 0; p < diffusion.values.size(); ++p) {
    const int cell = diffusion.rows[p];
    const int other = diffusion.columns[p];
    const bool is_dry = cell % 7 == 0;  // its first phase does not move
    const double transport = (other == cell ? 1.5 : 0) - (other == cell - 1 ? 1 : 0);
    a.add(2 * cell, 2 * other, is_dry ? 0 : 0.3 * diffusion.values[p]);
    a.add((2 * cell) + 1, 2 * other, (is_dry ? 1 : 0.7) * diffusion.values[p]);
    a.add(2 * cell, (2 * other) + 1, -transport);
    a.add((2 * cell) + 1, (2 * other) + 1, transport);
  }
  return a;
}

Triplets black_oil(int side, double drive, int gassy_cells) {
  const CellBlock stored_with_gas{{{1, 1e-9, 0}, {-1, 2e-9, -1}, {-100, 5e-7, 100}}};
  const CellBlock stored_without{{{1, 1e-9, 0}, {-1, 2e-9, -0.002}, {-100, 2e-7, 0.5}}};
  const CellBlock carried_with_gas{{{1, 0, 0}, {-0.5, 0, -0.8}, {-50, 0, 900}}};
  const CellBlock carried_without{{{1, 0, 0}, {-0.5, 0, 0.001}, {-50, 0, 0.6}}};
  const CellBlock diffused{{{1e-3, 2e-6, 0}, {0, 6e-6, 0}, {0, 7e-4, 0}}};

  Random random(141);
  Triplets a{.height = 3 * side * side, .width = 3 * side * side};
  for (int cell = 0; cell < side * side; ++cell) {
    const bool is_gassy = cell < gassy_cells;
    add_block(a, cell, cell, 1, is_gassy ? stored_with_gas : stored_without);
    for (const int next : {(cell + 1) % side > 0 ? cell + 1 : side * side, cell + side}) {
      if (next >= side * side) continue;
      const double transmissibility = std::pow(10, 1.5 * random.real());
      for (const auto& [row, sign] : {std::pair(cell, 1), std::pair(next, -1)}) {
        add_block(a, row, cell, sign * transmissibility, diffused);
        add_block(a, row, next, -sign * transmissibility, diffused);
        add_block(a, row, cell, sign * drive, is_gassy ? carried_with_gas : carried_without);
      }
    }
  }
  return a;
}

Triplets with_other_unknowns(Triplets a, const std::vector<int>& places,
                             const std::vector<double>& units) {
  const auto size = static_cast<int>(places.size());
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    const int unknown = a.columns[p] % size;
    a.columns[p] += places[unknown] - unknown;
    a.values[p] *= units[unknown];
  }
  return a;
}

Triplets under_relaxed(const Triplets& a, double factor) {
  Triplets relaxed{.height = a.height, .width = a.width};
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (a.rows[p] == a.columns[p]) continue;
    relaxed.add(a.rows[p], a.columns[p], a.values[p]);
    relaxed.add(a.rows[p], a.rows[p], std::abs(a.values[p]) / factor);
  }
  return relaxed;
}

Triplets aquifer(int side, bool eliminates_columns) {
  const Triplets flow = free_grid(side);
  const auto is_fixed = [](int cell) { return cell % 37 == 0; };
  Triplets a{.height = flow.height, .width = flow.width};
  for (std::size_t p = 0; p < flow.values.size(); ++p) {
    const bool is_zeroed =
        is_fixed(flow.rows[p]) || (eliminates_columns && is_fixed(flow.columns[p]));
    a.add(flow.rows[p], flow.columns[p], is_zeroed ? 0 : -250 * flow.values[p]);
  }
  for (int cell = 0; cell < a.height; ++cell) a.add(cell, cell, is_fixed(cell) ? 1 : 0);
  return a;
}

Triplets side_by_side(const std::vector<Triplets>& blocks) {
  Triplets all;
  for (const Triplets& block : blocks) {
    const int first = all.height;
    all.width = all.height += block.height;
    for (std::size_t p = 0; p < block.values.size(); ++p)
      all.add(first + block.rows[p], first + block.columns[p], block.values[p]);
  }
  return all;
}

}  // namespace krait::test
