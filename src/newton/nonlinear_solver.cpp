#include <krait/nonlinear_solver.hpp>

#include <utility>

#include <krait/grid.hpp>

#include "grid/equations.hpp"
#include "newton/newton.hpp"

namespace krait {

using detail::state_of;

namespace {

template <class T>
auto make_newton(const RowLayout& layout, std::string_view defaults, std::string_view prefix) {
  const Options& options = detail::runtime_of(layout).options;
  return std::make_unique<detail::Newton<T>>(layout,
                                             options.with_prefix(prefix).with_defaults(defaults),
                                             std::make_shared<detail::Overrides>());
}

}  // namespace

std::string_view to_string(NonlinearReason reason) {
  switch (reason) {
    case NonlinearReason::converged_fnorm_abs:
      return "CONVERGED_FNORM_ABS";
    case NonlinearReason::converged_fnorm_relative:
      return "CONVERGED_FNORM_RELATIVE";
    case NonlinearReason::converged_snorm_relative:
      return "CONVERGED_SNORM_RELATIVE";
    case NonlinearReason::diverged_function_count:
      return "DIVERGED_FUNCTION_COUNT";
    case NonlinearReason::diverged_linear_solve:
      return "DIVERGED_LINEAR_SOLVE";
    case NonlinearReason::diverged_fnorm_nan:
      return "DIVERGED_FNORM_NAN";
    case NonlinearReason::diverged_max_it:
      return "DIVERGED_MAX_IT";
    case NonlinearReason::diverged_line_search:
      return "DIVERGED_LINE_SEARCH";
    case NonlinearReason::diverged_dtol:
      return "DIVERGED_DTOL";
    case NonlinearReason::diverged_stalled:
      return "DIVERGED_STALLED";
  }
  return "UNKNOWN";
}

template <class T>
NonlinearSolver<T>::NonlinearSolver(CsrMatrix<T> matrix, std::type_identity_t<Residual> residual,
                                    std::type_identity_t<Jacobian> jacobian,
                                    std::string_view defaults, std::string_view prefix)
    : state_(make_newton<T>(state_of(matrix).shape().rows, defaults, prefix)) {
  state_->set_problem({.matrix = std::move(matrix),
                       .residual = std::move(residual),
                       .jacobian = std::move(jacobian)});
}

template <class T>
NonlinearSolver<T>::NonlinearSolver(const GridEquations<T>& equations, std::string_view defaults,
                                    std::string_view prefix)
    : state_(make_newton<T>(state_of(equations).grid.layout(), defaults, prefix)) {
  const detail::GridState& grid = state_of(state_of(equations).grid);
  detail::require_memory(detail::runtime_of(grid.layout), grid.decomposition, grid.fields,
                         sizeof(T), {.vectors = state_->vectors(), .matrices = state_->matrices()});
  state_->set_equations(equations);
}

template <class T>
NonlinearSolver<T>::NonlinearSolver(NonlinearSolver&& other) noexcept = default;

template <class T>
NonlinearSolver<T>& NonlinearSolver<T>::operator=(NonlinearSolver&& other) noexcept = default;

template <class T>
NonlinearSolver<T>::~NonlinearSolver() = default;

template <class T>
LinearSolver<T>& NonlinearSolver<T>::linear_solver() {
  return state_of(*this).linear_solver();
}

template <class T>
void NonlinearSolver<T>::set_tolerances(const NonlinearTolerances& tolerances) {
  detail::require_sound(tolerances);
  state_of(*this).settings().tolerances = tolerances;
}

template <class T>
NonlinearTolerances NonlinearSolver<T>::tolerances() const {
  return state_of(*this).settings().tolerances;
}

template <class T>
void NonlinearSolver<T>::set_monitor(std::function<void(int, double)> monitor) {
  state_of(*this).settings().monitor = std::move(monitor);
}

template <class T>
Description NonlinearSolver<T>::describe() const {
  return detail::Internals::make<Description>(detail::section_of(state_of(*this)));
}

template <class T>
NonlinearResult NonlinearSolver<T>::solve(Vector<T>& x) {
  return state_of(*this).solve(x);
}

#define KRAIT_INSTANTIATE(T) template class NonlinearSolver<T>;
KRAIT_FOR_EACH_REAL(KRAIT_INSTANTIATE)

}  // namespace krait
