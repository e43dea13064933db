#include "precond/approximate_solves.hpp"

#include "precond/local_solves.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// y = D x, between vectors of a rank's rows that may have different layouts. D may be null.
template <class T>
void copy_scaled(const T* diagonal, const Vector<T>& input, Vector<T>& output) {
  const T* x = reading(input);
  T* y = writing(output);
  pass(output, {"VecCopy", 0, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) y[i] = diagonal != nullptr ? diagonal[i] * x[i] : x[i];
  });
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> approximate_inverse(const SparseMatrix<T>& factor,
                                                           int steps) {
  const auto weights = weights_of(factor, 0);
  const Reach reach{.steps = steps, .most_entries = 48, .is_lower = false};
  return solve_on_pattern(factor, heaviest_paths(weights, *weights, reach),
                          RowScaling::unit_diagonal);
}

}  // namespace

SolveSettings::SolveSettings(const Options& options)
    : type(options.choice("-pc_factor_solve_type", "exact",
                          "jacobi and isai replace the triangular solves with products",
                          {"exact", "jacobi", "isai"})) {
  if (is_exact()) return;
  sweeps = options.integer("-pc_factor_solve_sweeps", type == "jacobi" ? 3 : 0,
                           "The sweeps that improve each approximate solve", {.least = 0});
  if (type == "isai") {
    steps = options.integer("-pc_factor_isai_levels", 2,
                            "The power of a factor whose pattern its inverse has",
                            {.least = 1, .most = 8});
  }
}

void SolveSettings::describe(Section& section) const {
  if (!is_exact())
    section.say("triangular solves by {solve_type}, with {sweeps} sweeps\n", type, sweeps);
}

template <class T>
ApproximateSolves<T>::ApproximateSolves(const RowLayout& rows, const Triangles<T>& factors,
                                        const SolveSettings& settings, bool is_hermitian)
    : sweeps_(settings.sweeps),
      inverse_pivots_(factors.inverse_diagonal.data()),
      b_(work_vector<T>(layout_alone(rows, rows.local_size(), {}))),
      x_(work_vector<T>(b_.layout())),
      spare_(work_vector<T>(b_.layout())),
      lower_{factors.lower.with_unit_diagonal(b_.layout(), nullptr), nullptr},
      upper_{factors.upper.with_unit_diagonal(b_.layout(), inverse_pivots_), nullptr} {
  if (settings.type == "isai") {
    lower_.inverse = approximate_inverse(*lower_.matrix, settings.steps);
    upper_.inverse = is_hermitian ? lower_.inverse->adjoint().shared()
                                  : approximate_inverse(*upper_.matrix, settings.steps);
  }
  for (const Factor& factor : {lower_, upper_}) {
    if (sweeps_ > 0) factor.matrix->prepare();
    if (factor.inverse) factor.inverse->prepare();
  }
}

/// For the right-hand side `b_`.
template <class T>
Vector<T>& ApproximateSolves<T>::solve(const Factor& factor) {
  if (factor.inverse) {
    factor.inverse->apply(b_, x_);
    for (int sweep = 0; sweep < sweeps_; ++sweep) {
      factor.matrix->apply_residual(b_, x_, spare_);
      factor.inverse->apply_with_epilogue(spare_, {.y_weight = 1}, x_);
    }
    return x_;
  }
  Vector<T>* now = &b_;
  for (int sweep = 0; sweep < sweeps_; ++sweep) {
    Vector<T>* next = now == &x_ ? &spare_ : &x_;
    factor.matrix->apply_with_epilogue(*now, {.scale = -1, .b = reading(b_), .x_weight = 1}, *next);
    now = next;
  }
  return *now;
}

template <class T>
void ApproximateSolves<T>::apply(const Vector<T>& x, Vector<T>& y) {
  copy_scaled<T>(nullptr, x, b_);
  copy_scaled(inverse_pivots_, solve(lower_), b_);
  copy_scaled<T>(nullptr, solve(upper_), y);
}

KRAIT_INSTANTIATE_CLASS(ApproximateSolves)

}  // namespace krait::detail
