// One rank runs out of memory, at one place after another.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "io/shared_file.hpp"
#include "support/link.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

class OneRankOutOfMemory : public BackendTest {
 protected:
  /// Gives one rank a little more room each time, until `work` succeeds. Each failure must be the
  /// same on all ranks, and `after_failure` must then work.
  void expect_shared_errors(int rank, const std::function<void()>& work,
                            const std::function<void()>& after_failure) {
    detail::Device& device = *detail::state_of(context()).device;
    int failures = 0;
    for (std::size_t room = 64; room < (1U << 30U); room += room / 3, ++failures) {
      if (context().rank() == rank) device.most_bytes = device.used_bytes(Memory::device) + room;
      const std::string error = error_of(work);
      device.most_bytes.reset();
      EXPECT_EQ(error, from_first_rank(context(), error));
      if (error == "nothing was thrown") break;
      EXPECT_THAT(error, testing::ContainsRegex("out of (device|host) memory"));
      after_failure();
    }
    EXPECT_GT(failures, 5);
  }

  void expect_solves_after_errors(const std::function<void()>& after_failure) {
    const Triplets a = convection_diffusion(12, 0);
    const std::vector<double> b = sines(a.height);
    const CsrMatrix matrix = a.assemble(context());
    const Vector right = vector_of(matrix.shape().rows, b);
    Vector x = matrix.make_vector(0);
    x.norm();  // which puts both on the device
    right.norm();
    int rank = 0;
    for (const std::string options :
         {"-ksp_type pgmres -pc_type asm", "-ksp_pc_side right -pc_type jacobi",
          "-ksp_type cg -pc_type gamg -pc_gamg_coarse_eq_limit 9 -pc_mg_process_eq_limit 9",
          "-pc_type air -pc_air_coarse_eq_limit 50", "-ksp_type bicg -pc_type bjacobi"}) {
      SCOPED_TRACE(options);
      std::optional<LinearSolver<double>> solver(std::in_place, matrix, options);
      expect_shared_errors(
          rank++ % context().ranks(), [&] { solver->solve(right, x); },
          [&] {
            after_failure();
            EXPECT_TRUE(solver->solve(right, x).converged());
            EXPECT_LT(a.relative_residual(b, entries_of(x)), 1e-3);
            solver.emplace(matrix, options);
          });
    }
  }
};

KRAIT_RUN_ON_EACH_BACKEND(OneRankOutOfMemory);

TEST_P(OneRankOutOfMemory, InAssemblyOrAProduct) {
  const Triplets a = convection_diffusion(12, 1);
  const auto work = [&] {
    const CsrMatrix matrix = a.assemble(context());
    matrix.ptap(matrix);
  };
  expect_shared_errors(context().ranks() - 1, work, work);
}

TEST_P(OneRankOutOfMemory, InSetUpOrASolveWhichCanThenBeTriedAgain) {
  expect_solves_after_errors([] {});
}

TEST_P(OneRankOutOfMemory, LeavesNothingUnderWayOnALink) {
  detail::Runtime& runtime = detail::state_of(context());
  const auto link = std::make_shared<LinkOverMpi>(runtime);
  runtime.link = link;
  expect_solves_after_errors([&] { EXPECT_TRUE(link->is_idle()); });
}

TEST_P(OneRankOutOfMemory, InTheStandardLibraryBetweenTwoMessages) {
  const Vector x(RowLayout(context(), 9), 1.0);
  const auto work = [&] {
    detail::state_of(context()).communicator->share_errors([&] {
      x.norm();
      if (context().rank() == 1) throw std::bad_alloc();
      x.norm();
    });
  };
  EXPECT_EQ(error_of(work), context().ranks() > 1 ? "out of host memory" : "nothing was thrown");
  EXPECT_EQ(x.norm(), 3);
}

TEST_P(OneRankOutOfMemory, WhileAFileIsWrittenWhichThenDoesNotAppear) {
  const Scratch scratch;
  const std::string path = scratch.path("x");
  const RowLayout layout(context(), 9);
  const auto source = [&](Index row, std::vector<detail::Entry>& entries) {
    if (layout.first_row() + row == 8) throw Error(Error::Kind::out_of_memory, "out of memory");
    entries.push_back({layout.first_row() + row, 0, 1.0});
  };
  const auto fill = [&](detail::SharedFile& file) {
    file.write_rows(source, [](const detail::Entry& /*entry*/, std::string& text) { text += '1'; });
  };
  EXPECT_EQ(error_of([&] { detail::SharedFile::create(layout, path, "VecView", fill); }),
            "out of memory");
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace krait::test
