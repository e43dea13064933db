// Index sets and submatrices, against the same choices made on the host.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(IndexSets);

/// Some of 0 up to `end`, in any order; none twice, unless `repeats`.
std::vector<int> random_indices(Random& random, int end, bool repeats) {
  std::vector<int> indices(end);
  std::iota(indices.begin(), indices.end(), 0);
  for (int i = 0; i < end; ++i) std::swap(indices[i], indices[random.below(end)]);
  indices.resize(random.below(end + 1));
  for (int i = 0; repeats && i < end / 2; ++i) indices.push_back(random.below(end));
  return indices;
}

/// The ranks list consecutive parts of `all`, of any lengths.
IndexSet set_of(const Context& context, Random& random, const RowLayout& whole,
                const std::vector<int>& all) {
  std::vector<int> cuts{0, static_cast<int>(all.size())};
  for (int rank = 1; rank < context.ranks(); ++rank) cuts.push_back(random.below(cuts[1] + 1));
  std::ranges::sort(cuts);
  return {whole,
          std::vector(all.begin() + cuts[context.rank()], all.begin() + cuts[context.rank() + 1])};
}

TEST_P(IndexSets, GatherAndScatterAnyRows) {
  Random random(101);
  for (const int size : {1, 2, 7, 100, 5000}) {
    const RowLayout layout(context(), size);
    const std::vector<int> indices = random_indices(random, size, false);
    const IndexSet set = set_of(context(), random, layout, indices);
    Reals whole = random.reals(size);
    Reals part(indices.size());
    std::ranges::transform(indices, part.begin(), [&](int i) { return whole[i]; });

    Vector x = vector_of(layout, whole);
    Vector<double> gathered(set.layout());
    set.gather(x, gathered);
    EXPECT_EQ(entries_of(gathered), part);
    Vector<float> in_single(set.layout());
    set.gather(vector_of<float>(layout, whole), in_single);
    EXPECT_THAT(entries_of(in_single), near(part, 1e-7));

    gathered.scale(2);
    set.scatter(gathered, x);
    for (const int i : indices) whole[i] *= 2;
    EXPECT_EQ(entries_of(x), whole);
  }
}

TEST_P(IndexSets, AStrideIsAFieldThatStaysOnItsRanks) {
  const RowLayout layout(context(), 12, 3);
  const IndexSet field = IndexSet::stride(layout, 2, 3);
  EXPECT_EQ(field.layout().local_size(), layout.local_size() / 3);
  EXPECT_EQ(joined(layout, {field.indices().begin(), field.indices().end()}), Reals({2, 5, 8, 11}));
}

TEST_P(IndexSets, SubmatricesHaveAnyRowsAndColumnsInAnyOrder) {
  Random random(102);
  for (int round = 0; round < 25; ++round) {
    SCOPED_TRACE(round);
    const int height = 1 + random.below(60);
    const Triplets a = random_matrix(random, height, 1 + random.below(60), 12);
    const auto matrix = a.assemble(context());
    const std::vector<int> rows = random_indices(random, a.height, round % 2 == 0);
    std::vector<int> columns = random_indices(random, a.width, false);
    if (round % 3 == 0) std::ranges::sort(columns);
    const IndexSet row_set = set_of(context(), random, matrix.shape().rows, rows);
    const auto part =
        matrix.submatrix(row_set, set_of(context(), random, matrix.shape().columns, columns));

    const Reals x = random.reals(static_cast<int>(columns.size()));
    Reals padded(a.width);
    for (std::size_t j = 0; j < columns.size(); ++j) padded[columns[j]] = x[j];
    const Reals product = a.times(padded);
    Reals expected(rows.size());
    std::ranges::transform(rows, expected.begin(), [&](int i) { return product[i]; });
    Vector y = part.make_vector();
    part.apply(vector_of(part.shape().columns, x), y);
    EXPECT_THAT(entries_of(y), near(expected, 1e-13));

    const auto offsets = part.read_offsets();
    const auto stored = part.read_columns();
    for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
      EXPECT_TRUE(std::is_sorted(stored.begin() + offsets[i], stored.begin() + offsets[i + 1]));
    }
  }
}

TEST_P(IndexSets, ABadIndexOnOneRankIsAnErrorOnAll) {
  const auto matrix = tridiagonal(5).assemble(context());
  const RowLayout& layout = matrix.shape().rows;
  const auto on_last = [&](const std::vector<int>& indices) {
    return IndexSet(layout,
                    context().rank() + 1 == context().ranks() ? indices : std::vector<int>());
  };
  EXPECT_THAT(error_of([&] { on_last({0, 5}); }),
              HasSubstr("lists row 5, but its layout has 5 rows"));
  EXPECT_THAT(error_of([&] { on_last({-1}); }), HasSubstr("lists row -1"));
  EXPECT_THAT(error_of([&] { IndexSet::stride(layout, 0, 0); }), HasSubstr("a step from 1"));

  const IndexSet twice = on_last({1, 0, 1});
  Vector x = matrix.make_vector();
  EXPECT_THAT(error_of([&] { twice.scatter(Vector<double>(twice.layout()), x); }),
              HasSubstr("row 1 twice"));
  EXPECT_THAT(error_of([&] { matrix.submatrix(twice, twice); }), HasSubstr("row 1 twice"));
  const IndexSet other = IndexSet::stride(RowLayout(context(), 6), 0, 1);
  EXPECT_THAT(error_of([&] { matrix.submatrix(other, twice); }), HasSubstr("has 6 rows where 5"));
}

}  // namespace
}  // namespace krait::test
