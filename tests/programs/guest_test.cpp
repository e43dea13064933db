// Krait as a guest in someone else's process: its generator, signals, forks, limits and libraries.

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <iostream>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <fmt/core.h>

#include "backend/cpu/threads.hpp"
#include "backend/host_memory.hpp"
#include "core/shared_library.hpp"
#include "precond/direct/libraries.hpp"
#include "support/cube.hpp"
#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ExitedWithCode;
using testing::HasSubstr;

#ifdef __SANITIZE_ADDRESS__
constexpr bool is_sanitized = true;
#else
constexpr bool is_sanitized = false;
#endif

constexpr const char* by_lu = "-ksp_type preonly -pc_type lu";
constexpr const char* by_mumps = "-pc_factor_mat_solver_type mumps";
constexpr std::size_t mebibyte = 1 << 20;

std::vector<double> solution_by(const Context& context, const Triplets& a,
                                const std::string& options) {
  const std::vector<double> b = sines(a.height);
  const Solved solved = solve(context, a, b, options);
  EXPECT_LT(a.relative_residual(b, solved.x), 1e-3) << options;
  return solved.x;
}

/// For EXPECT_EXIT: reports what `work` throws, and ends the child, by an alarm if it hangs.
[[noreturn]] void end_child_after(const std::function<void()>& work) {
  alarm(60);
  std::cerr << error_of(work) << '\n';
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

/// Has EXPECT_EXIT start the test again in a new process, and not in a fork of this one.
void start_children_afresh() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

// METIS
// NOLINTBEGIN(misc-predictable-rand, bugprone-random-generator-seed): rand() is the subject

class BesideMetis : public testing::Test {
 protected:
  void SetUp() override {
    if (KRAIT_WITH_METIS == 0 || detail::why_no_mumps<double>(false))
      GTEST_SKIP() << "METIS or MUMPS is not installed";
  }

  static std::vector<double> dissect_and_solve(const std::string& options = by_lu) {
    return solution_by(Context("-device cpu"), cube(21), options);
  }

  /// Calls `look` again and again while another thread solves.
  static std::vector<double> solve_beside(const std::function<void(std::thread&)>& look) {
    std::vector<double> x;
    std::atomic<bool> is_done = false;
    std::thread solving([&] {
      EXPECT_NO_THROW(x = dissect_and_solve());
      is_done = true;
    });
    for (; !is_done; usleep(200)) look(solving);
    solving.join();
    return x;
  }
};

TEST_F(BesideMetis, TheProgramAndTheOrderingDrawTheirOwnNumbers) {
  const std::vector<double> alone = dissect_and_solve();
  std::srand(7);
  std::vector<int> drawn;
  EXPECT_EQ(solve_beside([&](std::thread&) { drawn.push_back(std::rand()); }), alone);
  drawn.push_back(std::rand());

  std::vector<int> expected(drawn.size());
  std::srand(7);
  for (int& number : expected) number = std::rand();
  EXPECT_EQ(drawn, expected);
}

TEST_F(BesideMetis, TheProgramsOwnMetisStillUsesTheCLibrary) {
  dissect_and_solve();
  auto* const seed_metis = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "gk_randinit"));
  if (seed_metis == nullptr) GTEST_SKIP() << "this METIS does not export its generator";
  std::srand(5);
  const int expected = std::rand();
  seed_metis(5);
  EXPECT_EQ(std::rand(), expected);
}

// NOLINTEND(misc-predictable-rand, bugprone-random-generator-seed)

std::atomic<int> signals_handled = 0;

void count_signal(int /*number*/, siginfo_t* /*details*/, void* /*context*/) { ++signals_handled; }

TEST_F(BesideMetis, HandlersAndSignalsStayTheProgramsThroughout) {
  for (const int number : {SIGTERM, SIGABRT}) {
    struct sigaction own = {};
    struct sigaction before = {};
    own.sa_sigaction = count_signal;
    own.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(number, &own, &before);
    signals_handled = 0;
    int changes = 0;
    solve_beside([&](std::thread& solving) {
      struct sigaction present = {};
      sigaction(number, nullptr, &present);
      if (present.sa_sigaction != count_signal || (present.sa_flags & own.sa_flags) != own.sa_flags)
        ++changes;
      pthread_kill(solving.native_handle(), number);
    });
    sigaction(number, &before, nullptr);
    EXPECT_EQ(changes, 0);
    EXPECT_GT(signals_handled, 0);
  }
}

TEST_F(BesideMetis, TwoThreadsGetTheOrderingOfOne) {
  const auto work = [] {
    return dissect_and_solve("-pc_type ilu -pc_factor_mat_ordering_type nd");
  };
  const std::vector<double> alone = work();
  auto other = std::async(std::launch::async, work);
  EXPECT_EQ(work(), alone);
  EXPECT_EQ(other.get(), alone);
}

// The rest of the process

KRAIT_ON_EACH_BACKEND(Guest);

std::string state_of_process() {
  std::string state = fmt::format("{} {} {} {}\n", std::setlocale(LC_ALL, nullptr),
                                  std::fegetround(), fegetexcept(), omp_get_max_threads());
  const volatile double least = std::numeric_limits<double>::min();
  state += least / 2 > 0 ? "subnormals\n" : "flushed to zero\n";
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    state += fmt::format("{} {} {}\n", reinterpret_cast<void*>(action.sa_handler), action.sa_flags,
                         sigismember(&blocked, number));
  }
  for (char* const* variable = environ; *variable != nullptr; ++variable) state += *variable;
  return state;
}

TEST_P(Guest, SolvesChangeNoSettingOfTheProcess) {
  const std::string before = state_of_process();
  const Triplets a = cube(21);
  for (const char* type : {"lu", "cholesky", "gamg"})
    solution_by(context(), a, options_for("cg", type));
  EXPECT_EQ(state_of_process(), before);
}

TEST(Threads, PassOnAnException) {
  const auto work = [](int part) {
    if (part == 1) throw Error(Error::Kind::out_of_memory, "no room");
  };
  EXPECT_EQ(error_of([&] { detail::run_on_threads(2, 2, work); }), "no room");
}

// Forks

TEST(Fork, TheChildAndTheParentSolveOnTheirThreads) {
  omp_set_num_threads(2);
  const Context context("-device cpu");
  const Triplets a = cube(21);
  for (const std::string options : {"-ksp_type cg -pc_type jacobi", by_lu}) {
    const std::vector<double> x = solution_by(context, a, options);
    const auto solve_again = [&] {
      EXPECT_EQ(solution_by(context, a, options), x);
      EXPECT_EQ(solution_by(Context("-device cpu"), a, options), x);
    };
    EXPECT_EXIT(end_child_after(solve_again), ExitedWithCode(0), "nothing was thrown");
    solve_again();
  }
}

TEST(Fork, WaitsForAnotherThreadThatIsInMumps) {
  if (detail::why_no_mumps<double>(false)) GTEST_SKIP() << "MUMPS is not installed";
  if (is_sanitized) GTEST_SKIP() << "ASan's allocator may be locked at a fork";
  const auto work = [](int side) {
    solution_by(Context("-device cpu"), cube(side), fmt::format("{} {}", by_lu, by_mumps));
  };
  work(7);
  const auto other = std::async(std::launch::async, work, 21);
  while (other.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
    ASSERT_EXIT(end_child_after([&] { work(7); }), ExitedWithCode(0), "nothing was thrown");
}

TEST(Fork, AfterTheGpuWasOpenedTheChildIsToldToSpawn) {
  if (!why_no_cuda().empty()) GTEST_SKIP() << why_no_cuda();
  const Triplets a = cube(7);
  for (const char* type : {"jacobi", "gamg", "lu", "lu -pc_factor_mat_solver_type dense"}) {
    struct Inherited {
      Context context;
      CsrMatrix<double> matrix;
      LinearSolver<double> solver = LinearSolver(matrix);
      Vector<double> b = matrix.make_vector(1.0);
      Vector<double> x = matrix.make_vector();

      Inherited(const Triplets& entries, const std::string& options)
          : context(options), matrix(entries.assemble(context)) {}
    };
    auto held = std::make_unique<Inherited>(a, std::string("-device cuda -pc_type ") + type);
    const auto solve_inherited = [&] {
      EXPECT_TRUE(held->solver.solve(held->b, held->x).converged());
    };
    solve_inherited();
    const auto in_child = [&] {
      EXPECT_THAT(error_of(solve_inherited), HasSubstr("spawn"));
      EXPECT_THAT(error_of([] { const Context refused(""); }), HasSubstr("spawn"));
      held.reset();
      solution_by(Context("-device cpu"), a, by_lu);
    };
    EXPECT_EXIT(end_child_after(in_child), ExitedWithCode(0), "nothing was thrown") << type;
    solve_inherited();
  }
}

// Limits on memory

class UnderUlimit : public testing::Test {
 protected:
  void SetUp() override {
    if (is_sanitized) GTEST_SKIP() << "ASan maps terabytes";
    start_children_afresh();
    // OpenBLAS's own threads would map their buffers at any time, even after the limit is set.
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
  }

  static void limit_room_to(std::size_t room) {
    detail::why_no_mumps<double>(false);
    const auto mapped = std::stoull(contents_of("/proc/self/statm")) * sysconf(_SC_PAGESIZE);
    const rlimit limit{.rlim_cur = mapped + room, .rlim_max = mapped + room};
    setrlimit(RLIMIT_AS, &limit);
  }

  /// Ends the process, after a solve that may map only `room` more bytes.
  [[noreturn]] static void solve_within(std::size_t room, int side, const std::string& options,
                                        int threads = 1) {
    omp_set_num_threads(threads);
    const Context context("-device cpu");
    const Triplets a = cube(side);
    limit_room_to(room);
    end_child_after([&] {
      try {
        solution_by(context, a, options);
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), Error::Kind::out_of_memory);
        throw;
      }
    });
  }
};

TEST_F(UnderUlimit, FactorsThatFitOnlyWithoutTheBlasAreRefused) {
  if (detail::why_no_mumps<double>(false)) GTEST_SKIP() << "MUMPS is not installed";
  EXPECT_EXIT(solve_within(180 * mebibyte, 30, by_lu), ExitedWithCode(0),
              "the sparse factors need about .* MB are free under the process's limit");
  EXPECT_EXIT(solve_within(180 * mebibyte, 12, by_lu), ExitedWithCode(0), "nothing was thrown");
}

TEST_F(UnderUlimit, NoRoomForTheBlasIsAnErrorOnlyWhereItIsNeeded) {
  for (const int side : {5, 12}) {  // dense factors, and sparse ones
    EXPECT_EXIT(solve_within(60 * mebibyte, side, by_lu), ExitedWithCode(0),
                "the BLAS's buffers need .*ulimit -v");
  }
  EXPECT_EXIT(solve_within(60 * mebibyte, 12, "-ksp_type minres -pc_type none"), ExitedWithCode(0),
              "nothing was thrown");
}

TEST_F(UnderUlimit, AutoGoesOnToMinresAfterMultigridBreaksDownAndNoFactorsFit) {
  const auto solve_indefinite = [] {
    const Context context("-device cpu");
    Triplets a = cube(30);
    for (int row = 0; row < a.height; ++row) a.add(row, row, -1);
    limit_room_to(100 * mebibyte);
    end_child_after([&] {
      const std::vector<double> b(a.height, 1);
      const Solved solved = solve(context, a, b, "-pc_type auto -ksp_rtol 1e-8");
      EXPECT_TRUE(solved.converged());
      EXPECT_LT(a.relative_residual(b, solved.x), 1e-7);
    });
  };
  EXPECT_EXIT(solve_indefinite(), ExitedWithCode(0), "nothing was thrown");
}

TEST_F(UnderUlimit, NoRoomForThreadsIsAnError) {
  EXPECT_EXIT(solve_within(60 * mebibyte, 21, "-pc_type none", 200), ExitedWithCode(0),
              "the threads' stacks need .*OMP_NUM_THREADS");
}

/// The room of a process that sees these files, on a machine with 1,024,000 bytes free.
detail::HostRoom room_with(const std::map<std::string, std::string>& files) {
  const Scratch root;
  for (const auto& [name, contents] : files) {
    fs::create_directories(fs::path(root.path(name)).parent_path());
    root.file(name, contents);
  }
  root.file("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable: 1000 kB\n");
  return detail::room_to_fill(root.path(""));
}

TEST(HostRoom, IsUnderTheTightestCgroupOfVersion2) {
  const detail::HostRoom room = room_with(
      {{"proc/self/cgroup", "0::/job/step\n"},
       {"sys/fs/cgroup/job/step/memory.max", "max\n"},
       {"sys/fs/cgroup/job/memory.max", "5000\n"},
       {"sys/fs/cgroup/job/memory.current", "4000\n"},
       {"sys/fs/cgroup/job/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n"}});
  EXPECT_EQ(room.bytes, 1300);
  EXPECT_THAT(room.where, HasSubstr("cgroup"));
}

TEST(HostRoom, IsUnderAContainersCgroupOfVersion1) {
  EXPECT_EQ(room_with({{"proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1f\n0::/\n"},
                       {"sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"},
                       {"sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n"},
                       {"sys/fs/cgroup/memory/memory.stat", "total_inactive_file 200\n"}})
                .bytes,
            1200);
}

TEST(HostRoom, IsTheMachinesWhereNoCgroupIsTighter) {
  const detail::HostRoom room =
      room_with({{"proc/self/cgroup", "4:memory:/\n"},
                 {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}});
  EXPECT_EQ(room.bytes, 1'024'000);
  EXPECT_EQ(room.where, "on this machine");
}

// Libraries

std::string mock(const std::string& name) {
  return fs::absolute(built("tests/lib" + name + ".so"));
}

/// Has the processes that start in a scope find a mock under the name of a library.
class Installed {
 public:
  Installed(const std::string& mock_name, const std::string& file) {
    fs::create_symlink(mock(mock_name), folder_.path(file));
    if (const char* const others = std::getenv(variable)) before_ = others;
    setenv(variable, (folder_.path(before_.empty() ? "" : ":") + before_).c_str(), 1);
  }
  Installed(const Installed&) = delete;
  Installed& operator=(const Installed&) = delete;
  ~Installed() { setenv(variable, before_.c_str(), 1); }

 private:
  static constexpr const char* variable = "LD_LIBRARY_PATH";

  Scratch folder_;
  std::string before_;
};

Outcome poisson_by_lu(const std::string& options, const std::string& environment = "") {
  return run_command(fmt::format("env {} {} {} -ksp_view -da_grid_x 20 -da_grid_y 20 {}",
                                 environment, built("examples/poisson"), by_lu, options));
}

TEST(SharedLibrary, TellsAMissingFileFromAMissingDependency) {
  const detail::SharedLibrary missing("libkrait_has_no_such.so", Error::Kind::file);
  EXPECT_TRUE(missing.is_absent());
  const detail::SharedLibrary needy(mock("needy_library"), Error::Kind::file);
  EXPECT_FALSE(needy.is_absent());
  EXPECT_THAT(error_of([&] { needy.address("f"); }), HasSubstr("liblost_dependency.so: cannot"));
  const detail::SharedLibrary empty(mock("broken_driver"), Error::Kind::file);
  EXPECT_THAT(error_of([&] { empty.address("f"); }), HasSubstr("undefined symbol: f"));
}

#ifdef KRAIT_MUMPS_ALONE
TEST(Mumps, SolvesBesideAnotherMumpsAndMpiWithAnyAllocator) {
  if (detail::why_no_mumps<double>(false)) GTEST_SKIP() << "MUMPS is not installed";
  // The loader passes over an allocator that is not installed.
  for (const std::string allocator :
       {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libasan.so.8"}) {
    if (is_sanitized && !allocator.empty()) continue;
    const Outcome run = poisson_by_lu(
        fmt::format("-device cpu {}", by_mumps),
        "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 LD_PRELOAD=" + allocator + ':' +
            mock("other_mumps"));
    EXPECT_EQ(run.status, 0) << allocator << run.err;
    EXPECT_THAT(run.out, HasSubstr("by MUMPS")) << allocator;
  }
}

TEST(Mumps, OfAnotherVersionOrWithoutADependencyIsPassedOverWithAWarning) {
  if (detail::why_no_mumps<double>(false)) GTEST_SKIP() << "MUMPS is not installed";
  for (const auto& [name, cause] : {std::pair("other_mumps", "version 4.10.0 is installed"),
                                    std::pair("needy_library", "liblost_dependency.so")}) {
    const Installed installed(name, "libdmumps" KRAIT_MUMPS_ALONE);
#ifdef KRAIT_KLU
    const Outcome by_klu = poisson_by_lu(fmt::format("-device cpu {}", by_mumps));
    EXPECT_THAT(by_klu.out, HasSubstr("by KLU"));
    EXPECT_THAT(by_klu.err, HasSubstr(cause));
    const Installed broken_klu("needy_library", KRAIT_KLU);
#endif
    const Outcome small = poisson_by_lu("-device cpu");
    EXPECT_EQ(small.status, 0);
    EXPECT_THAT(small.err, AllOf(HasSubstr("warning"), HasSubstr(cause), HasSubstr("dense")));
    const Outcome large = poisson_by_lu("-device cpu -da_grid_x 3000");
    EXPECT_EQ(large.status, 2);
    EXPECT_THAT(large.err, HasSubstr(cause));
  }
}
#endif

#if defined(KRAIT_KLU) && defined(KRAIT_MUMPS_ALONE)
TEST(Klu, WithoutItsRoutinesIsPassedOverWithAWarning) {
  if (detail::why_no_mumps<double>(false)) GTEST_SKIP() << "MUMPS is not installed";
  const Installed installed("broken_driver", KRAIT_KLU);
  const Outcome run = poisson_by_lu("-device cpu");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, HasSubstr("by MUMPS"));
  EXPECT_THAT(run.err, HasSubstr("undefined symbol: klu_defaults"));
}
#endif

/// A cuDSS that is installed under the name `file`, but can't be used.
void expect_cudss_is_passed_over(const std::string& mock_name, const std::string& file,
                                 const std::string& cause) {
  std::optional<Installed> installed(std::in_place, mock_name, file);
  const auto explain = [&] {
    installed.reset();  // the child's own, which it would leave behind
    const auto unavailable = detail::why_no_cudss().value_or(detail::Unavailable{});
    EXPECT_TRUE(unavailable.is_installed);
    std::cerr << unavailable.why;
  };
  start_children_afresh();
  EXPECT_EXIT(end_child_after(explain), ExitedWithCode(0), cause);
  if (!why_no_cuda().empty() || detail::why_no_mumps<double>(false)) return;
  const Outcome run = poisson_by_lu("-device cuda");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, AllOf(HasSubstr("warning"), HasSubstr(cause), HasSubstr("on the CPU")));
}

TEST(Cudss, WithoutADependencyGivesTheLoadersMessage) {
  expect_cudss_is_passed_over("needy_library", "libcudss.so.1", "liblost_dependency.so: cannot");
}

TEST(Cudss, OfVersion0IsNamed) {
  if (!detail::why_no_cudss()) GTEST_SKIP() << "version 1 is installed";
  expect_cudss_is_passed_over("broken_driver", "libcudss.so.0", "version 0.x is installed");
}

}  // namespace
}  // namespace krait::test
