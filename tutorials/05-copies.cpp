// Heat in a rod by implicit time steps, twice: with a loop on the host, and without one.

#include <iostream>
#include <vector>

#include <krait/krait.hpp>

namespace {

constexpr int n = 100'000;
constexpr int steps = 20;

/// I + (-1, 2, -1), with insulated ends. A step through it keeps the total heat.
krait::CsrMatrix<double> make_matrix(const krait::Context& context) {
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<double> values;
  for (int i = 0; i < n; ++i) {
    const int next = i + 1 < n ? i + 1 : i;
    rows.insert(rows.end(), {i, i, i, next, next});
    columns.insert(columns.end(), {i, i, next, i, next});
    values.insert(values.end(), {1, 1, -1, -1, 1});
  }
  return krait::CsrMatrix<double>::from_coo(krait::RowLayout(context, n), rows, columns, values);
}

int run(krait::Context& context) {
  const krait::CsrMatrix matrix = make_matrix(context);
  krait::LinearSolver solver(matrix, "-ksp_type cg -pc_type jacobi -ksp_rtol 1e-10");
  const krait::Vector ones = matrix.make_vector(1);
  krait::Vector source = matrix.make_vector();
  source.update()[n / 2] = 1;
  krait::Vector b = matrix.make_vector();
  krait::Vector x = matrix.make_vector();

  {
    const krait::ScopedStage stage(context, "Host loop");
    for (int step = 0; step < steps; ++step) {
      {
        const auto old = x.read();
        const auto added = source.read();
        const auto sum = b.write();
        for (int i = 0; i < n; ++i) sum[i] = old[i] + added[i];
      }
      solver.solve(b, x);
    }
  }
  std::cout << "Heat with a host loop: " << x.dot(ones) << '\n';

  x.fill(0);
  {
    const krait::ScopedStage stage(context, "On the device");
    for (int step = 0; step < steps; ++step) {
      b = x;
      b.axpy(1, source);
      solver.solve(b, x);
    }
  }
  std::cout << "Heat on the device: " << x.dot(ones) << '\n';
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, run); }
