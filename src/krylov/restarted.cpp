#include "krylov/restarted.hpp"

#include <algorithm>

#include "backend/team.hpp"
#include "krylov/residual_tests.hpp"

namespace krait::detail {
namespace {

template <class T>
struct NormalizeAndTest {
  const T* unscaled;
  T* v;
  T* cleared;  // unless null, a vector to set to zero on the way
  int j;
  const T* h;
  const SumOfSquares<Real<T>>* length;
  LeastSquares<T> problem;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    const Real<T> norm = length->root();
    const Real<T> scale = norm > 0 ? 1 / norm : 0;
    for (const Index i : rows) v[i] = unscaled[i] * scale;
    if (cleared != nullptr) {
      for (const Index i : rows) cleared[i] = T{};
    }
    if (rows.leads() && j == 0) problem.start(norm, test);
    if (rows.leads() && j > 0) problem.add_column(j - 1, h, norm, test);
  }
};

/// The residual after iteration j is s^2 times the one before, plus conj(c) g v_j. Here c and s are
/// the latest rotation, and g is the last entry of the rotated right-hand side.
template <class T>
struct NextResidual {
  T* r;
  const T* v;
  int j;
  LeastSquares<T> problem;

  KRAIT_HOST_DEVICE T operator()(Index i) const {
    const auto [c, s] = problem.rotations[j - 1];
    return r[i] = (s * s * r[i]) + (conjugate(c) * problem.rhs[j] * v[i]);
  }
};

}  // namespace

template <class T>
Restarted<T>::Restarted(const Options& options, const MethodDefaults& defaults)
    : restart_(options.integer("-ksp_gmres_restart", defaults.restart,
                               "Iterations between GMRES's restarts",
                               {.least = 1, .most = 1'000'000})),
      cycle_(std::clamp(defaults.tolerances.max_iterations, 1, restart_)) {}

template <class T>
void Restarted<T>::set_up(const RowLayout& layout) {
  Device& device = device_of(layout);
  space_ = std::make_unique<Workspace>(Workspace{.basis = {layout, basis_vectors()},
                                                 .problem = LeastSquaresStore<T>(cycle_, 1, device),
                                                 .norm = Buffer<Squares>(device, 1),
                                                 .work = work_vector<T>(layout),
                                                 .correction = work_vector<T>(layout),
                                                 .residual = work_vector<T>(layout)});
}

template <class T>
void Restarted<T>::iterate(const System<T>& system, ConvergenceControl& stop) {
  stop_ = &stop;
  attainable_reduction_ = may_drift(system) ? attainable_reduction() : 0;
  // Allocated now, while the ranks still share their errors.
  if (system.has(Side::right) && !is_flexible()) writing(correction());
  restarted_gmres(*this, system, stop);
}

template <class T>
void Restarted<T>::start_cycle(const System<T>& system, bool x_is_zero,
                               const ConvergenceTest& test) {
  Vector<T>& v = basis()[0];
  const Vector<T>* r = &v;
  if (x_is_zero) {
    r = &system.residual_at_zero(v);
  } else if (test.iteration == 0) {
    r = &system.first_residual(v, work());
  } else {
    system.residual(v, work());
  }
  norm_on_device(*r, space_->norm.data());
  if (test.is_left_open()) space_->residual = *r;
  const bool clears_x = x_is_zero && system.starts_at_zero;
  pass(v, {"VecScale", 1, clears_x ? 3.0 : 2.0},
       NormalizeAndTest<T>{reading(*r), writing(v), clears_x ? writing(system.x) : nullptr, 0,
                           nullptr, space_->norm.data(), least_squares(), test});
  conclude_test(space_->residual, test);
}

template <class T>
void Restarted<T>::normalize_and_test(int j, const T* h, const Squares* length,
                                      const ConvergenceTest& test) {
  Vector<T>& v = basis()[j];
  if (j == 0 && test.is_left_open()) space_->residual = v;
  pass(v, {"VecScale", 1, 2},
       NormalizeAndTest<T>{reading(v), updating(v), nullptr, j, h, length, least_squares(), test});
  if (j == 0) conclude_test(space_->residual, test);
  if (j == 0 || !test.is_left_open()) return;
  conclude_test_by(v, {"VecAXPBY", 3, 3, {"VecNorm"}},
                   NextResidual<T>{updating(space_->residual), reading(v), j, least_squares()},
                   test);
}

template <class T>
void Restarted<T>::add_pending(const System<T>& system, Vector<T>& x) {
  const int columns = stop_->columns();
  if (columns > 0) add_correction(*this, system, columns, x);
}

template <class T>
T* Restarted<T>::solve_least_squares(int columns) {
  const LeastSquares<T> problem = least_squares();
  for_each_in_teams(device_of(work().layout()), 1, columns,
                    [=]
                    KRAIT_HOST_DEVICE(Index /*only*/, Team team) { problem.solve(columns, team); });
  return problem.y;
}

KRAIT_INSTANTIATE_CLASS(Restarted)

}  // namespace krait::detail
