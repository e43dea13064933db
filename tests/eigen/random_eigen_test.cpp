// Random problems in each scalar, beside LAPACK's zgeev on the dense matrix.

#include "backend/lapack.hpp"
#include "eigen/spectra.hpp"

namespace krait::test {
namespace {

KRAIT_ON_EACH_BACKEND(RandomEigen);

struct RandomPencil {
  Full a;
  Full b;  // diagonal
  bool is_hermitian;
  bool has_b;
};

RandomPencil random_pencil(Random& random, bool is_complex) {
  const int order = 45 + random.below(70);
  RandomPencil pencil{
      {order, order}, Full::identity(order), random.below(2) == 0, random.below(2) == 0};
  const auto entry = [&] {
    return Number(random.below(65) - 32, is_complex ? random.below(65) - 32 : 0) / 32.0;
  };
  for (int i = 0; i < order; ++i) {
    pencil.a(i, i) += 4.0 * entry();
    pencil.a(i, (i + 1) % order) += entry();
    for (int k = 0; k < 3; ++k) pencil.a(i, random.below(order)) += entry();
    if (pencil.has_b) pencil.b(i, i) = (4 + random.below(12)) / 8.0;
  }
  if (pencil.is_hermitian) pencil.a = pencil.a + pencil.a.adjoint();
  return pencil;
}

std::vector<Number> lapack_spectrum(const RandomPencil& pencil) {
  namespace lapack = detail::lapack;
  const int n = pencil.a.height;
  std::vector<Complex<double>> matrix;
  for (int p = 0; const Number entry : pencil.a.entries) {
    matrix.emplace_back(entry / pencil.b(p % n, p % n));
    ++p;
  }
  std::vector<Complex<double>> values(n);
  std::vector<double> real_work(std::size_t{2} * n);
  lapack::with_workspace<Complex<double>>([&](Complex<double>* work, int size, int& info) {
    lapack::zgeev_('N', 'N', n, matrix.data(), n, values.data(), nullptr, 1, nullptr, 1, work, size,
                   real_work.data(), info, 1, 1);
  });
  return {values.begin(), values.end()};
}

struct Selection {
  std::string options;
  std::function<double(Number)> key;
};

Selection random_selection(Random& random, bool is_hermitian) {
  const double target = random.below(200) / 37.0;
  const std::vector<Selection> all{{"-eps_largest_magnitude", [](Number z) { return -abs(z); }},
                                   {"-eps_largest_real", [](Number z) { return -z.real(); }},
                                   {"-eps_smallest_real", [](Number z) { return z.real(); }},
                                   {"-eps_smallest_magnitude", [](Number z) { return abs(z); }},
                                   {"-eps_target " + std::to_string(target), [=](Number z) {
                                      return abs(z - std::stod(std::to_string(target)));
                                    }}};
  Selection one = all[random.below(5)];
  const bool suits_lobpcg = is_hermitian && one.options.ends_with("_real");
  const std::array types{"lapack", "krylovschur", "krylovschur", suits_lobpcg ? "lobpcg" : "auto",
                         suits_lobpcg ? "lobpcg" : "auto"};
  one.options += std::string(" -eps_type ") + types.at(random.below(5));
  return one;
}

template <class T>
void check_random_problem(const Context& context, int seed) {
  Random random(seed);
  const RandomPencil pencil = random_pencil(random, is_complex<T>);
  const auto [which, key] = random_selection(random, pencil.is_hermitian);
  const int wanted = 1 + random.below(6);
  const std::string options = which + " -eps_nev " + std::to_string(wanted);
  SCOPED_TRACE("seed " + std::to_string(seed) + ": " + options);
  const RowLayout layout(context, pencil.a.height);
  const CsrMatrix<T> a = sparse_of<T>(layout, pencil.a);
  const EigenResult<T> result =
      (pencil.has_b ? EigenSolver(a, sparse_of<T>(layout, pencil.b), options)
                    : EigenSolver(a, options))
          .solve();
  ASSERT_TRUE(result.converged()) << result.warning;

  std::vector<Number> spectrum = lapack_spectrum(pencil);
  std::ranges::sort(spectrum, {}, key);
  const double tolerance = epsilon<T> < 1e-10 ? 1e-8 : 1e-5;
  for (int k = 0; k < wanted; ++k) {
    const Number value = result.pairs.at(k).value;
    EXPECT_NEAR(key(value), key(spectrum[k]), 1000 * tolerance) << "pair " << k;
    const Full x = vector_of(result.pairs[k]);
    EXPECT_LE(((pencil.a * x) - (value * (pencil.b * x))).norm(),
              tolerance * (20 + (2 * abs(value))) * x.norm());
  }
}

TEST_P(RandomEigen, AgreesWithDenseLapack) {
  const int start = number_in_environment("KRAIT_RANDOM_SEED", 0);
  const int count = number_in_environment("KRAIT_RANDOM_SOLVES", 20);
  for (int seed = start; seed < start + count; ++seed)
    for_each_scalar([&]<class T>(T) { check_random_problem<T>(context(), seed); });
}

}  // namespace
}  // namespace krait::test
