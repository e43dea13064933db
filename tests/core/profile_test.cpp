#include <krait/profile.hpp>

#include <functional>
#include <map>
#include <string>

#include <nlohmann/json.hpp>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Profiles);

std::string report_of(const std::string& options, const std::function<void(Context&)>& work) {
  Context context(options);
  work(context);
  return output_of(context, [&] { context.finish(); });
}

TEST_P(Profiles, UsersEventsNestAndCountOnceInsideThemselves) {
  const std::string report = report_of(with_device("-log_view"), [](Context& context) {
    Vector x(RowLayout::from_local_size(context, 1000), 1.0);
    const ScopedStage stage(context, "Time steps");
    for (int step = 0; step < 3; ++step) {
      const ScopedEvent outer(context, "My step", 500);
      const ScopedEvent inner(context, "My step");
      x.scale(2);
    }
  });
  auto steps = events_in(report, "Time steps");
  EXPECT_EQ(steps["My_step"].count, 3);
  EXPECT_EQ(steps["My_step"].flops, 3 * (500 + 1000));
  EXPECT_EQ(steps["VecScale"].flops, 3 * 1000);
  EXPECT_GE(steps["My_step"].seconds, steps["VecScale"].seconds);
  EXPECT_EQ(events_in(report, "Main Stage")["VecSet"].count, 1);
}

TEST_P(Profiles, EachCopyIsCountedWithItsBytes) {
  const std::string report = report_of(with_device("-log_view"), [](Context& context) {
    Vector x(RowLayout::from_local_size(context, 100), 1.0);
    x.update()[0] = 2;
    x.read();
    x.scale(2);
    x.scale(2);
    x.read();
    x.read();
  });
  auto events = events_in(report, "Main Stage");
  const int sides = on_cuda() ? context().ranks() : 0;
  EXPECT_EQ(events["VecCUDACopyTo"].uploads, sides);
  EXPECT_EQ(events["VecCUDACopyTo"].upload_bytes, 800 * sides);
  EXPECT_EQ(events["VecCUDACopyFrom"].downloads, 2 * sides);
  EXPECT_EQ(events["VecCUDACopyFrom"].download_bytes, 1600 * sides);
}

TEST_P(Profiles, CountOnlyTheIterationsThatRanAndChangeNoResult) {
  const Triplets a = convection_diffusion(10, 0.5);
  const std::vector<double> b(a.height, 1);
  const std::string options = "-pc_type none -ksp_gmres_restart 60";
  const Solved plain = solve(context(), a, b, options);
  const std::string report = report_of(with_device("-log_summary"), [&](Context& context) {
    EXPECT_EQ(solve(context, a, b, options).x, plain.x);
  });
  auto events = events_in(report, "Main Stage");
  const int begun = plain.iterations + (context().ranks() == 1 ? 1 : 0);  // one pass works ahead
  EXPECT_EQ(events["VecMDot"].count, begun);
  EXPECT_EQ(events["MatMult"].count, begun + 1);  // and the true residual
  EXPECT_THAT(report,
              HasSubstr(std::to_string(plain.iterations) +
                        " of the calls of VecNorm share the kernel and the time of VecMAXPY"));
}

TEST_P(Profiles, LongRunsAreCountedWhole) {
  constexpr int calls = 70'000;  // more than the device holds times for
  const std::string report = report_of(with_device("-log_view"), [](Context& context) {
    Vector x(RowLayout(context, 1), 1.0);
    for (int call = 0; call < calls; ++call) x.scale(1);
  });
  EXPECT_EQ(events_in(report, "Main Stage")["VecScale"].count, calls);
}

TEST_P(Profiles, TheOutermostRowsAddUpToTheWholeRun) {
  if (context().ranks() > 1) GTEST_SKIP() << "the rows of several ranks are maxima";
  const Context fresh(with_device("-log_collect"));
  {
    const ScopedEvent event(fresh, "Work");
    solve(fresh, tridiagonal(500), sines(500), "-pc_type lu");
  }
  const auto profile = nlohmann::json::parse(profile_report(fresh, ProfileFormat::json));
  std::map<std::string, double> seconds;
  for (const auto& event : profile["stages"][0]["events"])
    seconds[event["name"]] = event["seconds"]["max"];
  EXPECT_GT(seconds["MatFactorLoad"], 0);
  EXPECT_EQ(seconds["CUDAOpen"] > 0, on_cuda());

  // Kernels that were loaded inside the event are in its row too.
  const double outermost =
      seconds["Work"] + seconds["CUDAInit"] + seconds["CUDAOpen"] + seconds["OutsideEvents"];
  const double total = profile["total"]["seconds"]["max"];
  EXPECT_LE(outermost, total + 1e-9);
  EXPECT_GE(outermost + seconds["CUDALoadKernels"], total - 1e-9);
}

TEST_P(Profiles, NamesStayTextInJson) {
  const std::string json = report_of(with_device("-log_view json"), [](Context& context) {
    const ScopedEvent event(context, "a\"b\\c\n");
  });
  EXPECT_THAT(json, HasSubstr(R"("name": "a\"b\\c\n")"));
}

TEST_P(Profiles, ANameThatIsNotUtf8StillGivesValidJson) {
  const Context context(with_device("-log_collect"));
  {
    const ScopedEvent event(context, "W\xE4rme \xC3\xA4");
  }
  EXPECT_THAT(from_first_rank(context, profile_report(context, ProfileFormat::json)),
              testing::HasSubstr("W\xEF\xBF\xBDrme \xC3\xA4"));
}

}  // namespace
}  // namespace krait::test
