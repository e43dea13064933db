#include <krait/convergence.hpp>

namespace krait {

std::string_view to_string(LinearReason reason) {
  switch (reason) {
    case LinearReason::converged_rtol_normal:
      return "CONVERGED_RTOL_NORMAL";
    case LinearReason::converged_rtol:
      return "CONVERGED_RTOL";
    case LinearReason::converged_atol:
      return "CONVERGED_ATOL";
    case LinearReason::converged_its:
      return "CONVERGED_ITS";
    case LinearReason::diverged_its:
      return "DIVERGED_ITS";
    case LinearReason::diverged_dtol:
      return "DIVERGED_DTOL";
    case LinearReason::diverged_breakdown:
      return "DIVERGED_BREAKDOWN";
    case LinearReason::diverged_indefinite_pc:
      return "DIVERGED_INDEFINITE_PC";
    case LinearReason::diverged_indefinite_mat:
      return "DIVERGED_INDEFINITE_MAT";
    case LinearReason::diverged_nanorinf:
      return "DIVERGED_NANORINF";
    case LinearReason::diverged_true_residual:
      return "DIVERGED_TRUE_RESIDUAL";
  }
  return "UNKNOWN";
}

}  // namespace krait
