#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>

#include <krait/index_span.hpp>
#include <krait/layout.hpp>
#include <krait/vector.hpp>

namespace krait {

namespace detail {
class IndexSetState;
}

/// Some rows of a layout, in an order of your choice, as PETSc's IS. Cheap to copy.
///
/// Each rank lists global indices, which any rank may own. The set's own layout has a row for each
/// index: first those that rank 0 listed, then those of rank 1, and so on. See also
/// CsrMatrix::submatrix(). All ranks must call the constructor, stride(), of_block(), gather() and
/// scatter() together.
class KRAIT_API IndexSet {
 public:
  /// `indices` are rows of `whole`, numbered from 0, in an array on the host, which is copied.
  /// `block_size` is that of the set's own layout.
  IndexSet(const RowLayout& whole, IndexSpan indices, int block_size = 1);

  /// The rows first, first + step, first + 2 step, ..., each on the rank that owns it. With a step
  /// of the layout's block size, that is one field.
  static IndexSet stride(const RowLayout& whole, GlobalIndex first, GlobalIndex step);

  /// The rows of block `number`, in a layout that CsrMatrix::from_blocks() has made. The set's own
  /// layout is that block's.
  static IndexSet of_block(const RowLayout& whole, int number);

  /// The layout that the indices refer to.
  const RowLayout& whole_layout() const;

  /// The layout of a vector that has an entry for each index.
  const RowLayout& layout() const;

  /// This rank's indices. They are valid as long as the set is.
  std::span<const GlobalIndex> indices() const;

  /// Sets part[i] = whole[indices[i]].
  template <class T>
  void gather(const Vector<T>& whole, Vector<T>& part) const;

  /// Sets whole[indices[i]] = part[i], and leaves the other entries as they are.
  /// Throws if an index is listed twice.
  template <class T>
  void scatter(const Vector<T>& part, Vector<T>& whole) const;

 private:
  friend struct detail::Internals;
  explicit IndexSet(std::shared_ptr<detail::IndexSetState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::IndexSetState> state_;
};

/// The rows of one physical field, for LinearSolver::set_fields().
struct Field {
  /// Its options are -fieldsplit_NAME_pc_type and so on. If it is empty, it is the field's number.
  std::string name;
  IndexSet rows;
};

}  // namespace krait
