// Whole programs under mpirun.

#include <array>
#include <map>
#include <sstream>
#include <string>

#include "support/backend.hpp"
#include "support/cavity.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

KRAIT_ON_EACH_BACKEND(Mpirun);

std::string on_ranks(int ranks, const std::string& program) {
  return KRAIT_MPIRUN " " + std::to_string(ranks) + ' ' + built(program) + ' ';
}

TEST_P(Mpirun, TheCavityGivesOneRanksAnswers) {
  for (const int ranks : {2, 3}) {
    for (const CavityReference& petsc : cavity_references()) {
      if (petsc.options.find("-pc_type") == std::string::npos) continue;  // ILU differs by rank
      expect_petscs_answer(on_ranks(ranks, "examples/ex19") + with_device(""), petsc);
    }
    expect_petscs_answer(on_ranks(ranks, "examples/ex19") + with_device(""), multigrid_reference());
  }
}

TEST_P(Mpirun, BlockPreconditionersTakePetscsIterations) {
  const auto first_count = [](int ranks, const std::string& options) {
    const Outcome run =
        run_command(on_ranks(ranks, "examples/ex19") +
                    with_device("-da_grid_x 20 -da_grid_y 20 -ksp_converged_reason " + options));
    return numbers_after(run.out, "CONVERGED_RTOL iterations").at(0);
  };
  // From PETSc 3.18. Four ranks cut the grid both ways.
  EXPECT_NEAR(first_count(2, ""), 30, 1);
  EXPECT_NEAR(first_count(4, ""), 38, 1);
  EXPECT_NEAR(first_count(4, "-pc_type asm"), 28, 1);
  EXPECT_NEAR(first_count(4, "-pc_type asm -pc_asm_overlap 3"), 27, 1);
}

TEST_P(Mpirun, GroupsTakeTheIterationsOfOneRankEach) {
  for (const std::string solver :
       {"", "-pc_type mg -snes_grid_sequence 1", "-pc_type fieldsplit"}) {
    const auto counts = [&](int ranks, int group_size) {
      const Outcome run =
          run_command(on_ranks(ranks, "examples/ex19") +
                      with_device("-da_grid_x 21 -da_grid_y 25 -ksp_converged_reason " + solver +
                                  " -comm_group_size " + std::to_string(group_size)));
      EXPECT_EQ(run.status, 0) << run.err;
      return numbers_after(run.out, "CONVERGED_RTOL iterations");
    };
    EXPECT_THAT(counts(4, 4), testing::AllOf(counts(1, 1), testing::Not(testing::IsEmpty())))
        << solver;
    EXPECT_EQ(counts(4, 2), counts(2, 1)) << solver;
  }
}

TEST_P(Mpirun, AGridMayHaveFewerPointsThanThereAreRanks) {
  const std::string options = with_device("-da_grid_x 2 -da_grid_y 3 -snes_monitor -log_view");
  const Outcome many = run_command(on_ranks(7, "examples/ex19") + options);
  const Outcome one = run_command(built("examples/ex19 ") + options);
  EXPECT_EQ(many.status, 0) << many.err;
  EXPECT_EQ(numbers_after(many.out, "0 SNES Function norm"),
            numbers_after(one.out, "0 SNES Function norm"));
  EXPECT_THAT(numbers_after(many.out, "Performance Summary"), SizeIs(1));
  EXPECT_THAT(many.out, HasSubstr("7 ranks"));
}

TEST(MpirunTraffic, SetUpSendsToNeighboursOnly) {
  // Already on 3 x 3 ranks one has neighbours on all sides.
  const auto count = [](int ranks) {
    const Outcome run = run_command(on_ranks(ranks, "benchmarks/traffic") + "-device cpu -side 64");
    EXPECT_EQ(run.status, 0) << run.err;
    std::map<std::string, std::array<double, 8>> steps;
    std::istringstream lines(run.out);
    for (std::string step; lines >> step;) {
      for (double& figure : steps[step]) lines >> figure;
    }
    return steps;
  };
  enum Figure : std::uint8_t { most_messages = 1, most_bytes = 3, most_targets = 5 };
  const auto few = count(9);
  const auto many = count(25);
  for (const char* step : {"assembly", "asm"}) {
    EXPECT_EQ(many.at(step)[most_targets], 4) << step;
    EXPECT_EQ(many.at(step)[most_messages], few.at(step)[most_messages]) << step;
    EXPECT_EQ(many.at(step)[most_bytes], few.at(step)[most_bytes]) << step;
  }
  // Multigrid has a level more, and a rank that gathers one has more neighbours.
  for (const char* step : {"gamg", "classical", "mg", "iteration"}) {
    EXPECT_LT(many.at(step)[most_messages], 2 * few.at(step)[most_messages]) << step;
    EXPECT_LT(many.at(step)[most_bytes], 2 * few.at(step)[most_bytes]) << step;
  }
}

TEST_P(Mpirun, AnErrorOnAllRanksIsPrintedOnce) {
  const Outcome run = run_command(on_ranks(3, "examples/ex19") + with_device("-da_grid_x abc"));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(numbers_after(run.err, "error: -da_grid_x"), SizeIs(1));
}

TEST_P(Mpirun, AnErrorOnSomeRanksEndsAllWithOneMessage) {
  for (const char* options : {"-failing_from 2", "-failing_from 1", "-failing_from 2 -returns"}) {
    const Outcome run = run_command(on_ranks(3, "tests/failing_rank") + with_device(options));
    EXPECT_EQ(run.status, 2) << options;
    EXPECT_THAT(numbers_after(run.err, "gave up on rank"), SizeIs(1)) << options;
  }
}

TEST_P(Mpirun, TheCallerMayOwnMpiAndSplitIt) {
  const Outcome run = run_command(on_ranks(3, "tests/own_communicator") + with_device(""));
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out,
              testing::AllOf(HasSubstr("1 ranks: |x| = 0.5"), HasSubstr("2 ranks: |x| = 0.25")));
}

std::string with_other_mpi(const std::string& variables) {
  return "env ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 LD_PRELOAD=" +
         built("tests/libother_mpi.so ") + variables + ' ';
}

auto names_kraits_mpi() {
  return testing::ContainsRegex("Krait was built with (Open MPI|MPICH) [0-9]");
}

TEST(OtherMpi, IsAnErrorThatNamesBothIfItRunsOrWouldBeStarted) {
  for (const std::string& command :
       {with_other_mpi("OTHER_MPI_RUNS=1") + built("examples/ex19"),
        with_other_mpi("OTHER_MPI_RUNS=1") + built("tests/own_communicator"),
        with_other_mpi("PMI_RANK=0") + built("examples/ex19")}) {
    const Outcome run = run_command(command + " -device cpu");
    EXPECT_NE(run.status, 0) << command;
    EXPECT_THAT(run.err, HasSubstr("this program uses Other MPI Version: 9.9 (")) << command;
    EXPECT_THAT(run.err, names_kraits_mpi()) << command;
  }
}

TEST(OtherMpi, DoesNoHarmIfItIsOnlyLoaded) {
  const Outcome run = run_command(with_other_mpi("") + built("examples/ex19 -device cpu"));
  EXPECT_EQ(run.status, 0) << run.err;
}

TEST(OtherMpi, ItsLauncherIsAnErrorThatNamesBoth) {
  // Each MPI's own launcher starts one rank, and the other's variable tells of three.
  const Outcome run = run_command(KRAIT_MPIRUN " 1 env " KRAIT_SIZE_OF_OTHER_LAUNCHER "=3 " +
                                  built("examples/ex19 -device cpu"));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, testing::ContainsRegex("(Open MPI|MPICH)'s mpi.* started 3 ranks"));
  EXPECT_THAT(run.err, names_kraits_mpi());
}

TEST_P(Mpirun, GpuAwareMpiWorksOrIsRefused) {
  const std::string command =
      on_ranks(2, "examples/ex19") + with_device("-da_refine 2 -snes_monitor");
  const Outcome direct = run_command(command + " -use_gpu_aware_mpi");
  if (direct.status == 0) {
    EXPECT_EQ(direct.out, run_command(command).out);
  } else {
    EXPECT_EQ(direct.status, 2);
    EXPECT_THAT(direct.err, HasSubstr("-use_gpu_aware_mpi: this MPI can't reach a GPU's memory"));
  }
}

}  // namespace
}  // namespace krait::test
