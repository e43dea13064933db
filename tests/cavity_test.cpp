// examples/ex19 against what PETSc 3.25's ex19 gives.

#include <array>
#include <cmath>
#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Cavity);

struct Reference {
  std::string options;
  double first_norm;
  std::size_t steps;
  double first_iterations;
  std::array<double, 4> field_norms;
};

void expect_petscs_answer(const std::string& command, const Reference& petsc) {
  SCOPED_TRACE(command + petsc.options);
  const Scratch scratch;
  const Outcome run = run_command(
      command + petsc.options +
      " -snes_monitor -ksp_converged_reason -snes_view_solution binary:" + scratch.path("x"));
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.err, "");
  EXPECT_NEAR(numbers_after(run.out, "SNES Function norm").at(0) / petsc.first_norm, 1, 1e-10);
  const std::vector<double> iterations = numbers_after(run.out, "CONVERGED_RTOL iterations");
  EXPECT_EQ(iterations.size(), petsc.steps);
  EXPECT_NEAR(iterations.at(0) / petsc.first_iterations, 1, 0.03);

  std::array<double, 4> squares{};
  for (std::size_t i = 0; const double x : read_petsc_vector(scratch.path("x"))) {
    squares[i++ % 4] += x * x;
  }
  for (std::size_t f = 0; f < 4; ++f) {
    EXPECT_NEAR(std::sqrt(squares[f]), petsc.field_norms[f], (5e-5 * petsc.field_norms[f]) + 1e-12);
  }
}

std::vector<Reference> references() {
  return {
      {.options = "",
       .first_norm = 2.391552133017e-01,
       .steps = 2,
       .first_iterations = 6,
       .field_norms = {9.03588188e-02, 1.62958295e-03, 2.17831983e-01, 2.49291449e+00}},
      {.options = "-da_grid_x 400",
       .first_norm = 2.666497357784e-02,
       .steps = 2,
       .first_iterations = 10,
       .field_norms = {2.76392662e-02, 9.65307975e-02, 8.17613836e-01, 2.31082309e+01}},
      {.options = "-da_grid_x 20 -da_grid_y 20 -pc_type none",
       .first_norm = 5.097713965974e-02,
       .steps = 2,
       .first_iterations = 166,
       .field_norms = {3.30151957e-02, 3.23571891e-02, 4.45406585e-01, 1.16977266e+01}},
      {.options = "-da_grid_x 100 -da_grid_y 100 -pc_type none",
       .first_norm = 1.004786519416e-02,
       .steps = 2,
       .first_iterations = 1020,
       .field_norms = {1.81091015e-01, 1.80941745e-01, 2.01364949e+00, 5.78806223e+01}},
      {.options =
           "-da_grid_x 33 -da_grid_y 17 -pc_type jacobi -lidvelocity 10 -grashof 100 -prandtl 0.7",
       .first_norm = 5.583671142076e+01,
       .steps = 3,
       .first_iterations = 202,
       .field_norms = {6.87749837e+01, 1.38465554e+01, 5.24213580e+02, 1.29377666e+01}},
      {.options = "-da_grid_x 32 -da_grid_y 32 -lidvelocity 100 -grashof 1000",
       .first_norm = 5.486114573806e+02,
       .steps = 9,
       .first_iterations = 59,
       .field_norms = {7.73959615e+02, 1.26277138e+02, 7.87099463e+03, 1.38511231e+01}},
      {.options = "-da_refine 2 -lidvelocity 100 -grashof 10000",
       .first_norm = 8.327822251753e+02,
       .steps = 14,
       .first_iterations = 54,
       .field_norms = {3.81826606e+02, 1.03038396e+02, 2.76585056e+03, 5.18746096e+00}},
      {.options = "-da_grid_x 24 -da_grid_y 24 -lidvelocity 50 -grashof 0",
       .first_norm = 2.345207879912e+02,
       .steps = 6,
       .first_iterations = 34,
       .field_norms = {3.18741365e+02, 7.03996177e+01, 2.73373945e+03, 0.00000000e+00}},
  };
}

TEST_P(Cavity, GivesPetscsAnswers) {
  for (const Reference& petsc : references()) {
    expect_petscs_answer(built("examples/ex19 ") + with_device(""), petsc);
  }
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
  EXPECT_NEAR(solve["SNESSolve"].flops, 8.7e9, 1e8);
  EXPECT_EQ(solve["SNESSolve"].uploads, 0);
  EXPECT_LT(solve["SNESSolve"].downloads - solve["KSPConvergedPoll"].downloads, 30);
  EXPECT_EQ(solve["KSPConvergedPoll"].downloads, on_cuda() ? solve["VecScale"].count : 0);
  EXPECT_TRUE(events_in(run.out, "SetUp").contains("DMCreateMat"));
}

}  // namespace
}  // namespace krait::test
