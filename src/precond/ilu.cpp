// Incomplete LU of the local block, on its pattern with the diagonal and some levels of fill.
//
// For a Hermitian matrix U is D L', so this is incomplete Cholesky too. A GPU solves fastest with
// both triangles stored by rows, so icc differs only in wanting its pivots of one sign.

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "precond/fill.hpp"
#include "precond/multicolor.hpp"
#include "precond/shift.hpp"
#include "precond/triangular_factor.hpp"
#include "precond/types.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Finds rising columns in one row. It gallops, so a column that is near costs next to nothing.
template <class T>
struct RowCursor {
  const Index* columns;
  T* values;
  Index next;
  Index end;

  /// Fill outside the pattern is dropped.
  KRAIT_HOST_DEVICE void subtract(Index column, T amount) {
    Index stride = 1;
    for (; stride <= end - next && columns[next + stride - 1] < column; stride *= 2) next += stride;
    next = lower_bound(columns, next, next + std::min(stride - 1, end - next), column);
    if (next < end && columns[next] == column) values[next++] -= amount;
  }
};

/// Turns one row of A into its rows of L and U, once the rows above that it needs are done.
template <class T>
struct EliminateRow {
  SparseRows<T> matrix;
  Shift shift;
  Real<T> sign;  // of the pivots that are wanted, and so of the shifts
  Triangle lower;
  Triangle upper;
  T* l;
  T* u;
  T* inverse_pivots;  // 0 marks a bad pivot

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    const T diagonal = diagonal_of(matrix, row);
    T& pivot = inverse_pivots[row];
    if (team.member == 0) pivot = diagonal + (shift.only_at_zero_pivots ? 0 : shift_of(row));

    for (Index p = lower.begins[row]; p < lower.ends[row]; ++p) {
      const Index above = lower.columns[p];
      team.meet();
      const T multiplier = l[p] * inverse_pivots[above];
      team.meet();
      if (team.member == 0) l[p] = multiplier;
      if (multiplier != T{}) subtract_row(above, multiplier, row, p + 1, team);
    }
    team.meet();
    if (team.member != 0) return;
    if (shift.only_at_zero_pivots && is_bad(pivot, diagonal)) pivot += shift_of(row);
    if (!std::isfinite(magnitude(pivot))) {
      pivot = std::numeric_limits<Real<T>>::quiet_NaN();  // which the solve then reports
    } else {
      pivot = is_bad(pivot, diagonal) ? T{} : T{1} / pivot;
    }
  }

  /// Takes a multiple of U's row `above` from `row`, whose entries in L from `next` on it can
  /// reach.
  KRAIT_HOST_DEVICE void subtract_row(Index above, T multiplier, Index row, Index next,
                                      Team team) const {
    RowCursor<T> left{lower.columns, l, next, lower.ends[row]};
    RowCursor<T> right{upper.columns, u, upper.begins[row], upper.ends[row]};
    const Index end = upper.ends[above];
    for (Index q = upper.begins[above] + team.member; q < end; q += team.size) {
      const Index column = upper.columns[q];
      if (column < row) left.subtract(column, multiplier * u[q]);
      if (column == row) inverse_pivots[row] -= multiplier * u[q];
      if (column > row) right.subtract(column, multiplier * u[q]);
    }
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

/// Returns the first row with a bad pivot.
template <class T>
First factor(Device& device, const SparseRows<T>& block, const Shift& shift, Real<T> sign,
             Triangles<T>& factors) {
  const Event event(device, "MatLUFactorNum", Event::whole_scope);
  factors.load(block);
  const auto& [lower, upper, inverse_pivots, halfway] = factors;
  T* inverse = inverse_pivots.data();
  sweep(device, lower.pattern(), lower.order(),
        EliminateRow<T>{.matrix = block,
                        .shift = shift,
                        .sign = sign,
                        .lower = lower.pattern(),
                        .upper = upper.pattern(),
                        .l = lower.values(),
                        .u = upper.values(),
                        .inverse_pivots = inverse});
  return find_first(device, block.rows,
                    [=] KRAIT_HOST_DEVICE(Index row) { return inverse[row] == T{}; });
}

/// In every row of every rank, as a negative definite matrix has.
template <class T>
bool has_negative_diagonal(const SparseMatrix<T>& matrix) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> block = matrix.local_block();
  const First other = find_first(*runtime.device, block.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return real_part(diagonal_of(block, row)) >= 0;
  });
  return !runtime.communicator->any(other.found());
}

template <class T>
class Ilu final : public Preconditioner<T> {
 public:
  Ilu(const Shape& shape, const Options& options, const char* name, const char* default_shift)
      : Preconditioner<T>(shape),
        name_(name),
        prefix_(options.prefix()),
        levels_(options.integer("-pc_factor_levels", 0, "Levels of fill", {.least = 0})),
        shifts_(options, default_shift) {}

  void set_up(const Matrix<T>& given) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    const RowLayout& layout = matrix.shape().rows;
    sign_ = shifts_.type() == "positive_definite" && has_negative_diagonal(matrix) ? -1 : 1;
    runtime_of(layout).communicator->share_errors([&] {
      if (!factors_) lay_out_factors(matrix);
      if (filled_) filled_->load(matrix);
      factor_with_shifts(layout, block_to_factor(matrix));
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    const auto& [lower, upper, inverse_pivots, halfway] = *factors_;
    const Event event(device_of(x.layout()), "MatSolve",
                      flops_of<T>((2 * factors_->entries()) - halfway.count()),
                      factors_->solve_bytes());
    lower.solve(nullptr, reading(x), halfway.data());
    upper.solve(inverse_pivots.data(), halfway.data(), writing(y));
  }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .matrix_copies = levels_ > 0 ? 2 : 1};
  }

  std::string description() const override {
    return fmt::format("{} levels of fill, {:.0f} entries\nshift type {}, after {} failed tries\n",
                       levels_, factors_ ? factors_->entries() : 0, shifts_.type(), failures_);
  }

 private:
  SparseRows<T> block_to_factor(const SparseMatrix<T>& matrix) const {
    return (filled_ ? filled_->matrix() : matrix).local_block();
  }

  void lay_out_factors(const SparseMatrix<T>& matrix) {
    const RowLayout& layout = matrix.shape().rows;
    const Event event(device_of(layout), "MatILUFactorSym", Event::whole_scope);
    if (levels_ > 0) filled_ = std::make_unique<Submatrix<T>>(with_fill(matrix.pattern(), levels_));
    factors_ = std::make_unique<Triangles<T>>(layout, block_to_factor(matrix));
  }

  void factor_with_shifts(const RowLayout& layout, const SparseRows<T>& block) {
    Device& device = device_of(layout);
    First bad;
    for (failures_ = 0; const auto shift = shifts_.at(failures_, device, block, sign_);
         ++failures_) {
      bad = factor(device, block, *shift, sign_, *factors_);
      if (!bad.found()) return;
    }
    const std::string shift =
        shifts_.type() == "none"
            ? fmt::format("-{0}pc_factor_shift_type nonzero -ksp_pc_side right", prefix_)
            : fmt::format("another -{}pc_factor_shift_type", prefix_);
    fail(Error::Kind::zero_pivot, "{} met a zero pivot in row {}. Use {}, or -{}pc_type jacobi",
         name_, natural_row(layout, bad.index), shift, prefix_);
  }

  const char* name_;
  std::string prefix_;
  int levels_;
  ShiftPolicy shifts_;
  Real<T> sign_ = 1;
  int failures_ = 0;
  std::unique_ptr<Submatrix<T>> filled_;
  std::unique_ptr<Triangles<T>> factors_;  // L has ones on its diagonal
};

template <class T>
PreconditionerPointer<T> make_incomplete(const PreconditionerArguments<T>& arguments,
                                         const char* name, const char* default_shift) {
  return with_ordering<T>(arguments, "-pc_factor_mat_ordering_type",
                          [=](const Shape& shape, const Options& options) {
                            return std::make_unique<Ilu<T>>(shape, options, name, default_shift);
                          });
}

}  // namespace

template <class T>
PreconditionerPointer<T> make_ilu(const PreconditionerArguments<T>& arguments) {
  return make_incomplete(arguments, "ilu", "none");
}

template <class T>
PreconditionerPointer<T> make_icc(const PreconditionerArguments<T>& arguments) {
  return make_incomplete(arguments, "icc", "positive_definite");
}

#define KRAIT_INSTANTIATE(T)                                                     \
  template PreconditionerPointer<T> make_ilu(const PreconditionerArguments<T>&); \
  template PreconditionerPointer<T> make_icc(const PreconditionerArguments<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
