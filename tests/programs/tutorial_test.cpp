// Each tutorial's program, against the answer that it is built to have.

#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Tutorials);

std::string output_of_tutorial(const std::string& device, const std::string& command,
                               const std::string& launcher = "") {
  const Outcome run =
      run_command(launcher + " " + built("tutorials/" + command), "-device " + device);
  EXPECT_EQ(run.status, 0) << command << ": " << run.err;
  return run.out;
}

TEST_P(Tutorials, FirstSolve) {
  EXPECT_THAT(output_of_tutorial(GetParam(), "03-first-solve"),
              HasSubstr("after 50 iterations; the middle is at 1\n"));
}

TEST_P(Tutorials, OwnMatrix) {
  const char* const answers = "x = 1 2 3\nx = 0.5 1 1.5\n";
  EXPECT_EQ(output_of_tutorial(GetParam(), "04-own-matrix"), answers);
  if (!on_cuda()) return;
  EXPECT_EQ(output_of_tutorial(GetParam(), "04-own-matrix-on-device"), answers);
}

TEST_P(Tutorials, Copies) {
  const std::string out = output_of_tutorial(GetParam(), "05-copies -log_view");
  EXPECT_THAT(out, HasSubstr("Heat with a host loop: 20\nHeat on the device: 20\n"));
  EXPECT_EQ(events_in(out, "Host loop")["VecCUDACopyTo"].count, on_cuda() ? 20 : 0);
  EXPECT_EQ(events_in(out, "Host loop")["VecCUDACopyFrom"].count, on_cuda() ? 20 : 0);
  EXPECT_EQ(events_in(out, "On the device")["VecCUDACopyTo"].count, on_cuda() ? 1 : 0);
  EXPECT_EQ(events_in(out, "On the device")["VecCUDACopyFrom"].count, 0);
}

TEST_P(Tutorials, OwnPde) {
  EXPECT_EQ(output_of_tutorial(GetParam(), "06-own-pde"), "The middle is at 1\n");
}

TEST_P(Tutorials, FromC) {
  EXPECT_EQ(output_of_tutorial(GetParam(), "08-from-c"),
            "0: 4.000\n1: 2.000\n2: 1.333\n3: 0.000\nx = 1 2 3 after 3 iterations\n");
}

TEST_P(Tutorials, TimeSteps) {
  const std::string command = "16-time-steps -side 60";
  const auto keeps_the_heat = HasSubstr("The plate holds 100.0% of the torch's heat\n");
  EXPECT_THAT(output_of_tutorial(GetParam(), command), keeps_the_heat);
  EXPECT_THAT(
      output_of_tutorial(GetParam(), command + " -pc_type gamg -ksp_reuse_preconditioner auto"),
      testing::AllOf(keeps_the_heat, HasSubstr(" iterations, smoothers\n")));
}

void expect_own_types_solve(const std::string& device, const std::string& launcher) {
  const auto iterations = [&](const std::string& command) {
    const std::string out = output_of_tutorial(device, command, launcher);
    EXPECT_THAT(out, HasSubstr("the error is below 1e-5")) << command;
    return numbers_after(out, "CONVERGED_RTOL after").at(0);
  };
  EXPECT_LT(iterations("10-own-preconditioner"),
            0.7 * iterations("10-own-preconditioner -pc_type jacobi"));
  EXPECT_LE(iterations("10-own-preconditioner -pc_type gamg -mg_levels_pc_type neumann"), 20);
  // With no preconditioner the two methods minimise the same norm.
  EXPECT_NEAR(iterations("11-own-method -pc_type none"),
              iterations("11-own-method -pc_type none -ksp_type minres"), 1);
}

TEST_P(Tutorials, OwnPreconditionerAndMethod) { expect_own_types_solve(GetParam(), ""); }

#ifdef KRAIT_MPIRUN
TEST_P(Tutorials, OwnPreconditionerAndMethodOnTwoRanks) {
  expect_own_types_solve(GetParam(), KRAIT_MPIRUN " 2");
}

TEST_P(Tutorials, Ranks) {
  EXPECT_THAT(output_of_tutorial(GetParam(), "07-ranks", KRAIT_MPIRUN " 3"),
              HasSubstr("on 3 ranks; u(h) / (h (1 - h)) = 4\n"));
}
#endif

}  // namespace
}  // namespace krait::test
