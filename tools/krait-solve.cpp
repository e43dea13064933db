// Solves a linear system from files: see docs/files.md.

#include <chrono>
#include <filesystem>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include <krait/krait.hpp>

#include "precision.hpp"

namespace {

template <class T>
using Vectors = std::vector<krait::Vector<T>>;

constexpr const char* usage = "usage: krait-solve -A FILE [-b FILE] [-x0 FILE] [-o FILE] [OPTIONS]";

struct Request {
  explicit Request(const krait::Options& options)
      : matrix(options.text("-A", "", "The matrix: Matrix Market or PETSc binary, gzipped or not")),
        rhs(options.text("-b", "", "The right-hand sides; without it, b = A (1, ..., 1)")),
        guess(options.text("-x0", "", "The first guesses")),
        output(options.text("-o", "",
                            "Where to write x: Matrix Market, or PETSc binary if it ends in .bin")),
        matrix_output(options.text("-o_matrix", "", "Where to write A, in the same way")),
        precision(options.choice("-precision", "auto",
                                 "The scalar; auto is d, or z if a file is complex",
                                 {"auto", "s", "d", "c", "z"})),
        transposed(options.flag("-transpose", false, "Solve with the transpose of A")) {}

  std::string matrix;
  std::string rhs;
  std::string guess;
  std::filesystem::path output;
  std::filesystem::path matrix_output;
  std::string precision;
  bool transposed;
};

class Stopwatch {
 public:
  explicit Stopwatch(const krait::Context& context) : context_(&context) {}

  /// Seconds since the last lap, once the device has caught up.
  double lap() {
    context_->synchronize();
    const auto before = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  const krait::Context* context_;
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

template <class T>
struct Problems {
  Vectors<T> b;
  Vectors<T> x;
};

template <class T>
Problems<T> read_problems(const Request& request, const krait::CsrMatrix<T>& matrix) {
  const krait::RowLayout& rows = matrix.shape().rows;
  Problems<T> problems;
  auto& [b, x] = problems;
  if (request.rhs.empty()) {
    const krait::Vector ones = matrix.make_vector(T{1});
    b.push_back(matrix.make_vector());
    request.transposed ? matrix.apply_transpose(ones, b[0]) : matrix.apply(ones, b[0]);
  } else {
    b = krait::read_vectors<T>(rows, request.rhs);
    if (b.empty()) refuse(fmt::format("-b: {} holds no vector", request.rhs));
  }

  // A pipe can't be read a second time, to look for a guess in it.
  const std::string& guesses = request.guess.empty() ? request.rhs : request.guess;
  auto stored = std::filesystem::is_regular_file(guesses)
                    ? krait::read_first_guess<T>(rows, guesses)
                    : std::nullopt;
  if (stored) {
    x.push_back(std::move(*stored));
  } else if (!request.guess.empty()) {
    x = krait::read_vectors<T>(rows, request.guess);
  } else {
    x.resize(b.size(), matrix.make_vector());
  }
  if (x.size() != b.size()) {
    refuse(fmt::format("-x0: {} holds {} vectors, for {} right-hand sides", request.guess, x.size(),
                       b.size()));
  }
  return problems;
}

void show(const krait::Context& context, const krait::SolveResult& result, double b_norm) {
  const double residual = result.true_residual_norm;
  context.print_line(fmt::format("Reason:        {}", to_string(result.reason)));
  context.print_line(fmt::format("Iterations:    {}", result.iterations));
  context.print_line(fmt::format("True residual: {:.3e} relative, {:.3e} absolute",
                                 residual == 0 ? 0 : residual / b_norm, residual));
  if (context.rank() != 0) return;
  if (!result.warning.empty()) std::cerr << "warning: " << result.warning << '\n';
  if (!result.converged())
    std::cerr << "The solve did not converge: " << to_string(result.reason) << '\n';
}

template <class Object>
void write(const std::filesystem::path& path, const Object& object) {
  if (path.empty()) return;
  const bool binary = (path.extension() == ".gz" ? path.stem() : path).extension() == ".bin";
  binary ? krait::write_petsc_binary(path, object) : krait::write_matrix_market(path, object);
}

/// The solver's options are listed once there is a solver, so this makes one of no rows.
int list_options(const krait::Context& context) {
  context.print_line(usage);
  const std::vector<int> none;
  const krait::LinearSolver solver(
      krait::CsrMatrix<double>::from_coo(krait::RowLayout(context, 0), none, none, {}));
  return 0;
}

template <class T>
int solve(const krait::Context& context, const Request& request) {
  Stopwatch watch(context);
  const krait::CsrMatrix matrix = krait::read_matrix<T>(context, request.matrix);
  krait::LinearSolver solver(matrix, request.guess.empty() ? "" : "-ksp_initial_guess_nonzero");
  auto [b, x] = read_problems(request, matrix);
  const double reading = watch.lap();
  context.print_line(fmt::format("Matrix:        {0} x {0}, {1} entries",
                                 matrix.shape().rows.size(), matrix.entries()));
  write(request.matrix_output, matrix);
  watch.lap();

  if (!request.transposed) solver.set_up();
  const double setting_up = watch.lap();
  bool converged = true;
  for (std::size_t k = 0; k < b.size(); ++k) {
    if (b.size() > 1) context.print_line(fmt::format("Right-hand side {} of {}", k + 1, b.size()));
    const auto result =
        request.transposed ? solver.solve_transpose(b[k], x[k]) : solver.solve(b[k], x[k]);
    show(context, result, b[k].norm());
    converged = converged && result.converged();
  }
  context.print_line(fmt::format("Seconds:       {:.4f} to read, {:.4f} to set up, {:.4f} to solve",
                                 reading, setting_up, watch.lap()));

  write(request.output, x);
  return converged ? 0 : 1;
}

/// A pipe can't be looked at first.
std::string precision_for(const krait::Context& context, const Request& request) {
  if (request.precision != "auto") return request.precision;
  for (const std::string& file : {request.matrix, request.rhs, request.guess}) {
    if (std::filesystem::is_regular_file(file) && krait::holds_complex_values(context, file))
      return "z";
  }
  return "d";
}

int solve_from_files(const krait::Context& context) {
  const Request request(context.options());
  if (context.wants_help()) return list_options(context);
  if (request.matrix.empty()) refuse(fmt::format("-A is missing; try -help\n{}", usage));
  for (const std::filesystem::path& path : {request.output, request.matrix_output}) {
    if (!path.empty()) krait::require_writable(context, path);
  }
  return with_precision(precision_for(context, request),
                        [&]<class T>(T) { return solve<T>(context, request); });
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, solve_from_files); }
