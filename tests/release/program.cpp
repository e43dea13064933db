// The C++ that the release's manual shows. It must build and pass with every later release, so it
// is never edited to suit one. -stored names the folder of files that the release stored.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <filesystem>
#include <memory>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include <krait/grid.hpp>
#include <krait/krait.hpp>
#ifdef WITH_MPI
#include <krait/mpi.hpp>
#endif

namespace {

using namespace krait;
using Reals = std::vector<double>;
using Here = std::source_location;

void require(bool holds, Here at = Here::current()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(at.line()) + " does not hold");
}

template <class Entries>
bool is_near(const Entries& entries, const Reals& expected) {
  bool all = entries.size() == expected.size();
  for (std::size_t i = 0; all && i < expected.size(); ++i)
    all = std::abs(entries[i] - expected[i]) < 1e-4;
  return all;
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

template <class Work>
bool throws(Error::Kind kind, const Work& work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    return error.kind() == kind;
  }
}

Vector<double> vector_of(const RowLayout& layout, const Reals& entries) {
  Vector<double> vector(layout);
  std::ranges::copy(entries, vector.write().data());
  return vector;
}

/// Whether an operator, such as a matrix or a factorisation, takes x to y.
bool takes(const Operator<double>& map, const Reals& x, const Reals& y) {
  Vector result = map.make_vector();
  map.apply(vector_of(map.shape().columns, x), result);
  return is_near(result.read(), y);
}

// A = [4 -1 0; -2 4 -1; 0 -2 4] takes (1, 2, 3) to (2, 3, 8), and its transpose to (0, 1, 10).
constexpr std::array offsets{0, 2, 5, 7};
constexpr std::array columns{0, 1, 0, 1, 2, 1, 2};
constexpr std::array<double, 7> values{4, -1, -2, 4, -1, -2, 4};

template <class T = double>
CsrMatrix<T> small_matrix(const Context& context) {
  const std::vector<T> own(values.begin(), values.end());
  return CsrMatrix<T>::from_csr(RowLayout(context, 3), offsets, columns, own);
}

/// The Laplacian of a path of n points, which is singular unless `shift` adds to its diagonal.
CsrMatrix<double> laplacian(const Context& context, int n, double shift) {
  std::vector<GlobalIndex> is;
  std::vector<GlobalIndex> js;
  Reals entries;
  for (int i = 0; i + 1 < n; ++i) {
    is.insert(is.end(), {i, i, i + 1, i + 1});
    js.insert(js.end(), {i, i + 1, i, i + 1});
    entries.insert(entries.end(), {1 + shift, -1, -1, 1 + shift});
  }
  return CsrMatrix<double>::from_coo(RowLayout::from_local_size(context, n), is, js, entries);
}

template <class T>
bool solves(LinearSolver<T>& solver) {
  std::vector<T> x(3);
  return solver.solve(std::vector<T>{2, 3, 8}, x, Memory::host).converged() &&
         is_near(x, {1, 2, 3});
}

template <class T>
void solve_both_ways(const Context& context, const std::string& options,
                     Here at = Here::current()) {
  LinearSolver solver(small_matrix<T>(context), "-ksp_rtol 1e-6 " + options, "own_");
  std::vector<T> x(3);
  require(solver.solve_transpose(std::vector<T>{0, 1, 10}, x).converged(), at);
  require(is_near(x, {1, 2, 3}) && solves(solver), at);
}

void use_vectors_and_matrices(const Context& context) {
  CsrMatrix a = small_matrix(context);
  const RowLayout& layout = a.shape().rows;
  require(layout.size() == 3 && layout.local_size() == 3 && layout.first_row() == 0);
  const Vector x = vector_of(layout, {1, 2, 3});
  Vector<double> y(x.layout(), 1);
  for (double& entry : y.update(Memory::host)) entry *= 2;
  y.axpy(2, x);
  y.aypx(0.5, x);
  y.scale(2);
  y.pointwise_divide(y, x);
  require(is_near(y.read(), {6, 5, 14.0 / 3}) && std::abs(y.dot(x) - 30) < 1e-12);
  y.fill(2);
  require(y.read(Memory::device).size() == 3 && std::abs(y.norm() - std::sqrt(12)) < 1e-12);

  a.apply_transpose(x, y);
  const Vector diagonal = a.diagonal();
  require(is_near(y.read(), {0, 1, 10}) && is_near(diagonal.read(), {4, 4, 4}));
  require(is_near(a.read_offsets(), {0, 2, 5, 7}) && is_near(a.read_offsets64(), {0, 2, 5, 7}));
  require(takes(a.transposed(), {1, 2, 3}, {0, 1, 10}) &&
          takes(a.adjoint(), {1, 2, 3}, {0, 1, 10}));
  require(takes(a.times(a), {1, 2, 3}, {5, 0, 26}) && takes(a.ptap(a), {1, 2, 3}, {20, -57, 104}));

  const auto ends = IndexSet::stride(layout, 0, 2);
  require(takes(a.submatrix(IndexSet(layout, std::array{1}), ends), {1, 3}, {-5}));
  Vector<double> part(ends.layout());
  ends.gather(x, part);
  ends.scatter(part, y);
  require(is_near(y.read(), {1, 1, 3}));

  auto blocks = CsrMatrix<double>::from_blocks({{&a, &a}, {&a, nullptr}});
  for (double& value : a.update_values()) value *= 2;
  blocks.set_blocks({{&a, &a}, {&a, nullptr}});
  require(takes(blocks, {1, 2, 3, 1, 2, 3}, {8, 12, 32, 4, 6, 16}));
  require(IndexSet::of_block(blocks.shape().rows, 1).layout().size() == 3);
}

void use_solvers(const Context& context) {
  for (const std::string type : {"none", "jacobi", "pbjacobi", "sor", "ilu", "lu", "qr", "bjacobi",
                                 "asm", "gamg", "hypre", "air", "redundant", "auto"})
    solve_both_ways<double>(context, "-pc_type " + type);
  for (const std::string type : {"fgmres", "lgmres", "pgmres", "gcr", "bcgs", "bcgsl", "bicg",
                                 "tfqmr", "richardson", "preonly"})
    solve_both_ways<float>(context, "-ksp_type " + type);

  Reals own(values.begin(), values.end());
  auto a = CsrMatrix<double>::wrap(RowLayout(context, 3), offsets, columns, own, Memory::host);
  LinearSolver solver(make_operator(a.shape(), [&](const auto& x, auto& y) { a.apply(x, y); }));
  solver.set_preconditioner_matrix(a);
  require(solves(solver));
  solver.set_preconditioner(make_operator(a.shape().rows, [](const auto& x, auto& y) { y = x; }));
  solver.set_tolerances(
      {.relative = 1e-10, .absolute = 0, .divergence = 1e4, .max_iterations = 20});
  solver.set_initial_guess_nonzero(true);
  solver.set_reuse_preconditioner(true);
  int norms = 0;
  double last = 0;
  solver.set_monitor([&](int /*iteration*/, double /*norm*/) { ++norms; });
  solver.set_iterate_monitor(
      [&](int /*iteration*/, const Vector<double>& x) { last = x.read()[2]; });
  solver.set_up();
  Reals entries{2, 3, 8};
  const auto b = Vector<double>::wrap(a.shape().rows, entries);
  Vector x = a.make_vector(1);
  const SolveResult result = solver.solve(b, x);
  require(to_string(result.reason) == "CONVERGED_RTOL" && norms == result.iterations + 1);
  require(result.residual_norm < 1e-9 && result.true_residual_norm < 1e-9);
  require(result.warning.empty() && solver.warning().empty() && std::abs(last - 3) < 1e-9);
  require(solver.tolerances().max_iterations == 20 && has(solver.description(), "type: shell"));
  require(throws(Error::Kind::bad_input, [&] { solver.solve(x, x); }));

  LinearSolver stored(a, "-ksp_guess_type fischer -ksp_rtol 1e-10");
  require(solves(stored));
  for (double& value : own) value *= 2;
  a.set_values(own);
  stored.configure("-pc_type sor");
  const std::vector<Vector<double>> loads(6, b);
  std::vector<Vector<double>> solutions(6, a.make_vector());
  const std::vector<SolveResult> results = stored.solve_many(loads, solutions);
  require(results.back().converged() && is_near(solutions.back().read(), {0.5, 1, 1.5}));

  LinearSolver stopped(a);
  stopped.set_convergence_test([](int /*iteration*/, double /*norm*/) {
    return std::optional(LinearReason::diverged_dtol);
  });
  require(stopped.solve(b, x).reason == LinearReason::diverged_dtol);

  const BatchSolver batch(context, offsets, columns, "-ksp_type gmres -ksp_rtol 1e-10");
  own.insert(own.end(), values.begin(), values.end());
  Reals both(6);
  const std::vector<BatchResult> ends =
      batch.solve(own, Reals{2, 3, 8, 2, 3, 8}, both, Memory::host);
  require(ends[1].converged() && ends[1].iterations == 3 && ends[1].true_residual_norm < 1e-9);
  require(ends[0].reason == LinearReason::converged_rtol && is_near(both, {0.5, 1, 1.5, 1, 2, 3}));
}

void use_special_systems(const Context& context) {
  const CsrMatrix singular = laplacian(context, 3, 0);
  LinearSolver floating(singular, "-ksp_type cg -pc_type none");
  floating.set_null_space(std::vector{singular.make_vector(1)});
  Reals x(3);
  require(floating.solve(Reals{-1, 0, 1}, x).converged() && is_near(x, {-1, 0, 1}));

  const Shape tall(RowLayout(context, 2), RowLayout(context, 1));
  LinearSolver fit(
      CsrMatrix<double>::from_coo(tall, std::array{0, 1}, std::array{0, 0}, Reals{1, 1}),
      "-ksp_type lsqr");
  Vector mean = fit.make_vector();
  require(fit.solve(vector_of(tall.rows, {1, 3}), mean).converged() && is_near(mean.read(), {2}));

#ifdef WITH_COMPLEX
  using Z = Complex<double>;
  const std::vector<std::complex<double>> turn{{0, 2}};
  const std::vector<std::complex<double>> b{{2, 0}};
  std::vector<std::complex<double>> z(1);
  const auto a = CsrMatrix<Z>::from_csr(RowLayout(context, 1), std::array{0, 1}, std::array{0},
                                        as_complex(turn));
  require(LinearSolver(a).solve(as_complex(b), as_complex(z)).converged());
  const Z back = conj(Z(z[0]));
  require(abs(back * back + Z(1)) < 1e-12 && back.imag() > 0 && std::abs(back.real()) < 1e-12);
#endif
}

void use_nested_solvers(const Context& context) {
  const CsrMatrix a = small_matrix(context);
  const RowLayout& layout = a.shape().rows;
  LinearSolver split(a, "-pc_type fieldsplit -pc_fieldsplit_type schur -ksp_type fgmres");
  const IndexSet middle(layout, std::array{1});
  split.set_fields({{"ends", IndexSet::stride(layout, 0, 2)}, {"middle", middle}});
  split.sub_solver("fieldsplit_middle").set_preconditioner_matrix(a.submatrix(middle, middle));
  require(solves(split) && split.sub_solver_names().size() == 2);

  LinearSolver blocks(a, "-pc_type bjacobi -pc_precision single -ksp_rtol 1e-8");
  blocks.sub_solver<float>("sub").configure("-pc_type sor");
  require(solves(blocks) && has(blocks.description(), "sor"));

  CsrMatrix line = laplacian(context, 500, 0.01);
  line.set_near_null_space(std::vector{line.make_vector(1)});
  LinearSolver multigrid(line, "-pc_type gamg -ksp_rtol 1e-8");
  int coarse_norms = 0;
  multigrid.sub_solver("mg_coarse").configure("-ksp_type cg -pc_type jacobi");
  multigrid.sub_solver("mg_coarse").set_monitor([&](int, double) { ++coarse_norms; });
  multigrid.sub_solver("mg_levels_1").set_tolerances({.max_iterations = 4});
  Vector b = line.make_vector();
  Vector x = line.make_vector();
  line.apply(line.make_vector(1), b);
  require(multigrid.solve(b, x).converged() && is_near(x.read(), Reals(500, 1)) &&
          coarse_norms > 0);
  require(rigid_body_modes(vector_of(RowLayout(context, 4, 2), {0, 0, 1, 0})).size() == 3);
}

template <class T>
class Jacobi final : public Preconditioner<T> {
 public:
  Jacobi(const Shape& shape, const Options& options)
      : Preconditioner<T>(shape),
        degree_(options.integer("-pc_own_degree", 2, "Only for -ksp_view", {.least = 0})),
        diagonal_(shape.rows) {}

  void set_up(const Matrix<T>& a) override {
    require(a.csr().read_values().size() == values.size());
    diagonal_ = a.diagonal();
  }
  void apply(const Vector<T>& x, Vector<T>& y) const override { y.pointwise_divide(x, diagonal_); }
  std::string description() const override { return "degree " + std::to_string(degree_); }
  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .warning = "a warning of mine"};
  }

 private:
  int degree_;
  Vector<T> diagonal_;
};

template <class T>
class Richardson final : public KrylovMethod<T> {
 public:
  Richardson(const Shape& shape, const Options& /*options*/) : r_(shape.rows), z_(shape.rows) {}

  bool tests_preconditioned_norm() const override { return true; }

  void solve(KrylovIteration<T>& iteration, const Vector<T>& b, Vector<T>& x) override {
    for (;; x.axpy(1, z_)) {
      iteration.matrix().residual(b, x, r_);
      iteration.precondition(r_, z_);
      if (std::isnan(z_.norm())) return iteration.fail(LinearReason::diverged_breakdown);
      if (!iteration.keep_going(z_.norm())) return;
    }
  }

 private:
  Vector<T> r_;
  Vector<T> z_;
};

void use_own_types() {
  Context context("-log_collect -misspelt");
  context.register_preconditioner<Jacobi>("by_template");
  context.register_preconditioner<Jacobi<double>>("by_class");
  context.register_preconditioner<double>("by_function",
                                          [](const Shape& shape, const Options& options) {
                                            return std::make_unique<Jacobi<double>>(shape, options);
                                          });
  context.register_method<Richardson>("own");
  {
    const ScopedStage stage(context, "Steps");
    const ScopedEvent event(context, "Advect", 10, 80);
    solve_both_ways<float>(context, "-ksp_type own -pc_type by_template");
    solve_both_ways<double>(context, "-pc_type bjacobi -sub_pc_type by_function");
  }
  const CsrMatrix a = small_matrix(context);
  LinearSolver solver(a, "-pc_type by_class -pc_own_degree 7");
  require(solves(solver) && has(solver.warning(), "of mine") &&
          has(solver.description(), "degree 7"));
  LinearSolver unnamed(a);
  unnamed.set_preconditioner(std::make_shared<Jacobi<double>>(a.shape(), context.options()));
  require(solves(unnamed) && has(profile_report(context), "Advect"));
  require(context.options().unused() == std::vector<std::string>{"-misspelt"});
}

void use_dense_matrices(const Context& context) {
  const DenseMatrix a(small_matrix(context));
  const Lu lu(a);
  Vector b = vector_of(a.shape().rows, {0, 1, 10});
  Vector x = a.make_vector();
  lu.apply_transpose(b, x);
  gemv(-1, a, x, 1, b);
  require(is_near(b.read(), {-2, -2, 2}) && takes(lu.inverse(), {2, 3, 8}, {1, 2, 3}));
  require(takes(lu.solve(a), {1, 2, 3}, {1, 2, 3}) && is_near(lu.permutation(), {0, 1, 2}));
  const auto is_a = [&](const DenseMatrix<double>& left, const DenseMatrix<double>& right) {
    DenseMatrix<double> product(context, 3, 3);
    gemm(1, left, right, 0, product);
    return takes(product, {1, 2, 3}, {2, 3, 8});
  };
  const Qr qr(a);
  const Ql ql(a);
  const Lq lq(a);
  require(is_a(lu.l(), lu.u()) && is_a(qr.q(), qr.r()) && is_a(ql.q(), ql.l()) &&
          is_a(lq.l(), lq.q()));
  require(takes(qr, {2, 3, 8}, {1, 2, 3}) && takes(lq, {2, 3, 8}, {1, 2, 3}));
  const Hessenberg reduced(a);  // A is tridiagonal, so Q is the identity
  require(is_a(reduced.q(), reduced.h()));
  LinearSolver solver(a);
  require(solves(solver));

  Reals entries{4, 2, 2, 2};
  auto symmetric = DenseMatrix<double>::wrap(RowLayout(context, 2), entries);
  Vector y = symmetric.make_vector();
  symv(1, symmetric, symmetric.make_vector(1), 0, y);
  hemv(1, symmetric, symmetric.make_vector(1), 1, y);
  require(is_near(y.read(), {12, 8}) && takes(Cholesky(symmetric).l(), {1, 1}, {2, 2}));
  for (double& entry : symmetric.write()) entry = 1;
  require(throws(Error::Kind::zero_pivot, [&] { return Lu(symmetric); }));
}

/// -u'' + u^3 = x^3, with u = x at both ends.
struct Cubic {
  static constexpr int fields = 1;
  static constexpr std::array field_names{"u"};

  template <class Scalar>
  KRAIT_HOST_DEVICE std::array<Scalar, 1> operator()(const GridPoint& p,
                                                     const Stencil<Scalar, 1>& u) const {
    using std::pow;
    const Scalar here = u(0)[0];
    const double x = p.i * p.hx();
    if (p.i == 0 || p.i == p.mx - 1 || p.j == 0 || p.j == p.my - 1) return {here - x};
    const Scalar uxx = (u(-1)[0] - (2 * here) + u(1)[0]) / (p.hx() * p.hx());
    const Scalar uyy = (u(0, -1)[0] - (2 * here) + u(0, 1)[0]) / (p.hy() * p.hy());
    return {(pow(here, 3) - (x * x * x) - uxx - uyy) * p.hx() * p.hy()};
  }
};

void use_newton(const Context& context) {
  const Grid grid(context, {5, 5}, Cubic::fields);
  NonlinearSolver solver(discretize(grid, Cubic{}),
                         "-pc_type mg -pc_mg_levels 2 -snes_jacobian ad");
  Vector u = sample(grid, [](const GridPoint& /*point*/) { return std::array{1.0}; });
  const NonlinearResult result = solver.solve(u);
  require(result.converged() && std::ssize(result.linear_solves) == result.iterations);
  require(std::abs(u.read()[grid.first_row_of(1, grid.size(1) / 2)] - 0.25) < 1e-6);
  require(Grid(Context("-da_grid_z 4"), {3, 3, 3}, 1).size(2) == 4);

  const RowLayout one(context, 1);
  NonlinearSolver root(
      CsrMatrix<double>::from_csr(one, std::array{0, 1}, std::array{0}, Reals{1}),
      [](const Vector<double>& x, Vector<double>& f) { f.fill(x.dot(x) - 9); },
      [](const Vector<double>& x, CsrMatrix<double>& j) { j.set_values(Reals{2 * x.read()[0]}); });
  int norms = 0;
  root.set_tolerances({.relative = 1e-12});
  root.set_monitor([&](int /*iteration*/, double /*norm*/) { ++norms; });
  root.linear_solver().configure("-pc_type jacobi");
  Vector<double> x(one, 1);
  require(root.solve(x).iterations == norms - 1 && is_near(x.read(), {3}));
  require(has(root.description(), "newtonls"));
}

void use_files(const Context& context, const std::filesystem::path& folder) {
  for (const std::string ending : {".mtx", ".mtx.gz", ".bin"}) {
    const auto matrix = read_matrix<double>(context, folder / ("A" + ending));
    require(is_near(matrix.read_values(), {4, -1, -2, 4, -1, -2, 4}));
    require(is_near(matrix.read_columns(), {0, 1, 0, 1, 2, 1, 2}));
    const auto vectors = read_vectors<double>(matrix.shape().rows, folder / ("x" + ending));
    require(vectors.size() == 1 && is_near(vectors.front().read(), {1, 2, 3}));
  }
  write_petsc_binary("A.bin", small_matrix(context));
  require(takes(read_matrix(context, "A.bin"), {1, 2, 3}, {2, 3, 8}));
  write_matrix_market("x.mtx", vector_of(RowLayout(context, 3), {7, 8, 9}));
  const Vector coordinates = read_coordinates(context, "x.mtx");
  require(is_near(coordinates.read(), {7, 8, 9}));
  require(throws(Error::Kind::file, [&] { return read_matrix(context, "missing.mtx"); }));
}

}  // namespace

int main(int argc, char** argv) {
#ifdef WITH_MPI
  MPI_Init(&argc, &argv);
  solve_both_ways<double>(make_context(MPI_COMM_WORLD), "");
  solve_both_ways<double>(make_context(MPI_COMM_SELF, 1, argv), "");
#endif
  const int status = run_program(argc, argv, [](Context& context) {
    require(context.rank() == 0 && context.ranks() == 1 && !context.wants_help());
    require(context.cuda_device() == -1 && context.stream() == nullptr);
    static_assert(requires { context.set_stream(context.stream()); });
    use_vectors_and_matrices(context);
    use_solvers(context);
    use_special_systems(context);
    use_nested_solvers(context);
    use_own_types();
    use_dense_matrices(context);
    use_newton(context);
    use_files(context, context.options().text("-stored", ".", "The folder of stored files"));
    context.print_line("All is as it was");
    return 0;
  });
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  return status;
}
