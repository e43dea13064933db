// Point-block ILU(0) of the local block: incomplete LU whose entries are small dense blocks.
//
// The factors are (D + L)(I + U), and D is stored inverted. A pivot is a whole block, so zeros on
// the matrix's own diagonal do no harm.

#include <algorithm>
#include <memory>

#include "backend/event.hpp"
#include "backend/sweep.hpp"
#include "core/errors.hpp"
#include "matrix/cell_matrix.hpp"
#include "precond/types.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// As sweep(), but the CPU's threads share the rows too.
template <class Body>
void shared_sweep(Device& device, const Triangle& triangle, const SweepOrder& order,
                  const Body& body) {
  if (order.runs == nullptr) {
    sweep(device, triangle, order, body);
    return;
  }
  order.runs->sweep(as_cpu(device), [&](IndexRange steps) {
    for (const Index i : steps) body(order.downward ? i : triangle.rows - 1 - i, Team{});
  });
}

/// Three arrays in one: where each cell's diagonal block is, and where its blocks above the
/// diagonal begin and end. All ranks must call it.
Buffer<Index> split_at_diagonal(const RowLayout& layout, const RowPattern& cells, int size) {
  Buffer<Index> bounds(device_of(layout), std::size_t{3} * cells.rows);
  Index* diagonals = bounds.data();
  Index* begins = diagonals + cells.rows;
  Index* ends = begins + cells.rows;
  const First hollow = find_first(device_of(layout), cells.rows, [=] KRAIT_HOST_DEVICE(Index cell) {
    diagonals[cell] = find(cells.columns, cells.begins[cell], cells.ends[cell], cell);
    begins[cell] = diagonals[cell] + 1;
    ends[cell] = lower_bound(cells.columns, cells.begins[cell], cells.ends[cell], cells.rows);
    return diagonals[cell] < 0;
  });
  runtime_of(layout).communicator->share_errors([&] {
    if (!hollow.found()) return;
    fail(Error::Kind::zero_pivot,
         "pbilu met a zero pivot: the matrix has no entry in the diagonal block from row {}",
         natural_row(layout, hollow.index * size));
  });
  return bounds;
}

/// Where each block is stored. Those of D + L come before those of U, so that a solve with either
/// reads one stream.
Buffer<Index> assign_slots(Device& device, const RowPattern& cells, Index blocks,
                           const Index* diagonals) {
  const Buffer<Index> firsts(device, cells.rows + 1);
  Buffer<Index> slots(device, blocks);
  Index* first = firsts.data();
  Index* slot = slots.data();
  const Index in_lower = scan_lengths(device, cells.rows, first, [=] KRAIT_HOST_DEVICE(Index cell) {
    return diagonals[cell] + 1 - cells.begins[cell];
  });
  for_each(device, cells.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index cell : range) {
      for (Index q = cells.begins[cell]; q < cells.ends[cell]; ++q) {
        slot[q] = q <= diagonals[cell] ? first[cell] + (q - cells.begins[cell])
                                       : in_lower + (q - first[cell + 1]);
      }
    }
  });
  return slots;
}

/// The two triangles of a pattern of cells, and the orders in which to sweep them.
struct CellTriangles {
  CellTriangles(const RowLayout& layout, const RowPattern& cells, Index blocks, int size)
      : bounds(split_at_diagonal(layout, cells, size)),
        lower{cells.rows, cells.begins, bounds.data(), cells.columns},
        upper{cells.rows, lower.ends + cells.rows, lower.ends + cells.rows + cells.rows,
              cells.columns},
        slots(assign_slots(device_of(layout), cells, blocks, lower.ends)),
        downward(device_of(layout), lower, true, 1, nullptr, sizeof(double)),
        upward(device_of(layout), upper, false, 1, &downward, sizeof(double)) {}

  Buffer<Index> bounds;
  Triangle lower;  // each row ends at its diagonal block
  Triangle upper;
  Buffer<Index> slots;
  SweepPlan downward;
  SweepPlan upward;
};

template <class T, class Size>
struct BlockFactors {
  Triangle lower;
  Triangle upper;
  const Index* slots;
  SmallBlock<T, Size> stored;
  T* room;  // an entry for each row

  KRAIT_HOST_DEVICE SmallBlock<T, Size> operator[](Index q) const { return stored[slots[q]]; }

  /// Row i of some blocks of one triangle's row, times x.
  KRAIT_HOST_DEVICE T row_times(const Triangle& triangle, Index cell, int i, const T* x) const {
    T sum{};
    for (Index q = triangle.begins[cell]; q < triangle.ends[cell]; ++q)
      sum += (*this)[q].row_times(i, x + (triangle.columns[q] * stored.size));
    return sum;
  }
};

/// Turns a cell's blocks of A into its blocks of the factors, once the cells above are done.
template <class T, class Size>
struct EliminateCell {
  CellRows<T, Size> a;
  BlockFactors<T, Size> f;
  CellInversion::OnDevice invert;

  KRAIT_HOST_DEVICE void operator()(Index cell, Team team) const {
    const Index diagonal = f.lower.ends[cell];
    const Index end = f.upper.ends[cell];
    for (Index q = f.lower.begins[cell] + team.member; q < end; q += team.size) {
      const SmallBlock<T, Size> block = f[q];
      for (int i = 0; i < a.size; ++i) {
        for (int j = 0; j < a.size; ++j) block(i, j) = a(cell, q, i, j);
      }
    }
    team.meet();
    for (Index q = f.lower.begins[cell]; q < diagonal; ++q) subtract_row(q, end, team);
    if (team.member == 0) invert(cell, f[diagonal]);
    team.meet();
    for (Index q = diagonal + 1; q < end; ++q)
      multiply(f[diagonal], f[q], f.room + (cell * a.size), team);
  }

  /// Takes block `q` of L, times the row of U in its column, from the blocks after `q`.
  KRAIT_HOST_DEVICE void subtract_row(Index q, Index end, Team team) const {
    const Index* columns = f.lower.columns;
    const Index above_end = f.upper.ends[columns[q]];
    Index above = f.upper.begins[columns[q]];
    for (Index own = q + 1; own < end && above < above_end;) {
      if (columns[own] < columns[above]) {
        own = advance(own, end, columns[above]);
      } else if (columns[above] < columns[own]) {
        above = advance(above, above_end, columns[own]);
      } else {
        subtract_product(f[q], f[above++], f[own++], team);
      }
    }
    team.meet();
  }

  /// A long row is searched, or a well's row would cost its length for each other row.
  KRAIT_HOST_DEVICE Index advance(Index q, Index end, Index column) const {
    return end - q > 16 ? lower_bound(f.lower.columns, q, end, column) : q + 1;
  }

  KRAIT_HOST_DEVICE static void subtract_product(SmallBlock<T, Size> left,
                                                 SmallBlock<T, Size> right,
                                                 SmallBlock<T, Size> target, Team team) {
    for (int i = team.member; i < left.size; i += team.size) {
      for (int j = 0; j < left.size; ++j)
        target(i, j) -= left.row_times(i, &right(0, j), left.size);
    }
  }

  /// right = left right
  KRAIT_HOST_DEVICE static void multiply(SmallBlock<T, Size> left, SmallBlock<T, Size> right,
                                         T* column, Team team) {
    for (int j = 0; j < left.size; ++j) {
      for (int i = team.member; i < left.size; i += team.size)
        column[i] = left.row_times(i, &right(0, j), left.size);
      team.meet();
      for (int i = team.member; i < left.size; i += team.size) right(i, j) = column[i];
    }
  }
};

/// Solves (D + L) x = b.
template <class T, class Size>
struct SolveLowerCell {
  BlockFactors<T, Size> f;
  const T* b;
  T* x;

  KRAIT_HOST_DEVICE void operator()(Index cell, Team team) const {
    const Index first = cell * f.stored.size;
    for (int i = team.member; i < f.stored.size; i += team.size)
      f.room[first + i] = b[first + i] - f.row_times(f.lower, cell, i, x);
    team.meet();
    const SmallBlock<T, Size> inverse = f[f.lower.ends[cell]];
    for (int i = team.member; i < f.stored.size; i += team.size)
      x[first + i] = inverse.row_times(i, f.room + first);
  }
};

/// Solves with I + U, in place.
template <class T, class Size>
struct SolveUpperCell {
  BlockFactors<T, Size> f;
  T* x;

  KRAIT_HOST_DEVICE void operator()(Index cell, Team team) const {
    for (int i = team.member; i < f.stored.size; i += team.size)
      x[(cell * f.stored.size) + i] -= f.row_times(f.upper, cell, i, x);
  }
};

template <class T>
class BlockIlu {
 public:
  BlockIlu(const SparseMatrix<T>& given, int size)
      : matrix(given, size),
        inversion(given.shape().rows, size),
        triangles_(given.shape().rows, matrix.cells(), matrix.blocks(), size),
        values_(matrix.device(), matrix.whole().pattern().entries()),
        room_(matrix.device(), given.pattern().rows()) {}

  void factor() {
    matrix.update();
    const double entries = values_.count();
    const Event event(matrix.device(), "MatLUFactorNum", flops_of<T>(2 * entries * matrix.size()),
                      bytes_of<T>(3 * entries));
    with_block_size(matrix.size(), [&]<class Size>(Size size) {
      shared_sweep(matrix.device(), triangles_.lower, triangles_.downward.order(),
                   EliminateCell<T, Size>{matrix.rows(size), factors(size), inversion.on_device()});
    });
  }

  void solve(const T* b, T* x) const {
    const double entries = values_.count();
    const Event event(
        matrix.device(), "MatSolve", flops_of<T>(2 * entries),
        bytes_of<T>(entries + (5.0 * room_.count())) + bytes_of<Index>(2.0 * matrix.blocks()));
    with_block_size(matrix.size(), [&]<class Size>(Size size) {
      shared_sweep(matrix.device(), triangles_.lower, triangles_.downward.order(),
                   SolveLowerCell<T, Size>{factors(size), b, x});
      shared_sweep(matrix.device(), triangles_.upper, triangles_.upward.order(),
                   SolveUpperCell<T, Size>{factors(size), x});
    });
  }

  CellMatrix<T> matrix;
  CellInversion inversion;

 private:
  template <class Size>
  BlockFactors<T, Size> factors(Size size) const {
    return {triangles_.lower,
            triangles_.upper,
            triangles_.slots.data(),
            {values_.data(), size},
            room_.data()};
  }

  CellTriangles triangles_;
  Buffer<T> values_;
  Buffer<T> room_;
};

template <class T>
class PointBlockIlu final : public Preconditioner<T> {
 public:
  explicit PointBlockIlu(const PreconditionerArguments<T>& arguments)
      : Preconditioner<T>(arguments.shape), size_(read_block_size(arguments.options)) {
    if (size_ == 0) size_ = arguments.defaults.block_size;
    if (size_ == 0) size_ = arguments.shape.rows.block_size();
  }

  void set_up(const Matrix<T>& given) override { update(given, Update::set_up); }

  /// Only a whole set-up waits to hear of a singular pivot.
  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    if (!ilu_ || &ilu_->matrix.given() != &matrix)
      ilu_ = std::make_unique<BlockIlu<T>>(matrix, size_);
    ilu_->factor();
    if (depth >= Update::set_up) ilu_->inversion.require_regular("pbilu");
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    ilu_->solve(reading(b), writing(x));
  }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .matrix_copies = 1};
  }

  void describe(Section& section) const override {
    section.say("point-block size {block_size}\n", size_);
  }

 private:
  int size_;
  std::unique_ptr<BlockIlu<T>> ilu_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(pbilu, std::make_unique<PointBlockIlu<T>>(arguments))

}  // namespace krait::detail
