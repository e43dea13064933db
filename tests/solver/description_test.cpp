// LinearSolver::describe(), and the text that -ksp_view prints from it.

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/core.h>

#include <krait/grid.hpp>

#include "core/internals.hpp"
#include "core/section.hpp"
#include "krylov/types.hpp"
#include "precond/types.hpp"
#include "solver/krylov_solver.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"
#include "support/whitney.hpp"

namespace krait::test {
namespace {

using detail::Section;
using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Descriptions);

TEST(DescriptionText, IsWhatKspViewPrints) {
  const Context context("-device cpu");
  if (context.ranks() > 1) GTEST_SKIP() << "the text is that of one rank";
  const std::string printed = output_of(context, [&] {
    solve(context, tridiagonal(9), sines(9), "-ksp_rtol 1e-8 -pc_type bjacobi -ksp_view");
  });
  EXPECT_EQ(printed, R"(KSP Object: 1 MPI process
  type: gmres
    restart=30, using classical Gram-Schmidt with no refinement
  maximum iterations=10000, initial guess is zero
  tolerances: relative=1e-08, absolute=1e-50, divergence=10000.
  left preconditioning
  using PRECONDITIONED norm type for convergence test
PC Object: 1 MPI process
  type: bjacobi
    one block a rank, with an overlap of 0; the first rank's:
    KSP Object: (sub_) 1 MPI process
      type: preonly
      maximum iterations=10000, initial guess is zero
      tolerances: relative=1e-05, absolute=1e-50, divergence=10000.
      left preconditioning
      using NONE norm type for convergence test
    PC Object: (sub_) 1 MPI process
      type: ilu
        0 levels of fill, 25 entries
        shift type none, after 0 failed tries
      Mat Object: 1 MPI process
        type: csr
        rows=9, cols=9, bs=1
        total: nonzeros=25
        products read: CSR
  Mat Object: 1 MPI process
    type: csr
    rows=9, cols=9, bs=1
    total: nonzeros=25
    products read: CSR
)");
}

TEST_P(Descriptions, GiveAFactOrAPartAtEachPath) {
  const Description description =
      description_of(context(), tridiagonal(9),
                     "-ksp_gmres_restart 7 -ksp_rtol 0.1234567890123 -ksp_initial_guess_nonzero "
                     "-pc_type asm -pc_asm_overlap 2 -sub_pc_type sor -sub_pc_sor_omega 1.5");
  EXPECT_EQ(description.at("ksp/type"), "gmres");
  EXPECT_EQ(description.at("ksp/restart"), "7");
  EXPECT_EQ(description.number("ksp/restart"), 7);
  EXPECT_EQ(description.number("ksp/rtol"), 0.1234567890123);
  EXPECT_EQ(description.at("ksp/uses_guess"), "true");
  EXPECT_EQ(description.number("ksp/uses_guess"), 1);
  EXPECT_EQ(description.number("ksp/has_null_space"), 0);
  EXPECT_EQ(description.number("ksp/ranks"), context().ranks());
  EXPECT_EQ(description.number("pc/overlap"), 2);
  EXPECT_EQ(description.number("pc/matrix/nonzeros"), 25);
  EXPECT_EQ(description.at("pc/solver/ksp/prefix"), "sub_");
  EXPECT_EQ(description.number("pc/solver/pc/omega"), 1.5);
  EXPECT_TRUE(description.has("pc/solver"));
  EXPECT_THAT(description.at("ksp"), HasSubstr(R"("type":"gmres","restart":7,)"));
  EXPECT_EQ(description.at(""),
            fmt::format(R"({{"ksp":{},"pc":{}}})", description.at("ksp"), description.at("pc")));
}

TEST_P(Descriptions, ListTheirPartsInOrderAndNameAMissingPath) {
  const Description description =
      description_of(context(), tridiagonal(9), "-pc_type composite -pc_composite_pcs jacobi,sor");
  EXPECT_EQ(description.at("pc/solver/0/pc/type"), "jacobi");
  EXPECT_EQ(description.at("pc/solver/1/pc/type"), "sor");
  EXPECT_EQ(description.at("pc/solver"),
            fmt::format("[{},{}]", description.at("pc/solver/0"), description.at("pc/solver/1")));

  for (const std::string path :
       {"pc/levels", "pc/solver/2", "pc/solver/-1", "pc/solver/first",
        "pc/solver/99999999999999999999", "ksp/type/0", "/ksp", "~", "{}"}) {
    EXPECT_FALSE(description.has(path)) << path;
    EXPECT_THAT(error_of([&] { description.at(path); }), HasSubstr("nothing at '" + path + '\''));
    EXPECT_THAT(error_of([&] { description.number(path); }), HasSubstr("nothing at"));
  }
  for (const std::string path : {"ksp/type", "pc/solver"})
    EXPECT_THAT(error_of([&] { description.number(path); }), HasSubstr("no number at '" + path));
}

TEST_P(Descriptions, OutliveAChangeToTheirSolver) {
  LinearSolver solver(tridiagonal(9).assemble(context()), "-pc_type jacobi");
  const Description before = solver.describe();
  solver.configure("-pc_type sor");
  EXPECT_EQ(solver.describe().at("pc/type"), "sor");
  EXPECT_EQ(before.at("pc/type"), "jacobi");
}

constexpr const char* awkward_text = "{} {type} }{ \"a\\b\" \xff";

class AwkwardIdentity final : public Preconditioner<double> {
 public:
  AwkwardIdentity(const Shape& shape, const Options& /*options*/) : Preconditioner(shape) {}
  void set_up(const Matrix<double>& /*matrix*/) override {}
  void apply(const Vector<double>& x, Vector<double>& y) const override { y = x; }
  std::string description() const override { return awkward_text; }
};

TEST_P(Descriptions, KeepAnyTextOfAUsersType) {
  context().register_preconditioner<AwkwardIdentity>("awkward");
  const Description description = description_of(context(), tridiagonal(9), "-pc_type awkward");
  EXPECT_EQ(description.at("pc/type"), "awkward");
  EXPECT_EQ(description.at("pc/description"), awkward_text);
  EXPECT_THAT(description.text(), HasSubstr(fmt::format("type: awkward\n    {}\n", awkward_text)));
  // JSON is UTF-8, so the last byte becomes the replacement character.
  EXPECT_THAT(description.at("pc"), HasSubstr(R"("description":"{} {type} }{ \"a\\b\" )"
                                              "\uFFFD\""));
}

TEST_P(Descriptions, NumberLevelsAsOptionsNestedSolversAndTheProfileDo) {
  // Each level takes a different number of steps. A W-cycle visits level 1 twice, and level 2 once.
  Context profiled(with_device("-log_view -pc_mg_log"));
  LinearSolver solver(convection_diffusion(30, 0).assemble(profiled),
                      "-ksp_type preonly -pc_type gamg -pc_gamg_coarse_eq_limit 4 -pc_mg_levels 3 "
                      "-pc_mg_cycle_type w -mg_levels_0_ksp_max_it 3 -mg_levels_1_ksp_max_it 4 "
                      "-mg_levels_2_ksp_max_it 5");
  Vector x = solver.make_vector();
  solver.solve(solver.make_vector(1), x);

  const Description description = solver.describe();
  ASSERT_EQ(description.number("pc/levels"), 3);
  double coarser_rows = 0;
  for (const int number : {0, 1, 2}) {
    const std::string level = fmt::format("pc/level/{}/", number);
    const std::string name = number == 0 ? "mg_coarse" : fmt::format("mg_levels_{}", number);
    const double rows = description.number(level + "rows");
    EXPECT_GT(rows, std::exchange(coarser_rows, rows));
    EXPECT_EQ(description.number(level + "number"), number);
    EXPECT_EQ(description.at(level + "prefix"), name + '_');
    EXPECT_EQ(description.number(level + "ksp/max_it"), 3 + number);
    EXPECT_THAT(description.text(), HasSubstr(fmt::format("level {}: rows={},", number, rows)));
    EXPECT_EQ(solver.sub_solver(name).shape().rows.size(), rows);
    EXPECT_EQ(solver.sub_solver(name).describe().at("ksp"), description.at(level + "ksp"));
  }

  auto events = events_in(output_of(profiled, [&] { profiled.finish(); }), "Main Stage");
  EXPECT_EQ(events["MGCoarsen"].count, 2);
  EXPECT_EQ(events["MGResid_L2"].count, 1);
  EXPECT_EQ(events["MGResid_L1"].count, 2);
  EXPECT_EQ(events["MGSmooth_L2"].count, 2);
  EXPECT_EQ(events["MGSmooth_L1"].count, 4);
  EXPECT_TRUE(events.contains("MGSmooth_L0") && events.contains("MGSetup_L0"));
  EXPECT_FALSE(events.contains("MGResid_L0") || events.contains("MGInterp_L0"));
}

using Facts = std::map<std::string, Section::Value>;

// NOLINTNEXTLINE(misc-no-recursion): sections nest as solvers do
void gather_facts(const Section& section, const std::string& parent, Facts& facts) {
  for (const Section::Piece& piece : section.pieces()) {
    const std::string path = piece.path.empty() ? parent : parent + '/' + piece.path;
    if (const auto* part = std::get_if<Section::Part>(&piece.value)) {
      gather_facts(**part, path, facts);
    } else if (!std::holds_alternative<std::monostate>(piece.value)) {
      const auto earlier = facts.emplace(path, piece.value).first;
      EXPECT_TRUE(earlier->second == piece.value) << "two facts differ at " << path;
    }
  }
}

/// The tree keeps only the last fact at a path, so this reads the section that it is built from.
void expect_a_path_for_each_fact(LinearSolver<double>& solver) {
  EXPECT_TRUE(solver.describe().has("pc/type"));
  Section section;
  detail::state_of(solver).describe(section);
  Facts facts;
  gather_facts(section, "", facts);
  for (const auto& [path, value] : facts) {
    const auto below = facts.lower_bound(path + '/');
    EXPECT_FALSE(below != facts.end() && below->first.starts_with(path + '/'))
        << "a fact and a part are both at " << path;
  }
}

void expect_a_path_for_each_fact(const CsrMatrix<double>& matrix, const std::string& options) {
  SCOPED_TRACE(options);
  LinearSolver solver(matrix, options);
  expect_a_path_for_each_fact(solver);
}

#define KRAIT_NAME_OF(name, ...) #name,

TEST_P(Descriptions, OfEveryMethodHaveAPathForEachFact) {
  const CsrMatrix matrix = tridiagonal(12).assemble(context());
  for (const std::string method :
       {KRAIT_FOR_EACH_METHOD(KRAIT_NAME_OF) "gmres -ksp_gmres_basis_precision single"}) {
    for (const char* more :
         {"", "-ksp_guess_type fischer -ksp_diagonal_scale -ksp_constant_null_space"}) {
      if (method != "preonly" || *more == '\0')
        expect_a_path_for_each_fact(matrix, options_for(method, "jacobi") + more);
    }
  }
}

TEST_P(Descriptions, OfEveryPreconditionerHaveAPathForEachFact) {
  context().register_preconditioner<AwkwardIdentity>("awkward");
  const Grid grid(context(), {6, 6}, 2);
  const CsrMatrix matrix = tridiagonal(72, -1, 4, -1).assemble(context(), grid.layout());
  const std::string needs =
      " -pc_mg_levels 2 -pc_gamg_coarse_eq_limit 4 -pc_composite_pcs jacobi,ilu ";
  const std::string schur = "fieldsplit -pc_fieldsplit_type schur ";
  std::vector<std::string> types{KRAIT_FOR_EACH_PRECONDITIONER(KRAIT_NAME_OF) "auto", "awkward"};
  std::ranges::replace(types, "lsc", schur + "-fieldsplit_1_pc_type lsc");
  if (context().ranks() > 1) std::erase(types, "qr");
  std::erase_if(types,
                [](const auto& type) { return type == "ams" || type == "ads" || type == "pw"; });
  types.insert(types.end(),
               {schur + "-fieldsplit_1_inner_pc_type jacobi", "jacobi -pc_jacobi_type rowsum",
                "sor -pc_sor_ordering_type multicolor", "lu -pc_factor_mat_solver_type mumps",
                "ilu -pc_factor_mat_ordering_type rcm -pc_factor_nonzeros_along_diagonal",
                "ilu -pc_factor_drop_tolerance 0.01", "icc -pc_factor_solve_type jacobi",
                "gamg -pc_mg_type full -pc_gamg_type classical"});
  for (const std::string& type : types) {
    for (const char* precision : {"", "-pc_precision single"})
      expect_a_path_for_each_fact(matrix, fmt::format("-pc_type {}{}{}", type, needs, precision));
  }
}

TEST_P(Descriptions, OfPreconditionersWithAMeshHaveAPathForEachFact) {
  for (const bool has_faces : {false, true}) {
    const WhitneySystem system({.cells = 4, .has_faces = has_faces});
    LinearSolver solver(system.matrix().assemble(context()),
                        has_faces ? "-pc_type ads" : "-pc_type ams");
    give_mesh(context(), system, solver);
    expect_a_path_for_each_fact(solver);
  }
}

TEST_P(Descriptions, OfEveryHolderOfSolversHaveAPathForEachFact) {
  context().register_preconditioner<AwkwardIdentity>("awkward");
  const CsrMatrix matrix = convection_diffusion(8, 0).assemble(context());
  for (const char* holder : {"bjacobi -sub_", "asm -sub_", "redundant -redundant_", "ksp -ksp_",
                             "gamg -pc_gamg_coarse_eq_limit 4 -mg_levels_", "gamg -mg_coarse_"}) {
    for (const char* inner : {"ilu", "lu", "gamg", "auto", "awkward"})
      expect_a_path_for_each_fact(matrix, fmt::format("-pc_type {}pc_type {}", holder, inner));
  }
}

#undef KRAIT_NAME_OF

}  // namespace
}  // namespace krait::test
