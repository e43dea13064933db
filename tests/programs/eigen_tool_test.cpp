// tools/krait-eigen

#include <cmath>
#include <filesystem>
#include <numbers>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class EigenTool : public BackendTest {
 protected:
  static constexpr int order = 40;

  static double cosine(int mode) { return std::cos(mode * std::numbers::pi / (order + 1)); }

  /// A file with the same three values in each row.
  std::string tridiagonal(const char* name, const char* below, const char* diagonal,
                          const char* above, const std::string& field = "real") const {
    std::string lines = fmt::format("{0} {0} {1}\n1 1 {2}\n", order, (3 * order) - 2, diagonal);
    for (int row = 2; row <= order; ++row) {
      lines += fmt::format("{0} {1} {2}\n{0} {0} {3}\n{1} {0} {4}\n", row, row - 1, below, diagonal,
                           above);
    }
    return scratch.file(name, market("coordinate " + field + " general", lines));
  }

  /// Writes the files `vectors` and `values`, unless `options` name others.
  Outcome find(const std::string& options, const std::string& launcher = "") const {
    return run_command(fmt::format("{} {} -o {} -o_values {} {}", launcher,
                                   built("tools/krait-eigen"), vectors, values,
                                   with_device(options)));
  }

  /// The sizes of a Matrix Market array, and then its entries.
  static std::vector<double> numbers_in(const std::string& file) {
    const std::string text = contents_of(file);
    std::istringstream words(text.substr(text.find('\n') + 1));
    std::vector<double> numbers;
    for (double number = 0; words >> number;) numbers.push_back(number);
    return numbers;
  }

  void expect_modes_of_a_string(const std::string& launcher) const {
    const Outcome run =
        find(fmt::format("-A {} -B {} -eps_nev 2 -eps_smallest_real",
                         tridiagonal("k", "-1", "2", "-1"), tridiagonal("m", "1", "4", "1")),
             launcher);
    const auto exact = [](int mode) { return (1 - cosine(mode)) / (2 + cosine(mode)); };
    ASSERT_EQ(run.status, 0) << run.err;
    EXPECT_EQ(run.err, "");
    EXPECT_THAT(run.out, AllOf(HasSubstr("40 x 40, 118 entries"), HasSubstr("CONVERGED_TOL"),
                               HasSubstr("2 converged, 2 asked for"), HasSubstr("to solve")));
    EXPECT_THAT(numbers_after(run.out, "\n     2 "), near({exact(2)}, 1e-10));
    EXPECT_THAT(numbers_in(values), near({2, 1, exact(1), exact(2)}, 1e-10));

    std::vector<double> sizes{order, 2};
    for (const int mode : {1, 2}) {
      for (int row = 1; row <= order; ++row) {
        sizes.push_back(std::abs(std::sin(row * mode * std::numbers::pi / (order + 1))) /
                        std::sqrt((order + 1) * (2 + cosine(mode))));
      }
    }
    std::vector<double> written = numbers_in(vectors);
    for (double& entry : written) entry = std::abs(entry);
    EXPECT_THAT(written, near(sizes, 1e-6));
  }

  Scratch scratch;
  std::string vectors = scratch.path("vectors.mtx");
  std::string values = scratch.path("values.mtx");
};

KRAIT_RUN_ON_EACH_BACKEND(EigenTool);

TEST_P(EigenTool, PrintsAndWritesTheModesOfAString) { expect_modes_of_a_string(""); }

#ifdef KRAIT_MPIRUN
TEST_P(EigenTool, TakesMoreRanksThanPairs) { expect_modes_of_a_string(KRAIT_MPIRUN " 3"); }
#endif

TEST_P(EigenTool, WritesComplexPairsOfARealMatrix) {
  const Outcome run = find("-eps_largest_imaginary -A " + tridiagonal("a", "-1", "2", "1"));
  EXPECT_THAT(run.out, AllOf(HasSubstr("Imaginary part"), HasSubstr("2 converged, 1 asked for")));
  if (KRAIT_WITH_COMPLEX == 0) {
    EXPECT_THAT(run.err, HasSubstr("writes no complex files"));
    return;
  }
  const std::vector<double> pair = numbers_in(values);
  const double imaginary = std::copysign(2 * cosine(1), pair.at(3));
  EXPECT_THAT(pair, near({2, 1, 2, imaginary, 2, -imaginary}, 1e-7));
  // The first row of A x = value x says that x[1] = i imaginary x[0].
  const std::vector<double> x = numbers_in(vectors);
  ASSERT_THAT(x, testing::SizeIs(2 + (4 * order)));
  EXPECT_GT(std::hypot(x[2], x[3]), 0.01);
  EXPECT_THAT((std::vector{x[4], x[5]}), near({-imaginary * x[3], imaginary * x[2]}, 1e-7));
}

TEST_P(EigenTool, TakesItsScalarFromTheFilesOrFromAnOption) {
  const std::string real = tridiagonal("real", "-1", "2", "-1");
  const std::string binary = scratch.path("values.bin");
  EXPECT_EQ(find("-precision s -A " + real + " -o_values " + binary).status, 0);
  EXPECT_THAT(read_petsc_vector(binary), near({2 + (2 * cosine(1))}, 1e-4));
  if (KRAIT_WITH_COMPLEX == 0) return;
  const std::string identity = tridiagonal("identity", "0", "1", "0");
  const std::string hermitian = tridiagonal("hermitian", "0 1", "4 0", "0 -1", "complex");
  EXPECT_EQ(find("-A " + identity + " -B " + hermitian).status, 0);
  EXPECT_THAT(numbers_in(values), near({1, 1, 1 / (4 - (2 * cosine(1))), 0}, 1e-7));
}

TEST_P(EigenTool, KeepsThePairsThatConvergedAndExitsOne) {
  std::string modes;
  for (int row = 1; row <= order; ++row)
    modes += fmt::format("{}\n", std::sin(row * std::numbers::pi / (order + 1)));
  const std::string first = scratch.file("first", modes);
  const std::string hurried =
      "-eps_type lobpcg -eps_smallest_real -eps_nev 2 -st_pc_type none -eps_max_it 2 -A " +
      tridiagonal("a", "-1", "2", "-1");
  Outcome run = find(hurried);
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("no file was written"));
  EXPECT_FALSE(std::filesystem::exists(vectors));

  run = find(hurried + " -initial_space " + first);
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("1 converged, 2 asked for"));
  EXPECT_THAT(run.err, HasSubstr("DIVERGED_ITS"));
  EXPECT_THAT(numbers_in(values), near({1, 1, 2 - (2 * cosine(1))}, 1e-10));
  EXPECT_THAT(numbers_in(vectors), testing::SizeIs(2 + order));

  EXPECT_EQ(find(hurried + " -eps_max_it 500 -deflation_space " + first).status, 0);
  EXPECT_THAT(numbers_in(values), near({2, 1, 2 - (2 * cosine(2)), 2 - (2 * cosine(3))}, 1e-10));
}

TEST_P(EigenTool, BadInputExitsTwoAndLosesNoFile) {
  const std::string a = tridiagonal("a.mtx", "-1", "2", "-1");
  const std::string b = tridiagonal("b.mtx", "1", "4", "1");
  const std::string before = contents_of(a) + contents_of(b);
  const auto expect_refusal = [&](const std::string& options, const char* cause) {
    const Outcome run = find(options);
    EXPECT_EQ(run.status, 2) << options;
    EXPECT_THAT(run.err, HasSubstr(cause));
  };
  expect_refusal("", "-A is missing");
  expect_refusal("-A " + a + " -o " + a, "which -A reads");
  expect_refusal("-A " + a + " -B " + b + " -o_values " + b, "which -B reads");
  expect_refusal("-A " + a + " -eps_view :" + a, "which -A reads");
  expect_refusal("-A " + a + " -o " + values, "also writes");
  expect_refusal("-A " + a + " -o " + scratch.path("x.csv"), "writes no .csv files");
  expect_refusal("-A " + a + " -B " + a, "both name");
  expect_refusal("-A " + a + " -B " + scratch.file("small", "1 1 1.5\n"), "40 x 40 is needed");
  EXPECT_EQ(contents_of(a) + contents_of(b), before);
  EXPECT_FALSE(std::filesystem::exists(values));
  EXPECT_THAT(find("-help").out, AllOf(HasSubstr("-o_values"), HasSubstr("-near_null_space"),
                                       HasSubstr("-eps_nev"), HasSubstr("-st_ksp_type")));
}

}  // namespace
}  // namespace krait::test
