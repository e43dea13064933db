// examples/ex19 against what PETSc 3.25's ex19 gives.

#include <string>

#include <fmt/core.h>

#include "support/backend.hpp"
#include "support/cavity.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Cavity);

TEST_P(Cavity, GivesPetscsAnswers) {
  for (const CavityReference& petsc : cavity_references()) {
    expect_petscs_answer(built("examples/ex19 ") + with_device(""), petsc);
  }
}

TEST_P(Cavity, GivesPetscsAnswerByMultigrid) {
  for (const char* options :
       {"", "-pc_mg_galerkin -snes_jacobian ad", "-snes_mf_operator -snes_lag_jacobian 3",
        "-snes_ksp_ew -snes_lag_preconditioner 2", "-snes_lag_preconditioner -2 -ksp_max_it 60"}) {
    expect_petscs_answer(built("examples/ex19 ") + with_device(options) + ' ',
                         multigrid_reference());
  }
}

TEST_P(Cavity, TakesFewMultigridIterationsOnAnyGrid) {
  for (const char* options :
       {"-da_grid_x 100 -da_grid_y 100", "-da_grid_x 53 -da_grid_y 77 -pc_mg_cycle_type w",
        "-da_grid_x 400", "-da_refine 4 -mg_levels_pc_type pbjacobi",
        "-da_refine 4 -mg_levels_pc_type sor -mg_levels_pc_sor_ordering_type multicolor"}) {
    const Outcome run = run_command(built("examples/ex19 -pc_type mg -ksp_converged_reason ") +
                                    with_device(options));
    EXPECT_EQ(run.status, 0) << options;
    EXPECT_EQ(run.err, "");
    EXPECT_THAT(numbers_after(run.out, "CONVERGED_RTOL iterations"),
                testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(testing::Le(15))))
        << options;
  }
}

TEST_P(Cavity, GalerkinLevelsServeAnEvenGridAsWellAsOneThatNests) {
  const auto first_count = [&](int side) {
    const Outcome run =
        run_command(built("examples/ex19 -pc_type mg -pc_mg_galerkin -ksp_converged_reason ") +
                    with_device(fmt::format("-da_grid_x {0} -da_grid_y {0}", side)));
    return numbers_after(run.out, "CONVERGED_RTOL iterations").at(0);
  };
  const double nested = first_count(129);
  EXPECT_LE(first_count(128), nested + 1);  // its last coarse cell is narrower than the others
  EXPECT_LE(first_count(130), nested + 1);  // and this one's is wider
}

TEST_P(Cavity, AGridSequenceSavesStepsAndKeepsTheAnswer) {
  const Scratch scratch;
  const auto steps = [&](const std::string& coarser_grids) {
    const Outcome run =
        run_command(built("examples/ex19 -da_grid_x 50 -da_grid_y 44 -lidvelocity 100 -grashof "
                          "1000 -pc_type mg ") +
                    with_device("-snes_converged_reason -snes_grid_sequence " + coarser_grids +
                                " -snes_view_solution binary:" + scratch.path(coarser_grids)));
    return numbers_after(run.out, "CONVERGED_FNORM_RELATIVE iterations");
  };
  const std::vector<double> sequenced = steps("2");
  ASSERT_EQ(sequenced.size(), 3);
  EXPECT_LT(sequenced.back(), steps("0").at(0));
  EXPECT_THAT(read_petsc_vector(scratch.path("2")),
              near(read_petsc_vector(scratch.path("0")), 1e-3));
}

TEST_P(Cavity, PrintsPetscsLines) {
  const Outcome run = run_command(
      built("examples/ex19 ") +
      with_device("-snes_monitor -ksp_monitor -ksp_converged_reason -snes_converged_reason"));
  EXPECT_THAT(run.out, testing::StartsWith("lid velocity = 0.0625, prandtl # = 1., grashof # = 1.\n"
                                           "  0 SNES Function norm 2.391552133017e-01\n"
                                           "    0 KSP Residual norm "));
  EXPECT_THAT(run.out,
              HasSubstr("\n    Linear solve converged due to CONVERGED_RTOL iterations 6\n"));
  EXPECT_THAT(
      run.out,
      testing::EndsWith("\n  Nonlinear solve converged due to CONVERGED_FNORM_RELATIVE iterations 2"
                        "\nNumber of SNES iterations = 2\n"));
}

TEST_P(Cavity, LogsPetscsCountsAndNoCopyAnIteration) {
  const Outcome run =
      run_command(built("examples/ex19 ") +
                  with_device("-da_grid_x 100 -da_grid_y 100 -pc_type none -log_summary"));
  auto solve = events_in(run.out, "Solve");
  EXPECT_EQ(solve["KSPSolve"].count, 2);
  EXPECT_NEAR(solve["MatMult"].count, 2092, 20);
  EXPECT_NEAR(solve["VecMDot"].count, 2024, 20);
  EXPECT_NEAR(solve["VecNorm"].count, 2096, 20);
  const double of_shifts = solve["VecAYPX"].flops;  // which PETSc has not
  EXPECT_NEAR(solve["SNESSolve"].flops - of_shifts, 8.7e9, 1e8);
  EXPECT_EQ(solve["SNESSolve"].uploads, 0);
  EXPECT_LT(solve["SNESSolve"].downloads - solve["KSPConvergedPoll"].downloads, 40);
  const int norms_and_cycles = 2096 + 67;
  EXPECT_NEAR(solve["KSPConvergedPoll"].downloads, on_cuda() ? norms_and_cycles : 0, 20);
  EXPECT_TRUE(events_in(run.out, "SetUp").contains("DMCreateMat"));
}

TEST_P(Cavity, ClassicalMultigridNeedsOnlyItsMatrix) {
  const Outcome run =
      run_command(built("examples/ex19 ") +
                  with_device("-da_grid_x 60 -da_grid_y 60 -pc_type hypre -ksp_converged_reason"));
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(numbers_after(run.out, "CONVERGED_RTOL iterations"),
              testing::AllOf(testing::SizeIs(testing::Ge(2)), testing::Each(testing::Le(15))));
}

}  // namespace
}  // namespace krait::test
