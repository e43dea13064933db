// -pc_type ams and ads

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include <krait/krait.h>

#include "support/c_api.hpp"
#include "support/solve.hpp"
#include "support/whitney.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(HiptmairXu);

template <class T>
int checked_iterations(LinearSolver<T>& solver, const Triplets& a, const std::vector<double>& b,
                       double tolerance = 2e-8) {
  Vector<T> x = solver.make_vector();
  const SolveResult result = solver.solve(vector_of<T>(x.layout(), b), x);
  EXPECT_TRUE(result.converged()) << to_string(result.reason);
  EXPECT_LT(a.relative_residual(b, entries_of(x)), tolerance);
  return result.iterations;
}

std::string cg_for(const WhitneySystem& system) {
  return options_for("cg", system.curl.height > 0 ? "ads" : "ams") +
         "-ksp_rtol 1e-8 -ksp_norm_type unpreconditioned -ksp_max_it 200 ";
}

int cg_iterations(const Context& context, const WhitneySystem& system,
                  const std::string& options = "") {
  LinearSolver solver(system.matrix().assemble(context), cg_for(system) + options);
  give_mesh(context, system, solver);
  return checked_iterations(solver, system.matrix(), system.b);
}

/// Jacobi's iterations would double from one mesh to the next.
void expect_iterations_bounded(const Context& context, WhitneyProblem problem, int most) {
  problem.cells = problem.dimensions == 2 ? 16 : 4;
  const int coarse = cg_iterations(context, WhitneySystem(problem));
  problem.cells *= problem.dimensions == 2 ? 3 : 2;
  const int fine = cg_iterations(context, WhitneySystem(problem));
  EXPECT_LE(fine, most);
  EXPECT_LE(fine, 1.5 * coarse);
}

bool is_in_core(const Point& x) {
  return std::abs(x[0] - 0.5) < 0.25 && std::abs(x[1] - 0.5) < 0.25 && x[2] < 0.75 &&
         (x[2] == 0 || x[2] > 0.25);
}

constexpr std::array all_walls{Walls::natural, Walls::identity_rows, Walls::without_unknowns,
                               Walls::without_anything};

TEST_P(HiptmairXu, TakesFewIterationsOnEdgesWithAnyWalls) {
  for (const Walls walls : all_walls) {
    for (const int dimensions : {2, 3}) {
      SCOPED_TRACE(testing::Message() << static_cast<int>(walls) << " in " << dimensions);
      expect_iterations_bounded(context(), {.dimensions = dimensions, .walls = walls}, 25);
    }
  }
}

TEST_P(HiptmairXu, TakesFewIterationsOnFacesWithAnyWalls) {
  for (const Walls walls : all_walls) {
    SCOPED_TRACE(static_cast<int>(walls));
    expect_iterations_bounded(context(), {.has_faces = true, .walls = walls}, 30);
  }
}

TEST_P(HiptmairXu, BearsJumpsAndNeedsNoMassTerm) {
  const auto iron = [](const Point& x) { return is_in_core(x) ? 1e-3 : 1; };
  for (const double in_core : {0.0, 1e3}) {  // where a conductor then floats in the air
    const auto mass = [&](const Point& x) { return is_in_core(x) ? in_core : 0; };
    for (WhitneyProblem problem :
         {WhitneyProblem{.dimensions = 2}, WhitneyProblem{},
          WhitneyProblem{.walls = Walls::natural}, WhitneyProblem{.has_faces = true}}) {
      SCOPED_TRACE(testing::Message() << in_core << ' ' << problem.dimensions << problem.has_faces);
      problem.stiffness = iron;
      problem.mass = mass;
      expect_iterations_bounded(context(), problem, 35);
    }
  }
}

TEST_P(HiptmairXu, IsSymmetricAndPositive) {
  for (const bool has_faces : {false, true}) {
    const WhitneySystem system({.cells = 5, .has_faces = has_faces});
    LinearSolver solver(system.matrix().assemble(context()),
                        options_for("preonly", has_faces ? "ads" : "ams"));
    give_mesh(context(), system, solver);
    Random random(2);
    const RowLayout& rows = solver.shape().rows;
    const Vector u = vector_of(rows, random.reals(system.mass.height));
    const Vector v = vector_of(rows, random.reals(system.mass.height));
    Vector<double> of_u(rows);
    Vector<double> of_v(rows);
    solver.apply(u, of_u);
    solver.apply(v, of_v);
    EXPECT_GT(u.dot(of_u), 0);
    EXPECT_NEAR(v.dot(of_u), u.dot(of_v), 1e-8 * u.dot(of_u));
  }
}

TEST_P(HiptmairXu, TakesAMeshInAnyUnitsAndAnyPlaceInEitherPrecision) {
  for (const bool has_faces : {false, true}) {
    WhitneySystem system({.has_faces = has_faces});
    const int usual = cg_iterations(context(), system);
    for (double& x : system.coordinates) x = 1e-6 * (x + 1e7);
    EXPECT_NEAR(cg_iterations(context(), system), usual, 1);
    EXPECT_LE(cg_iterations(context(), system, "-pc_precision single"), usual + 3);
  }
}

TEST_P(HiptmairXu, SolvesInSinglePrecision) {
  const WhitneySystem system({});
  LinearSolver solver(system.matrix().assemble<float>(context()),
                      cg_for(system) + "-ksp_rtol 1e-5");
  give_mesh(context(), system, solver);
  EXPECT_LE(checked_iterations(solver, system.matrix(), system.b, 2e-5), 15);
}

#if KRAIT_WITH_COMPLEX
/// Solves (K + i M) x = b by -pc_type auto, where K is the stiffness plus `real_mass` times M.
template <class R>
int complex_iterations(const Context& context, WhitneySystem system, double real_mass,
                       double tolerance) {
  using T = Complex<R>;
  system.stiffness = system.matrix(real_mass);
  const auto& [height, width, rows, columns, real] = system.stiffness;
  std::vector<T> values;
  values.reserve(real.size());
  for (std::size_t p = 0; p < real.size(); ++p)
    values.emplace_back(static_cast<R>(real[p]), static_cast<R>(system.mass.values[p]));
  const RowLayout layout(context, height);
  LinearSolver solver(CsrMatrix<T>::from_coo(layout, Triplets::share<int>(context, rows),
                                             Triplets::share<int>(context, columns),
                                             Triplets::share<T>(context, values)),
                      "-pc_type auto -pc_auto_direct off");
  solver.set_tolerances({.relative = tolerance});
  give_mesh(context, system, solver);
  Vector<T> x(layout);
  const int iterations = solver.solve(vector_of<T>(layout, system.b), x).iterations;
  EXPECT_EQ(solver.describe().at("pc/type"), "ams");

  std::vector<double> u;
  std::vector<double> v;
  for (const T& entry : x.read()) {
    u.push_back(entry.real());
    v.push_back(entry.imag());
  }
  u = joined(layout, u);
  v = joined(layout, v);
  std::vector<double> real_side = system.mass.times(v);  // K u = b + M v, and K v = -M u
  std::vector<double> imaginary_residual = system.mass.times(u);
  std::ranges::transform(real_side, system.b, real_side.begin(), std::plus());
  std::ranges::transform(imaginary_residual, system.stiffness.times(v), imaginary_residual.begin(),
                         std::plus());
  const double allowed = 2 * tolerance * norm_of(system.b);
  EXPECT_LT(system.stiffness.relative_residual(real_side, u) * norm_of(real_side), allowed);
  EXPECT_LT(norm_of(imaginary_residual), allowed);
  return iterations;
}

TEST_P(HiptmairXu, SolvesComplexSymmetricSystems) {
  const WhitneySystem system(
      {.cells = 8, .mass = [](const Point& x) { return is_in_core(x) ? 1e4 : 1; }});
  EXPECT_LE(complex_iterations<double>(context(), system, 0, 1e-8), 40);
  EXPECT_LE(complex_iterations<float>(context(), system, 0, 1e-4), 20);
}

TEST_P(HiptmairXu, SolvesForEddyCurrentsInAirThatDoesNotConduct) {
  const WhitneySystem system(
      {.cells = 12, .mass = [](const Point& x) { return is_in_core(x) ? 1e3 : 0; }});
  EXPECT_LE(complex_iterations<double>(context(), system, 0, 1e-8), 30);
}

TEST_P(HiptmairXu, SolvesWavesThatAreAbsorbedWithEitherSign) {
  for (const double loss : {15.0, -15.0}) {  // two wavelengths across, with k^2 = 150
    const WhitneySystem system(
        {.cells = 32, .dimensions = 2, .mass = [=](const Point&) { return loss; }});
    EXPECT_LE(complex_iterations<double>(context(), system, -150 / loss, 1e-8), 150);
  }
}
#endif

TEST_P(HiptmairXu, SolvesRealWavesOnceCgHasFailed) {
  const WhitneySystem system({.cells = 32, .dimensions = 2});
  LinearSolver solver(system.matrix(-30).assemble(context()), "-pc_type auto -ksp_rtol 1e-8");
  give_mesh(context(), system, solver);
  EXPECT_LE(checked_iterations(solver, system.matrix(-30), system.b), 60);
  EXPECT_EQ(solver.describe().at("pc/type"), "ams");
}

TEST_P(HiptmairXu, IsTheFirstChoiceOfAutoAndHasPetscsNames) {
  for (const std::string type : {"ams", "ads"}) {
    const WhitneySystem system({.cells = 7, .has_faces = type == "ads"});
    const int by_name = cg_iterations(context(), system);
    EXPECT_EQ(cg_iterations(context(), system, "-pc_type hypre -pc_hypre_type " + type), by_name);

    LinearSolver solver(system.matrix().assemble(context()), "-pc_type auto -ksp_rtol 1e-8");
    give_mesh(context(), system, solver);
    EXPECT_EQ(checked_iterations(solver, system.matrix(), system.b), by_name);
    const Description description = solver.describe();
    EXPECT_EQ(description.at("ksp/type"), "cg");
    EXPECT_EQ(description.at("pc/type"), type);
    EXPECT_EQ(description.at("pc/elements"), type == "ams" ? "edges" : "faces");
    EXPECT_EQ(description.at("pc/vertices"), "512");
  }
}

TEST_P(HiptmairXu, TakesFacesInAPlaneForEdges) {
  const WhitneySystem system({.cells = 16, .dimensions = 2});
  EXPECT_LE(cg_iterations(context(), system, "-pc_type ads"), 16);
}

TEST_P(HiptmairXu, TakesNewValuesAtEachDepth) {
  for (const bool has_faces : {false, true}) {
    const WhitneySystem system({.cells = 5, .has_faces = has_faces});
    const auto after_update = [&](const std::string& options) {
      CsrMatrix matrix = system.matrix().assemble(context());
      LinearSolver solver(matrix, cg_for(system) + options);
      give_mesh(context(), system, solver);
      solver.set_up();
      Triplets next = system.matrix(3);
      for (double& value : next.values) value *= 8;
      matrix.set_values(Triplets::share<double>(context(), next.values));
      return checked_iterations(solver, next, system.b);
    };
    const int whole = after_update("");
    EXPECT_LE(whole, 20);
    EXPECT_LE(after_update("-ksp_update_depth coarse_values"), whole + 1);
    EXPECT_GT(after_update("-ksp_update_depth smoothers"), whole + 1);
    EXPECT_GT(after_update("-ksp_reuse_preconditioner"), whole + 1);
  }
}

TEST_P(HiptmairXu, FollowsWallsThatMoveAndTakesAnotherMatrix) {
  const WhitneySystem unheld({.walls = Walls::natural});
  const WhitneySystem held({});
  Triplets a = held.matrix();  // in a pattern that has both
  const std::size_t of_held = a.values.size();
  for (std::size_t p = 0; p < unheld.mass.values.size(); ++p)
    a.add(unheld.mass.rows[p], unheld.mass.columns[p], 0);
  CsrMatrix matrix = a.assemble(context());
  LinearSolver solver(matrix, cg_for(held));
  give_mesh(context(), held, solver);
  solver.set_up();

  a.values = unheld.matrix().values;
  a.values.insert(a.values.begin(), of_held, 0);
  matrix.set_values(Triplets::share<double>(context(), a.values));
  EXPECT_NEAR(checked_iterations(solver, a, unheld.b), cg_iterations(context(), unheld), 1);
  solver.set_matrix(held.matrix().assemble(context()));
  EXPECT_EQ(checked_iterations(solver, held.matrix(), held.b), cg_iterations(context(), held));
}

TEST_P(HiptmairXu, SolvesWithTheTranspose) {
  const WhitneySystem system({});
  Triplets a = system.matrix();
  for (std::size_t p = 0; p < a.values.size(); ++p)
    a.values[p] += (a.rows[p] < a.columns[p] ? 1 : 0) * system.mass.values[p];
  LinearSolver solver(a.assemble(context()), "-pc_type ams -ksp_pc_side right -ksp_rtol 1e-8");
  give_mesh(context(), system, solver);
  Vector x = solver.make_vector();
  EXPECT_LE(solver.solve_transpose(vector_of(x.layout(), system.b), x).iterations, 20);
  EXPECT_LT(a.transposed().relative_residual(system.b, entries_of(x)), 2e-8);
}

TEST_P(HiptmairXu, ServesInsideAnotherPreconditionerAndHoldsSolvers) {
  const WhitneySystem system({.cells = 4});
  const int alone = cg_iterations(context(), system);
  EXPECT_EQ(cg_iterations(context(), system, "-pc_type composite -pc_composite_pcs ams"), alone);

  LinearSolver solver(system.matrix().assemble(context()), cg_for(system));
  give_mesh(context(), system, solver);
  solver.sub_solver("ams_smoother").configure("-ksp_max_it 8");
  EXPECT_LT(checked_iterations(solver, system.matrix(), system.b), alone);
  EXPECT_THAT(solver.sub_solver_names(), testing::ElementsAre("ams_nodal", "ams_smoother"));
}

TEST_P(HiptmairXu, ServesOneFieldOfASplit) {
  const WhitneySystem system({.cells = 4});
  const CsrMatrix edges = system.matrix().assemble(context());
  const CsrMatrix other = tridiagonal(9, 0, 2, 0).assemble(context());
  const auto whole = CsrMatrix<double>::from_blocks({{&edges, nullptr}, {nullptr, &other}});
  LinearSolver solver(
      whole, cg_for(system) +
                 "-pc_type fieldsplit -pc_fieldsplit_type additive -fieldsplit_0_pc_type ams");
  give_mesh(context(), system, solver.sub_solver("fieldsplit_0"));
  const Vector b = whole.make_vector(1.0);
  Vector x = whole.make_vector();
  Vector r = whole.make_vector();
  for (const bool transposes : {false, true}) {
    EXPECT_LE((transposes ? solver.solve_transpose(b, x) : solver.solve(b, x)).iterations, 20);
    whole.residual(b, x, r);
    EXPECT_LT(r.norm(), 2e-8 * b.norm());
  }
}

TEST_P(HiptmairXu, GoesWithTheRowsToTheOwnerOfAGpu) {
  if (context().ranks() == 1) GTEST_SKIP() << "this needs several ranks";
  for (const char* groups : {"-comm_group_size 2", "-comm_group_size 64"}) {
    const Context shared(with_device(groups));
    for (const bool has_faces : {false, true}) {
      const WhitneySystem system({.cells = 5, .has_faces = has_faces});
      LinearSolver solver(system.matrix().assemble(shared), cg_for(system));
      give_mesh(shared, system, solver);
      EXPECT_NEAR(checked_iterations(solver, system.matrix(), system.b),
                  cg_iterations(context(), system), 2);
      EXPECT_EQ(solver.describe().at("ksp/handing_ranks"), std::to_string(context().ranks()));
    }
  }
}

TEST_P(HiptmairXu, NamesWhatIsMissing) {
  const WhitneySystem system({.cells = 2, .has_faces = true});
  LinearSolver solver(system.matrix().assemble(context()), "-pc_type ads");
  const auto error = [&] { return error_of([&] { solver.set_up(); }); };
  EXPECT_THAT(error(), HasSubstr("set_discrete_gradient"));
  solver.set_discrete_gradient(system.gradient.assemble(context()));
  EXPECT_THAT(error(), HasSubstr("set_discrete_curl"));
  solver.set_discrete_curl(system.curl.assemble(context()));
  EXPECT_THAT(error(), HasSubstr("set_coordinates"));
  EXPECT_THAT(error_of([&] { solver.set_coordinates(solver.make_vector()); }),
              HasSubstr("blocks of 2 or 3, not 1"));
  EXPECT_THAT(error_of([&] { solver.configure("-ksp_diagonal_scale"); }),
              HasSubstr("can't apply with -pc_type ads"));
  give_mesh(context(), system, solver);
  checked_iterations(solver, system.matrix(), system.b, 1e-3);
}

TEST_P(HiptmairXu, RefusesOperatorsThatDoNotFit) {
  for (const char* options : {"", "-pc_type auto"}) {
    const auto error = [&](bool has_faces, const std::function<void(WhitneySystem&)>& spoil) {
      WhitneySystem system({.cells = 2, .has_faces = has_faces});
      spoil(system);
      return error_of([&] { cg_iterations(context(), system, options); });
    };
    EXPECT_THAT(error(false, [](auto& s) { s.gradient = s.gradient.transposed(); }),
                HasSubstr("the gradient's rows number 27, but the matrix's rows number 98"));
    EXPECT_THAT(error(true, [](auto& s) { ++s.curl.width; }), HasSubstr("the curl's columns"));
    EXPECT_THAT(error(true, [](auto& s) { ++s.curl.height; }), HasSubstr("the curl's rows"));
    EXPECT_THAT(error(false, [](auto& s) { s.coordinates.resize(30); }),
                HasSubstr("the points of the coordinates number 10"));
    EXPECT_THAT(error(false, [](auto& s) { s.coordinates.back() = NAN; }), HasSubstr("finite"));
    EXPECT_THAT(error(false, [](auto& s) { s.gradient.values.back() *= -1; }),
                HasSubstr("row 97 of the discrete gradient"));
    EXPECT_THAT(error(false, [](auto& s) { s.gradient.add(3, 26, 1); }),
                HasSubstr("row 3 of the discrete gradient"));
    EXPECT_THAT(error(true, [](auto& s) { s.curl.values.back() *= -1; }),
                HasSubstr("curl times the gradient is not zero in row 119"));
  }
}

class HiptmairXuInC : public CApiTest {
 protected:
  krait_matrix* assembled(const Triplets& a) {
    const std::vector own_rows = Triplets::share<int>(context(), a.rows);
    const std::vector own_columns = Triplets::share<int>(context(), a.columns);
    const std::vector own_values = Triplets::share<double>(context(), a.values);
    krait_coo coo{};
    coo.rows = RowLayout(context(), a.height).local_size();
    coo.entries = std::ssize(own_values);
    coo.row_indices = own_rows.data();
    coo.column_indices = own_columns.data();
    coo.values = own_values.data();
    krait_matrix* made = nullptr;
    EXPECT_EQ(krait_matrix_from_rectangular_coo(handle, &coo,
                                                RowLayout(context(), a.width).local_size(), &made),
              KRAIT_OK);
    return made;
  }
};

KRAIT_RUN_ON_EACH_BACKEND(HiptmairXuInC);

TEST_P(HiptmairXuInC, TakesTheMeshsOperators) {
  const WhitneySystem system({.cells = 3, .has_faces = true});
  matrix = assembled(system.matrix());
  make_solver(cg_for(system).c_str());
  other = assembled(system.gradient);
  ASSERT_EQ(krait_solver_set_discrete_gradient(solver, other), KRAIT_OK);
  krait_matrix_destroy(other);
  other = assembled(system.curl);
  ASSERT_EQ(krait_solver_set_discrete_curl(solver, other), KRAIT_OK);
  const RowLayout vertices(context(), system.gradient.width);
  const double* own = &system.coordinates.at(3 * vertices.first_row());
  EXPECT_EQ(krait_solver_set_coordinates(solver, 4, vertices.local_size(), own, KRAIT_HOST),
            KRAIT_BAD_INPUT);
  EXPECT_EQ(krait_solver_set_coordinates(solver, 3, vertices.local_size(), nullptr, KRAIT_HOST),
            KRAIT_BAD_INPUT);
  ASSERT_EQ(krait_solver_set_coordinates(solver, 3, vertices.local_size(), own, KRAIT_HOST),
            KRAIT_OK);

  const RowLayout faces(context(), system.curl.height);
  x.resize(faces.local_size());
  ASSERT_EQ(solve({system.b.begin() + faces.first_row(), system.b.end()}), KRAIT_OK);
  EXPECT_EQ(result.iterations, cg_iterations(context(), system));
  EXPECT_LT(system.matrix().relative_residual(system.b, joined(faces, x)), 2e-8);
}

}  // namespace
}  // namespace krait::test
