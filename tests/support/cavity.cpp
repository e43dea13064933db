#include "support/cavity.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include "support/program.hpp"

namespace krait::test {

void expect_petscs_answer(const std::string& command, const CavityReference& petsc) {
  SCOPED_TRACE(command + petsc.options);
  const Scratch scratch;
  const Outcome run = run_command(
      command + petsc.options +
      " -snes_monitor -ksp_converged_reason -snes_view_solution binary:" + scratch.path("x"));
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.err, "");
  EXPECT_NEAR(numbers_after(run.out, "SNES Function norm").at(0) / petsc.first_norm, 1, 1e-10);
  const std::vector<double> iterations = numbers_after(run.out, "CONVERGED_RTOL iterations");
  if (petsc.steps > 0) {
    EXPECT_EQ(iterations.size(), petsc.steps);
    EXPECT_NEAR(iterations.at(0) / petsc.first_iterations, 1, 0.03);
  }

  std::array<double, 4> squares{};
  for (std::size_t i = 0; const double x : read_petsc_vector(scratch.path("x"))) {
    squares[i++ % 4] += x * x;
  }
  for (std::size_t f = 0; f < 4; ++f) {
    EXPECT_NEAR(std::sqrt(squares[f]), petsc.field_norms[f], (5e-5 * petsc.field_norms[f]) + 1e-12);
  }
}

CavityReference multigrid_reference() {
  return {.options =
              "-da_refine 5 -pc_type mg -mg_levels_pc_type jacobi -lidvelocity 100 -grashof 1000",
          .first_norm = 9.747339422411e+02,
          .steps = 0,
          .first_iterations = 0,
          .field_norms = {2.08252344e+03, 8.50903451e+02, 3.23153363e+04, 5.91339944e+01}};
}

std::vector<CavityReference> cavity_references() {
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

}  // namespace krait::test
