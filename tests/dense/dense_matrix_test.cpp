#include <array>
#include <limits>

#include "support/full.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

KRAIT_ON_ONE_RANK_OF_EACH_BACKEND(Dense);
KRAIT_ON_EACH_BACKEND(DenseOnRanks);

constexpr std::array ways{Transpose::none, Transpose::plain, Transpose::conjugate};
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Full under(Transpose how, const Full& a) {
  if (how == Transpose::none) return a;
  return how == Transpose::plain ? a.transposed() : a.adjoint();
}

TEST_P(Dense, GemmAndGemvTakeAnyShapeAndTranspose) {
  for_each_scalar([&]<class T>(T) {
    Random random(50);
    const Number alpha(0.5, is_complex<T> ? 2 : 0);
    const Number beta(-3, is_complex<T> ? 1 : 0);
    for (int round = 0; round < 45; ++round) {
      const Transpose of_a = ways.at(round % 3);
      const Transpose of_b = ways.at(round / 3 % 3);
      const int most = round < 36 ? 4 : 50;
      const Full a = Full::random(random, random.below(most), random.below(most), is_complex<T>);
      const Full b = Full::random(random, a.width, random.below(most), is_complex<T>);
      const Full c = Full::random(random, a.height, b.width, is_complex<T>);
      const auto stored = dense_of<T>(context(), under(of_a, a));
      auto result = dense_of<T>(context(), c);
      gemm(narrowed<T>(alpha), stored, dense_of<T>(context(), under(of_b, b)), narrowed<T>(beta),
           result, of_a, of_b);
      EXPECT_LT(distance(full_of(result), (alpha * a * b) + (beta * c)), 20 * epsilon<T>);

      const Full x = Full::random(random, a.width, 1, is_complex<T>);
      const Full y = Full::random(random, a.height, 1, is_complex<T>);
      auto sum = column_of<T>(RowLayout(context(), a.height), y);
      gemv(narrowed<T>(alpha), stored, column_of<T>(RowLayout(context(), a.width), x),
           narrowed<T>(beta), sum, of_a);
      EXPECT_LT(distance(full_of(sum), (alpha * a * x) + (beta * y)), 20 * epsilon<T>);
    }
  });
}

Full spoiled_but_for(Half half, Full a) {
  for (int j = 0; j < a.width; ++j) {
    for (int i = 0; i < j; ++i) (half == Half::lower ? a(i, j) : a(j, i)) = not_a_number;
  }
  return a;
}

TEST_P(Dense, SymvAndHemvReadOneHalf) {
  for_each_scalar([&]<class T>(T) {
    Random random(51);
    const Full a = Full::random(random, 37, 37, is_complex<T>);
    const Full x = Full::random(random, 37, 1, is_complex<T>);
    const auto in = column_of<T>(RowLayout(context(), 37), x);
    for (const Half half : {Half::lower, Half::upper}) {
      Vector<T> y = in;
      symv(2, dense_of<T>(context(), spoiled_but_for(half, a + a.transposed())), in, 1, y, half);
      EXPECT_LT(distance(full_of(y), (2.0 * (a + a.transposed()) * x) + x), 20 * epsilon<T>);
      y.fill(narrowed<T>(not_a_number));
      hemv(1, dense_of<T>(context(), spoiled_but_for(half, a + a.adjoint())), in, 0, y, half);
      EXPECT_LT(distance(full_of(y), (a + a.adjoint()) * x), 20 * epsilon<T>);
    }
  });
}

TEST_P(Dense, IsMadeFromASparseMatrixOrYourOwnArray) {
  Random random(52);
  const Triplets sparse = random_matrix(random, 9, 5, 4);
  EXPECT_LT(distance(full_of(DenseMatrix(sparse.assemble(context()))), Full::of(sparse)), 1e-15);

  std::array own{1.0, 2.0, 3.0, 4.0};
  {
    auto wrapped = DenseMatrix<double>::wrap(RowLayout(context(), 2), own);
    const DenseMatrix copy = wrapped;
    gemm(1, copy, copy, 0, wrapped);
  }
  EXPECT_THAT(own, ElementsAre(7, 10, 15, 22));
}

TEST_P(Dense, AssignmentReachesSolversAndWrappedArrays) {
  std::array own{1.0};
  {
    auto wrapped = DenseMatrix<double>::wrap(RowLayout(context(), 1), own);
    wrapped = dense_of<double>(context(), 3.0 * Full::identity(1));
  }
  EXPECT_EQ(own[0], 3);

  auto a = dense_of<double>(context(), Full::identity(1));
  LinearSolver solver(a);
  a = dense_of<double>(context(), 4.0 * Full::identity(1));
  EXPECT_EQ(solve_with(solver, Full::identity(1)).x(0, 0), 0.25);
  a = DenseMatrix<double>(context(), 2, 3);
  EXPECT_EQ(a.shape().columns.size(), 3);
}

TEST_P(Dense, CopiesOnlyWhatIsStale) {
  const Context logged(with_device("-log_collect"));
  const auto a = dense_of<double>(logged, Full::identity(10));
  DenseMatrix<double> c(logged, 10, 10);
  gemm(1, a, a, 0, c);
  gemm(1, a, a, 1, c);
  EXPECT_EQ(c.read()[0], 2);
  EXPECT_EQ(c.read()[1], 0);
  auto rows = events_in(profile_report(logged), "Main Stage");
  EXPECT_EQ(rows["MatMatMult"].flops, 4000);
  EXPECT_EQ(rows["MatDenseCopyTo"].upload_bytes, on_cuda() ? 800 : 0);
  EXPECT_EQ(rows["MatDenseCopyFrom"].download_bytes, on_cuda() ? 800 : 0);
}

TEST_P(Dense, RefusesOperandsThatDoNotFit) {
  DenseMatrix<double> a(context(), 2, 3);
  DenseMatrix<double> square(context(), 2, 2);
  Vector y = a.make_vector();
  EXPECT_THAT(error_of([&] { gemm(1, a, a, 0, square); }), HasSubstr("2 x 3 and 2 x 3 in 2 x 2"));
  EXPECT_THAT(error_of([&] { gemm(1, square, a, 0, a); }), HasSubstr("another matrix"));
  EXPECT_THAT(error_of([&] { gemv(1, a, a.make_vector(), 0, y); }), HasSubstr("the input vector"));
  EXPECT_THAT(error_of([&] { symv(1, a, y, 0, y); }), HasSubstr("symv needs a square matrix"));
  std::array<double, 5> own{};
  EXPECT_THAT(error_of([&] { DenseMatrix<double>::wrap(a.shape(), own); }), HasSubstr("5 entries"));
}

TEST_P(Dense, AFailedCallChangesNoEntry) {
  const RowLayout two(context(), 2);
  std::array<double, 4> own{1, 2, 3, 4};
  DenseMatrix a = DenseMatrix<double>::wrap(two, own);
  DenseMatrix alias = DenseMatrix<double>::wrap(two, own);
  EXPECT_THAT(error_of([&] { gemm(1, a, a, 0, alias); }), HasSubstr("overlap neither"));

  DenseMatrix<double> source(two);
  const View open = source.update();
  EXPECT_THAT(error_of([&] { a = source; }), HasSubstr("end that view first"));
  EXPECT_TRUE(std::ranges::equal(a.read(), std::array{1, 2, 3, 4}));
}

TEST_P(Dense, OneTooLargeNamesItsBytesAndHarmsNothing) {
  EXPECT_THAT(error_of([&] { DenseMatrix<double>(context(), 1'000'000, 1'000'000); }),
              AllOf(HasSubstr("8000000000000 bytes wanted"), HasSubstr(" free")));
  const Full a = 2.0 * Full::identity(3);
  EXPECT_EQ(distance(full_of(Lu(dense_of<double>(context(), a)).u()), a), 0);
}

TEST_P(DenseOnRanks, AreRefusedOnMoreThanOne) {
  const char* expected = context().ranks() > 1 ? "lives on one rank" : "nothing was thrown";
  EXPECT_THAT(error_of([&] { DenseMatrix<double>(context(), 4, 4); }), HasSubstr(expected));
  EXPECT_THAT(error_of([&] {
                solve_as<double>(context(), Full::identity(4), Full(4, 1), "-mat_type dense");
              }),
              HasSubstr(expected));
}

}  // namespace
}  // namespace krait::test
