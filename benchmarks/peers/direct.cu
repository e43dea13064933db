// Times a sparse direct solve in Krait, and by bare calls of cuDSS with the same settings, on the
// matrix of -A. It prints Krait's seconds and then cuDSS's, for the analysis with a factorisation
// and a solve, and then for new values with a solve.

#include <string>

#include "precond/direct/cudss_library.hpp"
#include "vendor.cuh"

namespace {

namespace cudss = krait::detail::cudss;
constexpr auto device = krait::Memory::device;

class BareCudss {
 public:
  BareCudss(const krait::Context& context, const krait::CsrMatrix<double>& a,
            const krait::Vector<double>& b, krait::Vector<double>& x, bool is_definite) {
    const krait::GlobalIndex n = a.shape().rows.size();

    cudss::call("cudssCreate", &handle_);
    cudss::call("cudssSetStream", handle_, context.stream());
    cudss::use_threads(handle_);
    cudss::call("cudssConfigCreate", &settings_);

    cudss::call("cudssDataCreate", handle_, &factors_);
    using enum cudss::Scalar;
    cudss::call("cudssMatrixCreateCsr", &a_, n, n, a.entries(), a.read_offsets(device).data(),
                nullptr, a.read_columns(device).data(), a.read_values(device).data(), integer_32,
                integer_32, real_64,
                is_definite ? cudss::Type::symmetric_definite : cudss::Type::general,
                is_definite ? cudss::Part::lower : cudss::Part::whole, cudss::from_zero);
    cudss::call("cudssMatrixCreateDn", &b_, n, std::int64_t{1}, n, b.read(device).data(), real_64,
                cudss::by_columns);
    cudss::call("cudssMatrixCreateDn", &x_, n, std::int64_t{1}, n, x.write(device).data(), real_64,
                cudss::by_columns);
    execute(cudss::Phase::analysis);
  }

  BareCudss(const BareCudss&) = delete;
  BareCudss& operator=(const BareCudss&) = delete;

  ~BareCudss() noexcept(false) {
    for (void* matrix : {a_, b_, x_}) cudss::call("cudssMatrixDestroy", matrix);
    cudss::call("cudssDataDestroy", handle_, factors_);
    cudss::call("cudssConfigDestroy", settings_);
    cudss::call("cudssDestroy", handle_);
  }

  void factor_and_solve() {
    execute(cudss::Phase::factorization);
    execute(cudss::Phase::solve);
  }

 private:
  void execute(cudss::Phase phase) {
    cudss::call("cudssExecute", handle_, phase, settings_, factors_, a_, x_, b_);
  }

  void* handle_ = nullptr;
  void* settings_ = nullptr;
  void* factors_ = nullptr;
  void* a_ = nullptr;
  void* b_ = nullptr;
  void* x_ = nullptr;
};

int compare(krait::Context& context) {
  const std::string file = context.options().text("-A", "", "A PETSc binary file with A and b");
  const bool is_definite =
      context.options().text("-pc_type", "lu", "lu, or cholesky for a definite matrix") ==
      "cholesky";
  krait::CsrMatrix a = krait::read_matrix<double>(context, file);
  const krait::Vector b = krait::read_vectors<double>(a.shape().rows, file).front();
  krait::Vector x = a.make_vector();
  const auto make_solver = [&] {
    return krait::LinearSolver(a, "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type cudss");
  };
  const auto solve = [&](krait::LinearSolver<double>& solver) {
    a.update_values(device);  // which makes them new
    const krait::SolveResult result = solver.solve(b, x);
    if (!result.converged() || !result.warning.empty()) throw std::runtime_error(result.warning);
  };

  const double ours = seconds_for(context, 1, [&] {
    krait::LinearSolver solver = make_solver();
    solve(solver);
  });
  const double theirs =
      seconds_for(context, 1, [&] { BareCudss(context, a, b, x, is_definite).factor_and_solve(); });
  krait::LinearSolver solver = make_solver();
  BareCudss bare(context, a, b, x, is_definite);
  const double ours_again = seconds_for(context, 3, [&] { solve(solver); });
  const double theirs_again = seconds_for(context, 3, [&] { bare.factor_and_solve(); });
  fmt::print("{} {} {} {}\n", ours, theirs, ours_again, theirs_again);
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, compare); }
