#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "support/backend.hpp"
#include "support/program.hpp"
#include "support/reference.hpp"
#include "vector/basis.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

KRAIT_ON_EACH_BACKEND(Vectors);

TEST_P(Vectors, ArithmeticMatchesPlainLoops) {
  Random random(2);
  for (const int n : {0, 1, 31, 129, 4097, 70'001}) {
    const RowLayout layout(context(), n);
    std::vector<double> a = random.reals(n);
    const std::vector<double> b = random.reals(n);
    Vector x = vector_of(layout, a);
    const Vector y = vector_of(layout, b);
    EXPECT_NEAR(x.dot(y), std::inner_product(a.begin(), a.end(), b.begin(), 0.0), 1e-10);
    EXPECT_NEAR(x.norm(), norm_of(a), 1e-10);

    x.axpy(2, y);
    x.aypx(-3, y);
    x.scale(0.5);
    for (int i = 0; i < n; ++i) a[i] = 0.5 * ((-3 * (a[i] + (2 * b[i]))) + b[i]);
    EXPECT_THAT(entries_of(x), near(a, 1e-14));
  }
}

TEST_P(Vectors, NormsNeitherOverflowNorUnderflow) {
  const RowLayout layout(context(), 10'000);
  for (const double size : {1e200, 1e-200, 1e305, 1e-305, 1e144, 1e-145}) {
    EXPECT_NEAR(Vector(layout, size).norm() / size, 100, 1e-10) << size;
  }
  for (const float size : {1e30F, 1e-30F}) {
    EXPECT_NEAR(Vector(layout, size).norm() / size, 100, 1e-2) << size;
  }
  EXPECT_DOUBLE_EQ(vector_of(RowLayout(context(), 4), {3e200, 1e-200, 1, 4e200}).norm(), 5e200);
}

TEST_P(Vectors, NormsKeepNanAndInf) {
  const RowLayout layout(context(), 3);
  constexpr double inf = std::numeric_limits<double>::infinity();
  EXPECT_TRUE(std::isnan(vector_of(layout, {1e200, std::nan(""), 0}).norm()));
  EXPECT_EQ(vector_of(layout, {1, -inf, 0}).norm(), inf);
}

TEST_P(Vectors, CopiesAreIndependentAndHostChangesReachTheDevice) {
  Vector x(RowLayout(context(), 4), 1.0);
  const Vector copy = x;
  for (double& entry : x.update()) entry += 2;
  EXPECT_EQ(x.norm(), 6);
  EXPECT_THAT(entries_of(copy), ElementsAre(1, 1, 1, 1));
}

TEST_P(Vectors, MisuseIsExplained) {
  Vector x(RowLayout(context(), 4), 1.0);
  const Vector longer(RowLayout(context(), 5), 1.0);
  EXPECT_THAT(error_of([&] { x.axpy(1, longer); }), HasSubstr("has 5 rows where 4 are needed"));

  const Context other(with_device(""));
  EXPECT_THAT(error_of([&] { x.dot(Vector(RowLayout(other, 4), 1.0)); }),
              HasSubstr("another context"));
  EXPECT_THAT(error_of([&] { RowLayout(context(), -1); }), HasSubstr("-1 rows"));
  EXPECT_THAT(error_of([&] { RowLayout(context(), GlobalIndex{1} << 40U); }),
              HasSubstr("Use more ranks"));
  {
    const auto view = x.update();
    EXPECT_THAT(error_of([&] { x.scale(2); }), HasSubstr("end that view first"));
  }
  EXPECT_THAT(entries_of(x), ElementsAre(1, 1, 1, 1));
}

/// Checks the fused kernels on a basis of `count` vectors of `n` entries.
void check_basis(const Context& context, int n, int count) {
  const RowLayout layout(context, n);
  detail::Device& device = detail::device_of(layout);
  Random random(n + count);
  detail::Basis<double> basis(layout, count);
  const std::vector<double> start = random.reals(n);
  std::vector<double> rest = start;
  std::vector<double> dots;
  for (int j = 0; j < count; ++j) {
    const std::vector<double> v = random.reals(n);
    const Vector column = vector_of(layout, v);
    basis[j] = column;  // a copy, since a move would take it out of the basis
    dots.push_back(std::inner_product(v.begin(), v.end(), start.begin(), 0.0));
    for (int i = 0; i < n; ++i) rest[i] -= dots.back() * v[i];
  }

  Vector w = vector_of(layout, start);
  const detail::Buffer<double> weights(device, count);
  const detail::Buffer<detail::SumOfSquares<double>> squares(device, 1);
  basis.dot({0, count}, w, weights.data());
  basis.subtract_from(w, {0, count}, weights.data(), squares.data());
  EXPECT_THAT(weights.to_host(), near(dots, 1e-10));
  EXPECT_THAT(entries_of(w), near(rest, 1e-9));
  EXPECT_NEAR(squares.to_host().front().root() / norm_of(rest), 1, 1e-12);
}

TEST_P(Vectors, FusedKernelsMatchPlainLoopsForAnyCount) {
  for (const int count : {1, 3, 8, 9, 30, 131}) {
    for (const int n : {1, 127, 5003}) check_basis(context(), n, count);
  }
  check_basis(context(), 300'007, 5);
}

TEST_P(Vectors, AreWrittenInPetscsFormat) {
  const Scratch scratch;
  const std::string path = from_first_rank(context(), scratch.path("x.bin"));
  write_petsc_binary(path, vector_of(RowLayout(context(), 2), {1, -2.5}));
  EXPECT_EQ(from_first_rank(context(), contents_of(path)),
            std::string("\x00\x12\x7b\x4e\0\0\0\2\x3f\xf0\0\0\0\0\0\0\xc0\x04\0\0\0\0\0\0", 24));
  EXPECT_THAT(
      error_of([&] { write_petsc_binary(path + "/x", Vector(RowLayout(context(), 2), 0.0)); }),
      HasSubstr("can't write"));
}

TEST_P(Vectors, KeepTheirEntriesIfAGatherFails) {
  const RowLayout layout(context(), 6);
  const IndexSet all = IndexSet::stride(layout, 0, 1);
  Vector whole(layout, 1.0);
  Vector part = vector_of(layout, sines(6));
  {
    const View open = whole.update();
    EXPECT_THAT(error_of([&] { all.gather(whole, part); }), HasSubstr("end that view first"));
  }
  EXPECT_THAT(entries_of(part), near(sines(6), 0));

  std::vector<double> array(layout.local_size());
  Vector wrapped = Vector<double>::wrap(layout, array);
  EXPECT_THAT(error_of([&] { all.gather(Vector<double>::wrap(layout, array), wrapped); }),
              HasSubstr("do not overlap"));
}

TEST_P(Vectors, AChecksumSeesEachChangeOfBits) {
  Vector x(RowLayout::from_local_size(context(), 5000), 1.0);
  x.update()[0] = 1e30;
  const std::uint64_t first = checksum(x);
  const auto changes = [&](double at_one, double at_two) {
    x.update()[1] = at_one;
    x.update()[2] = at_two;
    return checksum(x) != first;
  };
  EXPECT_TRUE(changes(std::nextafter(1.0, 2.0), 1));
  EXPECT_TRUE(changes(-1, -1));
  EXPECT_FALSE(changes(1, 1));
  x.update()[0] = 1;
  EXPECT_TRUE(changes(1e30, 1));
}

}  // namespace
}  // namespace krait::test
