#include "solver/policy/stall.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "matrix/separators.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// A rate that has slowed once may slow further.
constexpr double slack = 1.5;

}  // namespace

Pace Pace::at_stall(const Gain& gain, int patience) {
  const auto [iterations, digits, work] = gain;
  const double never = std::numeric_limits<double>::infinity();
  if (!(digits > 0) || iterations <= 0) return {never, never};
  const double a_digit = std::max<double>(iterations / digits, patience);
  return {a_digit, a_digit * work / iterations};
}

/// The first digit gets twice the patience. So even a solver that gains nothing more then costs
/// less than the direct solve that follows.
bool Stall::is_won_at(const Pace& known) const {
  return std::max(digits_left, 2 * slack) * known.work_a_digit < direct_work();
}

int Stall::patience_at(const Pace& known) {
  return static_cast<int>(std::min(std::ceil(slack * known.iterations_a_digit), 1e6));
}

/// The times are the lower ones of those measured, so that doubt favours the direct solve.
template <class T>
double predict_direct_work(const MatrixBase<T>& matrix) {
  const auto& [rows, columns] = matrix.shape();
  if (matrix.storage() != Storage::sparse || rows.size() != columns.size()) return 0;
  const auto order = static_cast<double>(rows.size());
  const auto entries = static_cast<double>(matrix.as_sparse().pattern().total_entries);
  const bool is_plane = has_small_separators(matrix.as_sparse());

  // On an H100, cuDSS took 6 to 20 microseconds a row for seven systems in space, with up to a
  // million rows. Most of that is analysis on the host, which a plane mesh needs too.
  constexpr double gpu_bytes_a_nanosecond = 3000;
  if (device_of(rows).is_cuda()) return gpu_bytes_a_nanosecond * order * (is_plane ? 2000 : 6000);

  // On one thread, MUMPS took 180 to 530 ns an entry in a plane. In space the dense separators
  // add to that, with the square of the rows.
  constexpr double cpu_bytes_a_nanosecond = 28;
  return cpu_bytes_a_nanosecond * ((180 * entries) + (is_plane ? 0 : 0.3 * order * order));
}

KRAIT_INSTANTIATE_FUNCTION(predict_direct_work)

}  // namespace krait::detail
