// Block Jacobi and additive Schwarz, against the same sums done on the host.

#include <algorithm>
#include <set>
#include <string>

#include "support/solve.hpp"

namespace krait::test {
namespace {

using testing::HasSubstr;
using Reals = std::vector<double>;

KRAIT_ON_EACH_BACKEND(Schwarz);

/// This rank's rows, and those up to `overlap` entries away.
std::vector<int> subdomain_rows(const Triplets& a, const RowLayout& layout, int overlap) {
  std::set<int> rows;
  for (Index i = 0; i < layout.local_size(); ++i) {
    rows.insert(static_cast<int>(layout.first_row()) + i);
  }
  for (int step = 0; step < overlap; ++step) {
    const std::set<int> inner = rows;
    for (std::size_t p = 0; p < a.rows.size(); ++p) {
      if (inner.contains(a.rows[p])) rows.insert(a.columns[p]);
    }
  }
  return {rows.begin(), rows.end()};
}

Reals plain_schwarz(const Triplets& a, const Reals& b, const RowLayout& layout, int overlap) {
  const std::vector<int> rows = subdomain_rows(a, layout, overlap);
  const int order = static_cast<int>(rows.size());
  const auto place = [&](GlobalIndex row) {
    return static_cast<int>(std::ranges::find(rows, row) - rows.begin());
  };
  Triplets part{.height = order, .width = order};
  for (std::size_t p = 0; p < a.rows.size(); ++p) {
    if (place(a.rows[p]) < order && place(a.columns[p]) < order) {
      part.add(place(a.rows[p]), place(a.columns[p]), a.values[p]);
    }
  }
  Reals part_of_b(order);
  std::ranges::transform(rows, part_of_b.begin(), [&](int row) { return b[row]; });
  const Reals x = part.ilu_solve(part_of_b);
  const auto own = x.begin() + place(layout.first_row());
  return joined(layout, {own, own + layout.local_size()});
}

TEST_P(Schwarz, MatchesPlainSumsForAnyOverlap) {
  Random random(13);
  for (const int overlap : {0, 1, 2, 50}) {
    for (const int order : {2, 40, 150}) {
      const Triplets a = random_dominant_matrix(random, order, 3);
      const Reals b = random.reals(order);
      const std::string options =
          overlap == 0 ? "bjacobi" : "asm -pc_asm_overlap " + std::to_string(overlap);
      EXPECT_THAT(solve(context(), a, b, "-ksp_type preonly -pc_type " + options).x,
                  near(plain_schwarz(a, b, RowLayout(context(), order), overlap), 1e-13))
          << options << ", order " << order;
    }
  }
}

TEST_P(Schwarz, BlocksTakeTheirOwnOptions) {
  const Triplets a = convection_diffusion(9, 0.5);
  const Reals b = Random(14).reals(a.height);
  EXPECT_EQ(solve(context(), a, b, "-pc_type bjacobi -sub_pc_type jacobi").x,
            solve(context(), a, b, "-pc_type jacobi -ksp_gmres_one_pass off").x);

  // Each subdomain is the whole matrix, and is solved exactly.
  const Solved exact = solve(
      context(), a, b, "-pc_type asm -pc_asm_overlap 20 -sub_ksp_type gmres -sub_ksp_rtol 1e-13");
  EXPECT_EQ(exact.iterations, 1);
  EXPECT_LT(a.relative_residual(b, exact.x), 1e-10);
}

TEST_P(Schwarz, AZeroPivotOnOneRankIsAnErrorOnAll) {
  Triplets a = tridiagonal(6, 0, 1, 0);
  a.add(5, 5, -1);
  EXPECT_THAT(error_of([&] { solve(context(), a, Reals(6, 1), "-pc_type asm"); }),
              testing::AllOf(HasSubstr("zero pivot in row 5"), HasSubstr("-sub_pc_type")));
}

}  // namespace
}  // namespace krait::test
