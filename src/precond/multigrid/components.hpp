#pragma once

// Which unknown of its node each row is. The evidence is in the values: a system of equations takes
// a constant in one component to zero, so a row's couplings to another component cancel. Those of a
// scalar equation do not, whatever twins its elements have. All ranks must call each function
// together.

#include <memory>
#include <optional>

#include "matrix/sparse_matrix.hpp"
#include "precond/multigrid/twin_rows.hpp"

namespace krait::detail {

/// The components take turns, with `run` rows each: 1 if they are interleaved, and all the nodes if
/// one component follows another.
struct RegularOrder {
  bool operator==(const RegularOrder&) const = default;

  int components;
  GlobalIndex run;

  KRAIT_HOST_DEVICE int component_of(GlobalIndex row) const {
    return static_cast<int>(row / run % components);
  }
  KRAIT_HOST_DEVICE GlobalIndex node_of(GlobalIndex row) const {
    return run == 1 ? row / components : row % run;
  }
};

/// Of two or three components. It needs no twins, which a uniform mesh loses with its zeros.
template <class T>
std::optional<RegularOrder> find_regular_order(const SparseMatrix<T>& matrix);

/// The translations: for each component, a vector that is 1 in its rows.
template <class T>
std::shared_ptr<const NearNullSpace<T>> translations_in(const RowLayout& rows, RegularOrder order);

/// The same, where twins come in the order of their components. Null if the values belie that.
template <class T>
std::shared_ptr<const NearNullSpace<T>> translations_of(const SparseMatrix<T>& matrix,
                                                        const Twins& twins);

}  // namespace krait::detail
