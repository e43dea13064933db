#include <array>
#include <utility>

#include "support/full.hpp"
#include "support/program.hpp"

namespace krait::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

KRAIT_ON_ONE_RANK_OF_EACH_BACKEND(Factorizations);

constexpr std::array orders{0, 1, 2, 7, 40, 260};  // a GPU takes another path above 256
constexpr int any = 1000;

/// Of A X = B, relative to |A| |X|.
double backward_error(const Full& a, const Full& x, const Full& b) {
  return ((a * x) - b).norm() / std::max(a.norm() * x.norm(), 1e-300);
}

/// Has it solve for several columns, for one, and through its inverse.
template <class T>
double worst_solve(const Context& context, const Factorization<T>& factors, const Full& a) {
  Random random(60);
  const Full b = Full::random(random, a.height, 3, is_complex<T>);
  const Full one = Full::random(random, a.height, 1, is_complex<T>);
  const Full inverse = full_of(factors.inverse());
  return backward_error(a, full_of(factors.solve(dense_of<T>(context, b))), b) +
         backward_error(a, applied(factors, one), one) +
         ((a * (inverse * one)) - one).norm() /
             std::max(a.norm() * inverse.norm() * one.norm(), 1e-300);
}

/// Compares on a few random vectors, to keep the test quick.
double product_error(const Full& left, const Full& right, const Full& product) {
  Random random(61);
  const Full x = Full::random(random, right.width, 3, false);
  return distance(left * (right * x), product * x);
}

double column_error(const Full& q) {
  return product_error(q.adjoint(), q, Full::identity(q.width));
}

void expect_lu(const Full& a, const std::vector<Index>& rows, const Full& l, const Full& u,
               double eps) {
  Full p(a.height, a.height);
  for (int i = 0; i < a.height; ++i) p(rows.at(i), i) = 1;
  Random random(62);
  const Full x = Full::random(random, a.width, 3, false);
  EXPECT_LT(distance(p * (l * (u * x)), a * x), 100 * eps);
  EXPECT_TRUE(l.is_banded(any, 0) && u.is_banded(0, any));
  for (const Number entry : l.entries) ASSERT_LT(std::abs(entry), 1.42);
}

TEST_P(Factorizations, LuPivotsSolvesAndInverts) {
  for_each_scalar([&]<class T>(T) {
    Random random(63);
    for (const int n : orders) {
      SCOPED_TRACE(n);
      const Full a = Full::random(random, n, n, is_complex<T>);
      const Lu lu(dense_of<T>(context(), a));
      expect_lu(a, lu.permutation(), full_of(lu.l()), full_of(lu.u()), epsilon<T>);
      EXPECT_LT(worst_solve(context(), lu, a), 20 * epsilon<T>);
    }
  });
}

TEST_P(Factorizations, CholeskyReadsTheLowerHalf) {
  for_each_scalar([&]<class T>(T) {
    Random random(64);
    for (const int n : orders) {
      SCOPED_TRACE(n);
      const Full half = Full::random(random, n, n, is_complex<T>);
      const Full a = half + half.adjoint() + (3.0 * n * Full::identity(n));
      Full given = a;
      if (n > 1) given(0, n - 1) = 1e9;
      const Cholesky cholesky(dense_of<T>(context(), given));
      const Full l = full_of(cholesky.l());
      EXPECT_TRUE(l.is_banded(any, 0));
      EXPECT_LT(product_error(l, l.adjoint(), a), 20 * epsilon<T>);
      EXPECT_LT(worst_solve(context(), cholesky, a), 20 * epsilon<T>);
    }
  });
}

/// `triangle` is zero but for `below` and `above` diagonals.
void expect_orthogonal(const Full& a, const Full& q, const Full& triangle, int below, int above,
                       double eps) {
  EXPECT_EQ(q.width, std::min(a.height, a.width));
  EXPECT_TRUE(triangle.is_banded(below, above));
  EXPECT_LT(product_error(q, triangle, a), 50 * eps);
  EXPECT_LT(column_error(q), 50 * eps);
}

TEST_P(Factorizations, QrQlAndLqTakeAnyShape) {
  for_each_scalar([&]<class T>(T) {
    Random random(65);
    for (const auto& [m, n] : {std::pair(0, 3),
                               {3, 0},
                               {1, 1},
                               {5, 1},
                               {1, 5},
                               {9, 9},
                               {30, 11},
                               {11, 30},
                               {270, 140}}) {
      SCOPED_TRACE(testing::Message() << m << " x " << n);
      const Full a = Full::random(random, m, n, is_complex<T>);
      const auto stored = dense_of<T>(context(), a);
      const Qr qr(stored);
      const Ql ql(stored);
      const Lq lq(stored);
      expect_orthogonal(a, full_of(qr.q()), full_of(qr.r()), 0, any, epsilon<T>);
      expect_orthogonal(a, full_of(ql.q()), full_of(ql.l()), any, std::max(n - m, 0), epsilon<T>);
      expect_orthogonal(a.adjoint(), full_of(lq.q()).adjoint(), full_of(lq.l()).adjoint(), 0, any,
                        epsilon<T>);
      EXPECT_EQ(distance(full_of(stored), a), 0);
    }
  });
}

TEST_P(Factorizations, GiveTheLeastResidualOrTheShortestSolution) {
  for_each_scalar([&]<class T>(T) {
    Random random(66);
    const Full tall = Full::random(random, 31, 12, is_complex<T>);
    const Full b = Full::random(random, 31, 2, is_complex<T>);
    const auto a = dense_of<T>(context(), tall);
    for (const Factorization<T>& factors : std::array<Factorization<T>, 2>{Qr(a), Ql(a)}) {
      const Full x = full_of(factors.solve(dense_of<T>(context(), b)));
      EXPECT_LT(distance(tall.adjoint() * (tall * x), tall.adjoint() * b), 50 * epsilon<T>);
      EXPECT_LT(distance(full_of(factors.inverse()) * tall, Full::identity(12)), 50 * epsilon<T>);
    }
    // The shortest solution is the one in the range of the adjoint.
    const Full shortest = tall * Full::random(random, 12, 1, is_complex<T>);
    const Lq lq(dense_of<T>(context(), tall.adjoint()));
    EXPECT_LT(distance(applied(lq, tall.adjoint() * shortest), shortest), 50 * epsilon<T>);
  });
}

TEST_P(Factorizations, HessenbergIsASimilarity) {
  for_each_scalar([&]<class T>(T) {
    Random random(67);
    for (const int n : {0, 1, 2, 3, 40}) {
      const Full a = Full::random(random, n, n, is_complex<T>);
      const Hessenberg reduced(dense_of<T>(context(), a));
      const Full h = full_of(reduced.h());
      const Full q = full_of(reduced.q());
      EXPECT_TRUE(h.is_banded(1, any));
      EXPECT_LT(distance(q * h * q.adjoint(), a), 50 * epsilon<T>);
      EXPECT_LT(column_error(q), 50 * epsilon<T>);
    }
  });
}

TEST_P(Factorizations, HessenbergShowsItsCopies) {
  const Context logged(with_device("-log_collect"));
  const Hessenberg reduced(DenseMatrix<double>(logged, 10, 10));
  auto rows = events_in(profile_report(logged), "Main Stage");
  EXPECT_EQ(rows["MatHessenberg"].count, 1);
  EXPECT_EQ(rows["MatHessenberg"].download_bytes, on_cuda() ? 800 : 0);
}

TEST_P(Factorizations, NameThePivotOfASingularOrIndefiniteMatrix) {
  for_each_scalar([&]<class T>(T) {
    Random random(68);
    for (const int n : {6, 300}) {
      Full a = Full::random(random, n, n, is_complex<T>);
      Full indefinite = a + a.adjoint() + (3.0 * n * Full::identity(n));
      indefinite(3, 3) = -1;
      for (int i = 0; i < n; ++i) a(i, 4) = a(i, 1) - (3.0 * a(i, 2));
      const auto singular = dense_of<T>(context(), a);
      EXPECT_THAT(error_of([&] { Lu<T>{singular}; }), HasSubstr("zero pivot in column 4"));
      EXPECT_THAT(error_of([&] { Qr(singular).inverse(); }), HasSubstr("zero pivot in column 4"));
      EXPECT_THAT(error_of([&] { Ql(singular).inverse(); }), HasSubstr("zero pivot in column 1"));
      EXPECT_THAT(error_of([&] { Lq(dense_of<T>(context(), a.adjoint())).inverse(); }),
                  HasSubstr("zero pivot in row 4"));
      EXPECT_THAT(error_of([&] { Cholesky(dense_of<T>(context(), indefinite)); }),
                  HasSubstr("not positive in column 3"));
    }
  });
}

TEST_P(Factorizations, TellRoundingFromAPivot) {
  Random random(69);
  for (int round = 0; round < 90; ++round) {
    const int n = std::array{4, 10, 50}.at(round % 3);
    const Full tall = Full::random(random, n, n - 1, false);
    const Full singular = tall * Full::random(random, n - 1, n, false);
    const auto a = dense_of<double>(context(), singular);
    EXPECT_THAT(error_of([&] { Lu<double>{a}; }), HasSubstr("zero pivot"));
    EXPECT_THAT(error_of([&] { Qr(a).inverse(); }), HasSubstr("zero pivot"));
    EXPECT_THAT(error_of([&] { Cholesky(dense_of<double>(context(), tall * tall.adjoint())); }),
                HasSubstr("not positive"));

    const Full nudge = 1e-10 * Full::identity(n);
    EXPECT_EQ(error_of([&] {
                Lu(dense_of<double>(context(), singular + nudge)).u();
                Qr(dense_of<double>(context(), singular + nudge)).inverse();
                Cholesky(dense_of<double>(context(), (tall * tall.adjoint()) + nudge)).l();
              }),
              "nothing was thrown");
  }
}

template <class T>
double transpose_error(const Factorization<T>& factors) {
  Random random(59);
  const Full b =
      Full::random(random, static_cast<int>(factors.shape().rows.size()), 1, is_complex<T>);
  Vector<T> x(factors.shape().columns);
  factors.apply_transpose(column_of<T>(factors.shape().rows, b), x);
  return distance(full_of(x), full_of(factors.inverse()).transposed() * b);
}

TEST_P(Factorizations, SolveWithTheTranspose) {
  for_each_scalar([&]<class T>(T) {
    Random random(58);
    const Full tall = Full::random(random, 20, 6, is_complex<T>);
    const auto as_dense = [&](const Full& a) { return dense_of<T>(context(), a); };
    const Full definite = tall.adjoint() * tall;
    for (const Factorization<T>& factors : std::array<Factorization<T>, 5>{
             Lu(as_dense(definite + Full::random(random, 6, 6, is_complex<T>))),
             Cholesky(as_dense(definite)), Qr(as_dense(tall)), Ql(as_dense(tall)),
             Lq(as_dense(tall.adjoint()))}) {
      EXPECT_LT(transpose_error(factors), 50 * epsilon<T>);
    }
  });
}

TEST_P(Factorizations, TakeABadlyScaledMatrix) {
  const Full a = Full::of(dense({{1e20, 1e20}, {1, 2}}));
  for (const Full& scaled : {a, a.transposed()}) {
    const Full inverse = full_of(Lu(dense_of<double>(context(), scaled)).inverse());
    EXPECT_NEAR(inverse(1, 1).real(), 1, 1e-15);
  }
}

TEST_P(Factorizations, RefuseAShapeThatDoesNotSuit) {
  const DenseMatrix<double> wide(context(), 2, 3);
  EXPECT_THAT(error_of([&] { Lu<double>{wide}; }), HasSubstr("square matrix, not one of 2 x 3"));
  EXPECT_THAT(error_of([&] { Cholesky<double>{wide}; }), HasSubstr("square"));
  EXPECT_THAT(error_of([&] { Hessenberg<double>{wide}; }), HasSubstr("square"));
  EXPECT_THAT(error_of([&] { Qr(wide).inverse(); }), HasSubstr("2 x 3: use Lq"));
  EXPECT_THAT(error_of([&] { Lu(dense_of<double>(context(), Full::identity(3))).solve(wide); }),
              HasSubstr("the right-hand side"));
}

TEST_P(Factorizations, WorkInPlaceUnlessASolverHasTheMatrix) {
  std::array own{4.0, 2.0, 2.0, 5.0};
  const RowLayout layout(context(), 2);
  auto shared = DenseMatrix<double>::wrap(layout, own);
  {
    const LinearSolver solver(shared);
    const Cholesky copied(std::move(shared));
  }
  EXPECT_THAT(own, ElementsAre(4, 2, 2, 5));
  Cholesky(DenseMatrix<double>::wrap(layout, own)).l();
  EXPECT_THAT(own, ElementsAre(2, 1, 2, 2));
}

}  // namespace
}  // namespace krait::test
