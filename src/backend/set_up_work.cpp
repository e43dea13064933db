#include "backend/set_up_work.hpp"

#include <cmath>

namespace krait::detail {
namespace {

/// The times are from -log_summary on one CPU thread, in double precision, for Laplacians with 5, 7
/// and 27 points and 27,000 to 90,000 rows. MatMult moved 28 bytes a nanosecond there.
double bytes_for_each(SetUpStep step) {
  switch (step) {
    case SetUpStep::copy:
      return 30;  // an index and two values, out of order
    case SetUpStep::filter:
      return 110;  // 4 ns, fitted to PCGAMGProl and PCAIRRestrict
    case SetUpStep::ranking:
      return 550;  // 20 ns, by the same fit
    case SetUpStep::strength:
      return 120;  // 2.3 to 5.3 ns
    case SetUpStep::independent_set:
      return 280;  // 6 to 15 ns
    case SetUpStep::second_pass:
      return 200;  // 6.8 to 8.3 ns
    case SetUpStep::interpolation:
      return 700;  // 19 to 39 ns
    case SetUpStep::transpose:
      return 250;  // 5.5 to 10.5 ns
    case SetUpStep::product_pattern:
      return 110;  // 3.4 to 5 ns
    case SetUpStep::product_values:
      return 55;  // 1.3 to 2.7 ns
    case SetUpStep::local_solves:
      return 1200;  // 28 to 63 ns
    case SetUpStep::triangles:
      return 100;  // 2.4 to 4.4 ns
    case SetUpStep::elimination:
      return 50;  // 0.9 to 3.6 ns
    case SetUpStep::host_graph:
      return 700;  // 13 ns for fill, 19 for a matching, 45 for rcm
    case SetUpStep::dense_factors:
      return 3;  // 0.1 ns, for 207 rows
    case SetUpStep::sparse_analysis:
      return 2100;  // 66 ns for MUMPS, 85 for amd
    case SetUpStep::sparse_factors:
      return 650;  // 23 ns for MUMPS
  }
  return 0;
}

}  // namespace

void count_work(Device& device, SetUpStep step, double amount) {
  device.work += std::round(bytes_for_each(step) * amount);  // whole numbers add up exactly
}

}  // namespace krait::detail
