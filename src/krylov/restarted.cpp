#include "krylov/restarted.hpp"

#include <algorithm>

#include "backend/team.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

template <class T>
struct NormalizeAndTest {
  T* v;
  int j;
  const T* h;
  const SumOfSquares<Real<T>>* length;
  LeastSquares<T> problem;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    const Real<T> norm = length->root();
    const Real<T> scale = norm > 0 ? 1 / norm : 0;
    for (const Index i : rows) v[i] *= scale;
    if (rows.leads() && j == 0) problem.start(norm, test);
    if (rows.leads() && j > 0) problem.add_column(j - 1, h, norm, test);
  }
};

/// LeastSquares::solve(), shared by a team: one GPU thread would wait for each entry in turn.
/// A member keeps a row of a diagonal block in its registers.
template <class T>
void solve_small_problem(Device& device, const LeastSquares<T>& problem, int columns) {
  for_each_in_teams(device, 1, columns, [=] KRAIT_HOST_DEVICE(Index /*only*/, Team team) {
    for (int end = columns; end > 0; end -= team.size) {
      const int first = std::max(end - team.size, 0);
      const int i = std::min(first + team.member, end - 1);
      T rest = problem.rhs[i];
      for (int j = columns - 1; j >= end; --j) rest -= problem.column(j)[i] * problem.y[j];
      T next = problem.column(end - 1)[i];
      for (int j = end - 1; j >= first; --j) {
        const T entry = next;
        if (i < j) next = problem.column(j - 1)[i];
        const T y = team.value_of(j - first, rest / entry);
        if (i <= j) rest = i == j ? y : rest - (entry * y);
      }
      problem.y[i] = rest;
      team.meet();
    }
  });
}

}  // namespace

template <class T>
Restarted<T>::Restarted(const Options& options, const MethodDefaults& defaults)
    : restart_(options.integer("-ksp_gmres_restart", defaults.restart, "Iterations between GMRES's restarts",
                               {.least = 1, .most = 1'000'000})),
      cycle_(std::clamp(defaults.tolerances.max_iterations, 1, restart_)) {}

template <class T>
void Restarted<T>::set_up(const RowLayout& layout) {
  Device& device = device_of(layout);
  space_ = std::make_unique<Workspace>(Workspace{.basis = {layout, basis_vectors()},
                                                 .small = LeastSquaresStore<T>(cycle_, 1, device),
                                                 .norm = Buffer<Squares>(device, 1),
                                                 .work = work_vector<T>(layout),
                                                 .step = work_vector<T>(layout)});
}

template <class T>
void Restarted<T>::iterate(const System<T>& system, ConvergenceControl& stop) {
  most_gain_ = may_drift(system) ? most_gain() : 0;
  Vector<T>& r = basis()[0];
  Squares* norm = space_->norm.data();
  if (system.has(Side::right) && !is_flexible())
    writing(space_->step);  // while all can fail together
  system.residual_at_zero(r);
  norm_on_device(r, norm);
  if (!system.starts_at_zero) normalize_and_test(0, nullptr, norm, stop.reference_test());

  for (int cycles = 0;; ++cycles) {
    after_cycles(cycles);
    if (cycles > 0 || !system.starts_at_zero) {
      system.residual(r, work());
      norm_on_device(r, norm);
    }
    normalize_and_test(0, nullptr, norm, stop.repeated_test());
    run_cycle(system, stop);
    if (!stop.keep_going()) return;
    add_correction(system, cycle_, system.x);
  }
}

template <class T>
void Restarted<T>::normalize_and_test(int j, const T* h, const Squares* length,
                                      const ConvergenceTest& test) {
  Vector<T>& v = basis()[j];
  pass(v, {"VecScale", 1, 2},
       NormalizeAndTest<T>{updating(v), j, h, length, least_squares(), test});
}

template <class T>
void Restarted<T>::add_pending(const System<T>& system, Vector<T>& x) {
  const int columns = fetch(device_of(x.layout()), &least_squares().cycle->columns);
  if (columns > 0) add_correction(system, columns, x);
}

template <class T>
void Restarted<T>::add_correction(const System<T>& system, int columns, Vector<T>& x) {
  const LeastSquares<T> problem = least_squares();
  solve_small_problem(device_of(x.layout()), problem, columns);
  if (!system.has(Side::right) || is_flexible()) {
    add_directions(system, x, columns, problem.y);
    return;
  }
  // x += B V y
  work().fill(T{});
  add_directions(system, work(), columns, problem.y);
  system.precondition(work(), space_->step);
  x.axpy(T{1}, space_->step);
}

#define KRAIT_INSTANTIATE(T) template class Restarted<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
