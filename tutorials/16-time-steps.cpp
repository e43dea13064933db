// A torch circles over an insulated plate, whose conductivity rises with its temperature. Twice the
// plate cracks. Each implicit time step has a new matrix, and the solver gets no tuning.

#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <utility>
#include <vector>

#include <krait/krait.hpp>

namespace {

constexpr int steps = 90;

/// A square of n x n cells, and the system of its next backward Euler step in CSR.
struct Plate {
  explicit Plate(int side) : n(side), temperature(static_cast<std::size_t>(n) * n) { assemble(0); }

  /// Each crack is a set of parallel slits that hardly conduct.
  double conductivity(int i, int j, int step) const {
    const bool is_cracked =
        (step >= 30 && i % 16 == 8 && j % 64 > 3) || (step >= 60 && j % 16 == 8 && i % 64 > 3);
    return is_cracked ? 1e-4 : 1 + (temperature[(i * n) + j] / 2);
  }

  void assemble(int step) {
    offsets = {0};
    columns.clear();
    values.clear();
    b.clear();
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) add_row(i, j, step);
    }
  }

  void add_row(int i, int j, int step) {
    const double capacity = 200.0 / (n * n);  // of a cell, over the time step
    double diagonal = capacity;
    for (const auto& [k, l] : {std::pair{i - 1, j}, {i, j - 1}, {i, j + 1}, {i + 1, j}}) {
      if (k < 0 || l < 0 || k == n || l == n) continue;
      const double coupling = 2 / ((1 / conductivity(i, j, step)) + (1 / conductivity(k, l, step)));
      columns.push_back((k * n) + l);
      values.push_back(-coupling);
      diagonal += coupling;
    }
    columns.push_back((i * n) + j);
    values.push_back(diagonal);
    offsets.push_back(static_cast<int>(columns.size()));

    const double x = ((i + 0.5) / n) - 0.5 - (0.25 * std::cos(0.05 * step));
    const double y = ((j + 0.5) / n) - 0.5 - (0.25 * std::sin(0.05 * step));
    const double torch = std::exp(-200 * ((x * x) + (y * y)));
    b.push_back(capacity * (temperature[(i * n) + j] + torch));
    supplied += torch;
  }

  int n;
  std::vector<double> temperature;
  std::vector<int> offsets;
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<double> b;
  double supplied = 0;  // the heat from the torch so far
};

int run(krait::Context& context) {
  Plate plate(context.options().integer("-side", 300, "The cells along a side", {10, 10'000}));
  auto matrix = krait::CsrMatrix<double>::from_csr(krait::RowLayout(context, std::ssize(plate.b)),
                                                   plate.offsets, plate.columns, plate.values);
  krait::LinearSolver solver(matrix, "-pc_type auto -ksp_rtol 1e-5 -ksp_initial_guess_nonzero");

  std::cout << std::fixed;
  for (int step = 0; step < steps; ++step) {
    if (step > 0) plate.assemble(step);
    const auto start = std::chrono::steady_clock::now();
    matrix.set_values(plate.values);
    const krait::SolveResult result = solver.solve(plate.b, plate.temperature);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (!result.converged()) {
      std::cerr << "Step " << step << " ended with " << to_string(result.reason) << '\n';
      return 1;
    }
    const krait::Description facts = solver.describe();  // the first set-up is no update
    std::cout << "Step " << step << ": " << std::setprecision(2) << time.count() << " ms, "
              << result.iterations << " iterations, "
              << (facts.has("ksp/update/last") ? facts.at("ksp/update/last") : "afresh") << '\n';
  }
  const double held = std::reduce(plate.temperature.begin(), plate.temperature.end());
  std::cout << "The plate holds " << std::setprecision(1) << 100 * held / plate.supplied
            << "% of the torch's heat\n";
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, run); }
