#include "precond/local_solves.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/filter.hpp"
#include "matrix/sparse_product.hpp"

namespace krait::detail {
namespace {

/// The equations of one row of G, by columns: column k is a row of A, on the pattern of G's row.
/// The diagonal's unknown and equation come last.
template <class T>
struct LocalSystem {
  T* entries;
  int order;
  Team team;

  KRAIT_HOST_DEVICE T& operator()(int equation, int unknown) const {
    return entries[equation + (unknown * order)];
  }

  KRAIT_HOST_DEVICE int pivot_of(int k) const {
    int best = k;
    for (int i = k + 1; i < order - 1; ++i) {
      if (rough_magnitude((*this)(i, k)) > rough_magnitude((*this)(best, k))) best = i;
    }
    return best;
  }

  /// Gaussian elimination, which leaves the Schur complement in the last place.
  KRAIT_HOST_DEVICE void eliminate() const {
    const auto& a = *this;
    for (int k = 0; k < order - 1; ++k) {
      const int pivot = pivot_of(k);
      team.meet();
      for (int j = k + team.member; pivot != k && j < order; j += team.size)
        std::swap(a(k, j), a(pivot, j));
      team.meet();
      const T inverse = T{1} / a(k, k);
      for (int j = k + 1; j < order; ++j) {
        if (a(k, j) == T{}) continue;
        const T factor = a(k, j) * inverse;
        for (int i = k + 1 + team.member; i < order; i += team.size) a(i, j) -= factor * a(i, k);
      }
      team.meet();
    }
  }

  /// Leaves in the last column the other unknowns, negated, for a last one of 1.
  KRAIT_HOST_DEVICE void substitute() const {
    const auto& a = *this;
    for (int k = order - 2; k >= 0; --k) {
      const T unknown = a(k, order - 1) / a(k, k);
      team.meet();
      for (int i = team.member; i <= k; i += team.size)
        a(i, order - 1) = i == k ? unknown : a(i, order - 1) - (unknown * a(i, k));
      team.meet();
    }
  }
};

/// A worker takes its rows one after another, in a scratch array of its own.
template <class T>
struct LocalSolves {
  RowPattern g;
  SparseRows<T> a;         // a row for each of G's columns
  const Index* a_columns;  // what each of G's columns is in those rows
  RowScaling scaling;
  Index rows_each;
  std::size_t scratch_each;
  T* scratch;
  T* values;

  KRAIT_HOST_DEVICE void operator()(Index worker, Team team) const {
    const auto end =
        static_cast<Index>(std::min<GlobalIndex>(GlobalIndex{worker + 1} * rows_each, g.rows));
    for (Index row = worker * rows_each; row < end; ++row) {
      const int order = g.ends[row] - g.begins[row];
      if (order > 0) solve(row, {scratch + (worker * scratch_each), order, team});
    }
  }

  KRAIT_HOST_DEVICE void solve(Index row, const LocalSystem<T>& system) const {
    const Team team = system.team;
    const int last = system.order - 1;
    const Index diagonal = find(g.columns, g.begins[row], g.ends[row], row);
    const auto place = [&](int k) {
      return k == last ? diagonal : g.begins[row] + k + (g.begins[row] + k < diagonal ? 0 : 1);
    };
    team.meet();
    for (int k = 0; k <= last; ++k) {
      const Index from = g.columns[place(k)];
      for (int i = team.member; i <= last; i += team.size) {
        const Index p =
            find(a.columns, a.begins[from], a.ends[from], a_columns[g.columns[place(i)]]);
        system(i, k) = p < 0 ? T{} : a.values[p];
      }
    }
    team.meet();
    const T alone = system(last, last);
    system.eliminate();
    system.substitute();

    const bool scales = scaling == RowScaling::unit_product;
    T scale = scales ? T{1} / system(last, last) : T{1};
    bool is_solved = std::isfinite(rough_magnitude(scale));
    for (int k = 0; k < last; ++k)
      is_solved = is_solved && std::isfinite(rough_magnitude(system(k, last)));
    if (!is_solved) scale = scales && alone != T{} ? T{1} / alone : T{1};
    for (int k = team.member; k < last; k += team.size)
      values[place(k)] = is_solved ? -scale * system(k, last) : T{};
    if (team.member == 0) values[diagonal] = scale;
  }
};

/// The number that each column of `pattern` has in `stacked`; -1 if it has none.
Buffer<Index> columns_in(const StackedPattern& stacked, const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const Index own = pattern.rows();
  Buffer<Index> columns = counting(device, own + static_cast<Index>(pattern.ghosts.size()));
  std::vector<Index> of_ghosts;
  for (const GlobalIndex ghost : pattern.ghosts) {
    const auto found = std::ranges::lower_bound(stacked.ghosts(), ghost);
    const bool has_it = found != stacked.ghosts().end() && *found == ghost;
    of_ghosts.push_back(has_it ? own + static_cast<Index>(found - stacked.ghosts().begin()) : -1);
  }
  device.copy(Memory::device, columns.data() + own, of_ghosts.data(),
              of_ghosts.size() * sizeof(Index));
  return columns;
}

/// With the diagonal, whatever its weight.
Extraction heaviest_entries(const SparseMatrix<float>& weights, int most_entries, bool is_lower) {
  const Pattern& pattern = weights.pattern();
  Device& device = device_of(pattern.shape.rows);
  const SparseRows<float> rows = weights.rows();
  const ColumnNumbers numbers = pattern.column_numbers();
  const Buffer<float> sizes(device, pattern.entries());
  float* size = sizes.data();
  for_each(device, rows.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) {
      for (Index p = rows.begins[row]; p < rows.ends[row]; ++p) {
        size[p] = is_lower && numbers[rows.columns[p]] > numbers[row] ? 0 : rows.values[p];
        if (rows.columns[p] == row) size[p] = std::numeric_limits<float>::infinity();
      }
    }
  });
  return filter(pattern,
                largest_entries(pattern, size, {.most_entries = most_entries + 1, .fraction = 0}));
}

}  // namespace

template <class T>
std::shared_ptr<SparseMatrix<float>> weights_of(const SparseMatrix<T>& a, double threshold) {
  const Pattern& pattern = a.pattern();
  Device& device = device_of(pattern.shape.rows);
  const Vector<T> diagonal = a.diagonal();
  ColumnLookup<T> lookup(pattern);
  const ByColumn<T> d = lookup.of(reading(diagonal));
  const SparseRows<T> rows = a.rows();
  const Buffer<float> weights(device, pattern.entries());
  const EntryFlags kept(device, pattern.entries());
  float* weight = weights.data();
  std::uint8_t* keeps = kept.data();
  for_each_in_teams(
      device, rows.rows, pattern.mean_length(), [=] KRAIT_HOST_DEVICE(Index row, Team team) {
        for (Index p = rows.begins[row] + team.member; p < rows.ends[row]; p += team.size) {
          const Index column = rows.columns[p];
          const double size = magnitude(rows.values[p]) / std::sqrt(magnitude(d[row])) /
                              std::sqrt(magnitude(d[column]));
          weight[p] = column == row || size > 1 ? 1 : static_cast<float>(size);
          keeps[p] = column == row || size > threshold ? 1 : 0;
        }
      });
  return matrix_of<float>(filter(pattern, kept), weight);
}

std::shared_ptr<const Pattern> heaviest_paths(std::shared_ptr<const SparseMatrix<float>> first,
                                              const SparseMatrix<float>& later, Reach reach) {
  // Cutting long rows short keeps the products' work in proportion to the rows.
  const auto shortened = [&](const SparseMatrix<float>& weights) {
    return matrix_of(heaviest_entries(weights, 2 * reach.most_entries, false),
                     reading(weights.values()));
  };
  std::shared_ptr<const SparseMatrix<float>> paths = std::move(first);
  const auto step = reach.steps > 1 ? shortened(later) : nullptr;
  for (int taken = 1; taken < reach.steps; ++taken) {
    const auto so_far = shortened(*paths);
    SparseProduct<float> product(so_far->pattern(), step->pattern());
    auto longer = std::make_shared<SparseMatrix<float>>(product.pattern());
    product.multiply(reading(so_far->values()), reading(step->values()), writing(longer->values()));
    paths = std::move(longer);
  }
  return heaviest_entries(*paths, reach.most_entries, reach.is_lower).pattern;
}

template <class T>
std::shared_ptr<SparseMatrix<T>> solve_on_pattern(const SparseMatrix<T>& a,
                                                  std::shared_ptr<const Pattern> pattern,
                                                  RowScaling scaling) {
  Device& device = device_of(a.shape().rows);
  const Event event(device, "MatLocalSolves", Event::whole_scope);
  count_work(device, SetUpStep::local_solves, pattern->entries() * pattern->mean_length());
  StackedRows<T> stacked(a.pattern(), pattern->ghosts);
  const Buffer<Index> columns = columns_in(stacked, *pattern);
  const std::size_t longest = pattern->longest_row;
  const std::size_t each = std::max<std::size_t>(longest * longest, 1);
  const std::size_t room = device.is_cuda() ? 1U << 24U : 1U << 18U;
  const auto workers =
      static_cast<Index>(std::clamp<std::size_t>(room / each, 1, std::max(pattern->rows(), 1)));
  const Buffer<T> scratch(device, workers * each);
  auto g = std::make_shared<SparseMatrix<T>>(std::move(pattern));
  const RowPattern rows = g->pattern().without_values();
  const Index rows_each = (rows.rows + workers - 1) / workers;
  // The CPU's threads go by the work of a worker.
  const double members = device.is_cuda() ? static_cast<double>(longest) / 2
                                          : std::min(1e6, static_cast<double>(each) * rows_each);
  for_each_in_teams(device, workers, members,
                    LocalSolves<T>{rows, stacked.with_values(reading(a.values())), columns.data(),
                                   scaling, rows_each, each, scratch.data(), writing(g->values())});
  return g;
}

KRAIT_INSTANTIATE_FUNCTION(weights_of)
KRAIT_INSTANTIATE_FUNCTION(solve_on_pattern)

}  // namespace krait::detail
