#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "backend/buffer.hpp"
#include "support/backend.hpp"
#include "support/reference.hpp"
#include "vector/layout.hpp"

namespace krait::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Ints = std::vector<int>;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Matrices);

template <class T>
Reals product(const CsrMatrix<T>& matrix, const Reals& x) {
  Vector y = matrix.make_vector(T{7});
  matrix.apply(vector_of<T>(matrix.shape().columns, x), y);
  return entries_of(y);
}

/// A matrix of order n whose rows are all on the first rank, from that rank's CSR arrays.
CsrMatrix<double> from_first_ranks_csr(const Context& context, int n, const Ints& offsets,
                                       const Ints& columns, const Reals& values) {
  const bool first = context.rank() == 0;
  const auto layout = RowLayout::from_local_size(context, first ? n : 0);
  return first ? CsrMatrix<double>::from_csr(layout, offsets, columns, values)
               : CsrMatrix<double>::from_csr(layout, Ints{0}, Ints{}, {});
}

TEST_P(Matrices, RandomProductsMatchPlainLoops) {
  Random random(3);
  for (int round = 0; round < 30; ++round) {
    const int height = 1 + random.below(300);
    const int width = 1 + random.below(300);
    const Triplets a = random_matrix(random, height, width, round % 3 == 0 ? 400 : round);
    const Reals x = random.reals(width);
    ASSERT_THAT(product(a.assemble(context()), x), near(a.times(x), 1e-12)) << round;
    ASSERT_THAT(product(a.assemble<float>(context()), x), near(a.times(x), 1e-4)) << round;
  }
}

TEST_P(Matrices, ProductsTakeRowsOfAnyMixOfLengths) {
  Random random(33);
  // Runs of rows, as a count and a length. Some rows end exactly where a tile does.
  const std::vector<std::vector<std::pair<int, int>>> mixes{
      {{5000, 0}, {1, 9000}, {3000, 0}},
      {{3, 2047}, {2, 2048}, {1, 2046}, {700, 1}, {1, 1200}, {2, 0}},
      {{1, 90'000}, {300, 3}, {1, 500}, {300, 2}, {40, 130}, {1, 4095}}};
  for (const auto& mix : mixes) {
    Triplets a{.width = 90'000};
    for (const auto& [count, length] : mix) {
      for (int i = 0; i < count; ++i, ++a.height) {
        const int first = random.below(a.width - length + 1);
        for (int k = 0; k < length; ++k) a.add(a.height, first + k, random.real());
      }
    }
    const Reals x = random.reals(a.width);
    EXPECT_THAT(product(a.assemble(context()), x), near(a.times(x), 1e-10));
  }
}

TEST_P(Matrices, ProductsReachColumnsNearAndFar) {
  Random random(4);
  for (const int reach : {1, 32'767, 32'768, 40'000}) {
    Triplets a = tridiagonal(41'000);
    for (int i = 0; i + reach < a.height; i += 7) a.add(i, i + reach, 3), a.add(i + reach, i, 5);
    const Reals x = random.reals(a.width);
    ASSERT_THAT(product(a.assemble(context()), x), near(a.times(x), 1e-13)) << reach;
  }
}

TEST_P(Matrices, MayComeColumnByColumn) {
  Random random(28);
  const Triplets by_rows = convection_diffusion(90, 0.5);
  const Reals x = random.reals(by_rows.width);
  EXPECT_THAT(product(by_rows.transposed().assemble(context()), x),
              near(by_rows.transposed().times(x), 1e-13));
}

TEST_P(Matrices, MayBeEmpty) {
  EXPECT_THAT(product(Triplets{.height = 2, .width = 3}.assemble(context()), {1, 2, 3}),
              ElementsAre(0, 0));
  EXPECT_THAT(product(Triplets{}.assemble(context()), {}), ElementsAre());
}

TEST_P(Matrices, CsrRowsAreSortedAndRepeatsSummed) {
  const auto matrix = from_first_ranks_csr(context(), 2, {0, 3, 4}, {1, 0, 1, 1}, {1, 2, 3, 5});
  EXPECT_THAT(product(matrix, {1, 10}), ElementsAre(42, 50));
  if (context().rank() != 0) return;
  const auto listed = [](const auto& view) { return Reals(view.begin(), view.end()); };
  EXPECT_THAT(listed(matrix.read_offsets()), ElementsAre(0, 2, 3));
  EXPECT_THAT(listed(matrix.read_columns()), ElementsAre(0, 1, 1));
  EXPECT_THAT(listed(matrix.read_values()), ElementsAre(2, 4, 5));
}

TEST_P(Matrices, StoredColumnsMapBackToGlobalOnes) {
  Triplets a{.height = 9, .width = 9};
  for (int i = 0; i < 9; ++i) a.add(i, i, i), a.add(i, (i + 4) % 9, (i + 4) % 9);
  const auto matrix = a.assemble(context());
  const auto columns = matrix.read_columns();
  const auto values = matrix.read_values();
  for (std::size_t p = 0; p < columns.size(); ++p) {
    EXPECT_EQ(matrix.global_column(columns[p]), values[p]);
  }
  EXPECT_THAT(error_of([&] { matrix.global_column(9); }), HasSubstr("no column 9"));
}

TEST_P(Matrices, BadCsrNamesTheRowAndTheCause) {
  const auto error = [&](const Ints& offsets, const Ints& columns) {
    return error_of([&] { from_first_ranks_csr(context(), 2, offsets, columns, {1, 1}); });
  };
  EXPECT_THAT(error({1, 2, 3}, {1, 2}), AllOf(HasSubstr("row 0"), HasSubstr("one-based")));
  EXPECT_THAT(error({0, 3, 2}, {0, 1}), AllOf(HasSubstr("row 1"), HasSubstr("must not fall")));
  EXPECT_THAT(error({0, 1, 2}, {0, 2}), HasSubstr("row 1 has column 2"));
  EXPECT_THAT(error({0, 1, 2}, {-1, 0}), HasSubstr("row 0 has column -1"));
  EXPECT_THAT(error({0, 1, 1}, {0, 1}), HasSubstr("the last row ends at offset 1"));
  EXPECT_THAT(error({0, 2}, {0, 1}), HasSubstr("2 rows need 3 CSR offsets"));
  EXPECT_THAT(error({0, 1, 1}, {0}), HasSubstr("1 columns were given, but 2 values"));
}

TEST_P(Matrices, BadCooAndBadOperandsAreRefused) {
  Triplets a = tridiagonal(3);
  const auto matrix = a.assemble(context());
  Vector x = matrix.make_vector();
  EXPECT_THAT(error_of([&] { matrix.apply(x, x); }), HasSubstr("two different vectors"));
  EXPECT_THAT(error_of([&] { matrix.apply(Vector(RowLayout(context(), 4), 0.0), x); }),
              HasSubstr("4 rows where 3"));
  a.add(3, 0, 1);
  EXPECT_THAT(error_of([&] { a.assemble(context()); }), HasSubstr("in row 3"));
}

TEST_P(Matrices, TooManyEntriesAreRefusedBeforeAnyIsRead) {
  constexpr std::size_t count = 3'000'000'000;
  const int index = 0;
  const double value = 0;
  const std::span indices(&index, count);
  EXPECT_THAT(error_of([&] {
                CsrMatrix<double>::from_coo(RowLayout(context(), 1), indices, indices,
                                            {&value, count});
              }),
              HasSubstr("3000000000 entries on one rank"));
}

TEST_P(Matrices, NewValuesFollowTheOrderOfAssembly) {
  Random random(5);
  Triplets a = random_matrix(random, 50, 50, 20);
  auto matrix = a.assemble(context());
  const Reals x = random.reals(50);
  EXPECT_THAT(product(matrix, x), near(a.times(x), 1e-13));

  // This also fills the stored zeros, which the first product left out.
  a.values = random.reals(static_cast<int>(a.values.size()));
  matrix.set_values(Triplets::share<double>(context(), a.values));
  EXPECT_THAT(product(matrix, x), near(a.times(x), 1e-13));

  EXPECT_THAT(error_of([&] { matrix.set_values(Reals{1}); }), HasSubstr("but 1 values"));
  EXPECT_THAT(product(matrix, x), near(a.times(x), 1e-13));
}

TEST_P(Matrices, AssembleFromWideIndicesOnTheDevice) {
  Random random(6);
  const Triplets a = random_matrix(random, 40, 40, 9);
  const RowLayout layout(context(), 40);
  detail::Device& device = detail::device_of(layout);
  const detail::Buffer<std::int64_t> rows(device, Triplets::share<std::int64_t>(context(), a.rows));
  const detail::Buffer<int> columns(device, Triplets::share<int>(context(), a.columns));
  const detail::Buffer<double> values(device, Triplets::share<double>(context(), a.values));
  const auto assemble = [&](Memory side) {
    return CsrMatrix<double>::from_coo(layout, std::span(rows.data(), rows.size()),
                                       std::span(columns.data(), columns.size()),
                                       {values.data(), values.size()}, side);
  };
  const Reals x = random.reals(40);
  EXPECT_THAT(product(assemble(Memory::device), x), near(a.times(x), 1e-13));
  if (on_cuda()) {
    EXPECT_THAT(error_of([&] { assemble(Memory::host); }), HasSubstr("pass Memory::device"));
  }
}

TEST_P(Matrices, KeepTheirValuesIfOneRankCannotSetThem) {
  const Triplets a = tridiagonal(9);
  CsrMatrix matrix = a.assemble(context());
  const Reals zeros(Triplets::share<double>(context(), a.values).size());
  const auto set_zeros = [&] { return error_of([&] { matrix.set_values(zeros); }); };
  if (context().rank() == 0) {
    const View open = matrix.read_values();
    EXPECT_THAT(set_zeros(), HasSubstr("end that view first"));
  } else {
    EXPECT_THAT(set_zeros(), HasSubstr("end that view first"));
  }
  EXPECT_THAT(product(matrix, sines(9)), near(a.times(sines(9)), 1e-14));
}

TEST_P(Matrices, NeedTheSameNearNullSpaceOnAllRanks) {
  if (context().ranks() == 1) GTEST_SKIP() << "this needs several ranks";
  CsrMatrix matrix = tridiagonal(9).assemble(context());
  const std::vector modes(context().rank() == 0 ? 2 : 1, matrix.make_vector(1));
  EXPECT_THAT(error_of([&] { matrix.set_near_null_space(modes); }), HasSubstr("gave 1 and 2"));
}

TEST_P(Matrices, RefuseBlocksWithOtherPatterns) {
  const CsrMatrix lower = dense({{1, 0}, {2, 3}}).assemble(context());
  const CsrMatrix upper = dense({{4, 5}, {0, 6}}).assemble(context());
  CsrMatrix whole = CsrMatrix<double>::from_blocks({{&lower, &upper}});
  const Reals before = product(whole, sines(4));
  EXPECT_THAT(error_of([&] { whole.set_blocks({{&upper, &lower}}); }),
              HasSubstr("another pattern"));
  EXPECT_EQ(product(whole, sines(4)), before);
  whole.set_blocks({{&lower, &upper}});
  EXPECT_EQ(product(whole, sines(4)), before);
}

}  // namespace
}  // namespace krait::test
