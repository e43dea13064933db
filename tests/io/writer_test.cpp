// Writing files, and reading them back.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>

#include <krait/grid.hpp>

#include "core/output_file.hpp"
#include "support/backend.hpp"
#include "support/program.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Files);

Reals awkward_values() {
  using Limits = std::numeric_limits<double>;
  Reals values{
      -0.0, 0.1, 1.0 / 3, Limits::max(), Limits::min(), Limits::denorm_min(), -Limits::infinity(),
      1e22, 1e23};
  Random random(25);
  for (int i = 0; i < 200; ++i)
    values.push_back(std::ldexp(random.real(), random.below(2080) - 1060));
  return values;
}

template <class Values>
std::vector<std::uint64_t> bits_of(const Values& values) {
  std::vector<std::uint64_t> bits(values.size());
  std::ranges::transform(values, bits.begin(),
                         [](double x) { return std::bit_cast<std::uint64_t>(x); });
  return bits;
}

template <class Object>
void write(const std::string& path, const Object& object) {
  path.find(".mtx") != std::string::npos ? write_matrix_market(path, object)
                                         : write_petsc_binary(path, object);
}

TEST_P(Files, ValuesComeBackWithTheSameBits) {
  const Scratch scratch;
  const Reals values = awkward_values();
  const int count = static_cast<int>(values.size());
  Triplets a{.height = 70'000, .width = count};  // more rows than are written at a time
  for (int p = 0; p < count; ++p) a.add((p / 3) * 1009, (p * 7) % count, values[p]);
  const auto matrix = a.assemble(context());
  const RowLayout& columns = matrix.shape().columns;
  const std::vector vectors{vector_of(columns, values), Vector(columns, 2.0)};

  for (const char* name : {"a.mtx", "a.mtx.gz", "a.bin", "a.bin.gz"}) {
    SCOPED_TRACE(name);
    const std::string path = from_first_rank(context(), scratch.path(name));
    write(path, matrix);
    const auto read = read_matrix(context(), path);
    EXPECT_TRUE(read.shape().rows == matrix.shape().rows && read.shape().columns == columns);
    EXPECT_TRUE(std::ranges::equal(read.read_offsets(), matrix.read_offsets()));
    EXPECT_TRUE(std::ranges::equal(read.read_columns(), matrix.read_columns()));
    EXPECT_EQ(bits_of(read.read_values()), bits_of(matrix.read_values()));

    write(path, vectors);
    EXPECT_EQ(contents_of(path).starts_with("\x1f\x8b"), path.ends_with(".gz"));
    const auto read_back = read_vectors(columns, path);
    ASSERT_EQ(read_back.size(), 2);
    EXPECT_EQ(bits_of(entries_of(read_back[0])), bits_of(values));
    EXPECT_EQ(entries_of(read_back[1]), Reals(count, 2));
  }
}

TEST_P(Files, MatricesAreWrittenAsTheFormatsSay) {
  const Scratch scratch;
  const std::string path = from_first_rank(context(), scratch.path("a"));
  const auto matrix = dense({{0, 1.5}, {0, 0}, {-2, 1}}).assemble(context());
  write_matrix_market(path, matrix);
  EXPECT_EQ(from_first_rank(context(), contents_of(path)),
            "%%MatrixMarket matrix coordinate real general\n3 2 3\n1 2 1.5\n3 1 -2\n3 2 1\n");
  write_petsc_binary(path, matrix);
  EXPECT_EQ(from_first_rank(context(), contents_of(path)),
            big_endian(4, {1211216, 3, 2, 3, 1, 0, 2, 1, 0, 1}) + big_endian({1.5, -2, 1}));
}

TEST_P(Files, AGridsVectorIsReadInNaturalOrder) {
  const Scratch scratch;
  const Grid grid(context(), {7, 2}, 1);
  const std::string path = from_first_rank(
      context(), scratch.file("x", big_endian(4, {1211214, 14}) +
                                       big_endian({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13})));
  const auto vectors = read_vectors(grid.layout(), path);
  for (Index local = 0; const double value : vectors.at(0).read()) {
    const GridPoint point = grid.point(local++);
    EXPECT_EQ(value, point.i + (7 * point.j));
  }
}

TEST_P(Files, AFailedWriteIsAnErrorAndLeavesNothing) {
  const Scratch scratch;
  const Vector x(RowLayout(context(), 5), 1.0);
  EXPECT_THAT(error_of([&] { write_matrix_market("/dev/full", x); }),
              testing::HasSubstr("No space left"));
  EXPECT_THAT(error_of([&] { require_writable(context(), scratch.path("no/x")); }),
              testing::HasSubstr("can't write"));
  require_writable(context(), scratch.path("x"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path("")));
}

TEST(Signals, WhileWritingLeaveOnlyTheOlderFile) {
  const Scratch scratch;
  const std::string path = scratch.file("x.mtx", "old");
  for (const int number : {SIGTERM, SIGINT}) {
    const pid_t child = fork();
    if (child == 0) {
      static_cast<void>(std::signal(number, SIG_DFL));
      detail::OutputFile file(path);
      file.write("new");
      _exit(std::raise(number));
    }
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(WTERMSIG(status), number);
    EXPECT_EQ(contents_of(path), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path("")), {}), 1);
  }
}

}  // namespace
}  // namespace krait::test
