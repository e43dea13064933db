#pragma once

// Each routine's test returns its backward error, relative to the sizes of its operands.

#include <array>
#include <iostream>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

#include "trial.hpp"

namespace tester {

/// Of `product`, which stands for A x.
template <class T>
double product_error(const Trial<T>& trial, const Probe& product) {
  const krait::DenseMatrix<T>& a = trial.given().a;
  return norm((a * trial.x()) - product) / gain(a) / norm(trial.x());
}

template <class T>
double solution_error(Trial<T>& trial, krait::Vector<T> solution) {
  const auto& [a, second, b] = trial.given();
  const Probe x = entries_of(trial.fetch(std::move(solution)));
  return norm(entries_of(b) - (a * x)) / gain(a) / norm(x);
}

template <class T>
double unitary_error(const Trial<T>& trial, const krait::DenseMatrix<T>& q) {
  return norm(adjoint_times(q, q * trial.x()) - trial.x()) / norm(trial.x());
}

template <class T>
krait::Vector<T> times(const krait::Operator<T>& map, const krait::Vector<T>& x) {
  krait::Vector<T> y = map.make_vector();
  map.apply(x, y);
  return y;
}

template <class T>
double test_gemm(Trial<T>& trial) {
  const auto& [a, b, unused] = trial.given();
  const auto c = trial.fetch(trial.run([](const Operands<T>& in) {
    krait::DenseMatrix<T> product(in.a.shape());
    krait::gemm(1, in.a, in.second, 0, product);
    return product;
  }));
  const Probe& x = trial.x();
  return norm((c * x) - (a * (b * x))) / gain(a) / gain(b) / norm(x);
}

template <class T, Structure Kind>
double test_times_vector(Trial<T>& trial) {
  const auto& [a, unused, b] = trial.given();
  const auto y = trial.fetch(trial.run([](const Operands<T>& in) {
    krait::Vector<T> product = in.a.make_vector();
    if (Kind == Structure::general) krait::gemv(1, in.a, in.b, 0, product);
    if (Kind == Structure::symmetric) krait::symv(1, in.a, in.b, 0, product);
    if (Kind == Structure::hermitian) krait::hemv(1, in.a, in.b, 0, product);
    return product;
  }));
  const Probe x = entries_of(b);
  return norm(entries_of(y) - (a * x)) / gain(a) / norm(x);
}

template <template <class> class Factors, class T>
Factors<T> factor(Trial<T>& trial) {
  return trial.run([](Operands<T>& in) { return Factors<T>(std::move(in.a)); });
}

template <class T>
double test_lu(Trial<T>& trial) {
  const auto lu = factor<krait::Lu>(trial);
  const Probe permuted = lu.l() * (trial.fetch(lu.u()) * trial.x());
  Probe product(permuted.size());
  for (std::size_t i = 0; const krait::Index row : lu.permutation())
    product.at(row) = permuted[i++];
  return product_error(trial, product);
}

template <class T>
double test_solve(Trial<T>& trial) {
  return solution_error(
      trial, trial.run([](Operands<T>& in) { return times(krait::Lu(std::move(in.a)), in.b); }));
}

template <class T>
double test_inverse(Trial<T>& trial) {
  const auto inverse =
      trial.fetch(trial.run([](Operands<T>& in) { return krait::Lu(std::move(in.a)).inverse(); }));
  const krait::DenseMatrix<T>& a = trial.given().a;
  const Probe& x = trial.x();
  return norm((a * (inverse * x)) - x) / gain(a) / gain(inverse) / norm(x);
}

template <class T>
double test_cholesky(Trial<T>& trial) {
  const auto l = trial.fetch(factor<krait::Cholesky>(trial).l());
  return product_error(trial, l * adjoint_times(l, trial.x()));
}

template <class T>
double test_qr(Trial<T>& trial) {
  const auto qr = factor<krait::Qr>(trial);
  const auto q = qr.q();
  return worse(product_error(trial, q * (trial.fetch(qr.r()) * trial.x())),
               unitary_error(trial, q));
}

template <class T>
double test_ql(Trial<T>& trial) {
  const auto ql = factor<krait::Ql>(trial);
  const auto q = ql.q();
  return worse(product_error(trial, q * (trial.fetch(ql.l()) * trial.x())),
               unitary_error(trial, q));
}

template <class T>
double test_lq(Trial<T>& trial) {
  const auto lq = factor<krait::Lq>(trial);
  const auto q = lq.q();
  return worse(product_error(trial, trial.fetch(lq.l()) * (q * trial.x())),
               unitary_error(trial, q));
}

/// The least residual is orthogonal to A's columns.
template <class T>
double test_least_squares(Trial<T>& trial) {
  const auto& [a, unused, b] = trial.given();
  const Probe x = entries_of(trial.fetch(
      trial.run([](Operands<T>& in) { return times(krait::Qr(std::move(in.a)), in.b); })));
  return norm(adjoint_times(a, entries_of(b) - (a * x))) / gain(a) / norm(b.read());
}

template <class T>
double test_hessenberg(Trial<T>& trial) {
  const auto reduced = factor<krait::Hessenberg>(trial);
  const auto q = reduced.q();
  const Probe product = q * (trial.fetch(reduced.h()) * adjoint_times(q, trial.x()));
  return worse(product_error(trial, product), unitary_error(trial, q));
}

template <class T>
double test_refinement(Trial<T>& trial) {
  auto [x, result] = trial.run([](const Operands<T>& in) {
    krait::Vector<T> solution = in.a.make_vector();
    krait::LinearSolver solver(in.a, "-ksp_type richardson -pc_type lu -pc_precision single");
    krait::SolveResult outcome = solver.solve(in.b, solution);
    return std::pair(std::move(solution), std::move(outcome));
  });
  if (!result.warning.empty()) std::cerr << "warning: " << result.warning << '\n';
  const double error = solution_error(trial, std::move(x));
  return result.converged() ? error : std::numeric_limits<double>::quiet_NaN();
}

/// The factors of n³, n² and n.
using Cubic = std::array<double, 3>;

template <class T>
struct Routine {
  std::string_view name;
  std::string_view lapack_name;
  Needs needs;
  Cubic multiplications;
  Cubic additions;
  double (*test)(Trial<T>&);

  /// A complex multiplication is six flops, and an addition two.
  double flops(double n) const {
    const auto at_n = [n](const Cubic& c) { return ((((c[0] * n) + c[1]) * n) + c[2]) * n; };
    return ((is_complex<T> ? 6 : 1) * at_n(multiplications)) +
           ((is_complex<T> ? 2 : 1) * at_n(additions));
  }
};

/// The counts are those of LAPACK Working Note 41, added up where a routine has several steps.
template <class T>
std::vector<Routine<T>> routines() {
  using enum Structure;
  // clang-format off
  return {
    {"gemm", "gemm", {.has_second_matrix = true}, {1, 0, 0}, {1, 0, 0}, test_gemm},
    {"gemv", "gemv", {}, {0, 1, 2}, {0, 1, 0}, test_times_vector<T, general>},
    {"symv", "symv", {symmetric}, {0, 1, 2}, {0, 1, 0}, test_times_vector<T, symmetric>},
    {"hemv", "hemv", {hermitian}, {0, 1, 2}, {0, 1, 0}, test_times_vector<T, hermitian>},
    {"lu", "getrf", {}, {1. / 3, 0, 2. / 3}, {1. / 3, -.5, 1. / 6}, test_lu},
    {"solve", "gesv", {}, {1. / 3, 1, 2. / 3}, {1. / 3, .5, -5. / 6}, test_solve},
    {"inverse", "getri", {}, {1, .5, 1.5}, {1, -2, 1}, test_inverse},
    {"cholesky", "potrf", {definite}, {1. / 6, .5, 1. / 3}, {1. / 6, 0, -1. / 6}, test_cholesky},
    {"qr", "geqrf", {}, {2. / 3, 1.5, 23. / 6}, {2. / 3, .5, 5. / 6}, test_qr},
    {"ql", "geqlf", {}, {2. / 3, 1.5, 23. / 6}, {2. / 3, .5, 5. / 6}, test_ql},
    {"lq", "gelqf", {}, {2. / 3, 1.5, 29. / 6}, {2. / 3, .5, 5. / 6}, test_lq},
    {"least-squares", "gels", {.height = 2}, {5. / 3, 6, 19. / 3}, {5. / 3, 4, 4. / 3}, test_least_squares},
    {"hessenberg", "gehrd", {}, {5. / 3, .5, -7. / 6}, {5. / 3, -1, -2. / 3}, test_hessenberg},
    {"refinement", "dsgesv", {}, {1. / 3, 1, 2. / 3}, {1. / 3, .5, -5. / 6}, test_refinement},
  };
  // clang-format on
}

}  // namespace tester
