// Matrices from one triangle, and values in several arrays.

#include <algorithm>
#include <span>
#include <vector>

#include "backend/buffer.hpp"
#include "support/backend.hpp"
#include "support/program.hpp"
#include "support/reference.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(Entries);

std::vector<double> image_of(const CsrMatrix<double>& matrix, const std::vector<double>& x) {
  Vector y = matrix.make_vector();
  matrix.apply(vector_of(matrix.shape().columns, x), y);
  return entries_of(y);
}

Triplets random_triangle(Random& random, int order, int longest, bool is_upper) {
  Triplets half = random_matrix(random, order, order, longest);
  for (std::size_t p = 0; p < half.rows.size(); ++p) {
    if ((half.rows[p] < half.columns[p]) != is_upper) std::swap(half.rows[p], half.columns[p]);
  }
  return half;
}

/// The mirror images are multiplied by `sign`.
Triplets with_images(const Triplets& half, double sign = 1) {
  Triplets whole = half;
  for (std::size_t p = 0; p < half.rows.size(); ++p) {
    if (half.rows[p] != half.columns[p])
      whole.add(half.columns[p], half.rows[p], sign * half.values[p]);
  }
  return whole;
}

/// Ranks take the entries in turn.
template <class T>
CsrMatrix<T> from_triangle(const Context& context, const Triplets& half,
                           const std::vector<T>& values, Symmetry symmetry) {
  return CsrMatrix<T>::from_coo({RowLayout(context, half.height), RowLayout(context, half.width)},
                                Triplets::share<int>(context, half.rows),
                                Triplets::share<GlobalIndex>(context, half.columns),
                                Triplets::share<T>(context, values), Memory::host, symmetry);
}

TEST_P(Entries, OneTriangleStandsForBoth) {
  Random random(5);
  for (int round = 0; round < 24; ++round) {
    Triplets half =
        random_triangle(random, 1 + random.below((3 * round) + 1), round / 2, round % 2 == 0);
    const std::vector x = random.reals(half.width);
    auto a = from_triangle(context(), half, half.values, Symmetry::symmetric);
    ASSERT_THAT(image_of(a, x), near(with_images(half).times(x), 1e-12)) << round;
    half.values = random.reals(static_cast<int>(half.values.size()));
    a.set_values(Triplets::share<double>(context(), half.values));
    ASSERT_THAT(image_of(a, x), near(with_images(half).times(x), 1e-12)) << round;
  }
}

TEST_P(Entries, ATriangleWhoseImagesNeedNoSorting) {
  const Triplets half = dense({{2, 3}, {0, 0}});
  const auto a = from_triangle(context(), half, half.values, Symmetry::hermitian);
  EXPECT_THAT(image_of(a, {1, 10}), testing::ElementsAre(32, 3));
}

#if KRAIT_WITH_COMPLEX
TEST_P(Entries, OnlyAHermitianMatrixConjugatesItsImages) {
  using C = Complex<double>;
  Random random(6);
  for (const Symmetry symmetry : {Symmetry::symmetric, Symmetry::hermitian}) {
    for (const bool is_upper : {false, true}) {
      const Triplets real = random_triangle(random, 30, 8, is_upper);
      Triplets imaginary = real;
      std::vector<C> values;
      for (std::size_t p = 0; p < real.values.size(); ++p) {
        imaginary.values[p] = real.rows[p] == real.columns[p] ? 0 : random.real();
        values.emplace_back(real.values[p], imaginary.values[p]);
      }
      auto a = from_triangle(context(), real, std::vector<C>(values.size()), symmetry);
      a.set_values(Triplets::share<C>(context(), values));
      const std::vector x = random.reals(30);
      Vector y = a.make_vector();
      a.apply(vector_of<C>(y.layout(), x), y);
      const std::vector re = with_images(real).times(x);
      const std::vector im =
          with_images(imaginary, symmetry == Symmetry::hermitian ? -1 : 1).times(x);
      for (GlobalIndex row = y.layout().first_row(); const C entry : y.read()) {
        EXPECT_LT(abs(entry - C(re[row], im[row])), 1e-12);
        ++row;
      }
    }
  }
}

TEST_P(Entries, AHermitianMatrixHasARealDiagonal) {
  using C = Complex<double>;
  const auto error = [&](double imaginary, Symmetry symmetry) {
    const std::vector<C> values{{1, 0}, {1, imaginary}};
    return error_of([&] { from_triangle(context(), dense({{1, 0}, {0, 1}}), values, symmetry); });
  };
  EXPECT_THAT(error(0.01, Symmetry::hermitian), testing::HasSubstr("that of row 1 is complex"));
  EXPECT_EQ(error(1e-16, Symmetry::hermitian), "nothing was thrown");
  EXPECT_EQ(error(0.01, Symmetry::symmetric), "nothing was thrown");
}
#endif

TEST_P(Entries, NamesWhatIsWrongWithATriangle) {
  const auto error = [&](const Triplets& a, Symmetry symmetry = Symmetry::symmetric) {
    return error_of([&] { from_triangle(context(), a, a.values, symmetry); });
  };
  EXPECT_THAT(error(dense({{0, 1}, {1, 0}})), testing::HasSubstr("must lie in one triangle"));
  EXPECT_THAT(error(dense({{1, 1}})), testing::HasSubstr("needs a square matrix"));
  if (context().ranks() == 1) return;
  EXPECT_THAT(error(dense({{1}}), context().rank() == 0 ? Symmetry::none : Symmetry::symmetric),
              testing::HasSubstr("the same symmetry"));
}

/// This rank's share of a chain as a finite-volume code has it: cells, and faces between them.
struct Faces {
  Faces(const Context& context, int cells)
      : layout(context, cells), diagonal(layout.local_size(), 3) {
    const auto first = static_cast<int>(layout.first_row());
    const int end = first + layout.local_size();
    const auto add = [&](int last, int down, int right) {
      for (int i = first; i < last; ++i) rows.push_back(i + down), columns.push_back(i + right);
    };
    add(end, 0, 0);
    add(std::min(end, cells - 1), 0, 1);
    upper.assign(rows.size() - diagonal.size(), -1);
    add(std::min(end, cells - 1), 1, 0);
  }

  RowLayout layout;
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<double> diagonal;
  std::vector<double> upper;
};

TEST_P(Entries, SeveralArraysCountAsJoined) {
  constexpr int cells = 30'000;
  const Faces faces(context(), cells);
  const std::vector x = sines(cells);
  auto a = CsrMatrix<double>::from_coo(faces.layout, faces.rows, faces.columns,
                                       {faces.diagonal, faces.upper, faces.upper});
  EXPECT_THAT(image_of(a, x), near(tridiagonal(cells, -1, 3, -1).times(x), 1e-13));

  const std::vector<double> lower(faces.upper.size(), -2);
  const std::span diagonal(faces.diagonal);
  a.set_values({diagonal.first(7), {}, diagonal.subspan(7), faces.upper, lower});
  EXPECT_THAT(error_of([&] { a.set_values({faces.diagonal, faces.upper}); }),
              testing::HasSubstr("values were given"));
  EXPECT_THAT(image_of(a, x), near(tridiagonal(cells, -2, 3, -1).times(x), 1e-13));

  detail::Device& device = detail::device_of(faces.layout);
  const detail::Buffer<double> on_device(device, std::vector<double>(diagonal.size(), 5));
  const std::span fives(on_device.data(), on_device.size());
  device.most_bytes = 0;
  a.set_values({fives, fives.first(lower.size()), fives.first(lower.size())}, Memory::device);
  device.most_bytes.reset();
  EXPECT_THAT(image_of(a, x), near(tridiagonal(cells, 5, 5, 5).times(x), 1e-13));
}

TEST_P(Entries, AnArrayThatIsListedTwiceTravelsOnce) {
  const Context logged(with_device("-log_collect"));
  const Faces faces(logged, 100);
  const std::vector<double> zeros(faces.rows.size());
  auto a = CsrMatrix<double>::from_coo(faces.layout, faces.rows, faces.columns, zeros);
  {
    const ScopedStage stage(logged, "Step");
    a.set_values({faces.diagonal, faces.upper, faces.upper});
  }
  auto step = events_in(from_first_rank(logged, profile_report(logged)), "Step");
  // The profile prints three digits.
  EXPECT_NEAR(step["MatCUSPARSCopyTo"].upload_bytes, on_cuda() ? 199 * sizeof(double) : 0, 5);
  const std::vector x = sines(100);
  EXPECT_THAT(image_of(a, x), near(tridiagonal(100, -1, 3, -1).times(x), 1e-13));
}

TEST_P(Entries, ArraysMayEndWithinTheBandsOfAWideMatrix) {
  const Context wide(with_device("-mat_wide_above 4"));
  const auto layout = RowLayout::from_local_size(wide, 11);
  std::vector<GlobalIndex> offsets{0};
  std::vector<GlobalIndex> columns;
  for (int i = 0; i < 11; ++i) offsets.push_back(i + 1), columns.push_back(layout.first_row() + i);
  const std::vector<double> some{1, 2, 3};
  const std::vector<double> others{4, 5, 6, 7, 8};
  const auto a = CsrMatrix<double>::from_csr(layout, offsets, columns, {some, others, some});
  const auto stored = a.read_values();
  EXPECT_THAT(std::vector(stored.begin(), stored.end()),
              testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3));
}

}  // namespace
}  // namespace krait::test
