// What a program does with its command line, shown on examples/ex19.

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Outcome ex19(const std::string& options) { return run_command(built("examples/ex19 ") + options); }

KRAIT_ON_EACH_BACKEND(Programs);

TEST_P(Programs, BadInputExitsTwoAndNamesTheOption) {
  for (const auto& [options, message] : std::map<std::string, std::string>{
           {"-da_grid_x abc", "-da_grid_x: 'abc' is not an integer"},
           {"-da_grid_x 1", "-da_grid_x 1: must be at least 2"},
           {"-da_refine 99", "-da_refine 99"},
           {"-da_grid_x 300000 -da_grid_y 300000", "TB of"},
           {"-ksp_rtol -1", "-ksp_rtol -1: must be at least 0"},
           {"-ksp_gmres_restart 0", "-ksp_gmres_restart 0"},
           {"-pc_type jacobbi", "-pc_type: 'jacobbi' is unknown; did you mean jacobi?"},
           {"-log_view xml:a", "-log_view: 'xml:a' names no known format"},
           {"-snes_view_solution binary:/no/such/x", "-snes_view_solution: can't write"}}) {
    const Outcome run = ex19(with_device("-log_summary " + options));
    EXPECT_EQ(run.status, 2) << options;
    EXPECT_THAT(run.err, HasSubstr(message));
    EXPECT_EQ(run.out, "");
  }
}

TEST_P(Programs, NoConvergenceExitsOneWithTheReasonAndTheProfile) {
  const Outcome run = ex19(with_device("-ksp_max_it 2 -log_view"));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("DIVERGED_LINEAR_SOLVE (DIVERGED_ITS after 2 iterations)"));
  EXPECT_EQ(events_in(run.out, "Solve")["KSPSolve"].count, 1);
}

TEST_P(Programs, PreloadRunsTwiceAndProfilesOnce) {
  const Outcome run = ex19(with_device("-preload on -log_view"));
  EXPECT_EQ(numbers_after(run.out, "Number of SNES iterations =").size(), 2);
  EXPECT_EQ(events_in(run.out, "Solve")["SNESSolve"].count, 1);
}

TEST(CommandLine, UnusedOptionsAreNamedWithTheNearest) {
  const Outcome run = ex19("-ksp_rtl 1e-3");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.err, "warning: option -ksp_rtl was not used; did you mean -ksp_rtol?\n");
}

TEST(CommandLine, HelpListsDefaultsAndSolvesNothing) {
  const Outcome run = ex19("-help");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, AllOf(HasSubstr("-ksp_rtol <1e-05>"), HasSubstr("-pc_type <ilu>"),
                             HasSubstr("-da_grid_x <4>"), HasSubstr("-lidvelocity <0.0625>"),
                             Not(HasSubstr("Number of SNES"))));
}

TEST(CommandLine, OverridesTheEnvironment) {
  const std::string command = "env KRAIT_OPTIONS=-snes_view " + built("examples/ex19");
  EXPECT_THAT(run_command(command).out, HasSubstr("SNES Object"));
  EXPECT_THAT(run_command(command + " -snes_view off").out, Not(HasSubstr("SNES Object")));
}

TEST(CommandLine, PetscsTypeNamesAskForCuda) {
  for (const std::string options :
       {"-da_vec_type mpicusp -da_mat_type mpiaijcusp -pc_type none -dmmg_nlevels 1 -da_grid_x 10 "
        "-da_grid_y 10 -log_summary -mat_no_inode -preload off -cusp_synchronize -cuda_set_device "
        "0",
        "-dm_vec_type cuda -dm_mat_type aijcusparse -cuda_show_devices -log_view"}) {
    const Outcome run = ex19(options);
    if (why_no_cuda().empty()) {
      EXPECT_EQ(run.status, 0);
      EXPECT_EQ(run.err, "");
      EXPECT_THAT(run.out, ContainsRegex("Device: +CUDA device 0"));
    } else {
      EXPECT_EQ(run.status, 2);
      EXPECT_THAT(run.err, HasSubstr("asks for a GPU, but"));
    }
  }
}

TEST(CommandLine, AFailedKernelLeavesNoResultAndNoRate) {
  if (!why_no_cuda().empty()) GTEST_SKIP() << why_no_cuda();
  const Outcome run = run_command(built("tests/failing_kernel -device cuda -log_view"));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("a kernel failed on the GPU"));
  EXPECT_EQ(run.out, "");
}

TEST(CommandLine, ABinaryWithNoCodeForTheGpuSaysHowToBuildOne) {
  if (!why_no_cuda().empty()) GTEST_SKIP() << why_no_cuda();
  // The driver then ignores machine code, and may not compile any.
  const Outcome run =
      run_command("env CUDA_FORCE_PTX_JIT=1 CUDA_DISABLE_PTX_JIT=1 CUDA_CACHE_DISABLE=1 " +
                  built("examples/ex19"));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, AllOf(HasSubstr("sm_"), HasSubstr("-DCMAKE_CUDA_ARCHITECTURES=")));
  EXPECT_EQ(run.out, "");
}

TEST_P(Programs, AFailureThatIsAnErrorStillExitsOne) {
  for (const std::string solver : {"ksp", "snes"}) {
    const Outcome run = ex19(with_device("-ksp_max_it 2 -" + solver + "_error_if_not_converged"));
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err, HasSubstr("did not converge: DIVERGED_"));
  }
}

TEST_P(Programs, NewtonSaysThatItHasStalled) {
  for (const std::string options :
       {"-ksp_atol 1e-3", "-ksp_rtol 1", "-snes_linesearch_maxstep 1e-9"}) {
    const Outcome run = ex19(with_device("-da_refine 2 " + options));
    EXPECT_EQ(run.status, 1) << options;
    EXPECT_THAT(run.err, HasSubstr("DIVERGED_STALLED")) << options;
  }
}

TEST_P(Programs, NeedNoMemoryPool) {
  const std::string options = with_device("-da_refine 3 -pc_type mg -snes_monitor");
  EXPECT_EQ(ex19(options + " -cuda_memory_pool off").out, ex19(options).out);
}

Outcome ex19_with_driver(const std::string& mock, const std::string& options = "") {
  const Scratch scratch;
  std::filesystem::create_symlink(std::filesystem::absolute(built("tests/lib" + mock + ".so")),
                                  scratch.path("libcuda.so.1"));
  const char* const others = std::getenv("LD_LIBRARY_PATH");
  return run_command("env LD_LIBRARY_PATH=" + scratch.path(":") +
                     (others != nullptr ? others : "") + ' ' + built("examples/ex19") + ' ' +
                     options);
}

TEST(CommandLine, ABrokenDriverIsNotPassedOverInSilence) {
  if (KRAIT_WITH_CUDA == 0) GTEST_SKIP() << "this build has no CUDA back end";
  const Outcome run = ex19_with_driver("broken_driver");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("running on the CPU, because CUDA fails"));
}

TEST(CommandLine, AnOldDriverIsNamedAsTheCause) {
  if (KRAIT_WITH_CUDA == 0) GTEST_SKIP() << "this build has no CUDA back end";
  const char* const cause = "driver is too old: it supports CUDA 11.4, and this Krait needs CUDA 1";
  const Outcome on_cpu = ex19_with_driver("old_driver");
  EXPECT_EQ(on_cpu.status, 0);
  EXPECT_THAT(on_cpu.err, HasSubstr(cause));
  const Outcome refused = ex19_with_driver("old_driver", "-device cuda");
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.err, HasSubstr(cause));
}

}  // namespace
}  // namespace krait::test
