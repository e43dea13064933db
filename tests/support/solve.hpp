#pragma once

#include <string>
#include <utility>
#include <vector>

#include "support/backend.hpp"
#include "support/reference.hpp"

namespace krait::test {

/// Those that find their own polynomial.
inline std::vector<std::string> adaptive_methods() {
  return {"gmres",  "fgmres", "pgmres", "bcgs",  "tfqmr", "cg",    "minres",
          "lgmres", "gcr",    "bicg",   "bcgsl", "fcg",   "pipecg"};
}

inline std::vector<std::string> all_methods() {
  std::vector<std::string> all = adaptive_methods();
  all.insert(all.end(), {"richardson", "chebyshev"});
  return all;
}

inline bool needs_symmetry(const std::string& method) {
  return method == "cg" || method == "fcg" || method == "pipecg" || method == "minres";
}

inline std::string options_for(const std::string& method, const std::string& preconditioner) {
  return "-ksp_type " + method + " -pc_type " + preconditioner + ' ';
}

struct Solved : SolveResult {
  std::vector<double> x;
};

/// Solves with `options`. x starts as `guess`, or else as entries that the solver must ignore.
template <class T = double>
Solved solve(const Context& context, const Triplets& a, const std::vector<double>& b,
             const std::string& options, const std::vector<double>& guess = {}) {
  const CsrMatrix<T> matrix = a.assemble<T>(context);
  const RowLayout& layout = matrix.shape().rows;
  Vector<T> x = guess.empty() ? matrix.make_vector(T{99}) : vector_of<T>(layout, guess);
  LinearSolver solver(matrix, options + (guess.empty() ? "" : " -ksp_initial_guess_nonzero"));
  SolveResult result = solver.solve(vector_of<T>(layout, b), x);
  return {std::move(result), entries_of(x)};
}

/// The iterations to a true residual of 1e-8 for b = A s, where s has sines; 1000 if it takes more.
inline int iterations_to_solve(const Context& context, const Triplets& a,
                               const std::string& options) {
  const std::vector<double> b = a.times(sines(a.width));
  const Solved solved = solve(
      context, a, b, "-ksp_rtol 1e-8 -ksp_norm_type unpreconditioned -ksp_max_it 1000 " + options);
  EXPECT_TRUE(solved.converged()) << options;
  EXPECT_LT(a.relative_residual(b, solved.x), 2e-8) << options;
  return solved.converged() ? solved.iterations : 1000;
}

/// Of a solver that is set up for `a`.
inline Description description_of(const Context& context, const Triplets& a,
                                  const std::string& options) {
  return LinearSolver(a.assemble(context), options).describe();
}

}  // namespace krait::test
