#include "precond/elimination.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"

namespace krait::detail {
namespace {

/// Finds rising columns in one row. It gallops, so a column that is near costs next to nothing.
template <class T>
struct RowCursor {
  const Index* columns;
  T* values;
  Index next;
  Index end;
  Index others;

  /// Fill outside the pattern is dropped.
  KRAIT_HOST_DEVICE void subtract(Index column, T amount) {
    // Where there is much fill, most are just past those of the team's other members.
    if (const Index guess = next + others; guess < end && columns[guess] == column) {
      values[guess] -= amount;
      next = guess + 1;
      return;
    }
    Index stride = 1;
    for (; stride <= end - next && columns[next + stride - 1] < column; stride *= 2) next += stride;
    next = lower_bound(columns, next, next + std::min(stride - 1, end - next), column);
    if (next < end && columns[next] == column) values[next++] -= amount;
  }
};

/// Turns one row of A into its rows of L and U, once the rows above that it needs are done.
template <class T>
struct EliminateRow {
  static constexpr int most_kept = 3;  // entries of a row, in the registers of each member

  SparseRows<T> matrix;
  Shift shift;
  Real<T> sign;  // of the pivots that are wanted, and so of the shifts
  Triangle lower;
  Triangle upper;
  T* l;
  T* u;
  T* inverse_pivots;  // 0 marks a bad pivot
  T* spread;          // null, or a CPU thread's own room for a whole row

  KRAIT_HOST_DEVICE void operator()(Index row, Team team, Awaited awaited) const {
    const T diagonal = diagonal_of(matrix, row);
    T& pivot = inverse_pivots[row];
    if (team.member == 0) pivot = diagonal + (shift.only_at_zero_pivots ? 0 : shift_of(row));

    const Index entries = length_of(row) + 1;
    if (spread != nullptr && needs_no_search(row)) {
      eliminate_spread_out(row);
    } else if (entries <= team.size) {
      eliminate_in_registers<1>(row, team, awaited);
    } else if (entries <= most_kept * team.size && team.size > 1) {
      // One thread by itself is faster in place.
      eliminate_in_registers<most_kept>(row, team, awaited);
    } else {
      eliminate_in_place(row, team, awaited);
    }
    if (team.member != 0) return;
    if (shift.only_at_zero_pivots && is_bad(pivot, diagonal)) pivot += shift_of(row);
    if (!std::isfinite(magnitude(pivot))) {
      pivot = std::numeric_limits<Real<T>>::quiet_NaN();  // which the solve then reports
    } else {
      pivot = is_bad(pivot, diagonal) ? T{} : T{1} / pivot;
    }
  }

  KRAIT_HOST_DEVICE void eliminate_in_place(Index row, Team team, Awaited awaited) const {
    for (Index p = lower.begins[row]; p < lower.ends[row]; ++p) {
      const Index above = lower.columns[p];
      awaited.wait_for(above);
      team.meet();
      const T multiplier = l[p] * inverse_pivots[above];
      team.meet();
      if (team.member == 0) l[p] = multiplier;
      if (multiplier != T{}) subtract_row(above, multiplier, row, p + 1, team);
    }
    team.meet();
  }

  /// One of a row's entries, as a member of its team keeps it.
  struct Kept {
    T* place = nullptr;  // null beyond the row's end
    T value{};
    Index column = -1;
    Team::Run row_of_u{};  // row `column`, for an entry of L
  };

  /// The row's entry number `i`, which counts the diagonal.
  KRAIT_HOST_DEVICE Kept entry_at(Index row, Index i) const {
    if (i > length_of(row)) return {};
    const Index in_l = lower.begins[row] + i;
    const Index in_u = upper.begins[row] + (in_l - lower.ends[row]) - 1;
    if (in_l == lower.ends[row]) return {inverse_pivots + row, inverse_pivots[row], row};
    if (in_l > lower.ends[row]) return {u + in_u, u[in_u], upper.columns[in_u]};
    const Index column = lower.columns[in_l];
    return {l + in_l, l[in_l], column, {upper.begins[column], upper.ends[column]}};
  }

  /// The same sums for a short row, of which each member keeps `Count` entries. No step then waits
  /// for the one before it to reach memory.
  template <int Count>
  KRAIT_HOST_DEVICE void eliminate_in_registers(Index row, Team team, Awaited awaited) const {
    const Index left = lower.ends[row] - lower.begins[row];
    team.meet();
    std::array<Kept, Count> kept{};
    for (int h = 0; h < Count; ++h) kept[h] = entry_at(row, (h * team.size) + team.member);
    for (int k = 0; k < left; ++k) {
      Kept own = kept[0];
      for (int h = 1; h < Count; ++h) {
        if (k / team.size == h) own = kept[h];
      }
      const int owner = k % team.size;
      const Index above = team.value_of(owner, own.column);
      awaited.wait_for(above);
      const T inverse = inverse_pivots[above];
      const std::array<T, Count> entries = entries_of_u(
          {team.value_of(owner, own.row_of_u.begin), team.value_of(owner, own.row_of_u.end)}, kept,
          team);
      const T multiplier = team.value_of(owner, own.value) * inverse;
      for (int h = 0; h < Count; ++h) {
        if (kept[h].column == above) kept[h].value = multiplier;
        // A multiplier that has overflowed must leave the columns that U lacks alone.
        if (multiplier != T{} && entries[h] != T{}) kept[h].value -= multiplier * entries[h];
      }
    }
    for (const Kept& entry : kept) {
      if (entry.place != nullptr) *entry.place = entry.value;
    }
    team.meet();
  }

  /// Each member asks for its columns of the same row of U. If that is short too, they load it
  /// together.
  template <std::size_t Count>
  KRAIT_HOST_DEVICE std::array<T, Count> entries_of_u(Team::Run row,
                                                      const std::array<Kept, Count>& wanted,
                                                      Team team) const {
    std::array<T, Count> entries{};
    if (row.end - row.begin > most_kept * team.size) {
      for (std::size_t h = 0; h < Count; ++h) {
        const Index q = find(upper.columns, row.begin, row.end, wanted[h].column);
        if (q >= 0) entries[h] = u[q];
      }
      return entries;
    }
    for (Index first = row.begin; first < row.end; first += team.size) {
      const Index q = first + team.member;
      const Index loaded = q < row.end ? upper.columns[q] : std::numeric_limits<Index>::max();
      const T value = q < row.end ? u[q] : T{};
      for (std::size_t h = 0; h < Count; ++h) {
        int owner = 0;
        for (int half = team.size / 2; half > 0; half /= 2)
          owner += team.value_of(owner + half, loaded) <= wanted[h].column ? half : 0;
        const T found = team.value_of(owner, value);
        if (team.value_of(owner, loaded) == wanted[h].column) entries[h] = found;
      }
    }
    return entries;
  }

  /// The same sums, with no searching. Fill outside the pattern lands where it is never read.
  KRAIT_HOST_DEVICE void eliminate_spread_out(Index row) const {
    for (Index p = lower.begins[row]; p < lower.ends[row]; ++p) spread[lower.columns[p]] = l[p];
    for (Index p = upper.begins[row]; p < upper.ends[row]; ++p) spread[upper.columns[p]] = u[p];
    spread[row] = inverse_pivots[row];
    for (Index p = lower.begins[row]; p < lower.ends[row]; ++p) {
      const Index above = lower.columns[p];
      const T multiplier = l[p] = spread[above] * inverse_pivots[above];
      const Index end = multiplier != T{} ? upper.ends[above] : 0;
      for (Index q = upper.begins[above]; q < end; ++q)
        spread[upper.columns[q]] -= multiplier * u[q];
    }
    for (Index p = upper.begins[row]; p < upper.ends[row]; ++p) u[p] = spread[upper.columns[p]];
    inverse_pivots[row] = spread[row];
  }

  /// Whether a row of U is so much longer than `row` that it is better searched than read.
  KRAIT_HOST_DEVICE bool dwarfs(Index above, Index row) const {
    return (upper.ends[above] - upper.begins[above]) / 32 > length_of(row);
  }

  /// Without the diagonal.
  KRAIT_HOST_DEVICE Index length_of(Index row) const {
    return (lower.ends[row] - lower.begins[row]) + (upper.ends[row] - upper.begins[row]);
  }

  KRAIT_HOST_DEVICE bool needs_no_search(Index row) const {
    for (Index p = lower.begins[row]; p < lower.ends[row]; ++p) {
      if (dwarfs(lower.columns[p], row)) return false;
    }
    return true;
  }

  /// Takes a multiple of U's row `above` from `row`, whose entries in L from `next` on it can
  /// reach.
  KRAIT_HOST_DEVICE void subtract_row(Index above, T multiplier, Index row, Index next,
                                      Team team) const {
    if (dwarfs(above, row)) {
      subtract_long_row(above, multiplier, row, next, team);
      return;
    }
    RowCursor<T> left{lower.columns, l, next, lower.ends[row], team.size - 1};
    RowCursor<T> right{upper.columns, u, upper.begins[row], upper.ends[row], team.size - 1};
    const Index end = upper.ends[above];
    for (Index q = upper.begins[above] + team.member; q < end; q += team.size) {
      const Index column = upper.columns[q];
      if (column < row) left.subtract(column, multiplier * u[q]);
      if (column == row) inverse_pivots[row] -= multiplier * u[q];
      if (column > row) right.subtract(column, multiplier * u[q]);
    }
  }

  /// Looks the row's entries up in `above`, or a dense row would cost its length for each other
  /// row.
  KRAIT_HOST_DEVICE void subtract_long_row(Index above, T multiplier, Index row, Index next,
                                           Team team) const {
    const auto subtract = [&](Index column, T& entry) {
      const Index q = find(upper.columns, upper.begins[above], upper.ends[above], column);
      if (q >= 0) entry -= multiplier * u[q];
    };
    for (Index p = next + team.member; p < lower.ends[row]; p += team.size)
      subtract(lower.columns[p], l[p]);
    for (Index p = upper.begins[row] + team.member; p < upper.ends[row]; p += team.size)
      subtract(upper.columns[p], u[p]);
    if (team.member == 0) subtract(row, inverse_pivots[row]);
  }

  KRAIT_HOST_DEVICE bool is_bad(T pivot, T diagonal) const {
    const Real<T> size = shift.needs_positive_pivots ? sign * real_part(pivot) : magnitude(pivot);
    return size <= epsilon<T> * magnitude(diagonal);
  }

  KRAIT_HOST_DEVICE Real<T> shift_of(Index row) const {
    if (shift.part_of_row == 0) return sign * static_cast<Real<T>>(shift.amount);
    Real<T> largest = 0;
    for (Index p = matrix.begins[row]; p < matrix.ends[row]; ++p) {
      largest = std::max(largest, magnitude(matrix.values[p]));
    }
    return sign *
           static_cast<Real<T>>(shift.amount + (shift.part_of_row * (largest > 0 ? largest : 1)));
  }
};

/// Threads share the `runs`, if there are any. Long rows are spread out, and the threads' room for
/// that is kept to two scalars for each entry of L.
template <class T>
void eliminate_on_cpu(CpuDevice& device, const EliminateRow<T>& eliminate, Index entries_of_l,
                      const RowRuns* runs) {
  const Index rows = eliminate.matrix.rows;
  const bool spreads = entries_of_l / 6 > rows;
  const int threads =
      spreads ? std::min(device.threads(), 2 * (entries_of_l / rows)) : device.threads();
  std::vector<std::vector<T>> spread(threads);
  const auto eliminate_rows = [&](int thread, IndexRange range) {
    EliminateRow<T> own = eliminate;
    if (spreads) {
      spread[thread].resize(rows);
      own.spread = spread[thread].data();
    }
    for (const Index row : range) own(row, Team{}, Awaited{});
  };
  if (runs != nullptr) {
    runs->sweep(device, threads, eliminate_rows);
  } else {
    device.in_sequence([&] { eliminate_rows(0, {0, rows}); });
  }
}

}  // namespace

template <class T>
First factor(Device& device, const SparseRows<T>& block, const Shift& shift, Real<T> sign,
             Triangles<T>& factors) {
  const Event event(device, "MatLUFactorNum", Event::whole_scope);
  factors.load(block);
  const auto& [lower, upper, inverse_pivots, halfway] = factors;
  T* inverse = inverse_pivots.data();
  const double updates = 1.0 * lower.entries() * upper.entries() / std::max(block.rows, 1);
  count_work(device, SetUpStep::elimination, factors.entries() + updates);
  // In a long row, or a long chain of rows, it pays to start on a row before all that it needs is
  // done. Only a node's first row can start early, so nodes need longer rows to gain.
  const int long_row = lower.order().node_rows == 1 ? 8 : 64;
  const bool is_eager =
      lower.entries() / long_row > block.rows || lower.order().levels > block.rows / 4;
  const EliminateRow<T> eliminate{.matrix = block,
                                  .shift = shift,
                                  .sign = sign,
                                  .lower = lower.pattern(),
                                  .upper = upper.pattern(),
                                  .l = lower.values(),
                                  .u = upper.values(),
                                  .inverse_pivots = inverse,
                                  .spread = nullptr};
  if (device.is_cuda()) {
    eager_sweep(device, lower.pattern(), lower.order(), is_eager, eliminate);
  } else {
    eliminate_on_cpu(as_cpu(device), eliminate, lower.entries(), lower.order().runs);
  }
  return find_first(device, block.rows,
                    [=] KRAIT_HOST_DEVICE(Index row) { return inverse[row] == T{}; });
}

KRAIT_INSTANTIATE_FUNCTION(factor)

}  // namespace krait::detail
