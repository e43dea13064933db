// SPDX-License-Identifier: GPL-3.0-or-later

// `solver krait;` in fvSolution: see docs/openfoam.md.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <OSspecific.H>

#include "quiet_arithmetic.hpp"
#include "stores.hpp"
#include "system_files.hpp"

namespace krait::foam {
namespace {

using Foam::scalarField;
using Foam::solverPerformance;

void stop_run(const std::string& message) {
  if (Foam::UPstream::parRun()) {  // MPICH's launcher may drop what is printed just before an abort
    Foam::Perr << message.c_str() << Foam::endl;
    Foam::sleep(1);
  }
  FatalErrorIn("krait") << message.c_str() << Foam::exit(Foam::FatalError);
}

/// OpenFOAM computes the residual of the field, and Krait solves for the correction. The field
/// then need not travel to the GPU, and the jump of a fan or a baffle is in the residual.
class KraitSolver : public Foam::lduMatrix::solver {
 public:
  using solver::solver;

  static inline const Foam::word typeName{"krait"};  // NOLINT: the name that OpenFOAM's tables read
  const Foam::word& type() const override { return typeName; }

  solverPerformance solve(scalarField& psi, const scalarField& source,
                          Foam::direction component) const override {
    solverPerformance performance(typeName, fieldName_);
    try {
      const QuietArithmetic quiet;
      solve({fieldName_, matrix_, interfaces_, interfaceBouCoeffs_, component}, psi, source,
            performance);
    } catch (const std::exception& error) {
      stop_run("Krait can't solve for " + fieldName_ + ": " + error.what());
    }
    return performance;
  }

 private:
  void solve(const Equation& equation, scalarField& psi, const scalarField& source,
             solverPerformance& performance) const {
    const Controls controls(controlDict_, minIter_);
    scalarField residual(psi.size());
    scalarField correction(psi.size());
    matrix_.Amul(residual, psi, interfaceBouCoeffs_, interfaces_, equation.component);
    const double scale = normFactor(psi, source, residual, correction);
    Foam::subtract(residual, source, residual);
    matrix_.setResidualField(residual, fieldName_, true);

    const double first = scaled_norm(residual, scale);
    performance.initialResidual() = performance.finalResidual() = first;
    if ((has_converged(performance) && minIter_ <= 0) || first == 0) return;

    const auto [system, is_new] = system_for(equation, controls);
    system.solver().set_residual_scale(scale);
    system.solver().set_tolerances(tolerances_from(first, system.solver().tolerances()));
    if (controls.writes_system) write_system(equation, controls, system, residual, psi);
    const SolveResult result =
        system.solver().solve(span_of(residual), writable_span_of(correction));
    if (is_new) pass_on_warnings(result, context_for(equation, controls));

    psi += correction;
    performance.nIterations() = result.iterations;
    performance.finalResidual() = result.residual_norm;
    if (is_beyond_doubt(result) && has_converged(performance)) return;

    matrix_.residual(residual, psi, source, interfaceBouCoeffs_, interfaces_, equation.component);
    performance.finalResidual() = scaled_norm(residual, scale);
    if (!has_converged(performance)) report_shortfall(result, performance);
  }

  double scaled_norm(const scalarField& residual, double scale) const {
    const double norm = Foam::gSumMag(residual, matrix_.mesh().comm()) / scale;
    if (!std::isfinite(norm)) throw std::runtime_error("the residual is NaN or infinite");
    return norm;
  }

  bool has_converged(solverPerformance& performance) const {
    return performance.checkConvergence(tolerance_, relTol_, log_);
  }

  /// The relative tolerance is the reduction that ends the solve, by either of OpenFOAM's tests,
  /// because `auto` chooses its solver by the digits that are wanted.
  Tolerances tolerances_from(double first_residual, const Tolerances& of_options) const {
    return {.relative = std::clamp(std::max(relTol_, tolerance_ / first_residual), 0.0, 1.0),
            .absolute = std::max(tolerance_, 0.0),
            .divergence = of_options.divergence,
            .max_iterations = std::max(minIter_, maxIter_)};
  }

  /// Whether Krait has checked the residual that it reports.
  static bool is_beyond_doubt(const SolveResult& result) {
    return result.converged() && result.reason != LinearReason::converged_its &&
           result.warning.empty();
  }

  /// At maxIter the log line tells all, as with OpenFOAM's solvers.
  void report_shortfall(const SolveResult& result, const solverPerformance& performance) const {
    if (result.iterations >= maxIter_) return;
    const std::string cause = "the solve ended with " + std::string(to_string(result.reason)) +
                              " at a residual of " + Foam::name(performance.finalResidual()) +
                              ", from " + Foam::name(performance.initialResidual()) + ". " +
                              result.warning;
    if (performance.finalResidual() > performance.initialResidual() && !result.converged())
      throw std::runtime_error(cause);
    warn("the tolerance is not met: " + cause);
  }

  /// Only after a system's first solve, since the same lines would fill the log.
  void pass_on_warnings(const SolveResult& result, const Context& context) const {
    for (const std::string& option : context.options().unused()) warn("nothing has read " + option);
    if (!result.warning.empty()) warn(result.warning);
  }

  void warn(const std::string& text) const {
    WarningIn("krait") << "Krait, for " << fieldName_ << ": " << text.c_str() << Foam::endl;
  }
};

// NOLINTBEGIN(bugprone-throwing-static-initialization): OpenFOAM's way to register a solver
const KraitSolver::addsymMatrixConstructorToTable<KraitSolver> for_symmetric;
const KraitSolver::addasymMatrixConstructorToTable<KraitSolver> for_asymmetric;
// NOLINTEND(bugprone-throwing-static-initialization)

}  // namespace
}  // namespace krait::foam
