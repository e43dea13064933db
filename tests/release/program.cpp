// A program written against release 0.1.0. It must build and pass with every later one, so it is
// never edited to suit them. -stored names the folder of files that that release stored.

#include <array>
#include <cmath>
#include <filesystem>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

namespace {

using namespace krait;
using Reals = std::vector<double>;

void require(bool holds, std::source_location at = std::source_location::current()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(at.line()) + " does not hold");
}

template <class Entries>
bool is_near(const Entries& entries, const Reals& expected) {
  bool all = entries.size() == expected.size();
  for (std::size_t i = 0; all && i < expected.size(); ++i)
    all = std::abs(entries[i] - expected[i]) < 1e-4;
  return all;
}

/// [4 -1 0; -2 4 -1; 0 -2 4], which takes (1, 2, 3) to (2, 3, 8).
template <class T>
CsrMatrix<T> small_matrix(const Context& context) {
  const std::vector<T> values{4, -1, -2, 4, -1, -2, 4};
  return CsrMatrix<T>::from_csr(RowLayout(context, 3), std::array{0, 2, 5, 7},
                                std::array{0, 1, 0, 1, 2, 1, 2}, values);
}

/// A class of the program's own, with members whose names a later Operator might want.
struct Quarter final : Operator<double> {
  explicit Quarter(const Shape& shape) : Operator(shape) {}

  void apply(const Vector<double>& x, Vector<double>& y) const override {
    y = x;
    y.scale(diagonal());
  }
  double diagonal() const { return factor; }
  int warning() const { return static_cast<int>(factor); }

  double factor = 0.25;
};

template <class T>
void solve_in_arrays(const Context& context, const std::string& options) {
  const std::vector<T> b{2, 3, 8};
  std::vector<T> x(3);
  LinearSolver solver(small_matrix<T>(context), "-ksp_rtol 1e-6 " + options, "own_");
  require(solver.solve(b, x).converged() && is_near(x, {1, 2, 3}));
  require(solver.solve_transpose(std::vector<T>{0, 1, 10}, x).converged() && is_near(x, {1, 2, 3}));
}

void use_solvers(const Context& context) {
  for (const std::string type :
       {"none", "jacobi", "pbjacobi", "sor", "ilu", "lu", "qr", "bjacobi", "asm", "gamg"}) {
    solve_in_arrays<double>(context, "-pc_type " + type);
  }
  for (const std::string type : {"fgmres", "pgmres", "bcgs", "tfqmr", "richardson", "preonly"}) {
    solve_in_arrays<float>(context, "-ksp_type " + type);
  }

  CsrMatrix matrix = small_matrix<double>(context);
  LinearSolver solver(
      make_operator(matrix.shape(), [&](const auto& x, auto& y) { matrix.apply(x, y); }));
  solver.set_preconditioner_matrix(matrix);
  solver.set_preconditioner(std::make_shared<Quarter>(matrix.shape()));
  solver.set_tolerances({1e-10, 0, 1e4, 20});
  solver.set_initial_guess_nonzero(true);
  solver.set_reuse_preconditioner(true);
  int norms = 0;
  solver.set_monitor([&](int /*iteration*/, double /*norm*/) { ++norms; });
  Reals entries{2, 3, 8};
  auto b = Vector<double>::wrap(matrix.shape().rows, entries);
  Vector x = matrix.make_vector(1);
  const auto [reason, iterations, norm, true_norm, warning] = solver.solve(b, x);
  require(to_string(reason) == "CONVERGED_RTOL" && norms == iterations + 1 && warning.empty());
  require(norm < 1e-9 && true_norm < 1e-9 && is_near(x.read(), {1, 2, 3}));
  require(solver.tolerances().max_iterations == 20);
  require(solver.description().find("type: shell") != std::string::npos);

  const DenseMatrix dense(matrix);
  Lu(dense).apply(b, x);
  gemv(-1, dense, x, 1, b);
  require(b.norm() < 1e-12 && Quarter(matrix.shape()).warning() == 0);
  try {
    solver.solve(x, x);
    require(false);
  } catch (const Error& error) {
    require(error.kind() == Error::Kind::bad_input);
  }
}

/// -u'' + u^3 = x^3, with u = x at both ends.
struct Cubic {
  static constexpr int fields = 1;

  template <class Scalar>
  std::array<Scalar, 1> operator()(const GridPoint& p, const Stencil<Scalar, 1>& u) const {
    const Scalar here = u(0)[0];
    const double x = p.i * p.hx();
    if (p.i == 0 || p.i == p.mx - 1) return {here - x};
    return {(((2 * here) - u(-1)[0] - u(1)[0]) / p.hx()) +
            (((here * here * here) - (x * x * x)) * p.hx())};
  }
};

void use_grids(const Context& context) {
  const Grid grid(context, {5}, Cubic::fields);
  NonlinearSolver solver(discretize(grid, Cubic{}),
                         "-pc_type mg -pc_mg_levels 2 -snes_jacobian ad");
  Vector<double> u(grid.layout());
  const NonlinearResult result = solver.solve(u);
  require(result.converged() && std::ssize(result.linear_solves) == result.iterations);
  require(is_near(u.read(), {0, 0.25, 0.5, 0.75, 1}));
}

void open_files(const Context& context, const std::filesystem::path& folder) {
  for (const std::string ending : {".mtx", ".mtx.gz", ".bin"}) {
    const auto matrix = read_matrix(context, folder / ("A" + ending));
    require(is_near(matrix.read_values(), {4, -1, -2, 4, -1, -2, 4}));
    require(is_near(matrix.read_columns(), {0, 1, 0, 1, 2, 1, 2}));
    const auto vectors = read_vectors(matrix.shape().rows, folder / ("x" + ending));
    require(vectors.size() == 1 && is_near(vectors.front().read(), {1, 2, 3}));
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_program(argc, argv, [](Context& context) {
    const ScopedStage stage(context, "Released");
    use_solvers(context);
    use_grids(context);
    open_files(context, context.options().text("-stored", ".", "The folder of stored files"));
    context.print_line("All is as it was");
    return 0;
  });
}
