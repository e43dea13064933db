// The host runs ahead on several ranks only with a Link. Where there is no NCCL, these tests give
// the context one that goes through MPI, and so check the logic on any back end.

#include <cstdlib>
#include <string>
#include <utility>

#include "support/link.hpp"
#include "support/solve.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

/// Passes each call on, and counts the sums.
class CountingLink final : public detail::Link {
 public:
  CountingLink(std::shared_ptr<Link> link, const detail::Runtime& runtime)
      : link_(std::move(link)), device_(runtime.device.get()) {}

  std::string name() const override { return link_->name(); }

  void sum(std::span<const std::byte> values, void* sums, Precision precision) override {
    count();
    link_->sum(values, sums, precision);
  }

  void start_sum(std::span<const std::byte> values, void* sums, Precision precision) override {
    count();
    link_->start_sum(values, sums, precision);
  }

  void start_exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    link_->start_exchange(sends, receives);
  }

  void finish() override { link_->finish(); }

  double all = 0;
  double ahead = 0;  // of the convergence test

 private:
  void count() {
    ++all;
    ahead += device_->skip_flag != nullptr ? 1 : 0;
  }

  std::shared_ptr<Link> link_;
  detail::Device* device_;
};

class RunningAhead : public BackendTest {
 protected:
  /// Solves twice with a Link and twice without, and compares. Returns the sums that ran ahead.
  double expect_same_solves(const Triplets& a, const std::string& options,
                            const std::function<void(LinearSolver<double>&)>& prepare = {}) {
    SCOPED_TRACE(options);
    detail::Runtime& runtime = detail::state_of(context());
    const std::shared_ptr<detail::Link> own = std::exchange(runtime.link, nullptr);
    const std::vector<Solved> waiting = solve_twice(a, options, prepare);

    const auto link =
        std::make_shared<CountingLink>(own ? own : std::make_shared<LinkOverMpi>(runtime), runtime);
    runtime.link = link;
    const std::vector<Solved> ahead = solve_twice(a, options, prepare);
    runtime.link = own;

    for (std::size_t k = 0; k < ahead.size(); ++k) {
      EXPECT_EQ(ahead[k].reason, waiting[k].reason);
      EXPECT_EQ(ahead[k].iterations, waiting[k].iterations);
      EXPECT_THAT(ahead[k].x, near(waiting[k].x, 1e-8 * norm_of(waiting[k].x)));
    }
    EXPECT_THAT(joined(RowLayout(context(), 0), {link->all}), testing::Each(link->all));
    return link->ahead;
  }

  bool has_ranks() { return context().ranks() > 1; }

 private:
  std::vector<Solved> solve_twice(const Triplets& a, const std::string& options,
                                  const std::function<void(LinearSolver<double>&)>& prepare) {
    const CsrMatrix matrix = a.assemble(context());
    LinearSolver solver(matrix, options);
    if (prepare) prepare(solver);
    std::vector<Solved> solves;
    for (const auto& b : {sines(a.height), std::vector<double>(a.height, 1)}) {
      Vector x = matrix.make_vector();
      SolveResult result = solver.solve(vector_of(matrix.shape().rows, b), x);
      solves.push_back({std::move(result), entries_of(x)});
      if (solves.back().converged()) {
        EXPECT_LT(a.relative_residual(b, solves.back().x), 1e-3);
      }
    }
    return solves;
  }
};

KRAIT_RUN_ON_EACH_BACKEND(RunningAhead);

TEST_P(RunningAhead, EachMethodStopsWhereItDoesWhenTheHostWaits) {
  const Triplets a = convection_diffusion(8, 0);
  for (const std::string& method : adaptive_methods()) {
    const double ahead =
        expect_same_solves(a, options_for(method, "jacobi") + "-ksp_gmres_restart 7");
    EXPECT_EQ(ahead > 0, has_ranks()) << method;
  }
}

TEST_P(RunningAhead, SoDoPreconditionersThatSendMessages) {
  const Triplets a = convection_diffusion(20, 1);
  for (const char* options :
       {"-pc_type asm", "-pc_type gamg -pc_gamg_coarse_eq_limit 20 -pc_mg_process_eq_limit 30",
        "-pc_type air -ksp_type fgmres"}) {
    EXPECT_EQ(expect_same_solves(a, options) > 0, has_ranks()) << options;
  }
}

TEST_P(RunningAhead, SumsThatAreNotNeededChangeNothing) {
  expect_same_solves(convection_diffusion(8, 1),
                     "-pc_type none -ksp_gmres_cgs_refinement_type refine_ifneeded");
}

TEST_P(RunningAhead, ASolveMayEndAtOnceOrFail) {
  const Triplets a = convection_diffusion(6, 1);
  for (const char* options : {"-ksp_max_it 0", "-ksp_max_it 2", "-ksp_max_it 6",
                              "-ksp_type richardson -ksp_richardson_scale 9"})
    expect_same_solves(a, std::string("-pc_type none ") + options);
  expect_same_solves(tridiagonal(9, 0, 2, 0), "-ksp_type cg -pc_type jacobi");
}

TEST_P(RunningAhead, AllHostsWaitIfOneMust) {
  const auto iterate_on_last_block = [&](LinearSolver<double>& solver) {
    LinearSolver<double>& block = solver.sub_solver("sub");
    if (context().rank() == context().ranks() - 1) block.configure("-ksp_type gmres");
  };
  EXPECT_EQ(expect_same_solves(convection_diffusion(8, 1), "-ksp_type fgmres -pc_type bjacobi",
                               iterate_on_last_block),
            0);
}

/// CONTRIBUTING.md shows how to run it, with programs/faulty_nccl.c in front of NCCL.
TEST_P(RunningAhead, AFaultUnderNcclIsAnErrorOnEveryRank) {
  if (!on_cuda() || std::getenv("KRAIT_NCCL_FAULT") == nullptr)
    GTEST_SKIP() << "this needs an NCCL with a fault";
  const Triplets a = convection_diffusion(30, 1);
  const auto solve_under_nccl = [&](const std::string& options) {
    const Context linked("-device cuda -comm_type nccl -comm_group_size 1");
    return solve(linked, a, sines(a.height), options);
  };
  EXPECT_THAT(error_of([&] { solve_under_nccl("-pc_type none -ksp_rtol 1e-14"); }),
              testing::ContainsRegex("NCCL|ncclSend"));
  EXPECT_LT(a.relative_residual(sines(a.height), solve_under_nccl("-ksp_rtol 1e-8").x), 1e-6);
}

TEST_P(RunningAhead, AnAlarmEndsTheWaitOfEveryRank) {
  if (!has_ranks()) GTEST_SKIP() << "this needs several ranks";
  const Context own("-device cpu");
  detail::Communicator& ranks = *detail::state_of(own).communicator;
  ranks.look_while_waiting({});
  EXPECT_EQ(ranks.total(1), ranks.size());
  joined(RowLayout(context(), 0), {0});  // all ranks have left that sum
  if (ranks.rank() == 0) ranks.raise_alarm();
  EXPECT_THAT(error_of([&] { ranks.share_errors([] {}); }), testing::HasSubstr("NCCL has failed"));
}

}  // namespace
}  // namespace krait::test
