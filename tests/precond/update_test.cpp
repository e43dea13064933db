// The depths to which preconditioners take in new values, and new patterns.

#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <krait/grid.hpp>

#include "solver/krylov_solver.hpp"
#include "support/applications.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using detail::Update;
using testing::HasSubstr;
using Reals = std::vector<double>;
using Names = std::vector<std::string>;

KRAIT_ON_EACH_BACKEND(Depths);

constexpr int side = 24;
constexpr auto all_depths = {Update::keep, Update::smoothers, Update::coarse_values, Update::set_up,
                             Update::afresh};

/// Diffusion whose coefficient drifts with `time`. The upper half of the mesh has slid by `slip`,
/// and a few scattered couplings are stronger by the factor `contrast`.
Triplets diffusion(double time, int slip = 0, double contrast = 1) {
  Triplets a{.height = side * side, .width = side * side};
  const auto connect = [&](int i, int j) {
    const double weight = std::exp(0.2 * time) * (1.5 + std::sin((0.1 * (i % side)) + time)) *
                          ((i + j) % 83 == 0 ? contrast : 1);
    for (const auto& [row, other] : {std::pair(i, j), std::pair(j, i)}) {
      a.add(row, row, weight);
      a.add(row, other, -weight);
    }
  };
  for (int i = 0; i < a.height; ++i) {
    const int line = i / side;
    if (i % side > 0) connect(i, i - 1);
    if (line > 0) connect(i, ((line - 1) * side) + ((i + (line == side / 2 ? slip : 0)) % side));
    if (line == 0) a.add(i, i, 1);
  }
  return a;
}

Triplets scaled(Triplets a, double factor) {
  for (double& value : a.values) value *= factor;
  return a;
}

/// A solver and its matrix, over the steps of a simulation.
class Simulation {
 public:
  Simulation(const Context& context, const Triplets& first, const std::string& options)
      : context_(&context),
        options_(options),
        a_(first),
        matrix_(first.assemble(context)),
        solver_(matrix_, "-ksp_type fgmres -ksp_rtol 1e-8 " + options) {
    solver_.set_up();
  }

  LinearSolver<double>& solver() { return solver_; }
  const CsrMatrix<double>& matrix() const { return matrix_; }

  void set_values(const Triplets& a) {
    a_ = a;
    matrix_.set_values(Triplets::share<double>(*context_, a.values));
  }

  void set_matrix(const Triplets& a) {
    a_ = a;
    matrix_ = a.assemble(*context_);
    solver_.set_matrix(matrix_);
  }

  void update(Update depth) { detail::state_of(solver_).set_up({.depth = depth}); }

  /// Recomputes the residual, and returns the iterations.
  int solve(Update depth) {
    const Reals b = a_.times(sines(a_.width));
    Vector x = matrix_.make_vector();
    const SolveResult result =
        detail::state_of(solver_).solve(vector_of(x.layout(), b), x, {.depth = depth});
    EXPECT_TRUE(result.converged()) << options_;
    EXPECT_LT(a_.relative_residual(b, entries_of(x)), 2e-8) << options_;
    return result.iterations;
  }

  /// B b, if the method is preonly.
  Reals precondition(const Reals& b, Update depth) {
    Vector x = matrix_.make_vector();
    detail::state_of(solver_).set_up_to_apply(depth);
    detail::state_of(solver_).apply(vector_of(x.layout(), b), x, true);
    return entries_of(x);
  }

 private:
  const Context* context_;
  std::string options_;
  Triplets a_;
  CsrMatrix<double> matrix_;
  LinearSolver<double> solver_;
};

/// The events of some work, in a context that collects a profile.
std::map<std::string, int> events_of(const Context& logged, const std::function<void()>& work) {
  detail::Profiler& profiler = detail::device_of(RowLayout(logged, 1)).profiler();
  detail::StageProfile before = profiler.so_far().front();
  work();
  const detail::StageProfile after = profiler.so_far().front();
  std::map<std::string, int> counts;
  for (const auto& [name, event] : after.events)
    counts[name] = static_cast<int>(event.totals.count - before.events[name].totals.count);
  return counts;
}

Names multigrids() {
  return {"-pc_type gamg -pc_gamg_coarse_eq_limit 30",
          "-pc_type gamg -pc_gamg_type classical -pc_gamg_coarse_eq_limit 30",
          "-pc_type hypre -pc_hypre_boomeramg_agg_nl 1",
          "-pc_type air",
          "-pc_type gamg -pc_precision single",
          "-pc_type air -pc_precision single"};
}

/// Multigrid, alone and inside each preconditioner that holds others.
Names with_multigrid() {
  const std::string split =
      "-pc_type fieldsplit -pc_fieldsplit_block_size 2 -fieldsplit_ksp_type preonly "
      "-fieldsplit_pc_type gamg -fieldsplit_pc_gamg_coarse_eq_limit 30 -pc_fieldsplit_type ";
  Names all = multigrids();
  all.insert(all.end(),
             {"-pc_type bjacobi -sub_pc_type hypre -sub_pc_hypre_boomeramg_max_coarse_size 30",
              "-pc_type redundant -redundant_pc_type gamg",
              "-pc_type composite -pc_composite_type multiplicative -pc_composite_pcs gamg,jacobi",
              "-pc_type ksp -ksp_pc_type gamg -ksp_ksp_max_it 2", split + "additive",
              split + "symmetric_multiplicative",
              split + "schur -pc_fieldsplit_schur_precondition selfp"});
  return all;
}

Names all_preconditioners() {
  Names all = with_multigrid();
  all.insert(all.end(),
             {"-pc_type asm -sub_pc_type gamg", "-pc_type gamg -pc_mg_levels 1",
              "-pc_type gamg -ksp_diagonal_scale", "-pc_type ilu -pc_factor_levels 1",
              "-pc_type icc -pc_factor_drop_tolerance 1e-2 -pc_factor_mat_ordering_type rcm",
              "-pc_type ilu -pc_factor_nonzeros_along_diagonal -pc_precision single", "-pc_type lu",
              "-pc_type lu -pc_precision single"});
  return all;
}

TEST_P(Depths, EachSolvesASequence) {
  for (const std::string& options : all_preconditioners()) {
    Simulation run(context(), diffusion(0), options);
    double time = 0;
    for (const Update depth : all_depths) {
      const Triplets a = diffusion(time += 0.1);
      run.set_values(a);
      const int iterations = run.solve(depth);
      if (depth < Update::coarse_values) continue;
      const int fresh = Simulation(context(), a, options).solve(Update::set_up);
      EXPECT_LE(iterations, depth == Update::afresh ? fresh : fresh + 2 + (fresh / 4)) << options;
      EXPECT_GE(iterations, depth == Update::afresh ? fresh : 1) << options;
    }
  }
}

// No transfer, fill or matching depends on the matrix's scale.
TEST_P(Depths, CoarseValuesMatchASetUpForAScaledMatrix) {
  const Triplets a = diffusion(0);
  for (const std::string& options : all_preconditioners()) {
    Simulation run(context(), a, options);
    const int first = run.solve(Update::set_up);
    for (const double factor : {64.0, 0.25}) {
      run.set_values(scaled(a, factor));
      run.update(Update::smoothers);
      EXPECT_EQ(run.solve(Update::coarse_values), first) << options;
    }
  }
}

// Without smoothing B is P inverse(C) R, and B A B = B only if C is R A P.
TEST_P(Depths, CoarseValuesAreTheGalerkinProductOfTheNewMatrix) {
  for (const std::string kind :
       {"gamg -pc_gamg_coarse_eq_limit 30", "hypre -pc_hypre_boomeramg_max_coarse_size 30",
        "hypre -pc_hypre_boomeramg_agg_nl 1",
        "air -pc_air_a_drop 0 -pc_air_smooth_type mg_levels"}) {
    Simulation run(context(), diffusion(0),
                   "-ksp_type preonly -mg_levels_ksp_type richardson "
                   "-mg_levels_ksp_richardson_scale 1e-20 -pc_type " +
                       kind);
    for (const int step : {1, 2, 3, 4}) {
      const Triplets a = diffusion(step, step < 3 ? 0 : 5);
      step == 3 ? run.set_matrix(a) : run.set_values(a);
      const Reals x = run.precondition(sines(a.width), Update::coarse_values);
      EXPECT_GT(norm_of(x), 0.01) << kind;
      // Air leaves out the entries that were zero when it found its pattern.
      const double slack = kind.starts_with("air") && step != 3 ? 1e-3 : 1e-10;
      EXPECT_THAT(run.precondition(a.times(x), Update::coarse_values), near(x, slack)) << kind;
    }
  }
}

// Under kept transfers a stiff coupling ties several coarse unknowns together, which raises the
// coarse eigenvalues. A smoother that aimed at the old ones would make the cycle indefinite.
TEST_P(Depths, CoarseSmoothersFollowTheSpectrumOfTheCoarseValues) {
  Simulation run(context(), diffusion(0),
                 "-ksp_type cg -ksp_norm_type unpreconditioned -pc_type gamg "
                 "-pc_gamg_coarse_eq_limit 20");
  run.solve(Update::set_up);
  run.set_values(diffusion(0, 0, 1000));
  run.solve(Update::coarse_values);
}

TEST_P(Depths, EachLeavesOutTheWorkOfTheDeeperOnes) {
  for (const std::string& options : with_multigrid()) {
    const Context logged(with_device("-log_collect"));
    Simulation run(logged, diffusion(0), options);
    double time = 0;
    const auto next = [&](Update depth) {
      run.set_values(diffusion(time += 0.1));
      return events_of(logged, [&] { run.update(depth); });
    };
    EXPECT_EQ(next(Update::keep)["MatPtAP"], 0) << options;
    auto events = next(Update::smoothers);
    EXPECT_EQ(events["MatPtAP"] + events["MatCoarsen"] + events["MatMatMultSym"], 0) << options;

    next(Update::coarse_values);
    events = next(Update::coarse_values);
    EXPECT_GT(events["MatPtAP"], 0) << options;
    for (const char* name : {"MatMatMultSym", "MatCoarsen", "MatTranspose", "PCGAMGProl",
                             "PCGAMGOptProl", "PCGAMGCheckG", "PCAIRRestrict"})
      EXPECT_EQ(events[name], 0) << options << ' ' << name;

    EXPECT_GT(next(Update::afresh)["MatCoarsen"], 0) << options;
    if (logged.ranks() > 1) continue;  // a level that is gathered needs other plans
    EXPECT_EQ(next(Update::coarse_values)["MatMatMultSym"], 0) << options;
  }
}

TEST_P(Depths, ShallowUpdatesOfFactorsKeepTheirAnalysis) {
  for (const auto& [options, analysis] : std::map<std::string, std::string>{
           {"-pc_type ilu -pc_factor_drop_tolerance 1e-2", "MatILUFactorSym"},
           {"-pc_type asm -sub_pc_factor_nonzeros_along_diagonal", "MatGetMatching"}}) {
    const Context logged(with_device("-log_collect"));
    Simulation run(logged, diffusion(0), options);
    run.set_values(diffusion(0.1));
    auto events = events_of(logged, [&] { run.solve(Update::smoothers); });
    EXPECT_EQ(events[analysis], 0) << options;
    EXPECT_EQ(events["MatLUFactorNum"], 1) << options;
    EXPECT_EQ(events_of(logged, [&] { run.solve(Update::set_up); })[analysis], 1) << options;
  }
}

TEST_P(Depths, ANestedSolverThatTheProgramHoldsGoesNoDeeper) {
  const Context logged(with_device("-log_collect"));
  Simulation run(logged, diffusion(0), "-pc_type ksp -ksp_pc_type hypre");
  run.solver().sub_solver("ksp").set_tolerances({.relative = 0.1});
  for (const Update depth : {Update::keep, Update::smoothers, Update::coarse_values}) {
    run.set_values(diffusion(0.1));
    auto events = events_of(logged, [&] { run.solve(depth); });
    EXPECT_EQ(events["MatCoarsen"], 0);
    EXPECT_EQ(events["MatPtAP"] > 0, depth == Update::coarse_values);
  }
}

TEST_P(Depths, AHierarchyThatIsKeptInSinglePrecisionFollowsTheFinestMatrix) {
  for (const Update depth : {Update::keep, Update::smoothers}) {
    const auto iterations = [&](const std::string& precision) {
      Simulation run(context(), diffusion(0), "-pc_type gamg -pc_precision " + precision);
      run.set_values(diffusion(1));
      return run.solve(depth);
    };
    EXPECT_NEAR(iterations("single"), iterations("double"), 1);
  }
}

TEST_P(Depths, TheCommutatorKeepsItsHierarchyAndTheNullSpace) {
  const Context logged(with_device("-log_collect"));
  const Triplets a = stokes_in_a_box(20);
  Simulation run(logged, a,
                 "-pc_type fieldsplit -pc_fieldsplit_detect_saddle_point -fieldsplit_ksp_type "
                 "preonly -fieldsplit_0_pc_type gamg -fieldsplit_1_pc_type lsc "
                 "-fieldsplit_1_lsc_pc_type hypre");
  Reals pressures(a.height);
  std::fill(pressures.end() - 400, pressures.end(), 1);
  const Vector constant = vector_of(run.matrix().shape().rows, pressures);
  run.solver().set_null_space({&constant, 1});
  run.set_values(a);
  const int first = run.solve(Update::set_up);
  auto events = events_of(logged, [&] {
    run.set_values(scaled(a, 4));
    EXPECT_EQ(run.solve(Update::coarse_values), first);
    run.set_matrix(scaled(a, 16));
    EXPECT_EQ(run.solve(Update::coarse_values), first);
  });
  EXPECT_EQ(events["MatCoarsen"], 0);
}

TEST_P(Depths, GeometricMultigridHasThemToo) {
  const Context logged(with_device("-log_collect"));
  const RowLayout layout = Grid(logged, {side * side}, 1).layout();
  const Triplets chain = tridiagonal(side * side);
  CsrMatrix matrix = chain.assemble(logged, layout);
  LinearSolver solver(matrix, "-ksp_type fgmres -ksp_rtol 1e-8 -pc_type mg");
  const Vector b = vector_of(layout, sines(side * side));
  Vector x = matrix.make_vector();
  const int first = solver.solve(b, x).iterations;
  const Triplets a = scaled(chain, 4);
  matrix.set_values(Triplets::share<double>(logged, a.values));
  for (const Update depth : {Update::smoothers, Update::coarse_values}) {
    int iterations = 0;
    auto events = events_of(logged, [&] {
      iterations = detail::state_of(solver).solve(b, x, {.depth = depth}).iterations;
    });
    EXPECT_LT(a.relative_residual(entries_of(b), entries_of(x)), 2e-8);
    EXPECT_EQ(events["MatPtAP"] > 0, depth == Update::coarse_values);
    EXPECT_EQ(events["MatMatMultSym"], 0);
    EXPECT_EQ(iterations == first, depth == Update::coarse_values);
  }
}

TEST_P(Depths, AFailedUpdateIsFollowedByAWholeSetUp) {
  Triplets broken = diffusion(0);
  for (std::size_t p = 0; p < broken.values.size(); ++p) {
    if (broken.rows[p] == 7 && broken.columns[p] == 7) broken.values[p] = 0;
  }
  for (const std::string precision : {"double", "single"}) {
    for (const Update depth : all_depths) {
      Simulation run(context(), diffusion(0),
                     "-pc_type hypre -mg_levels_pc_type sor -pc_precision " + precision);
      const int first = run.solve(Update::set_up);
      run.set_values(broken);
      EXPECT_THAT(error_of([&] { run.update(depth); }), HasSubstr("zero on the diagonal in row 7"));
      run.set_values(diffusion(0));
      EXPECT_EQ(run.solve(depth), first);
    }
  }
}

TEST_P(Depths, AMatchingThatNoLongerSuitsIsFoundAgain) {
  if (context().ranks() > 1) GTEST_SKIP() << "A matching stays within a rank";
  const auto with = [](double diagonal, double other) {
    return Triplets{2, 2, {0, 0, 1, 1}, {0, 1, 0, 1}, {diagonal, other, other, diagonal}};
  };
  Simulation run(context(), with(1, 0), "-pc_type ilu -pc_factor_nonzeros_along_diagonal");
  run.set_values(with(0, 1));
  EXPECT_EQ(run.solve(Update::smoothers), 1);
}

TEST_P(Depths, RowsThatHaveChangedSignAreSeenByADeeperUpdate) {
  const auto with_fixed_row = [](double diagonal) {
    return side_by_side({diffusion(0), dense({{diagonal}})});
  };
  Simulation run(context(), with_fixed_row(1), "-ksp_type cg -pc_type gamg");
  run.set_values(with_fixed_row(-1));
  run.update(Update::smoothers);
  EXPECT_THAT(run.solver().description(), HasSubstr("rows that fix a value are negated"));
}

TEST_P(Depths, DeeperUpdatesCountMoreWork) {
  const detail::Device& device = detail::device_of(RowLayout(context(), 1));
  for (const std::string& options : multigrids()) {
    Simulation run(context(), diffusion(0), options);
    double last = 0;
    for (const Update depth : {Update::smoothers, Update::coarse_values, Update::afresh}) {
      run.set_values(diffusion(0.1));
      const double before = device.work;
      run.update(depth);
      EXPECT_GT(device.work - before, last) << options;
      last = device.work - before;
    }
  }
}

// Another matrix

TEST_P(Depths, EachTakesAnotherPatternAndLetsGoOfTheOldMatrix) {
  Names all = all_preconditioners();
  all.insert(all.end(), {"-pc_type auto", "-pc_type ksp -ksp_pc_type auto",
                         "-ksp_type bicg -ksp_norm_type unpreconditioned -pc_type gamg"});
  for (const std::string& options : all) {
    Simulation run(context(), diffusion(0), options);
    int slip = 0;
    for (const Update depth : all_depths) {
      const std::weak_ptr old = detail::state_of(run.matrix()).shared_pattern();
      const Triplets a = diffusion(0, ++slip);
      run.set_matrix(a);
      EXPECT_TRUE(old.expired()) << options;
      const int iterations = run.solve(depth);
      if (depth < Update::set_up) continue;
      EXPECT_EQ(iterations, Simulation(context(), a, options).solve(Update::set_up)) << options;
    }
  }
}

TEST_P(Depths, MultigridKeepsItsTransfersAtASlidingInterface) {
  for (const std::string& options : with_multigrid()) {
    const Context logged(with_device("-log_collect"));
    Simulation run(logged, diffusion(0), options);
    const int first = run.solve(Update::set_up);
    run.set_matrix(diffusion(0, 2));
    auto events = events_of(logged, [&] { run.solve(Update::smoothers); });
    EXPECT_EQ(events["MatCoarsen"] + events["MatPtAP"], 0) << options;
    events = events_of(logged, [&] { EXPECT_LE(run.solve(Update::coarse_values), 2 * first); });
    EXPECT_EQ(events["MatCoarsen"] + events["PCGAMGProl"] + events["PCGAMGOptProl"], 0) << options;
    EXPECT_GT(events["MatPtAP"], 0) << options;
    EXPECT_GT(events_of(logged, [&] { run.solve(Update::set_up); })["MatCoarsen"], 0) << options;
  }
}

TEST_P(Depths, AnotherMatrixLeavesTheSettingsAndTheChoice) {
  Simulation nested(context(), diffusion(0), "-pc_type asm");
  nested.solver().sub_solver("sub").configure("-pc_type sor");
  nested.set_matrix(diffusion(0, 1));
  EXPECT_THAT(nested.solver().description(), HasSubstr("type: sor"));

  Simulation chosen(context(), convection_diffusion(side, 1), "-pc_type auto");
  const std::string type = chosen.solver().describe().at("pc/type");
  EXPECT_NE(description_of(context(), diffusion(0), "-pc_type auto").at("pc/type"), type);
  chosen.set_matrix(diffusion(0, 1));
  chosen.set_matrix(diffusion(0));
  chosen.solve(Update::coarse_values);
  EXPECT_EQ(chosen.solver().describe().at("pc/type"), type);
}

TEST_P(Depths, AMatrixThatDoesNotFitIsRefused) {
  Simulation run(context(), diffusion(0), "-pc_type ksp -ksp_pc_type gamg");
  EXPECT_THAT(error_of([&] { run.solver().set_matrix(tridiagonal(5).assemble(context())); }),
              HasSubstr("the new matrix"));
  EXPECT_THAT(error_of([&] { run.solver().sub_solver("ksp").set_matrix(run.matrix()); }),
              HasSubstr("inside a preconditioner"));
  run.solve(Update::set_up);
}

}  // namespace
}  // namespace krait::test
