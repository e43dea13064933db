#pragma once

// The kernels that each back end tunes for itself. A struct describes the job, with device
// pointers; run() hands it to the device. All other kernels are written once, with for_each().

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "backend/cpu/cpu_device.hpp"
#include "backend/cuda/cuda_device.hpp"
#include "core/scalar.hpp"

namespace krait::detail {

/// `count` vectors of `rows` entries, `stride` apart.
template <class T>
struct Columns {
  const T* first;
  std::size_t stride;
  Index rows;
  int count;

  KRAIT_HOST_DEVICE const T* operator[](int j) const { return first + (j * stride); }
};

/// dots[j] = sum of conj(columns[j][i]) x[i]
template <class T, class Stored = T>
struct MultiDot {
  Columns<Stored> columns;
  const T* x;
  T* dots;
};

/// dots[j * width + k] is the dot product of column j with the k-th of the last `count` columns.
/// The places of any further k get some finite value.
struct BlockDots {
  static constexpr int width = 5;
  static constexpr int most_columns = 64;

  Columns<double> columns;
  int count;
  double* dots;

  KRAIT_HOST_DEVICE const double* of_block(int k) const {
    return columns[columns.count - count + std::min(k, count - 1)];
  }
};

/// Replaces the k-th of the last `count` columns, which start at `block`, with the sum of
/// weights[j * BlockDots::width + k] columns[j]. If `is_void` is not 0, it sets zeros instead.
struct BlockCombination {
  Columns<double> columns;
  double* block;
  int count;
  const double* weights;
  const int* is_void;
};

/// y += scale * sum of weights[j] columns[j], then the squares of y if `squares` is set.
/// With no columns, y is only read.
template <class T, class Stored = T>
struct MultiAxpy {
  Columns<Stored> columns;
  const T* weights;
  T scale;
  T* y;
  SumOfSquares<Real<T>>* squares;
};

/// Rows of a sparse matrix: row i has entries begins[i] up to ends[i].
template <class T>
struct SparseRows {
  Index rows;
  const Index* begins;
  const Index* ends;
  const Index* columns;
  const T* values;
};

/// The same without values.
using RowPattern = SparseRows<void>;

/// What a product makes of each row of A x: y = scale D (A x - b) + x_weight x + y_weight y.
/// A term whose pointer is null, or whose weight is 0, is not read.
template <class T>
struct Epilogue {
  Real<T> scale = 1;
  const T* diagonal = nullptr;
  const T* b = nullptr;
  Real<T> x_weight = 0;
  Real<T> y_weight = 0;

  KRAIT_HOST_DEVICE T factor(Index row) const {
    return diagonal != nullptr ? scale * diagonal[row] : scale;
  }

  KRAIT_HOST_DEVICE T operator()(T sum, Index row, const T* x, const T* y) const {
    return of_entry(sum, factor(row), row, x, y);
  }

  template <class Place>
  KRAIT_HOST_DEVICE T of_entry(T sum, T row_factor, Place i, const T* x, const T* y) const {
    T result = row_factor * (b != nullptr ? sum - b[i] : sum);
    if (x_weight != 0) result += x_weight * x[i];
    if (y_weight != 0) result += y_weight * y[i];
    return result;
  }

  /// The vectors that it reads beside x.
  int vectors() const {
    return (diagonal != nullptr ? 1 : 0) + (b != nullptr ? 1 : 0) + (y_weight != 0 ? 1 : 0);
  }
};

/// A product's vectors. If `dot` is set it gets the sum of y[i] conj(x[i]).
template <class T>
struct Operands {
  const T* x;
  T* y;
  Epilogue<T> epilogue;
  T* dot;
};

/// A matrix's entries and the ends of its rows, in the order stored, are cut into tiles of this
/// many. So each tile is as much work, however long or short the rows are.
inline constexpr int csr_tile_items = 2048;

/// `matrix` may end a row before the next begins. The entries between have columns from `columns`.
template <class T>
struct CsrProduct {
  SparseRows<T> matrix;
  Index entries;
  Index columns;
  Index longest_row;
  Index tiles;
  const Index* first_rows;  // for each tile and one more, how many rows end before it
  T* cut_sums;              // room for two a tile
  Operands<T> vectors;
};

/// The rows in a slice of a sliced matrix: a warp, or two SIMD registers.
inline constexpr int cuda_slice_rows = 32;
inline constexpr int cpu_slice_rows = 8;

/// Where a slice's entries lie, counted in padded columns. Slices that are alike share them.
struct alignas(16) Slice {
  Index length;
  Index first_value;
  Index first_offset;
  bool shares_values;
  bool shares_offsets;
};

/// The rows of a slice are padded to one length and stored column by column. An entry's column is
/// its row plus its offset.
template <class T, class Offset>
struct Slices {
  Index rows;
  Index reach;  // the largest offset, of either sign
  const Slice* slices;
  const Offset* offsets;
  const T* values;
};

template <class T, class Offset>
struct SlicedProduct {
  Slices<T, Offset> matrix;
  Operands<T> vectors;
};

/// A CSR matrix that is made of dense blocks, with one column index for each block.
template <class T>
struct BlockProduct {
  static constexpr int width = 3;

  SparseRows<T> matrix;
  Index entries;
  int height;  // 3 or 6
  const Index* block_columns;
  Operands<T> vectors;
};

/// The vectors in a panel, which stores their entries of each row side by side.
inline constexpr int panel_width = 16;

KRAIT_HOST_DEVICE inline std::size_t panel_entry(Index row, int column) {
  return (static_cast<std::size_t>(row) * panel_width) + column;
}

/// A product with each vector of a panel. The epilogue's diagonal is one vector, for all of them.
template <class T>
struct PanelProduct {
  SparseRows<T> matrix;
  Index entries;
  const T* x;
  T* y;
  Epilogue<T> epilogue;
  T* dots;  // if set, it gets each column's sum of y[i] conj(x[i])
};

/// Makes a basis's next column u, and the product and the sums that the column after it needs:
///
///     u = scale (w - sum of weights[j] basis[j]),  next_w = diagonal A u
///
/// A row of the product needs only the rows of u within the matrix's reach, so it can follow close
/// behind them, and the sums find the basis still on the chip: it is read once, not twice.
///
/// Run the steps of a basis in order, since each readies the column after its u for the next. With
/// no columns, u must be in its place already. See arnoldi_step.hpp.
template <class T, class Stored>
struct ArnoldiStep {
  static constexpr int most_columns = 64;  // with u

  // The places in `sums`.
  static constexpr int squares_of_u = 0;
  static constexpr int size_of_next_w = 1;  // the sum of its magnitudes
  static constexpr int dots = 2;            // of next_w with each column, and with u

  Slices<T, std::int16_t> matrix;
  const T* diagonal;      // null for none
  Columns<Stored> basis;  // whose stride is a whole number of slices
  Stored* u;              // which follows the basis's last column
  const T* w;
  const T* weights;
  const Real<T>* scale;
  T* next_w;
  T* sums;
};

/// The values of a sparse product A B, whose pattern is known. Their terms are added in a fixed
/// order.
template <class T>
struct ProductValues {
  SparseRows<T> a;
  SparseRows<T> b;
  RowPattern c;
  T* values;
  Index width;      // of B
  double a_length;  // of a row, on average, as the next two are
  double b_length;
  double c_length;
};

class RowRuns;

/// A triangle's nodes, cut into bands of consecutive ones. One block of threads solves a band, in
/// steps that each fill a warp with nodes of one level.
struct Bands {
  static constexpr int bytes = 47 << 10;  // of a band's x, in shared memory
  static constexpr int lane_entries = 4;  // that a lane holds while it waits

  Index size = 0;  // in nodes; 0 if there are none
  int row_lanes = 1;
  const Index* nodes = nullptr;        // by band, and by level within it
  const Index* step_starts = nullptr;  // in `nodes`
  const Index* first_steps = nullptr;  // of each band, and one more
};

/// The order in which a GPU takes a triangle's rows: in nodes of consecutive rows, sorted by level,
/// so that nodes which can run together are together.
struct SweepOrder {
  static constexpr int most_node_rows = 4;

  bool downward = true;  // from the first row, as for a lower triangle
  int node_rows = 1;
  const Index* nodes = nullptr;
  Index levels = 0;

  /// On the host, where each level starts in `nodes`. Only if they are worth a launch each.
  const Index* level_starts = nullptr;

  Bands bands = {};

  /// For the CPU, if several threads would have work.
  const RowRuns* runs = nullptr;
};

/// Solves (D + triangle) x = b, given D's inverse, or null for the identity. x must not be b.
template <class T>
struct TriangularSolve {
  SparseRows<T> triangle;  // strictly lower or upper, with sorted columns
  SweepOrder order;
  const T* inverse_diagonal;
  const T* b;
  T* x;
};

/// The same, where b and x are panels.
template <class T>
struct PanelSolve : TriangularSolve<T> {};

/// Replaces each value with the sum of those before it.
struct ExclusiveScan {
  Index* values;
  Index count;
};

/// Sorts keys that have at most `key_bits` bits, and `positions` with them. Keeps ties in order.
template <class Key = std::uint64_t>
struct SortByKey {
  Key* keys;
  Index* positions;
  Index count;
  int key_bits;
  int sorted_bits = 0;  // the keys are already in order of this many low bits
};

namespace cpu {
template <class T, class Stored>
void execute(CpuDevice& device, const MultiDot<T, Stored>& job);
template <class T, class Stored>
void execute(CpuDevice& device, const MultiAxpy<T, Stored>& job);
template <class T, class Stored>
void execute(CpuDevice& device, const ArnoldiStep<T, Stored>& job);
template <class T>
void execute(CpuDevice& device, const CsrProduct<T>& job);
template <class T>
void execute(CpuDevice& device, const BlockProduct<T>& job);
template <class T>
void execute(CpuDevice& device, const PanelProduct<T>& job);
template <class T>
void execute(CpuDevice& device, const ProductValues<T>& job);
template <class T, class Offset>
void execute(CpuDevice& device, const SlicedProduct<T, Offset>& job);
template <class T>
void execute(CpuDevice& device, const TriangularSolve<T>& job);
template <class T>
void execute(CpuDevice& device, const PanelSolve<T>& job);
void execute(CpuDevice& device, const BlockDots& job);
void execute(CpuDevice& device, const BlockCombination& job);
void execute(CpuDevice& device, const ExclusiveScan& job);
template <class Key>
void execute(CpuDevice& device, const SortByKey<Key>& job);
}  // namespace cpu

namespace gpu {
template <class T, class Stored>
void execute(CudaDevice& device, const MultiDot<T, Stored>& job);
template <class T, class Stored>
void execute(CudaDevice& device, const MultiAxpy<T, Stored>& job);
template <class T>
void execute(CudaDevice& device, const CsrProduct<T>& job);
template <class T>
void execute(CudaDevice& device, const BlockProduct<T>& job);
template <class T>
void execute(CudaDevice& device, const PanelProduct<T>& job);
template <class T>
void execute(CudaDevice& device, const ProductValues<T>& job);
template <class T, class Offset>
void execute(CudaDevice& device, const SlicedProduct<T, Offset>& job);
template <class T>
void execute(CudaDevice& device, const TriangularSolve<T>& job);
template <class T>
void execute(CudaDevice& device, const PanelSolve<T>& job);
void execute(CudaDevice& device, const BlockDots& job);
void execute(CudaDevice& device, const BlockCombination& job);
void execute(CudaDevice& device, const ExclusiveScan& job);
template <class Key>
void execute(CudaDevice& device, const SortByKey<Key>& job);
}  // namespace gpu

template <class Job>
void run(Device& device, const Job& job) {
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) {
      gpu::execute(as_cuda(device), job);
      return;
    }
  }
  if (!device.is_skipping()) cpu::execute(as_cpu(device), job);
}

}  // namespace krait::detail
