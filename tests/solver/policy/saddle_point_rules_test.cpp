// What -pc_type auto takes for matrices with constraints, and what it does without direct solves.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "matrix/separators.hpp"
#include "support/applications.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(SaddlePointRules);

struct Flow {
  double viscosity = 0;
  double resistance = 0;  // as of a porous medium, where it varies over four decades
  double wind = 0;
  double storage = 0;  // of the pressure
};

/// The staggered grid of stokes_in_a_box(), with other terms.
Triplets staggered_flow(int side, const Flow& flow) {
  Triplets a = stokes_in_a_box(side);
  const int faces = a.height - (side * side);
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (a.rows[p] < faces && a.columns[p] < faces) a.values[p] *= flow.viscosity;
  }
  for (int face = 0; face < faces; ++face) {
    const double resistance = flow.resistance * std::pow(100, std::sin(20.0 * face / faces));
    a.add(face, face, resistance + flow.wind);
    if (face / 2 % (side - 1) > 0) a.add(face, face - 2, -flow.wind);
  }
  for (int cell = faces; flow.storage > 0 && cell < a.height; ++cell)
    a.add(cell, cell, -flow.storage);
  return a;
}

/// Nodes with two velocities and a pressure, whose diffusion keeps central differences stable.
Triplets collocated_flow(int side, int pressure) {
  const Triplets momentum = convection_diffusion(side, 1);
  const Triplets diffusion = convection_diffusion(side, 0);
  Triplets a{.height = 3 * momentum.height, .width = 3 * momentum.height};
  const auto add_field = [&](const Triplets& terms, int field, double scale) {
    for (std::size_t p = 0; p < terms.values.size(); ++p)
      a.add((3 * terms.rows[p]) + field, (3 * terms.columns[p]) + field, scale * terms.values[p]);
  };
  add_field(diffusion, pressure, 0.1);
  for (const int axis : {0, 1}) {
    const int velocity = (pressure + 1 + axis) % 3;
    add_field(momentum, velocity, 1);
    for (int node = 0; node < momentum.height; ++node) {
      if ((axis == 0 ? node % side : node / side) == side - 1) continue;
      const int next = node + (axis == 0 ? 1 : side);
      for (const auto& [from, to] : {std::pair(velocity, pressure), {pressure, velocity}}) {
        a.add((3 * node) + from, (3 * next) + to, 0.5);
        a.add((3 * next) + from, (3 * node) + to, -0.5);
      }
    }
  }
  return a;
}

/// A clamped membrane, and a finer one that only multipliers along an edge hold to the first.
Triplets tied_membranes(int side, double stiffness) {
  const int finer = side + (side / 3);
  Triplets a = side_by_side({convection_diffusion(side, 0), free_grid(finer)});
  for (double& value : a.values) value *= stiffness;
  const int unknowns = a.height;
  a.height = a.width = unknowns + finer;
  for (int tie = 0; tie < finer; ++tie) {
    const double place = (side - 1.0) * tie / finer;
    const auto left = static_cast<int>(place);
    for (const auto& [node, weight] : {std::pair((side * side) + tie, -1.0),
                                       {left, 1 + left - place},
                                       {left + 1, place - left}}) {
      a.add(unknowns + tie, node, weight);
      a.add(node, unknowns + tie, weight);
    }
  }
  return a;
}

/// The control of a membrane by a force that costs `beta`: states, controls, then multipliers.
/// A `reduced` system has the controls eliminated.
Triplets controlled_membrane(int side, double beta, bool is_reduced, double wind = 0) {
  const Triplets equation = convection_diffusion(side, wind);
  const int nodes = equation.height;
  const int first = (is_reduced ? 1 : 2) * nodes;
  const double mass = 1.0 / nodes;
  Triplets a{.height = first + nodes, .width = first + nodes};
  for (std::size_t p = 0; p < equation.values.size(); ++p) {
    a.add(first + equation.rows[p], equation.columns[p], equation.values[p]);
    a.add(equation.columns[p], first + equation.rows[p], equation.values[p]);
  }
  for (int node = 0; node < nodes; ++node) {
    a.add(node, node, mass);
    if (is_reduced) {
      a.add(first + node, first + node, -mass / beta);
      continue;
    }
    a.add(nodes + node, nodes + node, beta * mass);
    a.add(nodes + node, first + node, -mass);
    a.add(first + node, nodes + node, -mass);
  }
  return a;
}

struct Attempt {
  int iterations;
  Description description;
};

Attempt solve_checked(LinearSolver<double>& solver, const Triplets& a) {
  const std::vector<double> b = a.times(sines(a.width));
  Vector x = solver.make_vector();
  solver.set_tolerances({.relative = 1e-8});
  const SolveResult result = solver.solve(vector_of(x.layout(), b), x);
  EXPECT_TRUE(result.converged());
  EXPECT_LT(a.relative_residual(b, entries_of(x)), 2e-8);
  return {result.iterations, solver.describe()};
}

Attempt solve_checked(const Context& context, const Triplets& a, const std::string& options,
                      int block_size = 1) {
  LinearSolver solver(a.assemble(context, RowLayout(context, a.height, block_size)), options);
  return solve_checked(solver, a);
}

/// The first choice must do, and so must the options that it prints.
void expect_choice(const Context& context, const Triplets& a, const std::string& reason,
                   int most_iterations, int block_size = 1) {
  SCOPED_TRACE(reason);
  const auto [iterations, found] =
      solve_checked(context, a, "-pc_type auto -pc_auto_direct off", block_size);
  EXPECT_THAT(found.at("pc/auto/reason"), HasSubstr(reason));
  EXPECT_FALSE(found.has("pc/auto/given_up"));
  EXPECT_LE(iterations, most_iterations);
  EXPECT_EQ(solve_checked(context, a, found.at("pc/auto/options"), block_size).iterations,
            iterations);
}

TEST_P(SaddlePointRules, TellViscousFromPorousFlow) {
  for (const int side : {30, 60}) {
    expect_choice(context(), staggered_flow(side, {.viscosity = 1}), "viscous flow", 60);
    expect_choice(context(), staggered_flow(side, {.resistance = 1}), "porous flow", 30);
  }
}

TEST_P(SaddlePointRules, TakeRowsOfTheOtherSignForConstraints) {
  expect_choice(context(), staggered_flow(40, {.resistance = 1, .storage = 1e-3}), "porous", 30);
  Triplets a = staggered_flow(40, {.viscosity = 1, .storage = 0.1});
  expect_choice(context(), a, "1600 rows are constraints, with the other sign", 60);
  for (double& value : a.values) value = -value;
  expect_choice(context(), a, "1600 rows are constraints, with the other sign", 60);
}

// The constraints come last, so on three ranks they share no rank with the rows that they involve.
TEST_P(SaddlePointRules, TakeMultigridForTheComplementOnlyWhereThePressureDiffusesStrongly) {
  const auto consolidation = [](double in_clay, double in_sand) {
    Triplets a = staggered_flow(40, {.viscosity = 1});
    const Triplets diffusion = convection_diffusion(40, 0);
    const int first = a.height - diffusion.height;
    for (std::size_t p = 0; p < diffusion.values.size(); ++p) {
      const bool is_sand = std::max(diffusion.rows[p], diffusion.columns[p]) < 800;
      a.add(first + diffusion.rows[p], first + diffusion.columns[p],
            -(is_sand ? in_sand : in_clay) * diffusion.values[p]);
    }
    return a;
  };
  expect_choice(context(), consolidation(0.1, 0.1), "viscous flow", 50);
  expect_choice(context(), consolidation(1e3, 1e3), "consolidation", 30);
  expect_choice(context(), consolidation(0.1, 1e3), "consolidation", 90);
}

TEST_P(SaddlePointRules, DoNotMistakeBubblesForAMassMatrix) {
  Triplets a = staggered_flow(40, {.viscosity = 1});
  const int cells = 40 * 40;
  const int first_cell = a.height - cells;
  for (int cell = 1; cell < cells; ++cell) {
    const int bubble = a.height++;
    a.add(bubble, bubble, 20);
    for (const auto& [other, weight] : {std::pair(cell, 1.0), {cell - 1, -1.0}}) {
      a.add(bubble, first_cell + other, weight);
      a.add(first_cell + other, bubble, weight);
    }
  }
  a.width = a.height;
  expect_choice(context(), a, "viscous flow", 60);
}

TEST_P(SaddlePointRules, DoNotMistakeNegatedEquationsForConstraints) {
  Triplets a = convection_diffusion(50, 0);
  for (std::size_t p = 0; p < a.values.size(); ++p) a.values[p] *= a.rows[p] % 5 == 0 ? -1 : 1;
  const Description found = solve_checked(context(), a, "-pc_type auto").description;
  EXPECT_NE(found.at("pc/type"), "fieldsplit");
  EXPECT_FALSE(found.has("pc/auto/given_up"));
}

TEST_P(SaddlePointRules, DoNotMistakeAnIndefiniteMatrixForASaddlePoint) {
  Triplets a = convection_diffusion(50, 0);
  Random random(291);
  for (int row = 0; row < a.height; ++row) a.add(row, row, (3 * random.real()) - 4);
  const Description found = solve_checked(context(), a, "-pc_type auto").description;
  EXPECT_EQ(found.at("pc/type"), "cholesky");
  EXPECT_FALSE(found.has("pc/auto/given_up"));
}

TEST_P(SaddlePointRules, SplitAFlowWithConvection) {
  expect_choice(context(), staggered_flow(30, {.viscosity = 1, .wind = 4}), "convection", 100);
  for (const int pressure : {0, 2}) {
    expect_choice(context(), collocated_flow(30, pressure),
                  "field " + std::to_string(pressure) + " is a constraint", 60, 3);
  }
}

#if KRAIT_WITH_COMPLEX
TEST_P(SaddlePointRules, DoNotMistakeDampingForConvection) {
  using Scalar = Complex<double>;
  const Triplets a = stokes_in_a_box(30);
  std::vector<Scalar> values;
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    const bool is_viscous = std::max(a.rows[p], a.columns[p]) < a.height - 900;
    values.emplace_back(a.values[p], is_viscous ? 0.3 * a.values[p] : 0);
  }
  CsrMatrix matrix = a.assemble<Scalar>(context());
  matrix.set_values(Triplets::share<Scalar>(context(), values));
  LinearSolver solver(matrix, "-pc_type auto");
  Vector x(matrix.shape().rows, Scalar{1});
  Vector b = solver.make_vector();
  matrix.apply(x, b);
  EXPECT_TRUE(solver.solve(b, x).converged());
  EXPECT_THAT(solver.describe().at("pc/auto/reason"), HasSubstr("viscous flow"));
}
#endif

TEST_P(SaddlePointRules, FactorAPlaneFlowAtOnceUnlessItsTimeStepIsShort) {
  const auto choice = [&](const Triplets& a, int block_size) {
    const Description found = solve_checked(context(), a, "-pc_type auto", block_size).description;
    EXPECT_FALSE(found.has("pc/auto/given_up")) << found.text();
    return found.at("pc/type");
  };
  // Several CPU ranks cannot count the fill, and allow for a price at which a split is cheaper.
  const bool is_fill_in_doubt = context().ranks() > 1 && !on_cuda();
  EXPECT_EQ(choice(collocated_flow(30, 2), 3), is_fill_in_doubt ? "fieldsplit" : "lu");
  EXPECT_EQ(choice(staggered_flow(30, {.viscosity = 1, .resistance = 1e4, .wind = 4}), 1),
            "fieldsplit");
}

TEST_P(SaddlePointRules, TellAPlaneMeshFromOneInSpace) {
  const auto is_plane = [&](const std::vector<int>& sides) {
    const int rows = sides[0] * sides[1] * sides[2];
    Triplets a{.height = rows, .width = rows};
    for (int row = 0; row < rows; ++row) {
      a.add(row, row, 6);
      for (int step = 1; const int side : sides) {
        if (row / step % side > 0) a.add(row, row - step, -1);
        if (row / step % side < side - 1) a.add(row, row + step, -1);
        step *= side;
      }
    }
    const CsrMatrix matrix = a.assemble(context());
    return detail::has_small_separators(detail::state_of(matrix));
  };
  EXPECT_TRUE(is_plane({41, 41, 1}));
  EXPECT_TRUE(is_plane({151, 91, 2}));
  EXPECT_FALSE(is_plane({31, 31, 31}));
}

TEST_P(SaddlePointRules, AugmentABodyThatOnlyMultipliersHold) {
  for (const int side : {30, 90}) expect_choice(context(), tied_membranes(side, 1), "contact", 40);
  expect_choice(context(), tied_membranes(30, -1e3), "contact", 40);
  expect_choice(context(), tied_membranes(30, 1e11), "contact", 80);
}

// With an exact inner solve, the eigenvalues lie within about 1 / gamma of 1 or of -1.
TEST_P(SaddlePointRules, StiffPenaltiesGiveAnExactInnerSolveAlmostTheInverse) {
  CsrMatrix matrix = tied_membranes(12, 1).assemble(context());
  LinearSolver solver(matrix,
                      "-ksp_type fgmres -ksp_gmres_cgs_refinement_type refine_always "
                      "-pc_type fieldsplit -pc_fieldsplit_type augmented "
                      "-pc_fieldsplit_detect_saddle_point -pc_fieldsplit_augmented_gamma 1e4 "
                      "-fieldsplit_0_pc_type lu");
  for (const double stiffness : {1.0, 50.0}) {
    const Triplets a = tied_membranes(12, stiffness);
    matrix.set_values(Triplets::share<double>(context(), a.values));
    EXPECT_LE(solve_checked(solver, a).iterations, 5);
  }
  const Triplets larger = tied_membranes(15, 1);
  EXPECT_THAT(
      [&] {
        solve_checked(context(), larger, "-pc_type fieldsplit -pc_fieldsplit_type augmented", 5);
      },
      testing::ThrowsMessage<Error>(HasSubstr("augmented needs 2 splits, but there are 5")));
}

TEST_P(SaddlePointRules, MatchTheComplementOfOptimalControlOnAnyMeshAndAtAnyCost) {
  for (const int side : {36, 100}) {
    for (const double beta : {1e-2, 1e-6}) {
      expect_choice(context(), controlled_membrane(side, beta, false), "optimal control", 22);
      expect_choice(context(), controlled_membrane(side, beta, true), "optimal control", 22);
    }
  }
  expect_choice(context(), controlled_membrane(40, 1e-4, false, 0.2), "optimal control", 22);
}

// With exact solves, the complement's eigenvalues lie between 1/2 and 1, for new values too.
TEST_P(SaddlePointRules, PearsonAndWathensFactorsGiveTheirBound) {
  const std::string options =
      "-ksp_type fgmres -ksp_gmres_cgs_refinement_type refine_always -pc_type fieldsplit "
      "-pc_fieldsplit_detect_saddle_point -fieldsplit_ksp_type preonly "
      "-fieldsplit_0_pc_type jacobi -fieldsplit_1_pc_type pw -fieldsplit_1_pw_pc_type lu";
  CsrMatrix matrix = controlled_membrane(20, 1, false).assemble(context());
  LinearSolver solver(matrix, options);
  for (const double beta : {1.0, 1e-4, 1e-8}) {
    const Triplets a = controlled_membrane(20, beta, false);
    matrix.set_values(Triplets::share<double>(context(), a.values));
    EXPECT_LE(solve_checked(solver, a).iterations, 16);
  }
  EXPECT_THAT([&] { solve_checked(context(), staggered_flow(12, {.resistance = 1}), options); },
              testing::ThrowsMessage<Error>(HasSubstr("an unknown of its own")));
  EXPECT_THAT([&] { solve_checked(context(), convection_diffusion(5, 0), "-pc_type pw"); },
              testing::ThrowsMessage<Error>(HasSubstr("pw is only for split 1")));
}

TEST_P(SaddlePointRules, FindTheConstraintsAmongGivenFieldsInAnyOrder) {
  const Triplets a = staggered_flow(30, {.viscosity = 1});
  const CsrMatrix matrix = a.assemble(context());
  const RowLayout& layout = matrix.shape().rows;
  std::vector<std::vector<GlobalIndex>> rows(4);
  for (GlobalIndex row = layout.first_row(); row < layout.first_row() + layout.local_size();
       ++row) {
    rows[row < a.height - 900 ? row % 2 : 2].push_back(row);
    if (row < a.height - 900) rows[3].push_back(row);
  }
  const Field u{"u", IndexSet(layout, rows[0])};
  const Field v{"v", IndexSet(layout, rows[1])};
  const Field p{"p", IndexSet(layout, rows[2])};
  const Field flow{"flow", IndexSet(layout, rows[3])};
  for (const std::vector<Field>& fields : {std::vector{u, v, p}, {p, flow}, {flow, p}}) {
    LinearSolver solver(matrix, "-pc_type auto");
    solver.set_fields(fields);
    const Description found = solve_checked(solver, a).description;
    EXPECT_EQ(found.at("pc/type"), "fieldsplit");
    EXPECT_FALSE(found.has("pc/auto/given_up"));
    EXPECT_EQ(found.text().find("fieldsplit_p_") != std::string::npos, fields[0].name == "flow");
  }
}

TEST_P(SaddlePointRules, DirectSolvesCanBeLeftOutButForSmallSystems) {
  const std::string iterative = "-pc_type auto -pc_auto_direct off";
  Triplets waves = convection_diffusion(46, 0);
  for (int i = 0; i < waves.height; ++i) waves.add(i, i, -0.3);
  EXPECT_EQ(solve_checked(context(), waves, "-pc_type auto").description.at("pc/type"), "cholesky");
  const Description found = solve_checked(context(), waves, iterative).description;
  EXPECT_THAT(found.text(), testing::Not(HasSubstr("cholesky")));
  EXPECT_EQ(found.at("pc/auto/reason"), "direct solves are ruled out");
  EXPECT_EQ(
      solve_checked(context(), convection_diffusion(9, 1), iterative).description.at("pc/type"),
      "lu");
  EXPECT_THAT([&] { solve_checked(context(), waves, iterative + " -ksp_type preonly"); },
              testing::ThrowsMessage<Error>(HasSubstr("preonly needs a direct solve")));
}

}  // namespace
}  // namespace krait::test
