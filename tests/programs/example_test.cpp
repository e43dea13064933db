// examples/ex5, convection_diffusion, elasticity and stokes

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Example);

/// Runs an example's name and options on the current test's back end.
Outcome run(const std::string& command) {
  return run_command(built("examples/" + command) + " -device " + BackendTest::GetParam());
}

/// The number after `label`, from a run that must go well.
double figure(const std::string& command, std::string_view label) {
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << command;
  EXPECT_EQ(outcome.err, "") << command;
  return numbers_after(outcome.out, label).at(0);
}

double error(const std::string& command) { return figure(command, "error L2"); }
double iterations(const std::string& command) { return figure(command, "KSP iterations ="); }

/// The power of the spacing by which the error falls on the next finer grid.
double order(const std::string& command) {
  return std::log2(error(command) / error(command + " -da_refine 1"));
}

TEST_P(Example, StokesIsOfSecondOrderAndItsIterationsGrowSlowly) {
  for (const char* label : {"Velocity error =", "pressure error ="}) {
    EXPECT_NEAR(std::log2(figure("stokes -n 16", label) / figure("stokes -n 32", label)), 2, 0.05)
        << label;
    EXPECT_NEAR(figure("stokes -pc_type lu", label) / figure("stokes", label), 1, 1e-3) << label;
  }
  EXPECT_LE(figure("stokes -n 100", "after"), 1.6 * figure("stokes -n 25", "after"));
}

TEST_P(Example, TheCavitySplitsByItsFieldsNames) {
  const std::string cavity =
      "ex19 -da_refine 3 -ksp_type fgmres -snes_rtol 1e-10 -snes_view -pc_type fieldsplit ";
  const Outcome named =
      run(cavity +
          "-fieldsplit_pc_type gamg -fieldsplit_Omega_pc_type lu -fieldsplit_3_pc_type jacobi");
  EXPECT_EQ(named.err, "");
  EXPECT_THAT(named.out,
              testing::ContainsRegex("PC Object: .fieldsplit_Omega_. 1 MPI process\n *type: lu"));
  EXPECT_THAT(named.out, testing::ContainsRegex(
                             "PC Object: .fieldsplit_temperature_. 1 MPI process\n *type: jacobi"));
  // With exact inner solves the full factorisation is a direct solve.
  EXPECT_EQ(
      figure(cavity +
                 "-pc_fieldsplit_type schur -pc_fieldsplit_0_fields 0,1 -pc_fieldsplit_1_fields "
                 "2,3 -fieldsplit_pc_type lu -fieldsplit_1_ksp_rtol 1e-10 -ksp_converged_reason",
             "CONVERGED_RTOL iterations"),
      1);
}

// The figures are those of PETSc 3.18's ex5.
TEST_P(Example, BratuHasPetscsResiduals) {
  const std::vector<std::pair<std::string, std::vector<double>>> cases{
      {"",
       {9.957353116422e-01, 2.769381199207e-01, 6.686780196700e-03, 4.615028596805e-06,
        2.208233595979e-12}},
      {"-mms 0",
       {2.075636426232e-01, 1.489679343548e-02, 1.139674015480e-04, 6.924167017530e-09,
        4.440892098501e-16}},
      {"-mms 2 -par 3 -da_grid_x 17 -da_grid_y 12",
       {1.111101020414e+00, 1.542959895792e-02, 8.019547001633e-05, 2.992320192374e-09}}};
  for (const auto& [options, norms] : cases) {
    const Outcome outcome = run("ex5 -snes_monitor " + options);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(numbers_after(outcome.out, "Function norm"), near(norms, 1e-11)) << options;
  }
}

TEST_P(Example, BratuHasPetscsError) {
  EXPECT_NEAR(error("ex5 -mms 2 -par 3 -da_grid_x 17 -da_grid_y 12"), 0.00343937, 1e-8);
}

TEST_P(Example, BratuIsOfSecondOrder) {
  EXPECT_NEAR(order("ex5 -mms 2 -da_grid_x 17 -da_grid_y 25"), 2, 0.1);
  EXPECT_LT(error("ex5 -mms 1 -da_grid_x 6 -da_grid_y 9"), 1e-8);  // exact for a quadratic
}

TEST_P(Example, UpwindConvectionIsOfFirstOrder) {
  EXPECT_NEAR(order("convection_diffusion -da_grid_x 49 -wind_y -0.5"), 1, 0.15);
}

TEST_P(Example, CentralConvectionIsOfSecondOrder) {
  EXPECT_NEAR(order("convection_diffusion -da_grid_y 25 -central"), 2, 0.1);
}

TEST_P(Example, MultigridCopesWithAStrongWind) {
  EXPECT_LE(iterations("convection_diffusion -da_refine 1 -wind_x -1 -diffusion 1e-3"), 25);
}

TEST_P(Example, ElasticityIsOfSecondOrder) {
  // Jacobi is quicker than multigrid's set-up on so few points.
  EXPECT_NEAR(order("elasticity -da_grid_x 7 -da_grid_y 8 -da_grid_z 6 -poisson_ratio 0.2 "
                    "-pc_type jacobi"),
              2, 0.2);
}

TEST_P(Example, RigidBodyModesSaveIterations) {
  EXPECT_LT(iterations("elasticity"), 0.75 * iterations("elasticity -rigid_body_modes off"));
}

TEST_P(Example, RefusesBadOptions) {
  for (const auto& [example, option] : {std::pair{"ex5 ", "-par 6.82"},
                                        {"ex5 ", "-mms 3"},
                                        {"convection_diffusion ", "-diffusion -1"},
                                        {"elasticity ", "-poisson_ratio 0.5"}}) {
    const Outcome outcome = run(std::string(example) + option);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(std::string(option) + ": must be at"));
  }
}

TEST_P(Example, SaysWhyASolveFailed) {
  for (const auto& [command, reason] :
       {std::pair{"ex5 -snes_max_it 1", "DIVERGED_MAX_IT"},
        {"convection_diffusion -ksp_max_it 2",
         "DIVERGED_LINEAR_SOLVE (DIVERGED_ITS after 2 iterations)"},
        {"elasticity -pc_type none -ksp_max_it 2", "DIVERGED_ITS"}}) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err,
                testing::EndsWith(std::string("The solve did not converge: ") + reason + '\n'));
  }
}

TEST_P(Example, HelpListsItsOptionsAndSolvesNothing) {
  for (const auto& [example, option] : {std::pair{"ex5", "-par <6>"},
                                        {"convection_diffusion", "-wind_x <1>"},
                                        {"elasticity", "-poisson_ratio <0.3>"}}) {
    const Outcome outcome = run(std::string(example) + " -help");
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, HasSubstr(option));
    EXPECT_THAT(outcome.out, testing::Not(HasSubstr("error L2")));
  }
}

}  // namespace
}  // namespace krait::test
