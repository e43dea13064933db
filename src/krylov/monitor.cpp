#include "krylov/monitor.hpp"

#include <fmt/core.h>

namespace krait::detail {

Monitor::Monitor(const Runtime& runtime, const Options& options, int depth)
    : indent_(2 * static_cast<std::size_t>(depth), ' '),
      prefix_(options.prefix()),
      residuals_(runtime, options, "-ksp_monitor",
                 "Print each iteration's residual norm; or :FILE"),
      true_residuals_(runtime, options, "-ksp_monitor_true_residual",
                      "Print the norm of b - A x too; this is slow"),
      reasons_(runtime, options, "-ksp_converged_reason",
               "Print why a linear solve ends; or ::failed") {}

void Monitor::show(const Runtime& runtime, const Progress& progress, const Step& step) const {
  if (listener) listener(step.iteration, step.norm);
  if (!prints_iterations()) {
    progress.update([&] {
      return fmt::format("Solving: iteration {}, residual norm {:.3e}", step.iteration, step.norm);
    });
    return;
  }
  const auto [iteration, kind, norm, true_norm, b_norm] = step;
  if (iteration == 0 && !prefix_.empty()) {
    (residuals_ ? residuals_ : true_residuals_)
        .print(runtime, fmt::format("{}  Residual norms for {} solve.\n", indent_, prefix_));
  }
  residuals_.print(runtime,
                   fmt::format("{}{:3} KSP Residual norm {:14.12e}\n", indent_, iteration, norm));
  true_residuals_.print(
      runtime,
      fmt::format(
          "{}{:3} KSP {} resid norm {:14.12e} true resid norm {:14.12e} ||r(i)||/||b|| {:14.12e}\n",
          indent_, iteration, name_of(kind), norm, true_norm,
          true_norm == 0 ? 0 : true_norm / b_norm));
}

void Monitor::report(const Runtime& runtime, const SolveResult& result,
                     const std::string& note) const {
  if (!reasons_.shows_reason(result.converged())) return;
  reasons_.print(runtime, fmt::format("{}  Linear {}{}solve {} due to {} iterations {}\n", indent_,
                                      prefix_, prefix_.empty() ? "" : " ",
                                      result.converged() ? "converged" : "did not converge",
                                      to_string(result.reason), result.iterations));
  if (!note.empty()) reasons_.print(runtime, fmt::format("{}    {}\n", indent_, note));
}

}  // namespace krait::detail
