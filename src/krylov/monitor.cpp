#include "krylov/monitor.hpp"

#include <fmt/core.h>

namespace krait::detail {
namespace {

template <class T>
double true_residual_norm(Method<T>& method, const System<T>& system) {
  Vector<T> iterate = system.x;
  method.add_pending(system, iterate);
  Vector<T> residual = work_vector<T>(system.b.layout());
  system.true_residual(iterate, residual);
  return residual.norm();
}

}  // namespace

Monitor::Monitor(const Options& options, int depth)
    : indent_(2 * static_cast<std::size_t>(depth), ' '),
      prefix_(options.prefix()),
      shows_residual_(options.flag("-ksp_monitor", false, "Print each iteration's residual norm")),
      shows_true_residual_(options.flag("-ksp_monitor_true_residual", false,
                                        "Print the norm of b - A x too; this is slow")),
      shows_reason_(options.flag("-ksp_converged_reason", false, "Print why a linear solve ends")) {
}

template <class T>
ConvergenceControl::Observer Monitor::observer(Method<T>& method, const System<T>& system,
                                               const Progress& progress) const {
  if (!prints_iterations()) {
    if (!progress.is_on()) return listener;
    return [this, &progress](int iteration, double norm) {
      if (listener) listener(iteration, norm);
      progress.update([&] {
        return fmt::format("Solving: iteration {}, residual norm {:.3e}", iteration, norm);
      });
    };
  }
  const double b_norm = shows_true_residual_ ? system.b.norm() : 0;
  return [this, &method, &system, b_norm](int iteration, double norm) {
    if (listener) listener(iteration, norm);
    const Runtime& runtime = runtime_of(system.b.layout());
    if (iteration == 0 && !prefix_.empty()) {
      runtime.print(fmt::format("{}  Residual norms for {} solve.\n", indent_, prefix_));
    }
    if (shows_residual_) {
      runtime.print(fmt::format("{}{:3} KSP Residual norm {:14.12e}\n", indent_, iteration, norm));
    }
    if (!shows_true_residual_) return;
    const double true_norm = true_residual_norm(method, system);
    runtime.print(fmt::format(
        "{}{:3} KSP {} resid norm {:14.12e} true resid norm {:14.12e} ||r(i)||/||b|| {:14.12e}\n",
        indent_, iteration, name_of(system.norm), norm, true_norm,
        true_norm == 0 ? 0 : true_norm / b_norm));
  };
}

void Monitor::report(const Runtime& runtime, const SolveResult& result) const {
  if (!shows_reason_) return;
  runtime.print(fmt::format("{}  Linear {}{}solve {} due to {} iterations {}\n", indent_, prefix_,
                            prefix_.empty() ? "" : " ",
                            result.converged() ? "converged" : "did not converge",
                            to_string(result.reason), result.iterations));
}

#define KRAIT_INSTANTIATE(T)                                                            \
  template ConvergenceControl::Observer Monitor::observer(Method<T>&, const System<T>&, \
                                                          const Progress&) const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
