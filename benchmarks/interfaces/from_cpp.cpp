// The table `interfaces` through the C++ API: see problem.h.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include <krait/krait.hpp>

#include "problem.h"

namespace {

/// Part `k` of those that lie one after another.
template <class T>
std::span<T> part(T* array, std::size_t size, std::size_t k = 0) {
  return {array + (k * size), size};
}

void solve(krait::LinearSolver<double>& solver, const Problem& p) {
  if (p.sides == 1) {
    solver.solve(part(p.b, p.rows), part(p.x, p.columns));
    return;
  }
  std::vector<krait::Vector<double>> b;
  std::vector<krait::Vector<double>> x;
  for (int k = 0; k < p.sides; ++k) {
    b.push_back(krait::Vector<double>::wrap(solver.shape().columns, part(p.b, p.rows, k)));
    x.push_back(krait::Vector<double>::wrap(solver.shape().rows, part(p.x, p.columns, k)));
  }
  solver.solve_many(b, x);
}

int time_calls(const krait::Context& context, const Problem& p) {
  std::optional<krait::CsrMatrix<double>> matrix;
  std::optional<krait::LinearSolver<double>> solver;
  for (int call = 0; call < 2; ++call) {
    solver.reset();
    matrix.reset();
    const double start = seconds_now();
    const krait::Shape shape(krait::RowLayout(context, p.rows),
                             krait::RowLayout(context, p.columns));
    matrix = krait::CsrMatrix<double>::from_csr(
        shape, part(p.offsets, p.rows + 1), part(p.indices, p.entries), part(p.values, p.entries));
    solve(solver.emplace(*matrix, p.options), p);
    record(&p, start);
  }
  for (int set = 1; matrix && solver && set < p.value_sets; ++set) {
    const double start = seconds_now();
    matrix->set_values(part(p.values, p.entries, set));
    solve(*solver, p);
    record(&p, start);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const Problem problem = open_problem(argc, argv);
  return krait::run_program(1, argv,
                            [&](krait::Context& context) { return time_calls(context, problem); });
}
