// tools/krait-solve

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

}  // namespace
}  // namespace krait::test
