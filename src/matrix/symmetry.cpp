#include "matrix/symmetry.hpp"

#include <algorithm>
#include <cmath>

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// The row of the entry at `place`, which is row `from` or a later one. A CPU's thread takes
/// entries that lie close together, so it tries the next few rows before it searches.
template <class T>
KRAIT_HOST_DEVICE Index row_of_entry(const SparseRows<T>& a, Index place, Index from) {
  constexpr Index near = 4;
  for (Index row = from; row - from < near; ++row) {
    if (a.ends[row] > place) return row;
  }
  return lower_bound(a.ends, from, a.rows, place + 1);
}

template <class T>
struct MirroredEntry {
  KRAIT_HOST_DEVICE MirroredEntry(const SparseRows<T>& a, Index place, Index earlier_row)
      : row(row_of_entry(a, place, earlier_row)),
        column(a.columns[place]),
        value(a.values[place]),
        is_local(column < a.rows) {
    const Index other = is_local ? find(a.columns, a.begins[column], a.ends[column], row) : -1;
    if (other >= 0) mirror = a.values[other];
  }

  Index row;
  Index column;
  T value;
  bool is_local;
  T mirror{};
};

/// Has a CPU fetch the row in which an entry's mirror image lies, which may be far away.
template <class T>
KRAIT_HOST_DEVICE void prefetch_mirror([[maybe_unused]] const SparseRows<T>& a,
                                       [[maybe_unused]] Index place) {
#ifndef __CUDA_ARCH__
  const Index first = a.begins[std::min(a.columns[place], a.rows - 1)];
  __builtin_prefetch(a.columns + first);
  __builtin_prefetch(a.values + first);
#endif
}

struct Fraction {
  double part = 0;
  double whole = 0;

  KRAIT_HOST_DEVICE Fraction operator+(Fraction other) const {
    return {part + other.part, whole + other.whole};
  }
};

}  // namespace

template <class T>
std::optional<std::pair<Index, Index>> find_unsymmetric_entry(const SparseMatrix<T>& matrix,
                                                              bool conjugates, double slack,
                                                              Index step, Beside beside) {
  Device& device = device_of(matrix.shape().rows);
  Vector<T> row_sizes = work_vector<T>(matrix.shape().rows);
  matrix.apply_magnitudes(nullptr, row_sizes);
  const T* sizes = reading(row_sizes);
  const SparseRows<T> a = matrix.rows();
  const Index samples = (matrix.pattern().entries() + step - 1) / step;
  const auto first = reduce<First>(device, samples, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    Index row = 0;
    for (const Index k : range) {
      constexpr Index ahead = 16;
      if (samples - k > ahead) prefetch_mirror(a, (k + ahead) * step);
      const MirroredEntry<T> entry(a, k * step, row);
      row = entry.row;
      const T difference = entry.value - (conjugates ? conjugate(entry.mirror) : entry.mirror);
      if (!entry.is_local || difference == T{}) continue;
      const Real<T> own = real_part(sizes[row]);
      const Real<T> other = real_part(sizes[entry.column]);
      const Real<T> size =
          beside == Beside::both_rows ? std::sqrt(own) * std::sqrt(other) : std::min(own, other);
      if (rough_magnitude(difference) > slack * size) return First{k};
    }
    return First{};
  });
  if (!first.found()) return std::nullopt;
  const Index place = first.index * step;
  const First row =
      find_first(device, a.rows, [=] KRAIT_HOST_DEVICE(Index i) { return a.ends[i] > place; });
  return std::pair(row.index, fetch(device, a.columns + place));
}

template <class T>
double skewness(const SparseMatrix<T>& matrix, int field, int block_size, Index step) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const auto own_skew = reduce<Fraction>(
      *runtime.device, matrix.pattern().entries() / step, [=] KRAIT_HOST_DEVICE(IndexRange range) {
        Fraction sum;
        Index row = 0;
        for (const Index k : range) {
          if (a.columns[k * step] % block_size != field) continue;
          const MirroredEntry<T> entry(a, k * step, row);
          row = entry.row;
          if (!entry.is_local || entry.row == entry.column || entry.row % block_size != field)
            continue;
          // Each pair counts by its share of its rows, so that a few large rows do not decide.
          const double own = magnitude(diagonal_of(a, entry.row));
          const double other = magnitude(diagonal_of(a, entry.column));
          if (own == 0 || other == 0) continue;
          sum.part += magnitude(entry.value - conjugate(entry.mirror)) / std::max(own, other);
          sum.whole += (magnitude(entry.value) + magnitude(entry.mirror)) / std::max(own, other);
        }
        return sum;
      });
  const Fraction skew = runtime.communicator->summed(own_skew);
  return skew.whole > 0 ? skew.part / skew.whole : 0;
}

template <class T>
Symmetry require_symmetry(const SparseMatrix<T>& matrix, const std::string& prefix) {
  const double slack = std::cbrt(epsilon<T>);
  const auto other = find_unsymmetric_entry(matrix, true, slack);
  if (!other) return is_complex<T> ? Symmetry::hermitian : Symmetry::symmetric;
  if (is_complex<T> && !find_unsymmetric_entry(matrix, false, slack)) return Symmetry::symmetric;
  reject_unsymmetric(is_complex<T>, other->first, other->second, prefix);
}

void reject_unsymmetric(bool is_complex, Index row, Index column, const std::string& prefix) {
  const char* const kind = is_complex ? "Hermitian or symmetric" : "symmetric";
  if (row == column) {
    reject(
        "cholesky needs a {} matrix, but this one is not symmetric, and the diagonal is not real "
        "in row {}. Use -{}pc_type lu",
        kind, row, prefix);
  }
  reject(
      "cholesky needs a {0} matrix, but entry ({1}, {2}) is not {3}entry ({2}, {1}). Use "
      "-{4}pc_type lu",
      kind, row, column, is_complex ? "the conjugate of " : "", prefix);
}

KRAIT_INSTANTIATE_FUNCTION(find_unsymmetric_entry)
KRAIT_INSTANTIATE_FUNCTION(skewness)
KRAIT_INSTANTIATE_FUNCTION(require_symmetry)

}  // namespace krait::detail
