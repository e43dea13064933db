// Krait inside a program that has arrays, a stream and threads of its own.

#include <algorithm>
#include <cstdint>
#include <future>
#include <string>

#include "support/program.hpp"
#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Embedding);

template <class Indices>
concept Wraps = requires(Shape shape, std::span<double> values) {
  CsrMatrix<double>::wrap(shape, std::declval<Indices>(), std::span<int>(), values);
};
static_assert(Wraps<std::vector<int>&> && Wraps<std::span<int>> && !Wraps<std::vector<int>>);

/// This rank's rows of the chain (-1, 2, -1), which takes x_i = i + 1 to 0 in all rows but the
/// last.
template <class I>
struct Chain {
  Chain(const RowLayout& layout, bool sorted = true) {
    const auto order = static_cast<I>(layout.size());
    for (auto row = static_cast<I>(layout.first_row()); std::ssize(b) < layout.local_size();
         ++row) {
      for (const I step : {-1, 0, 1}) {
        const I column = sorted ? row + step : row - step;
        if (column < 0 || column >= order) continue;
        columns.push_back(column);
        values.push_back(step == 0 ? 2 : -1);
      }
      offsets.push_back(static_cast<I>(columns.size()));
      b.push_back(row == order - 1 ? static_cast<double>(order) + 1 : 0);
      x.push_back(static_cast<double>(row) + 1);
    }
  }

  std::vector<I> offsets{0};
  std::vector<I> columns;
  Reals values;
  Reals b;
  Reals x;
};

template <class I>
void expect_solves_and_follows_new_values(const Context& context, bool sorted) {
  const RowLayout layout(context, 20);
  Chain<I> chain(layout, sorted);
  auto a = CsrMatrix<double>::wrap(layout, chain.offsets, chain.columns, chain.values);
  LinearSolver solver(a, "-ksp_rtol 1e-12");
  Reals x(chain.x.size());
  EXPECT_TRUE(solver.solve(chain.b, x).converged());
  EXPECT_THAT(x, near(chain.x, 1e-8));

  for (double& value : chain.values) value *= 2;
  for (double& entry : chain.x) entry /= 2;
  a.set_values(chain.values);
  solver.solve(chain.b, x);
  EXPECT_THAT(x, near(chain.x, 1e-8));

  for (const bool is_transposed : {false, true, true}) {
    for (double& value : chain.values) value *= 2;  // and no one is told
    for (double& entry : chain.x) entry /= 2;
    is_transposed ? solver.solve_transpose(chain.b, x) : solver.solve(chain.b, x);
    EXPECT_THAT(x, near(chain.x, 1e-8));
  }

  const bool is_in_place = !context.uses_cuda() && sorted;
  if (context.ranks() > 1) return;
  EXPECT_EQ(a.read_values().data() == chain.values.data(), is_in_place);
  EXPECT_EQ(static_cast<const void*>(a.read_columns().data()) == chain.columns.data(),
            is_in_place && sizeof(I) == 4);
}

TEST_P(Embedding, WrapsHostArraysOfEitherWidthInAnyOrder) {
  for (const bool sorted : {true, false}) {
    expect_solves_and_follows_new_values<std::int32_t>(context(), sorted);
    expect_solves_and_follows_new_values<std::int64_t>(context(), sorted);
  }
}

TEST_P(Embedding, WrapsDeviceArraysWithoutACopy) {
  if (context().ranks() > 1) GTEST_SKIP() << "columns are stored by their local numbers";
  const RowLayout layout(context(), 20);
  const Chain<int> chain(layout);
  auto owner = CsrMatrix<double>::from_csr(layout, chain.offsets, chain.columns, chain.values);
  const Vector b = vector_of(layout, chain.b);
  Vector x = owner.make_vector();
  {
    const auto offsets = owner.read_offsets(Memory::device);
    const auto columns = owner.read_columns(Memory::device);
    const auto values = owner.update_values(Memory::device);
    const Context other(with_device("-log_collect"));
    const auto a =
        CsrMatrix<double>::wrap(RowLayout(other, 20), offsets, columns, values, Memory::device);
    const auto solution = x.write(Memory::device);
    LinearSolver(a, "-ksp_rtol 1e-12").solve(b.read(Memory::device), solution, Memory::device);
    EXPECT_EQ(a.read_offsets(Memory::device).data(), offsets.data());
    EXPECT_EQ(a.read_columns(Memory::device).data(), columns.data());
    EXPECT_EQ(a.read_values(Memory::device).data(), values.data());
    const std::string report = profile_report(other);
    EXPECT_THAT(report, HasSubstr("KSPSolve"));
    EXPECT_THAT(report, testing::Not(testing::ContainsRegex("(CUDA|CUSPARS)Copy")));
  }
  EXPECT_THAT(entries_of(x), near(chain.x, 1e-8));
}

TEST_P(Embedding, AWrappedVectorLeavesItsLastValuesInTheArray) {
  const RowLayout layout(context(), 9);
  Reals array(layout.local_size(), 2);
  {
    Vector x = Vector<double>::wrap(layout, array);
    EXPECT_EQ(x.norm(), 6);
    x.scale(2);
    EXPECT_EQ(x.read().data(), array.data());
    EXPECT_THAT(array, testing::Each(4));
    x.scale(2);
  }
  EXPECT_THAT(array, testing::Each(8));
}

TEST_P(Embedding, NamesWhatIsWrongWithAnArray) {
  const RowLayout layout(context(), 20);
  Chain<int> chain(layout);
  const auto wrap = [&] {
    return CsrMatrix<double>::wrap(layout, chain.offsets, chain.columns, chain.values);
  };
  LinearSolver solver(
      CsrMatrix<double>::from_csr(layout, chain.offsets, chain.columns, chain.values));
  Reals too_short(1);
  EXPECT_THAT(error_of([&] { solver.solve(chain.b, too_short); }),
              HasSubstr("an array of 1 entries"));
  EXPECT_THAT(error_of([&] { solver.solve(chain.b, chain.b); }), HasSubstr("two different arrays"));
  const std::size_t rows = chain.b.size();
  Reals both(rows + 1);
  const std::span overlapping(both);
  EXPECT_THAT(error_of([&] { solver.solve(overlapping.first(rows), overlapping.last(rows)); }),
              HasSubstr("two different arrays"));
  if (on_cuda()) {
    EXPECT_THAT(error_of([&] { solver.solve(chain.b, chain.x, Memory::device); }),
                HasSubstr("lie on the host"));
  }
  chain.columns.back() = 20;
  EXPECT_THAT(error_of(wrap), HasSubstr("has column 20"));
  chain.offsets.front() = 1;
  EXPECT_THAT(error_of(wrap), HasSubstr("one-based"));
}

TEST_P(Embedding, SettersOverrideTheOptionsFromOneSolveToTheNext) {
  const Triplets a = convection_diffusion(12, 0.7);
  const CsrMatrix matrix = a.assemble(context());
  const Vector b = matrix.make_vector(1);
  Vector x = matrix.make_vector();
  LinearSolver solver(matrix, "-pc_type none -ksp_max_it 3");
  Reals norms;
  solver.set_monitor([&](int iteration, double norm) {
    EXPECT_EQ(iteration, norms.size());
    norms.push_back(norm);
  });
  EXPECT_EQ(solver.solve(b, x).iterations, 3);
  EXPECT_EQ(norms.size(), 4);
  EXPECT_NEAR(norms.front(), 12, 1e-12);
  EXPECT_NEAR(norms.back() / 12, a.relative_residual(Reals(144, 1), entries_of(x)), 1e-12);

  solver.set_monitor({});
  solver.set_tolerances({.relative = 1e-9});
  const int expected =
      solve(context(), a, Reals(144, 1), "-pc_type none -ksp_rtol 1e-9").iterations;
  EXPECT_EQ(solver.solve(b, x).iterations, expected);
  solver.set_initial_guess_nonzero(true);
  EXPECT_EQ(solver.solve(b, x).iterations, 0);
  EXPECT_EQ(solver.describe().number("ksp/rtol"), 1e-9);
  EXPECT_THAT(error_of([&] { solver.set_tolerances({.relative = -1}); }), HasSubstr("but are -1,"));
}

TEST_P(Embedding, WorksOnTheCallersStream) {
  const Triplets a = convection_diffusion(20, 0.7);
  const Reals b = Random(31).reals(a.height);
  const Reals expected = solve(context(), a, b, "-pc_type gamg").x;
  for (CUstream_st* stream : {context().stream(), static_cast<CUstream_st*>(nullptr)}) {
    Context guest(with_device(""));
    guest.set_stream(stream);
    EXPECT_EQ(guest.stream(), stream);
    EXPECT_EQ(solve(guest, a, b, "-pc_type gamg").x, expected);
  }
}

TEST_P(Embedding, SeparateContextsWorkFromSeparateThreads) {
  if (context().ranks() > 1) GTEST_SKIP() << "only the main thread may use all ranks";
  const Triplets a = convection_diffusion(on_cuda() ? 400 : 40, 0.7);
  const Reals b = Random(32).reals(a.height);
  const auto work = [&](const char* preconditioner) {
    const Context own(with_device("-log_collect -ksp_max_it 300"));
    return solve(own, a, b, std::string("-pc_type ") + preconditioner).x;
  };
  const std::vector preconditioners{"none", "none", "jacobi", "ilu", "gamg", "gamg"};
  std::vector<std::future<Reals>> threads;
  threads.reserve(preconditioners.size());
  for (const char* each : preconditioners)
    threads.push_back(std::async(std::launch::async, work, each));
  for (int i = 0; std::future<Reals>& thread : threads) {
    const Reals threaded = thread.get();
    EXPECT_TRUE(threaded == work(preconditioners[i])) << preconditioners[i];
    ++i;
  }
}

TEST_P(Embedding, PrintsNothingUnasked) {
  const auto errors_of = [&](const std::string& options) {
    testing::internal::CaptureStderr();
    const std::string out = output_of(context(), [&] {
      const Context own(with_device(options));
      solve(own, tridiagonal(50), Reals(50, 1), "-ksp_max_it 1 -pc_type none -ksp_rtl 1");
    });
    return out + from_first_rank(context(), testing::internal::GetCapturedStderr());
  };
  EXPECT_EQ(errors_of(""), "");
  EXPECT_THAT(errors_of("-options_left"), HasSubstr("did you mean -ksp_rtol?"));
  EXPECT_THAT(error_of([&] { profile_report(context()); }), HasSubstr("-log_collect"));
}

}  // namespace
}  // namespace krait::test
