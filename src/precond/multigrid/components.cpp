#include "precond/multigrid/components.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "backend/indices.hpp"
#include "precond/multigrid/row_sample.hpp"

namespace krait::detail {
namespace {

constexpr int most_components = 8;
constexpr GlobalIndex unknown_component = -1;

/// Rows beside a Dirichlet condition have lost some of their couplings, so not all can cancel. By
/// chance, a few in a thousand do.
constexpr double least_that_cancel = 0.25;

struct RegularComponents {
  RegularOrder order;
  ColumnNumbers numbers;

  KRAIT_HOST_DEVICE GlobalIndex operator[](Index column) const {
    return order.component_of(numbers[column]);
  }
};

/// The entries of a row, summed by the component of their column.
template <class T>
struct ComponentSums {
  template <class Components>
  KRAIT_HOST_DEVICE ComponentSums(const SparseRows<T>& a, Index row, const Components& components)
      : own(components[row]) {
    for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
      const GlobalIndex component = components[a.columns[p]];
      whole_sum += a.values[p];
      whole_size += magnitude(a.values[p]);
      if (a.columns[p] == row || component == unknown_component) continue;
      sums[component] += a.values[p];
      sizes[component] += magnitude(a.values[p]);
    }
  }

  /// The other components whose couplings are more than rounding, and add up to nothing.
  KRAIT_HOST_DEVICE int count_cancelling(double tolerance) const {
    int count = 0;
    for (int c = 0; c < most_components; ++c) {
      if (c != own && sizes[c] > 1e-3 * whole_size && magnitude(sums[c]) < tolerance * sizes[c])
        ++count;
    }
    return count;
  }

  /// The couplings to the row's own component balance the diagonal, and the others cancel.
  KRAIT_HOST_DEVICE int most_opposed_to(T diagonal) const {
    int best = 0;
    for (int c = 1; c < most_components; ++c) {
      if (real_part((sums[c] - sums[best]) * conjugate(diagonal)) < 0) best = c;
    }
    return best;
  }

  GlobalIndex own;
  std::array<T, most_components> sums{};  // without the diagonal
  std::array<Real<T>, most_components> sizes{};
  T whole_sum{};
  Real<T> whole_size = 0;
};

/// With no pattern to support it, the order must hold to rounding, and for all components. Strong
/// anisotropy would otherwise pass for a system, whose components are alternate lines.
template <class T>
bool is_in_order(const SparseMatrix<T>& matrix, RegularOrder order) {
  const RowLayout& rows = matrix.shape().rows;
  const SparseRows<T> a = matrix.rows();
  const RegularComponents components{order, matrix.pattern().column_numbers()};
  const double rounding = std::pow(epsilon<T>, 0.75);
  const auto confirms = [=] KRAIT_HOST_DEVICE(Index row) {
    return ComponentSums<T>(a, row, components).count_cancelling(rounding) == order.components - 1;
  };
  // Where a removed unknown has shifted the order, a row is balanced only as a whole. Such rows
  // form a surface in the mesh, which takes a large sample to meet.
  const auto refutes = [=] KRAIT_HOST_DEVICE(Index row) {
    const ComponentSums<T> couplings(a, row, components);
    return magnitude(couplings.whole_sum) < rounding * couplings.whole_size &&
           couplings.count_cancelling(rounding) == 0;
  };
  return fraction_of_sample(rows, 64, confirms) > least_that_cancel &&
         fraction_of_sample(rows, 4096, refutes) == 0;
}

/// The commonest number of twins, from 2 on.
int usual_count(const RowLayout& rows, const Twins& twins) {
  const Index* count = twins.count.data();
  int usual = 2;
  double most = 0;
  for (int size = 2; size <= most_components && most <= 0.5; ++size) {
    const double fraction = fraction_of_sample(
        rows, 256, [=] KRAIT_HOST_DEVICE(Index row) { return count[row] == size; });
    if (fraction > most) usual = size;
    most = std::max(most, fraction);
  }
  return usual;
}

/// A row of a whole node has its component by its place.
Buffer<GlobalIndex> components_by_place(const RowLayout& rows, const Twins& twins, int size) {
  const Index* count = twins.count.data();
  const Index* earlier = twins.earlier.data();
  Buffer<GlobalIndex> components(device_of(rows), rows.local_size());
  GlobalIndex* own = components.data();
  for_each(device_of(rows), rows.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) own[row] = count[row] == size ? earlier[row] : unknown_component;
  });
  return components;
}

/// Any other row goes by its couplings to the components that were known `before`.
template <class T>
Buffer<GlobalIndex> components_by_coupling(const SparseMatrix<T>& matrix, const Twins& twins,
                                           int size, ByColumn<GlobalIndex> before) {
  Device& device = device_of(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  const Index* count = twins.count.data();
  Buffer<GlobalIndex> components(device, a.rows);
  GlobalIndex* after = components.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      after[row] =
          count[row] == size
              ? before[row]
              : std::min(ComponentSums<T>(a, row, before).most_opposed_to(diagonal_of(a, row)),
                         size - 1);
    }
  });
  return components;
}

template <class T>
double fraction_that_cancel(const SparseMatrix<T>& matrix, ByColumn<GlobalIndex> components) {
  constexpr double tolerance = 1e-3;  // which values that were written with few digits still meet
  const SparseRows<T> a = matrix.rows();
  return fraction_of_sample(matrix.shape().rows, 256, [=] KRAIT_HOST_DEVICE(Index row) {
    return ComponentSums<T>(a, row, components).count_cancelling(tolerance) > 0;
  });
}

template <class T, class Components>
std::shared_ptr<const NearNullSpace<T>> indicators(const RowLayout& layout, int count,
                                                   Components components) {
  const std::size_t stride = layout.local_size();
  Buffer<T> entries(device_of(layout), count * stride);
  T* entry = entries.data();
  for_each(device_of(layout), layout.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const GlobalIndex own = components[row];
      for (int c = 0; c < count; ++c) entry[(c * stride) + row] = c == own ? T{1} : T{};
    }
  });
  return std::make_shared<const NearNullSpace<T>>(
      NearNullSpace<T>{.count = count, .entries = std::move(entries)});
}

}  // namespace

template <class T>
std::optional<RegularOrder> find_regular_order(const SparseMatrix<T>& matrix) {
  const GlobalIndex rows = matrix.shape().rows.size();
  // Three components in turn would also pass for two.
  for (const int components : {3, 2}) {
    for (const GlobalIndex run : {GlobalIndex{1}, rows / components}) {
      const RegularOrder order{components, run};
      if (rows % components == 0 && is_in_order(matrix, order)) return order;
    }
  }
  return std::nullopt;
}

template <class T>
std::shared_ptr<const NearNullSpace<T>> translations_in(const RowLayout& rows, RegularOrder order) {
  const ColumnNumbers own{rows.first_row(), rows.local_size(), nullptr};
  return indicators<T>(rows, order.components, RegularComponents{order, own});
}

template <class T>
std::shared_ptr<const NearNullSpace<T>> translations_of(const SparseMatrix<T>& matrix,
                                                        const Twins& twins) {
  constexpr int rounds = 3;  // since a row's neighbours may lack their components too
  const RowLayout& rows = matrix.shape().rows;
  const int size = usual_count(rows, twins);
  ColumnLookup<GlobalIndex> lookup(matrix.pattern());
  Buffer<GlobalIndex> of_row = components_by_place(rows, twins, size);
  for (int round = 1;; ++round) {
    of_row = components_by_coupling(matrix, twins, size, lookup.of(of_row.data()));
    const ByColumn<GlobalIndex> components = lookup.of(of_row.data());
    // A scalar equation of high order has twins too, and shows that in the first round.
    const double least = round < rounds ? least_that_cancel / 8 : least_that_cancel;
    if (fraction_that_cancel(matrix, components) <= least) return nullptr;
    if (round == rounds) return indicators<T>(rows, size, components);
  }
}

KRAIT_INSTANTIATE_FUNCTION(find_regular_order)
KRAIT_INSTANTIATE_FUNCTION(translations_in)
KRAIT_INSTANTIATE_FUNCTION(translations_of)

}  // namespace krait::detail
