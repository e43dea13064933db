#include "solver/policy/forecast.hpp"

#include <algorithm>
#include <cmath>

#include "backend/cpu/cpu_device.hpp"
#include "matrix/separators.hpp"
#include "precond/graph_orderings.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

template <class T>
Prices::Prices(const MatrixBase<T>& matrix, bool is_symmetric) {
  const auto& [rows, columns] = matrix.shape();
  if (matrix.storage() != Storage::sparse || rows.size() != columns.size()) return;
  look_at_mesh_ = [&matrix] { return has_small_separators(matrix.as_sparse()); };
  Communicator& communicator = *runtime_of(rows).communicator;
  const double ranks = communicator.size();
  const auto order = static_cast<double>(rows.size());
  const auto entries = static_cast<double>(matrix.as_sparse().pattern().total_entries);
  constexpr double entry_bytes = sizeof(T) + sizeof(Index);
  product_ = entry_bytes * entries / ranks;

  if (device_of(rows).is_cuda()) {
    // On an H100, a product and its share of a small cycle take 20 microseconds. cuDSS took 6 to 20
    // microseconds a row for seven systems in space, with up to a million rows. Most of that is
    // analysis on the host, which a plane mesh needs too.
    constexpr double bytes_a_nanosecond = 3000;
    product_ += bytes_a_nanosecond * 20e3;
    in_plane_ = bytes_a_nanosecond * (15e6 + (2000 * order));
    in_space_ = bytes_a_nanosecond * (15e6 + (8000 * order));
    return;
  }

  // On one thread, a factorisation of doubles took 180 to 530 ns an entry, and then its dense
  // separators.
  constexpr double bytes_a_nanosecond = 28;
  const double sparse_part = 270 * entries;
  const double triangles = is_symmetric ? 1 : 2;
  // The analysis is serial, so beyond a few cores only an iteration gains, if the matrix is large.
  const double cores = ranks * communicator.largest(as_cpu(device_of(rows)).threads());
  const double lag = std::max(1.0, std::min(cores / 4, entries / 1e6));
  const double scale = bytes_a_nanosecond * (entry_bytes / 12) * lag / ranks;
  in_plane_ = scale * (sparse_part + (0.02 * triangles * entries * std::sqrt(entries)));
  in_space_ = std::max(in_plane_, scale * (sparse_part + (0.45 * triangles * order * order)));
  if (ranks > 1) {
    // No count of the fill can then tell a plane from a slab, or from a solid with a plane part.
    in_plane_ = 3 * in_plane_;
    in_space_ = std::max(in_space_, in_plane_);
    return;
  }
  // KLU took 45 to 70 ns an entry in bands of 3 to 200, and 0.3 ns a flop.
  const double in_band =
      scale * ((50 * entries) + (0.3 * flops_in_band(matrix.as_sparse().pattern())));
  if (in_band < in_plane_) {
    in_plane_ = in_space_ = in_band;
    return;
  }
  look_at_fill_ = [&matrix, scale, triangles, sparse_part, unknown = in_space_] {
    constexpr double flops_a_nanosecond = 30;
    const std::optional<double> flops = flops_of_factors(matrix.as_sparse().pattern());
    return flops ? scale * (sparse_part + (triangles * *flops / flops_a_nanosecond)) : unknown;
  };
}

double Prices::of_factors_closely() const {
  if (!look_at_fill_) return of_factors();
  if (!by_fill_) by_fill_ = look_at_fill_();
  return std::min(*by_fill_, in_space_);
}

bool Prices::is_plane() const {
  if (!is_plane_) is_plane_ = look_at_mesh_ && look_at_mesh_();
  return *is_plane_;
}

#define KRAIT_INSTANTIATE(T) template Prices::Prices(const MatrixBase<T>&, bool);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
