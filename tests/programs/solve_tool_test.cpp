// tools/krait-solve

#include <array>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(SolveTool);

constexpr const char* array_banner = "%%MatrixMarket matrix array real general\n";

/// Runs the tool on [2 2; 0 4].
Outcome solve_file(const Scratch& scratch, const std::string& options) {
  const std::string matrix = scratch.file("a.mtx", std::string(array_banner) + "2 2\n2\n0\n2\n4\n");
  return run_command(built("tools/krait-solve -A ") + matrix + " -o " + scratch.path("x.mtx ") +
                     options);
}

TEST_P(SolveTool, SolvesForOnesByDefault) {
  const Scratch scratch;
  for (const char* way : {"-ksp_type preonly", "-ksp_type preonly -transpose"}) {
    const Outcome run = solve_file(scratch, with_device(way));
    EXPECT_EQ(run.status, 0);
    EXPECT_EQ(run.err, "");
    EXPECT_THAT(run.out, AllOf(HasSubstr("2 x 2, 3 entries"), HasSubstr("CONVERGED_ITS"),
                               HasSubstr("Iterations:    1\n"), HasSubstr("0.000e+00 relative"),
                               HasSubstr("to solve")));
    EXPECT_EQ(contents_of(scratch.path("x.mtx")), std::string(array_banner) + "2 1\n1\n1\n");
  }
}

TEST_P(SolveTool, SolvesForEachColumn) {
  const Scratch scratch;
  const std::string b = scratch.file("b.mtx", std::string(array_banner) + "2 2\n2\n0\n0\n8\n");
  EXPECT_EQ(solve_file(scratch, with_device("-ksp_type preonly -b " + b)).status, 0);
  EXPECT_EQ(contents_of(scratch.path("x.mtx")), std::string(array_banner) + "2 2\n1\n0\n-2\n2\n");
}

TEST_P(SolveTool, WritesTheLastIterateWhenItDoesNotConverge) {
  const Scratch scratch;
  const Outcome run =
      solve_file(scratch, with_device("-ksp_type richardson -pc_type jacobi -ksp_max_it 1"));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("DIVERGED_ITS"));
  EXPECT_EQ(contents_of(scratch.path("x.mtx")), std::string(array_banner) + "2 1\n2\n1\n");
}

TEST_P(SolveTool, TakesARightHandSideAndAGuessFromAPetscFile) {
  const Scratch scratch;
  const auto vector = [](double value) {
    return big_endian(4, {1211214, 2}) + big_endian({value, value});
  };
  const std::string system = scratch.file("system", big_endian(4, {1211216, 2, 2, 2, 1, 1, 0, 1}) +
                                                        big_endian({2, 2}) + vector(6) + vector(3));
  const Outcome run =
      run_command(built("tools/krait-solve -A ") + system + " -b " + system + " -o " +
                  scratch.path("x.bin ") + with_device("-ksp_initial_guess_nonzero"));
  EXPECT_THAT(run.out, HasSubstr("Iterations:    0\n"));
  EXPECT_THAT(read_petsc_vector(scratch.path("x.bin")), testing::ElementsAre(3, 3));
}

TEST_P(SolveTool, TakesItsScalarFromTheFiles) {
  if (KRAIT_WITH_COMPLEX == 0) GTEST_SKIP() << "this build has no complex scalars";
  const Scratch scratch;
  const std::string banner = "%%MatrixMarket matrix array complex general\n2 1\n";
  const std::string b = scratch.file("b.mtx", banner + "4 6\n4 8\n");
  EXPECT_EQ(solve_file(scratch, with_device("-ksp_type preonly -b " + b)).status, 0);
  EXPECT_EQ(contents_of(scratch.path("x.mtx")), banner + "1 1\n1 2\n");
  EXPECT_THAT(solve_file(scratch, with_device("-precision d -b " + b)).err,
              HasSubstr("the values are complex"));

  const std::string hermitian =
      "%%MatrixMarket matrix coordinate complex hermitian\n2 2 3\n1 1 2 0\n2 1 1 1\n2 2 3 0\n";
  const Outcome run = run_command(
      built("tools/krait-solve -A ") + scratch.file("h.mtx", hermitian) + " -o_matrix " +
      scratch.path("copy.mtx ") + with_device("-ksp_type cg -pc_type cholesky"));
  EXPECT_THAT(run.out, HasSubstr("Iterations:    1\n"));
  EXPECT_EQ(contents_of(scratch.path("copy.mtx")), hermitian);
}

TEST_P(SolveTool, BadInputExitsTwoAndKeepsTheOldOutput) {
  const Scratch scratch;
  scratch.file("x.mtx", "old");
  const Outcome run = solve_file(
      scratch, with_device("-b " + scratch.file("b.mtx", std::string(array_banner) + "2 1\n1\n")));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("b.mtx, line 3"));
  EXPECT_EQ(contents_of(scratch.path("x.mtx")), "old");
  EXPECT_THAT(run_command(built("tools/krait-solve")).err, HasSubstr("-A is missing"));
  EXPECT_THAT(run_command(built("tools/krait-solve -help")).out,
              AllOf(HasSubstr("-x0"), HasSubstr("-ksp_type")));
}

TEST_P(SolveTool, AWrongAnswerExitsOneAndSaysWhy) {
  const Scratch scratch;
  const Outcome run =
      run_command(built("tools/krait-solve -A ") + scratch.file("a", "1.0 -1.0\n-1.0 1.0\n") +
                  " -b " + scratch.file("b", "1\n2\n") + ' ' +
                  with_device("-pc_type lu -pc_factor_shift_type nonzero -ksp_type preonly"));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, AllOf(HasSubstr("DIVERGED_TRUE_RESIDUAL"), HasSubstr("outside its range")));
}

TEST_P(SolveTool, TakesAMatrixToPreconditionFromAndANullSpace) {
  const Scratch scratch;
  const std::string x = scratch.path("x.bin");
  const Outcome run = run_command(
      built("tools/krait-solve -A ") + scratch.file("a", "1 -1\n-1 1\n") + " -b " +
      scratch.file("b", "3\n1\n") + " -P " + scratch.file("p", "2 0\n0 2\n") + " -null_space " +
      scratch.file("n", "1\n1\n") + " -o " + x + ' ' + with_device("-pc_type lu"));
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("least-squares"));
  EXPECT_THAT(read_petsc_vector(x), near({0.5, -0.5}, 1e-14));
  EXPECT_THAT(solve_file(scratch, with_device("-P " + scratch.file("p", "1 1 1.5\n"))).err,
              HasSubstr("is 1 x 1 where 2 x 2 is needed"));
}

TEST_P(SolveTool, CoordinatesGiveTheModesThatANearNullSpaceWould) {
  // A square of springs, along its sides and diagonals, that is held at one edge.
  constexpr int side = 24;
  std::ostringstream entries;
  std::ostringstream nodes;
  std::ostringstream modes;
  for (int node = 0; node < side * side; ++node) {
    const int x = node % side;
    const int y = node / side;
    nodes << x + 0.5 << ' ' << y << '\n';
    modes << "1 0 " << -y << "\n0 1 " << x + 0.5 << '\n';
    for (int pair = 0; pair < 9 * 4; ++pair) {
      const std::array step{(pair / 4 % 3) - 1, (pair / 12) - 1};
      const int stiffness = step.at(pair % 2) * step.at(pair / 2 % 2);
      if (stiffness == 0 || x + step[0] >= side || y + step[1] < 0 || y + step[1] >= side) continue;
      const int row = (2 * node) + (pair % 2) + 1;
      const int column = (2 * node) + (pair / 2 % 2) + 1;
      entries << row << ' ' << column << ' ' << stiffness << '\n';
      if (x + step[0] >= 0) {
        entries << row << ' ' << column + (2 * (step[0] + (side * step[1]))) << ' ' << -stiffness
                << '\n';
      }
    }
  }
  const Scratch scratch;
  const auto iterations = [&](const std::string& options) {
    const Outcome run =
        run_command(built("tools/krait-solve -A ") + scratch.file("a", entries.str()) +
                    " -ksp_type cg -pc_type gamg -pc_gamg_coarse_eq_limit 20 -ksp_rtol 1e-10 " +
                    with_device(options));
    EXPECT_EQ(run.err, "");
    return numbers_after(run.out, "Iterations:").at(0);
  };
  const double with_coordinates = iterations("-coordinates " + scratch.file("nodes", nodes.str()));
  EXPECT_NEAR(
      iterations("-mat_block_size 2 -near_null_space " + scratch.file("modes", modes.str())),
      with_coordinates, 1);
  EXPECT_GT(iterations("-mat_block_size 2"), with_coordinates + 2);
}

/// On one tetrahedron: the square of the divergence, plus a lumped mass.
TEST_P(SolveTool, TakesTheOperatorsOfFaceElements) {
  const Scratch scratch;
  const auto table = [&](const char* name, const char* columns) {
    return std::string(" -") + name + ' ' +
           scratch.file(name, market("array real general", columns));
  };
  const std::string edges = table("gradient",
                                  "6 4\n-1\n-1\n-1\n0\n0\n0\n1\n0\n0\n-1\n-1\n0\n"
                                  "0\n1\n0\n1\n0\n-1\n0\n0\n1\n0\n1\n1\n");
  const std::string command =
      built("tools/krait-solve") +
      table("A", "4 4\n2\n-1\n1\n-1\n-1\n2\n-1\n1\n1\n-1\n2\n-1\n-1\n1\n-1\n2\n") + edges +
      table("coordinates", "4 3\n0\n1\n0\n0\n0\n0\n1\n0\n0\n0\n0\n1\n") + " -o " +
      scratch.path("x.bin ") + with_device("-ksp_type cg -pc_type ads -ksp_rtol 1e-12");
  const Outcome run = run_command(command + table("curl",
                                                  "4 6\n1\n1\n0\n0\n-1\n0\n1\n0\n0\n-1\n-1\n0\n"
                                                  "1\n0\n0\n1\n0\n1\n0\n-1\n0\n0\n1\n1\n"));
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(read_petsc_vector(scratch.path("x.bin")), near({1, 1, 1, 1}, 1e-10));
  EXPECT_THAT(run_command(command).err, HasSubstr("give krait-solve -curl"));
}

TEST_P(SolveTool, TakesTheFieldOfEachRow) {
  const Scratch scratch;
  const auto with_fields = [&](const char* numbers) {
    return solve_file(scratch,
                      with_device("-pc_type fieldsplit -fields " + scratch.file("f", numbers)));
  };
  // Only from the last row up is one sweep exact.
  EXPECT_THAT(with_fields("1\n0\n").out, HasSubstr("Iterations:    1\n"));
  EXPECT_THAT(with_fields("0\n1\n").out, HasSubstr("Iterations:    2\n"));
  for (const char* bad : {"1\n2\n", "0\n0.5\n", "0\n-1\n"})
    EXPECT_THAT(with_fields(bad).err, HasSubstr("Count the fields from 0")) << bad;
}

TEST_P(SolveTool, ReadsAnArchiveWithItsRightHandSide) {
  const Scratch scratch;
  std::filesystem::create_directory(scratch.path("two"));
  scratch.file("two/two.mtx", market("coordinate real general", "2 2 2\n1 1 2\n2 2 4\n"));
  scratch.file("two/two_b.mtx", market("array real general", "2 1\n6\n8\n"));
  const std::string archive = scratch.path("two.tar.gz");
  ASSERT_EQ(run_command("tar -czf " + archive + " -C " + scratch.path(" two")).status, 0);
  const Outcome run = run_command(built("tools/krait-solve -A ") + archive + " -o " +
                                  scratch.path("x.bin ") + with_device(""));
  if (run.err.find("libarchive") != std::string::npos) GTEST_SKIP() << run.err;
  EXPECT_THAT(read_petsc_vector(scratch.path("x.bin")), near({3, 2}, 1e-14));

  std::string bytes = contents_of(archive);
  ++bytes[bytes.size() - 8];  // the checksum
  EXPECT_THAT(run_command(built("tools/krait-solve -A ") + scratch.file("two.tar.gz", bytes)).err,
              HasSubstr("damaged"));
}

TEST_P(SolveTool, WorksInAPipe) {
  for (const std::string output : {"-", "/dev/stdout"}) {
    const Outcome run = run_in_shell(
        "echo 1 1 2.5 | " + built("tools/krait-solve -ksp_type preonly -pc_type lu -A - -o ") +
        output + ' ' + with_device("| cat"));
    EXPECT_EQ(run.out, std::string(array_banner) + "1 1\n1\n") << output;
    EXPECT_THAT(run.err, HasSubstr("CONVERGED")) << output;
  }
}

TEST(SolveToolOutput, AFullDiskIsAnError) {
  const std::string tool = "echo 1 1 2.5 | " + built("tools/krait-solve -device cpu -A - ");
  for (const char* rest : {"> /dev/full", "-o - > /dev/full", "-ksp_monitor :/dev/full"}) {
    const Outcome run = run_in_shell(tool + rest);
    EXPECT_EQ(run.status, 2) << rest;
    EXPECT_THAT(run.err, HasSubstr("can't write")) << rest;
  }
}

/// Runs the tool in the scratch folder.
Outcome run_in(const Scratch& scratch, const std::string& options) {
  const std::string tool = std::filesystem::absolute(built("tools/krait-solve"));
  return run_in_shell("cd " + scratch.path(" && ") + tool + " -device cpu " + options);
}

std::map<std::string, std::string> files_in(const Scratch& scratch) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(scratch.path("")))
    files[entry.path()] = contents_of(entry.path());
  return files;
}

TEST(SolveToolOutput, ReplacesNoInputAndNoOtherOutput) {
  const Scratch scratch;
  scratch.file("a", "1 1 2\n");
  scratch.file("a.info", "-matload_block_size 1\n");
  scratch.file("v", "6\n");
  scratch.file("options", "-A a\n");
  scratch.file("h.00000", "0 0 0 0\n0 0 1\n");
  scratch.file("h.00001", "1 1 1 1\n1 1 1\n");
  scratch.file("system",
               market("coordinate real general", "%%AMGX rhs solution\n1 1 1\n1 1 2\n6\n3\n"));
  std::filesystem::create_symlink("a", scratch.path("link"));
  std::filesystem::create_symlink("new", scratch.path("dangling"));
  std::filesystem::create_hard_link(scratch.path("a"), scratch.path("twin"));
  const auto before = files_in(scratch);
  for (const char* options :
       {"-A a -o a", "-options_file options -o options", "-options_file options -log_view :options",
        "-A link -o_matrix ./a", "-A a -o link", "-A a -ksp_monitor :twin", "-A a -o a.info",
        "-A - -o a < a", "-A a -b v -o v", "-A a -coordinates v -log_view :v",
        "-A a -x0 v -o_matrix v", "-A a -x0 v -sub_ksp_view :v::append",
        "-A a -x0 system -o system", "-A h -o h.00001", "-A h.00001 -o h.00000",
        "-A a -o new -o_matrix dangling", "-A a -o new -log_view json:new",
        "-A a -ksp_monitor :new -log_view :new"}) {
    const Outcome run = run_in(scratch, options);
    EXPECT_EQ(run.status, 2) << options;
    EXPECT_THAT(run.err, HasSubstr("would overwrite")) << options;
    ASSERT_EQ(files_in(scratch), before) << options;
  }
}

TEST(SolveToolOutput, MayReplaceTheFirstGuessAndShareALog) {
  const Scratch scratch;
  scratch.file("a", "1 1 2\n");
  scratch.file("x", "6\n");
  const Outcome run = run_in(scratch,
                             "-A a -x0 x -o x -ksp_monitor :log -ksp_view :log "
                             "-o_matrix /dev/null -log_view :/dev/null");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(contents_of(scratch.path("x")), market("array real general", "1 1\n1\n"));
}

TEST(SolveToolOutput, IsNotWrittenUnderTheNameOfAnotherFormat) {
  const Scratch scratch;
  scratch.file("a", "1 1 2\n");
  for (const char* output : {"-o x.mat", "-o x.NPY", "-o_matrix m.npz", "-o x.csv.gz"}) {
    const Outcome run = run_in(scratch, std::string("-A a ") + output);
    EXPECT_EQ(run.status, 2) << output;
    EXPECT_THAT(run.err, HasSubstr("this program writes no")) << output;
  }
  EXPECT_EQ(files_in(scratch).size(), 1);
}

TEST(SolveToolInput, ALastNumberThatMayBeCutGetsAWarning) {
  const Scratch scratch;
  scratch.file("a", "1 1 2.5");
  const Outcome run = run_in(scratch, "-A a");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("a ends without a line break"));
}

TEST(SolveToolInput, WhatIsLeftOutGetsAWarning) {
  const Scratch scratch;
  const std::string vector = big_endian(4, {1211214, 1}) + big_endian({2});
  const std::string system = scratch.file("system", big_endian(4, {1211216, 1, 1, 1, 1, 0}) +
                                                        big_endian({2}) + vector + vector + vector);
  const std::string tool = built("tools/krait-solve -device cpu -A ") + system;
  EXPECT_THAT(run_command(tool + " -b " + system).err,
              HasSubstr("2 vectors of " + system + " were not used"));
  const Outcome run = run_in_shell(tool + " -b ''");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("-b was given an empty name"));
}

}  // namespace
}  // namespace krait::test
