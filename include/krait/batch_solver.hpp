#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <krait/context.hpp>
#include <krait/convergence.hpp>
#include <krait/index_span.hpp>

namespace krait {

namespace detail {
struct BatchState;
}

/// How the solve of one system of a batch ended.
struct BatchResult {
  LinearReason reason = LinearReason::diverged_its;
  int iterations = 0;

  /// The 2-norm of b - A x, computed afresh.
  double true_residual_norm = 0;

  bool converged() const noexcept { return static_cast<int>(reason) > 0; }
};

/// Solves many small, independent systems with one sparsity pattern, in one launch: see
/// docs/many.md. Each rank has its own batches, and never waits for another.
template <class T = double>
class KRAIT_API BatchSolver {
 public:
  /// Copies the CSR pattern of one square system, from the host. The context's options override
  /// `defaults`, as for a LinearSolver.
  BatchSolver(const Context& context, IndexSpan offsets, IndexSpan columns,
              std::string_view defaults = {}, std::string_view prefix = {});

  /// Of one system.
  Index rows() const;
  Index entries() const;

  /// Each array holds all of the first system, then all of the second, and so on. `values` are in
  /// the order of the pattern. x is complete on return, and one system's failure affects no other.
  std::vector<BatchResult> solve(std::span<const T> values, std::span<const T> b, std::span<T> x,
                                 Memory side = Memory::host) const;

 private:
  friend struct detail::Internals;

  std::shared_ptr<const detail::BatchState> state_;
};

}  // namespace krait
