#include <array>
#include <string>

#include "support/backend.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Options, ReadsEachKindOfValue) {
  const Context context("-n +12 -x -1.5e-3 -bare -off No -name 'two words' -kind CG");
  const Options& options = context.options();
  EXPECT_EQ(options.integer("-n", 0, ""), 12);
  EXPECT_EQ(options.real("-x", 0, ""), -1.5e-3);
  EXPECT_TRUE(options.flag("-bare", false, ""));
  EXPECT_FALSE(options.flag("-off", true, ""));
  EXPECT_EQ(options.text("-name", "", ""), "two words");
  EXPECT_EQ(options.choice("-kind", "gmres", "", {"gmres", "cg"}), "cg");
  EXPECT_EQ(options.integer("-absent", 7, ""), 7);
}

TEST(Options, BadValuesNameTheOptionAndTheCause) {
  const Context context("-a 1.5 -b 99999999999 -c nan -d -e maybe -f 0 -g 1,5");
  const Options& options = context.options();
  EXPECT_EQ(error_of([&] { options.integer("-a", 0, ""); }), "-a: '1.5' is not an integer");
  EXPECT_THAT(error_of([&] { options.integer("-b", 0, ""); }), HasSubstr("out of range"));
  EXPECT_EQ(error_of([&] { options.real("-c", 0, ""); }), "-c: 'nan' is not a finite number");
  EXPECT_EQ(error_of([&] { options.real("-d", 0, ""); }), "-d needs a value");
  EXPECT_THAT(error_of([&] { options.flag("-e", false, ""); }), HasSubstr("-e: 'maybe'"));
  EXPECT_EQ(error_of([&] { options.integer("-f", 1, "", {.least = 1}); }),
            "-f 0: must be at least 1");
  EXPECT_THAT(error_of([&] { options.real("-g", 0, ""); }), HasSubstr("'1,5'"));
}

TEST(Options, TheUserOverridesDefaultsUnderAPrefix) {
  const std::array arguments{"program", "-flow_a", "1", "-b", "2", "-flow_a", "3"};
  const Context context(arguments.size(), arguments.data());
  const Options flow = context.options().with_prefix("flow_").with_defaults("-a 10 -b 20");
  EXPECT_EQ(flow.integer("-a", 0, ""), 3);
  EXPECT_EQ(flow.integer("-b", 0, ""), 20);
  EXPECT_THAT(context.options().unused(), ElementsAre("-b"));
  EXPECT_EQ(context.options().integer("-b", 0, ""), 2);
}

TEST(Options, AFileCountsAtItsPlaceInTheLine) {
  const Scratch scratch;
  const std::string file = scratch.file("o", "\xEF\xBB\xBF-a 2 # -c 9\r\n\r\n\t-b 2\r\n-flag");
  const Context context("-a 1 -options_file " + file + " -b 3");
  EXPECT_EQ(context.options().integer("-a", 0, ""), 2);
  EXPECT_EQ(context.options().integer("-b", 0, ""), 3);
  EXPECT_EQ(context.options().integer("-c", 0, ""), 0);
  EXPECT_TRUE(context.options().flag("-flag", false, ""));
}

TEST(Options, BadFilesAreNamed) {
  const Scratch scratch;
  const auto error = [](const std::string& path) {
    return error_of([&] { const Context context("-options_file " + path); });
  };
  EXPECT_THAT(error(scratch.path("missing")), AllOf(HasSubstr("missing"), HasSubstr("No such")));
  EXPECT_THAT(error(scratch.file("loop", "-options_file " + scratch.path("loop"))),
              HasSubstr("includes itself"));
  EXPECT_THAT(error(scratch.file("utf16", std::string("-\0a\0", 4))), HasSubstr("UTF-8"));
  EXPECT_THAT(error(scratch.file("quote", "-a 'open")), HasSubstr("never closed"));
}

TEST(Options, OpposedBackEndsAreRefused) {
  EXPECT_EQ(error_of([] { const Context context("-device cpu -dm_vec_type cuda"); }),
            "-dm_vec_type cuda asks for a GPU, but -device cpu asks for the CPU");
}

TEST(Options, PetscsSpellingsHoldUnderAPrefix) {
  const Context context(
      "-a_pc_sor_local_forward -a_mat_type SeqDense -a_pc_mg_galerkin pmat "
      "-a_ksp_diagonal_scale_fix -a_pc_hypre_boomeramg_grid_sweeps_down 3 "
      "-a_pc_hypre_boomeramg_grid_sweeps_all 2 -a_pc_sor_local_backward");
  const Options options = context.options().with_prefix("a_");
  EXPECT_TRUE(options.flag("-pc_sor_forward", false, ""));
  EXPECT_FALSE(context.options().flag("-pc_sor_forward", false, ""));
  EXPECT_EQ(options.choice("-mat_type", "aij", "", {"aij", "dense"}), "dense");
  EXPECT_TRUE(options.flag("-pc_mg_galerkin", false, ""));
  EXPECT_FALSE(options.flag("-ksp_diagonal_scale", false, ""));
  EXPECT_EQ(options.integer("-pc_hypre_boomeramg_grid_sweeps_all", 1, ""), 3);
  EXPECT_THAT(options.unused(), ElementsAre("-a_pc_sor_local_backward"));
}

TEST(Options, AProgramsOwnChoicesOutrankPetscsSpellings) {
  const Context context("-mat_type seqaij");
  EXPECT_EQ(context.options().choice("-mat_type", "aij", "", {"aij", "seqaij"}), "seqaij");
  EXPECT_EQ(context.options().text("-mat_type", "", ""), "seqaij");
}

TEST(Options, ErrorsNameTheSpellingThatWasTyped) {
  const Context context("-pc_gamg_process_eq_limit x -snes_type newtontr");
  const Options& options = context.options();
  EXPECT_EQ(error_of([&] { options.integer("-pc_mg_process_eq_limit", 0, ""); }),
            "-pc_gamg_process_eq_limit: 'x' is not an integer");
  EXPECT_THAT(error_of([&] { options.real("-snes_rtol", 0, ""); }),
              HasSubstr("-snes_type: 'newtontr' is unknown"));
  EXPECT_EQ(error_of([] { const Context opposed("-dm_vec_type seq -da_mat_type aijcusp"); }),
            "-da_mat_type aijcusp asks for a GPU, but -dm_vec_type seq asks for the CPU");
}

TEST(Options, AFileMayEndLinesInCarriageReturnsAndCommentRightAfterANumber) {
  const Scratch scratch;
  const Context context("-options_file " +
                        scratch.file("o", "# heading\r-a 1e-8# note\r-b run#2.txt\r"));
  EXPECT_EQ(context.options().real("-a", 0, ""), 1e-8);
  EXPECT_EQ(context.options().text("-b", "", ""), "run#2.txt");
}

TEST(Options, FilesThatIncludeEachOtherTwiceAreRefused) {
  const Scratch scratch;
  std::string file = scratch.file("0", "-a 1");
  for (int depth = 1; depth < 15; ++depth) {
    const std::string line = "-options_file " + file + '\n';
    file = scratch.file(std::to_string(depth), line + line);
  }
  EXPECT_THAT(error_of([&] { const Context context("-options_file " + file); }),
              HasSubstr("more than 1000 times"));
}

TEST(Options, ThousandsOfPrefixesEachKeepTheirValue) {
  std::string line;
  for (int i = 0; i < 3000; ++i) line += " -p" + std::to_string(i) + "_a " + std::to_string(i);
  const Context context(line);
  for (int i = 0; i < 3000; ++i) {
    ASSERT_EQ(context.options().with_prefix("p" + std::to_string(i) + '_').integer("-a", -1, ""),
              i);
  }
  EXPECT_TRUE(context.options().unused().empty());
}

}  // namespace
}  // namespace krait::test
