#pragma once

#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include <krait/index_set.hpp>
#include <krait/index_span.hpp>
#include <krait/layout.hpp>
#include <krait/matrix.hpp>
#include <krait/value_arrays.hpp>
#include <krait/view.hpp>

namespace krait {

namespace detail {
template <class Array>
concept TemporaryArray = std::ranges::range<Array> && !std::ranges::borrowed_range<Array>;
}  // namespace detail

/// Whether a matrix equals its plain transpose, or its conjugate transpose.
enum class Symmetry : std::uint8_t { none, symmetric, hermitian };

/// A sparse matrix on the device, with a host copy that is made only when a view asks for it.
///
/// Its pattern is fixed at assembly. Its values may change, and solvers notice when they have.
/// It may be rectangular. All ranks must call together each function that makes a matrix, sets its
/// values or multiplies by it.
template <class T>
class KRAIT_API CsrMatrix final : public Matrix<T> {
 public:
  /// Assembles from entries in any order, with global indices from 0. Repeats are summed, and a
  /// rank may add to any row. All the arrays lie on `side`, and are free again on return.
  ///
  /// With a `symmetry`, the entries of all ranks are the upper or the lower triangle, with the
  /// diagonal. The matrix is stored whole, but set_values() takes only that triangle's values.
  static CsrMatrix from_coo(const Shape& shape, IndexSpan rows, IndexSpan columns,
                            const ValueArrays<T>& values, Memory side = Memory::host,
                            Symmetry symmetry = Symmetry::none);

  /// Assembles from this rank's rows: row i has entries offsets[i] up to offsets[i + 1].
  /// Columns are global, from 0, in any order; repeats are summed. A rank may have over 2^31
  /// entries, for which docs/library.md says what such a matrix can do, but not with a `symmetry`.
  static CsrMatrix from_csr(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                            const ValueArrays<T>& values, Memory side = Memory::host,
                            Symmetry symmetry = Symmetry::none);

  /// As from_csr(), but it works in your own arrays where it can: see docs/embedding.md. They must
  /// outlive the matrix and its solvers. Once you have changed `values`, pass them to set_values().
  /// A solve also notices such a change by itself.
  static CsrMatrix wrap(const Shape& shape, IndexSpan offsets, IndexSpan columns,
                        std::span<T> values, Memory side = Memory::host);

  /// Rows of blocks, with nullptr for a zero one: {{&F, &Bt}, {&B, nullptr}}.
  using Blocks = std::vector<std::vector<const CsrMatrix*>>;

  /// Copies the blocks into one matrix, as PETSc's MATNEST orders them: each rank has its rows of
  /// the first block, then of the second, and so on. IndexSet::of_block() gives those rows, and
  /// -pc_type fieldsplit takes them for its fields.
  static CsrMatrix from_blocks(const Blocks& blocks);

  // A temporary would not outlive the matrix.
  template <class Offsets, class Columns>
    requires detail::TemporaryArray<Offsets> || detail::TemporaryArray<Columns>
  static void wrap(const Shape& shape, Offsets&& offsets, Columns&& columns, std::span<T> values,
                   Memory side = Memory::host) = delete;

  CsrMatrix(CsrMatrix&&) noexcept = default;
  CsrMatrix& operator=(CsrMatrix&&) noexcept = default;
  ~CsrMatrix() override = default;

  /// Replaces the values with new ones, listed as they were at assembly. Sorts nothing. If the
  /// matrix works in an array of yours, they are copied into that. Arrays on the host are free
  /// again on return, and those on the device are read in the order of the context's stream.
  void set_values(const ValueArrays<T>& values, Memory side = Memory::host);

  /// The same after from_blocks(), from blocks that have the first ones' patterns.
  void set_blocks(const Blocks& blocks);

  /// Vectors that the matrix takes nearly to zero away from the boundary, for -pc_type gamg to keep
  /// on its coarse levels. Without them it keeps a constant for each row of a block.
  void set_near_null_space(std::span<const Vector<T>> vectors);

  void apply(const Vector<T>& x, Vector<T>& y) const override;

  /// The first call stores the transpose, which takes as much memory again.
  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override;

  /// The transpose, as a new matrix that does not follow later changes of this one. The same holds
  /// for the four functions below. Its set_values() takes values in the order of read_values().
  CsrMatrix transposed() const;

  /// The conjugate transpose.
  CsrMatrix adjoint() const;

  /// The product A B. The layout of B's rows must be that of A's columns.
  CsrMatrix times(const CsrMatrix& b) const;

  /// The Galerkin product P' A P, with the plain transpose, as PETSc's MatPtAP.
  CsrMatrix ptap(const CsrMatrix& p) const;

  /// Entry (i, j) of the result is entry (rows[i], columns[j]) of this matrix, and its shape is the
  /// two sets' layouts. A row may be listed twice, but a column may not.
  CsrMatrix submatrix(const IndexSet& rows, const IndexSet& columns) const;

  /// The stored entries of all ranks.
  GlobalIndex entries() const;

  /// This rank's rows as stored: each sorted by column, without repeats.
  /// read_offsets() throws if any rank has too many entries for it; read_offsets64() never does.
  View<const Index> read_offsets(Memory side = Memory::host) const&;
  View<const GlobalIndex> read_offsets64(Memory side = Memory::host) const&;
  View<const Index> read_columns(Memory side = Memory::host) const&;
  View<const T> read_values(Memory side = Memory::host) const&;
  View<T> write_values(Memory side = Memory::host) &;
  View<T> update_values(Memory side = Memory::host) &;

  /// The global number of a stored column. On one rank they are the same. On several, a rank
  /// numbers its own columns from 0, and the others that it uses after them.
  GlobalIndex global_column(Index stored_column) const;

  // A view of a temporary would outlive it.
  void read_offsets(Memory side = Memory::host) const&& = delete;
  void read_offsets64(Memory side = Memory::host) const&& = delete;
  void read_columns(Memory side = Memory::host) const&& = delete;
  void read_values(Memory side = Memory::host) const&& = delete;

 private:
  friend struct detail::Internals;
  explicit CsrMatrix(std::shared_ptr<detail::MatrixBase<T>> state);
  const detail::MatrixBase<T>* matrix_base() const override;

  std::shared_ptr<detail::MatrixBase<T>> state_;
};

/// The 3 or 6 translations and rotations of a body: the near-null space of elasticity.
/// `coordinates` has those of a node in each block, so its layout's block size is 2 or 3.
template <class T>
KRAIT_API std::vector<Vector<T>> rigid_body_modes(const Vector<T>& coordinates);

}  // namespace krait
