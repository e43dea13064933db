// Runs GMRES(30) on the cavity's first system for a fixed number of iterations: Krait's, and one
// written plainly on cuSPARSE and cuBLAS. Each line has seconds, |b - A x| / |b|, and a name.

#include <cublas_v2.h>

#include <array>
#include <string>

#include "matrices.cuh"
#include "vendor.cuh"

namespace {

constexpr int restart = 30;
constexpr double one = 1;
constexpr double minus_one = -1;
constexpr double zero = 0;

/// Classical Gram-Schmidt by two gemv calls, with the small problem on the host.
class PlainGmres {
 public:
  PlainGmres(const krait::Context& context, const Matrix& a)
      : n_(a.shape().rows.local_size()),
        stream_(context.stream()),
        product_(context, CusparseProduct::csr_of(a), n_, CUSPARSE_SPMV_CSR_ALG1),
        basis_(device_array<double>(std::size_t{restart + 1} * n_)),
        dots_(device_array<double>(restart)) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle));
    blas_.reset(handle, cublasDestroy);
    check(cublasSetStream(handle, stream_));
  }

  void run_cycle(const double* b, double* x) {
    product_(x, v(0));
    check(cublasDaxpy(blas_.get(), n_, &minus_one, b, 1, v(0), 1));
    std::array<double, restart + 1> rhs{-normalize(v(0))};
    std::array<std::array<double, restart + 1>, restart> h{};
    std::array<std::array<double, 2>, restart> rotations{};
    const auto rotate = [&](int i, std::array<double, restart + 1>& column) {
      const auto [c, s] = rotations[i];
      const double upper = std::exchange(column[i], (c * column[i]) + (s * column[i + 1]));
      column[i + 1] = (c * column[i + 1]) - (s * upper);
    };
    for (int j = 0; j < restart; ++j) {
      extend(j + 1, h[j].data());
      for (int i = 0; i < j; ++i) rotate(i, h[j]);
      const double length = std::hypot(h[j][j], h[j][j + 1]);
      rotations[j] = {h[j][j] / length, h[j][j + 1] / length};
      rotate(j, h[j]);
      rotate(j, rhs);
    }
    for (int j = restart - 1; j >= 0; --j) {
      rhs[j] /= h[j][j];
      for (int i = 0; i < j; ++i) rhs[i] -= h[j][i] * rhs[j];
    }
    copy(dots_.get(), rhs.data(), restart);
    check(cublasDgemv(blas_.get(), CUBLAS_OP_N, n_, restart, &one, v(0), n_, dots_.get(), 1, &one,
                      x, 1));
  }

 private:
  double* v(std::size_t j) const { return basis_.get() + (j * n_); }

  void copy(double* to, const double* from, int count) const {
    check(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDefault, stream_));
  }

  double normalize(double* w) const {
    double norm = 0;
    check(cublasDnrm2(blas_.get(), n_, w, 1, &norm));
    const double scale = 1 / norm;
    check(cublasDscal(blas_.get(), n_, &scale, w, 1));
    return norm;
  }

  void extend(int j, double* h) const {
    product_(v(j - 1), v(j));
    check(cublasDgemv(blas_.get(), CUBLAS_OP_T, n_, j, &one, v(0), n_, v(j), 1, &zero, dots_.get(),
                      1));
    check(cublasDgemv(blas_.get(), CUBLAS_OP_N, n_, j, &minus_one, v(0), n_, dots_.get(), 1, &one,
                      v(j), 1));
    copy(h, dots_.get(), j);
    h[j] = normalize(v(j));
  }

  int n_;
  cudaStream_t stream_;
  CusparseProduct product_;
  std::shared_ptr<double> basis_;
  std::shared_ptr<double> dots_;
  std::shared_ptr<cublasContext> blas_;
};

int measure(krait::Context& context) {
  const krait::Options& options = context.options();
  const int side = options.integer("-side", 400, "Grid points along each axis", {.least = 8});
  const int cycles = options.integer("-cycles", 10, "Of 30 iterations each", {.least = 1});
  const std::string save = options.text("-save", "", "A folder for A and b, in PETSc's format");
  if (context.wants_help()) return 0;
  if (!context.uses_cuda()) throw std::runtime_error("this benchmark needs a GPU");

  const LinearSystem system = cavity_system(context, side);
  const Matrix& a = system.matrix;
  krait::Vector x = a.make_vector();
  const auto report = [&](const std::string& name, const std::function<void()>& solve) {
    const double seconds = seconds_for(context, 1, solve);
    krait::Vector residual = a.make_vector();
    a.apply(x, residual);
    residual.axpy(-1, system.b);
    context.print_line(
        fmt::format("{:.5g} {} {}", seconds, residual.norm() / system.b.norm(), name));
  };

  krait::LinearSolver solver(
      a, fmt::format("-pc_type none -ksp_rtol 0 -ksp_max_it {}", cycles * restart));
  report("Krait", [&] { solver.solve(system.b, x); });
  const auto report_plain = [&](const std::string& name, const Matrix& matrix) {
    PlainGmres gmres(context, matrix);
    report(name, [&] {
      x.fill(0);
      const auto b = system.b.read(krait::Memory::device);
      const auto solution = x.update(krait::Memory::device);
      for (int cycle = 0; cycle < cycles; ++cycle) gmres.run_cycle(b.data(), solution.data());
    });
  };
  report_plain("cuSPARSE and cuBLAS", a);
  report_plain("cuSPARSE and cuBLAS, zeros pruned", without_zeros(context, a));
  if (save.empty()) return 0;
  krait::write_petsc_binary(std::filesystem::path(save) / "A", a);
  krait::write_petsc_binary(std::filesystem::path(save) / "b", system.b);
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, measure); }
