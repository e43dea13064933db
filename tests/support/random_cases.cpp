#include "support/random_cases.hpp"

#include <algorithm>
#include <cmath>

namespace krait::test {
namespace {

/// |W (b - A x)| and the norm of W (|A| |x| + |b|), over |W b|.
struct Residual {
  double relative;
  double terms;
};

/// W divides each row by its size, or is 1.
Residual residual_of(const RandomSystem& system, const Full& x, bool scales_rows) {
  using Long = std::complex<long double>;
  const int n = system.a.height;
  Long mean = 0;
  for (int i = 0; system.has_null_space && i < n; ++i)
    mean += Long(system.b(i, 0)) / static_cast<long double>(n);
  long double residual = 0;
  long double b = 0;
  long double terms = 0;
  for (int i = 0; i < n; ++i) {
    Long r = Long(system.b(i, 0)) - mean;
    long double row = 0;
    long double sum = std::abs(system.b(i, 0));
    for (int j = 0; j < n; ++j) {
      r -= Long(system.a(i, j)) * Long(x(j, 0));
      row += std::abs(system.a(i, j));
      sum += std::abs(Long(system.a(i, j)) * Long(x(j, 0)));
    }
    if (!scales_rows) row = 1;
    if (row == 0) continue;
    residual += std::norm(r / row);
    b += std::norm((Long(system.b(i, 0)) - mean) / row);
    terms += (sum / row) * (sum / row);
  }
  if (b == 0) return {};
  return {static_cast<double>(std::sqrt(residual / b)), static_cast<double>(std::sqrt(terms / b))};
}

}  // namespace

Full random_operator(Random& random, int kind, bool is_complex) {
  const int side = 1 + random.below(7);
  const int order = 1 + random.below(50);
  if (kind == 0) return Full::of(free_grid(side + 1));
  Full a = Full::of(one_of<Triplets>(
      random, {convection_diffusion(side, 0), convection_diffusion(side, 5 * random.real()),
               tridiagonal(order, -1, 2 * random.real(), -1),
               random_dominant_matrix(random, order, 6), random_matrix(random, order, order, 8)}));
  for (int i = 0; i < a.height; ++i)
    a(i, i) += Number(0.1 * random.real(), is_complex && kind == 1 ? random.real() : 0);
  if (kind == 2) a = a.adjoint() * a;
  if (kind == 3) {  // singular, by a repeated row
    for (int j = 0; j < a.width; ++j) a(0, j) = a(a.height - 1, j);
  }
  return a;
}

void scale_at_random(Random& random, Full& a) {
  const int way = random.below(8);
  const auto decades = one_of<double>(random, {1, 3, 6});
  for (int i = 0; i < a.height; ++i) {
    const double factor = std::pow(10, decades * random.real());
    for (int j = 0; j < a.height; ++j) {
      if (way == 0 || way == 2) a(i, j) *= factor;
      if (way == 1 || way == 2) a(j, i) *= factor;
    }
    if (way == 3 && i % 7 == 0) a(i, i) += std::pow(10, 3 * decades);
  }
}

void expect_solved(const RandomSystem& system, const FullySolved& solved, double tolerance,
                   double epsilon) {
  const double far = std::clamp(0.1, 10 * tolerance, 1000 * tolerance);
  for (const bool scales_rows : {false, true}) {
    const auto [relative, terms] = residual_of(system, solved.x, scales_rows);
    const double rounding = std::min(15 * epsilon * terms, 0.015);
    const double backward = scales_rows ? std::min(1000 * tolerance * terms, 1e-3) : 0;
    // Krait takes |re| + |im| for the size of an entry.
    EXPECT_LE(relative, 1.5 * std::max({far, rounding, backward}))
        << (scales_rows ? "with scaled rows" : "");
    if (!scales_rows && !system.has_null_space && relative > 3 * tolerance &&
        tolerance < epsilon * terms / 5) {
      EXPECT_THAT(solved.warning, testing::HasSubstr("rounding")) << "it forbids the tolerance";
    }
  }
}

double Endings::converged_part() const {
  double converged = 0;
  double all = 0;
  for (const auto& [reason, count] : counts) {
    if (reason.starts_with("CONVERGED")) converged += count;
    all += count;
  }
  return converged / all;
}

}  // namespace krait::test
