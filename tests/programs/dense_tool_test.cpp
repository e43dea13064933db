// tools/krait-dense

#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

KRAIT_ON_EACH_BACKEND(DenseTool);

Outcome run_tester(const std::string& arguments) {
  return run_command(built("tools/krait-dense ") + arguments);
}

/// The words of each line below the heading.
std::vector<Words> rows_of(const Outcome& run) {
  std::istringstream lines(run.out.substr(run.out.find('\n') + 1));
  std::vector<Words> rows;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    rows.emplace_back(std::istream_iterator<std::string>(words),
                      std::istream_iterator<std::string>());
  }
  return rows;
}

TEST_P(DenseTool, EachRoutinePasses) {
  const std::string letters = KRAIT_WITH_COMPLEX != 0 ? "zsdc" : "ds";
  std::size_t turn = 0;
  for (const std::string routine :
       {"refinement", "gemm", "gemv", "symv", "hemv", "lu", "gesv", "inverse", "cholesky", "qr",
        "ql", "lq", "least-squares", "hessenberg"}) {
    const std::string command =
        routine + " -n 1,30:70:40 -precision " + letters[turn++ % letters.size()];
    const Outcome run = run_tester(command + ' ' + with_device(""));
    SCOPED_TRACE(command + '\n' + run.out + run.err);
    EXPECT_EQ(run.status, 0);
    Words sizes;
    for (const Words& row : rows_of(run)) {
      EXPECT_EQ(row.size(), on_cuda() ? 6 : 4);  // without a GPU, its columns are empty
      EXPECT_EQ(row.back(), "ok");
      sizes.push_back(row.front());
    }
    EXPECT_THAT(sizes, ElementsAre("1", "30", "70"));
  }
}

TEST_P(DenseTool, ARowThatFailsShowsNoRate) {
  for (const char* command :
       {"lu -bound 1e-9", "gemm -precision s -scale 1e30", "cholesky -scale 0"}) {
    const Outcome run = run_tester(command + (" -n 20 " + with_device("")));
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(rows_of(run), ElementsAre(ElementsAre("20", testing::_, "FAILED")));
  }
}

TEST_P(DenseTool, GoesOnAfterASizeThatIsTooLarge) {
  const Outcome run = run_tester("lu -n 1000000,10 " + with_device(""));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("bytes wanted"));
  EXPECT_THAT(rows_of(run), ElementsAre(testing::Contains("FAILED"), testing::Contains("ok")));
}

TEST(DenseToolInput, GetsAnErrorThatNamesTheCause) {
  for (const auto& [command, cause] : {std::pair("", "the routine is missing"),
                                       {"svd", "no routine 'svd'"},
                                       {"lu -n 1,x", "'x' is no size"},
                                       {"lu -n 9:1:1", "'9:1:1'"},
                                       {"refinement -precision s", "-precision d or z"}}) {
    const Outcome run = run_tester(command + std::string(" -device cpu"));
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
  EXPECT_THAT(run_tester("-help -device cpu").out, AllOf(HasSubstr("getrf"), HasSubstr("-bound")));
}

}  // namespace
}  // namespace krait::test
