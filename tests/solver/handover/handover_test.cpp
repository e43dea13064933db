// Ranks that hand their rows to one of them. The reference is the same solve on one rank.

#include <algorithm>
#include <functional>
#include <numeric>

#include <krait/grid.hpp>

#include "backend/buffer.hpp"
#include "backend/rank_group.hpp"
#include "context/start.hpp"
#include "support/backend.hpp"
#include "support/reference.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

struct Solved {
  SolveResult result;
  std::vector<double> x;
};

Solved solve_for(LinearSolver<double>& solver, const std::vector<double>& b) {
  Vector<double> x(solver.shape().rows);
  SolveResult result = solver.solve(vector_of(solver.shape().columns, b), x);
  return {std::move(result), entries_of(x)};
}

class Handover : public GroupTest {
 protected:
  /// Runs `solves` on the shared context and on this rank alone, which must give the same.
  void expect_as_on_one_rank(
      const std::function<std::vector<Solved>(const Context&)>& solves) const {
    const auto alone = detail::Internals::make<Context>(
        detail::start_runtime(std::make_shared<detail::Communicator>(), {}, with_device("")));
    const std::vector<Solved> wanted = solves(alone);
    const std::vector<Solved> got = solves(*shared);
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      SCOPED_TRACE(k);
      EXPECT_TRUE(got[k].result.converged());
      EXPECT_EQ(got[k].result.reason, wanted[k].result.reason);
      EXPECT_EQ(got[k].result.iterations, wanted[k].result.iterations);
      EXPECT_EQ(got[k].result.warning, wanted[k].result.warning);
      EXPECT_NEAR(got[k].result.first_residual_norm, wanted[k].result.first_residual_norm,
                  1e-10 * wanted[k].result.first_residual_norm);
      EXPECT_THAT(got[k].x, near(wanted[k].x, 1e-9 * norm_of(wanted[k].x)));
    }
  }

  /// Whether this rank has left its device alone, or else owns it.
  bool has_spared_its_device() const {
    const detail::Runtime& runtime = detail::state_of(*shared);
    return runtime.group->is_owner() || !on_cuda() || !runtime.device->is_open();
  }
};

KRAIT_RUN_ON_EACH_BACKEND(Handover);

TEST_P(Handover, TakesOneRanksIterationsThroughNewValuesAndPatterns) {
  for (const char* options : {"", "-pc_type sor", "-pc_type gamg", "-pc_type auto", "-pc_type lu",
                              "-ksp_type bcgs -ksp_initial_guess_nonzero -ksp_residual_norm 1"}) {
    SCOPED_TRACE(options);
    expect_as_on_one_rank([&](const Context& on) {
      Triplets a = convection_diffusion(50, 0.3);
      CsrMatrix matrix = a.assemble(on);
      LinearSolver solver(matrix, options);
      std::vector solves{solve_for(solver, sines(a.height))};

      a = convection_diffusion(50, 0.5);
      matrix.set_values(Triplets::share<double>(on, a.values));
      solves.push_back(solve_for(solver, sines(a.height, 2)));

      a.add(0, a.width - 1, 0.25);
      solver.set_matrix(a.assemble(on));
      solves.push_back(solve_for(solver, sines(a.height)));
      EXPECT_LT(a.relative_residual(sines(a.height), solves.back().x), 1e-3);
      return solves;
    });
  }
  EXPECT_TRUE(has_spared_its_device());
}

TEST_P(Handover, PassesOnNullSpacesModesFieldsAndSecondMatrices) {
  expect_as_on_one_rank([](const Context& on) {
    CsrMatrix singular = free_grid(30).assemble(on);
    const std::vector modes{singular.make_vector(1), vector_of(singular.shape().rows, sines(900))};
    singular.set_near_null_space(modes);
    LinearSolver multigrid(singular, "-ksp_type cg -pc_type gamg");
    multigrid.set_null_space(std::span(modes).first(1));

    const Triplets a = convection_diffusion(12, 0.2);
    const CsrMatrix matrix = a.assemble(on);
    LinearSolver split(matrix, "-pc_type fieldsplit");
    split.set_fields({{"third", IndexSet::stride(matrix.shape().rows, 1, 3)}});
    LinearSolver second(matrix);
    second.set_preconditioner_matrix(convection_diffusion(12, 0).assemble(on));
    return std::vector{solve_for(multigrid, sines(900)), solve_for(split, sines(144)),
                       solve_for(second, sines(144))};
  });
  EXPECT_TRUE(has_spared_its_device());
}

TEST_P(Handover, ASecondMatrixKeepsItsOwnBlockSize) {
  expect_as_on_one_rank([](const Context& on) {
    const Triplets a = convection_diffusion(30, 0.1);
    const RowLayout blocks(on, a.height, 3);
    LinearSolver solver(a.assemble(on, RowLayout::from_local_size(on, blocks.local_size())),
                        "-pc_type gamg");
    solver.set_preconditioner_matrix(a.assemble(on, blocks));
    return std::vector{solve_for(solver, sines(a.height))};
  });
}

TEST_P(Handover, RigidBodyModesOpenNoGpu) {
  const RowLayout nodes = RowLayout::from_local_size(*shared, 2, 2);
  std::vector coordinates{3.0, 5.0};
  const std::vector modes = rigid_body_modes(Vector<double>::wrap(nodes, coordinates));
  const View rotation = modes.at(2).read();
  EXPECT_THAT(std::vector(rotation.begin(), rotation.end()), testing::ElementsAre(-5, 3));
  EXPECT_TRUE(has_spared_its_device());
}

TEST_P(Handover, AMatrixOfBlocksHasOneRanksOrderAndFields) {
  const auto iterations = [](const Context& on, const char* options) {
    const CsrMatrix first = convection_diffusion(9, 0.4).assemble(on);
    const CsrMatrix second = tridiagonal(81, -1, 5, -2).assemble(on);
    const CsrMatrix link = tridiagonal(81, 0.1, 0.2, 0).assemble(on);
    const auto whole = CsrMatrix<double>::from_blocks({{&first, &link}, {&link, &second}});
    Vector b = whole.make_vector();
    Vector x = whole.make_vector();
    whole.apply(whole.make_vector(1), b);
    const int taken = LinearSolver(whole, options).solve(b, x).iterations;
    EXPECT_THAT(entries_of(x), near(std::vector(162, 1.0), 1e-6));
    return taken;
  };
  const auto alone = detail::Internals::make<Context>(
      detail::start_runtime(std::make_shared<detail::Communicator>(), {}, with_device("")));
  for (const char* options : {"-ksp_rtol 1e-10", "-ksp_rtol 1e-10 -pc_type fieldsplit"})
    EXPECT_EQ(iterations(*shared, options), iterations(alone, options));
}

TEST_P(Handover, SolvesTransposesLeastSquaresAndManyRightHandSides) {
  expect_as_on_one_rank([](const Context& on) {
    const CsrMatrix matrix = convection_diffusion(10, 0.6).assemble(on);
    const RowLayout& layout = matrix.shape().rows;
    LinearSolver solver(matrix);
    const std::vector b{vector_of(layout, sines(100)), matrix.make_vector(1)};
    std::vector x(2, matrix.make_vector());
    const std::vector results = solver.solve_many(b, x);
    std::vector<Solved> solves{{results[0], entries_of(x[0])}, {results[1], entries_of(x[1])}};
    const SolveResult transposed = solver.solve_transpose(b[0], x[0]);
    solves.push_back({transposed, entries_of(x[0])});
    solver.apply(b[1], x[1]);
    solves.push_back({results[1], entries_of(x[1])});

    Triplets tall = tridiagonal(20, -1, 4, -1);
    tall.height = 25;
    for (int row = 20; row < 25; ++row) tall.add(row, 3 * (row - 20), 1);
    LinearSolver fit(tall.assemble(on), "-ksp_type lsqr -pc_type none");
    solves.push_back(solve_for(fit, sines(25)));
    return solves;
  });
}

TEST_P(Handover, EveryRanksMonitorsAndTestsRun) {
  const Triplets a = tridiagonal(40);
  LinearSolver solver(a.assemble(*shared), "-ksp_type cg -pc_type none");
  const std::vector<double> b = sines(40);
  std::vector<double> norms;
  std::vector<double> recomputed;
  solver.set_monitor([&](int /*iteration*/, double norm) { norms.push_back(norm); });
  solver.set_iterate_monitor([&](int /*iteration*/, const Vector<double>& x) {
    recomputed.push_back(a.relative_residual(b, entries_of(x)) * norm_of(b));
  });
  solver.set_convergence_test([&](int iteration, double /*norm*/) {
    EXPECT_EQ(solver.describe().at("ksp/type"), "cg");
    return iteration == 3 ? std::optional(LinearReason::diverged_breakdown) : std::nullopt;
  });
  const SolveResult result = solve_for(solver, b).result;
  EXPECT_EQ(result.reason, LinearReason::diverged_breakdown);
  EXPECT_EQ(norms.size(), 4);
  EXPECT_THAT(norms, near(recomputed, 1e-12));
}

TEST_P(Handover, OneRankAloneMayHaveMonitors) {
  LinearSolver solver(tridiagonal(40).assemble(*shared), "-ksp_type cg -pc_type none");
  for (const int watcher : {0, shared->ranks() - 1}) {
    int norms = 0;
    int iterates = 0;
    solver.set_monitor({});
    solver.set_iterate_monitor({});
    if (shared->rank() == watcher) {
      solver.set_monitor([&](int /*iteration*/, double /*norm*/) { ++norms; });
      solver.set_iterate_monitor([&](int /*iteration*/, const auto& /*x*/) { ++iterates; });
    }
    const int iterations = solve_for(solver, sines(40)).result.iterations;
    EXPECT_EQ(norms, shared->rank() == watcher ? iterations + 1 : 0);
    EXPECT_EQ(iterates, norms);
  }
}

TEST_P(Handover, OneRankAloneMayDescribeNewtonsMethod) {
  const Triplets a = tridiagonal(40);
  const CsrMatrix matrix = a.assemble(*shared);
  NonlinearSolver<double> newton(
      a.assemble(*shared), [&](const auto& x, auto& f) { matrix.apply(x, f); },
      [](const auto& /*x*/, auto& /*jacobian*/) {}, "-pc_type auto");
  Vector x = matrix.make_vector(1);
  newton.solve(x);
  newton.linear_solver().set_tolerances({.max_iterations = 77});
  if (shared->rank() + 1 < shared->ranks()) return;
  EXPECT_THAT(newton.description(),
              testing::AllOf(HasSubstr("hand their rows over"), HasSubstr("iterations=77"),
                             testing::Not(HasSubstr("not seen the matrix"))));
}

TEST_P(Handover, AssemblyOnTheHostRefusesWhatAssemblyOnTheDeviceDoes) {
  CsrMatrix matrix = tridiagonal(12).assemble(*shared);
  {
    const View own = matrix.read_values();
    EXPECT_THAT(error_of([&] { matrix.set_values({own.data(), own.size()}); }),
                HasSubstr("end that view first"));
  }
  if (!on_cuda()) return;
  const RowLayout layout = RowLayout::from_local_size(*shared, 1);
  const std::vector row{shared->rank()};
  const detail::Buffer<double> value(detail::device_of(layout), std::vector{1.0});
  EXPECT_THAT(error_of([&] {
                CsrMatrix<double>::from_coo(layout, row, row, {value.data(), value.size()});
              }),
              HasSubstr("pass Memory::device"));
}

TEST_P(Handover, ErrorsReachEveryRankAndLeaveTheSolverUsable) {
  Triplets a = tridiagonal(30);
  CsrMatrix matrix = a.assemble(*shared);
  EXPECT_THAT(error_of([&] { const LinearSolver refused(matrix, "-pc_type nonsense"); }),
              HasSubstr("nonsense"));
  LinearSolver solver(matrix, "-pc_type sor -ksp_error_if_not_converged");
  EXPECT_THAT(error_of([&] { solver.configure("-ksp_rtol 7"); }), HasSubstr("-ksp_rtol"));

  Triplets hollow = a;
  for (std::size_t p = 0; p < a.values.size(); ++p) {
    if (a.rows[p] == 28 && a.columns[p] == 28) hollow.values[p] = 0;
  }
  matrix.set_values(Triplets::share<double>(*shared, hollow.values));
  EXPECT_THAT(error_of([&] { solve_for(solver, sines(30)); }), HasSubstr("row 28"));
  matrix.set_values(Triplets::share<double>(*shared, a.values));

  std::vector<double> b(matrix.shape().rows.local_size(), 1);
  std::vector<double> x(b.size() + (shared->rank() == 1 ? 1 : 0));
  EXPECT_THAT(error_of([&] { solver.solve(b, x); }), HasSubstr("entries was given"));
  x.resize(b.size());
  solver.set_monitor([&](int /*iteration*/, double /*norm*/) { solver.solve(b, x); });
  EXPECT_THAT(error_of([&] { solver.solve(b, x); }), HasSubstr("during its own solve"));
  solver.set_monitor({});

  solver.set_tolerances({.max_iterations = 2});
  EXPECT_THAT(error_of([&] { solver.solve(b, x); }), HasSubstr("DIVERGED_ITS"));
  EXPECT_GT(norm_of(x), 0);  // the last iterate
  solver.set_tolerances({.relative = 1e-10});
  EXPECT_LT(a.relative_residual(sines(30), solve_for(solver, sines(30)).x), 1e-8);
}

TEST_P(Handover, AllRanksKnowWhichOptionsTheOwnerHasRead) {
  LinearSolver solver(tridiagonal(600).assemble(*shared),
                      "-pc_type gamg -mg_levels_ksp_max_it 1 -ksp_rtl 1");
  solver.set_up();
  EXPECT_THAT(shared->options().unused(), testing::ElementsAre("-ksp_rtl"));
}

TEST_P(Handover, TheOwnersLackOfMemoryReachesEveryRank) {
  const Triplets a = convection_diffusion(30, 0.1);
  const CsrMatrix matrix = a.assemble(*shared);
  std::vector<double> b(matrix.shape().rows.local_size(), 1);
  std::vector<double> x(b.size());
  detail::Device& device = *detail::state_of(*shared).device;
  std::string error = "out of";
  for (std::size_t room = 1000; error.find("out of") != std::string::npos; room += room / 2) {
    if (shared->rank() == 0) device.most_bytes = device.used_bytes(Memory::device) + room;
    error = error_of([&] { LinearSolver(matrix, "-ksp_rtol 1e-10").solve(b, x); });
    EXPECT_EQ(error, from_first_rank(context(), error));
    EXPECT_TRUE(room > 1000 || error != "nothing was thrown");
  }
  EXPECT_EQ(error, "nothing was thrown");
  EXPECT_LT(a.relative_residual(std::vector(900, 1.0), joined(matrix.shape().rows, x)), 1e-8);
}

TEST_P(Handover, EachRankTakesItsRowsBackForTheProgramsOwnCode) {
  const Triplets a = free_chain(60);
  const CsrMatrix matrix = a.assemble(*shared);
  const std::vector<double> b = a.times(sines(60));
  const auto ranks_that_solve = [&](LinearSolver<double>& solver) {
    EXPECT_LT(a.relative_residual(b, solve_for(solver, b).x), 1e-7);
    return std::stoi(solver.describe().at("ksp/ranks"));
  };
  const auto make = [&](const char* options) {
    LinearSolver solver(matrix, options);
    solver.set_null_space(std::vector{matrix.make_vector(1)});
    solver.set_tolerances({.relative = 1e-10});
    EXPECT_EQ(ranks_that_solve(solver), 1);
    EXPECT_EQ(solver.describe().at("ksp/handing_ranks"), std::to_string(shared->ranks()));
    return solver;
  };

  LinearSolver with_shell = make("-pc_type jacobi -ksp_gmres_restart 60");
  with_shell.set_preconditioner(make_operator<double>(
      matrix.shape(), [](const Vector<double>& from, Vector<double>& to) { to = from; }));
  EXPECT_EQ(ranks_that_solve(with_shell), shared->ranks());

  LinearSolver with_blocks = make("-pc_type bjacobi -sub_pc_type sor -ksp_gmres_restart 60");
  EXPECT_EQ(with_blocks.sub_solver("sub").shape().rows.size(), matrix.shape().rows.local_size());
  EXPECT_EQ(ranks_that_solve(with_blocks), shared->ranks());
}

TEST_P(Handover, NoticesValuesThatChangeInAViewOrInAWrappedArray) {
  const RowLayout layout = RowLayout::from_local_size(*shared, 2);
  const int first = 2 * shared->rank();
  const std::vector offsets{0, 1, 2};
  const std::vector columns{first, first + 1};
  std::vector values{2.0, 4.0};
  auto matrix = CsrMatrix<double>::wrap(layout, offsets, columns, values);
  LinearSolver solver(matrix);
  const std::vector b{8.0, 8.0};
  std::vector x{0.0, 0.0};
  const bool is_last = shared->rank() + 1 == shared->ranks();
  solver.solve(b, x);
  EXPECT_THAT(x, near({4, 2}, 1e-12));
  if (is_last) values[1] = 1;
  solver.solve(b, x);
  EXPECT_THAT(x, near({4, is_last ? 8.0 : 2.0}, 1e-12));
  if (is_last) matrix.update_values()[0] = 16;
  solver.solve(b, x);
  EXPECT_NEAR(x[0], is_last ? 0.5 : 4, 1e-12);
  EXPECT_TRUE(has_spared_its_device());
}

// On the smallest grids, some ranks and some groups have no points.
TEST_P(Handover, SeveralGroupsSolveOnGridsOfAnySize) {
  const Context pairs(with_device("-comm_group_size 2"));
  Random random(29);
  for (const std::vector<int>& size :
       {std::vector{2}, {7}, {2, 2}, {2, 3}, {3, 2}, {4, 4}, {5, 6}, {2, 2, 2}, {3, 4, 2}}) {
    const RowLayout layout = Grid(pairs, size, 2).layout();
    const Triplets a = random_dominant_matrix(random, static_cast<int>(layout.size()), 3);
    LinearSolver solver(a.assemble(pairs, layout), "-ksp_rtol 1e-10");
    const std::vector<double> b = random.reals(a.height);
    EXPECT_LT(a.relative_residual(b, solve_for(solver, b).x), 1e-8) << testing::PrintToString(size);
  }
}

// GPUs go to a node's ranks in turn, so a group's ranks need not be neighbours.
TEST_P(Handover, RandomSystemsAreSolvedByGroupsOfAnyRanks) {
  detail::Runtime& runtime = detail::state_of(*shared);
  runtime.group = detail::make_group(*runtime.communicator, shared->rank() % 2);
  runtime.group->on_owner([&] { runtime.group->open(runtime.device); });
  Random random(28);
  for (int round = 0; round < 20; ++round) {
    std::vector<int> sizes(shared->ranks());
    for (int& size : sizes) size = random.below(3) * random.below(40);
    ++sizes.back();
    const Triplets a = random_dominant_matrix(random, std::reduce(sizes.begin(), sizes.end()), 6);
    const RowLayout layout = RowLayout::from_local_size(*shared, sizes[shared->rank()]);
    LinearSolver solver(a.assemble(*shared, layout), "-ksp_rtol 1e-10");
    const std::vector<double> b = random.reals(a.height);
    EXPECT_LT(a.relative_residual(b, solve_for(solver, b).x), 1e-8);
    EXPECT_EQ(solver.describe().at("ksp/ranks"), "2");
  }

  const int last = (4 * shared->ranks()) - 1;
  Triplets hollow = tridiagonal(last + 1);
  hollow.add(last, last, -2);
  LinearSolver refusing(hollow.assemble(*shared), "-pc_type sor");
  EXPECT_THAT(error_of([&] { refusing.set_up(); }), HasSubstr("row " + std::to_string(last)));
}

}  // namespace
}  // namespace krait::test
