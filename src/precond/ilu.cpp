// Incomplete LU on the pattern of the local block and its diagonal, in natural order.

#include <cmath>
#include <limits>
#include <string>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "precond/factory.hpp"
#include "precond/triangular_factor.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Turns one row of A into its rows of L and U, once the rows above that it needs are done.
template <class T>
struct EliminateRow {
  SparseRows<T> matrix;
  Triangle lower;
  Triangle upper;
  T* l;
  T* u;
  T* inverse_pivots;  // 0 marks a zero pivot

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    const Index diagonal = find(matrix.columns, matrix.begins[row], matrix.ends[row], row);
    const T original = diagonal < 0 ? T{} : matrix.values[diagonal];
    T& pivot = inverse_pivots[row];
    if (team.member == 0) pivot = original;

    for (Index p = lower.begins[row]; p < lower.ends[row]; ++p) {
      const Index above = lower.columns[p];
      Team::meet();
      const T multiplier = l[p] * inverse_pivots[above];
      Team::meet();
      if (team.member == 0) l[p] = multiplier;
      if (multiplier == T{}) continue;
      for (Index q = upper.begins[above] + team.member; q < upper.ends[above]; q += team.size) {
        if (T* target = entry(row, upper.columns[q])) *target -= multiplier * u[q];
      }
    }
    Team::meet();
    if (team.member != 0) return;
    if (!std::isfinite(magnitude(pivot))) {
      pivot = std::numeric_limits<Real<T>>::quiet_NaN();  // which the solve then reports
    } else {
      pivot = magnitude(pivot) <= epsilon<T> * magnitude(original) ? T{} : T{1} / pivot;
    }
  }

  /// Null for fill outside the pattern, which is dropped.
  KRAIT_HOST_DEVICE T* entry(Index row, Index column) const {
    if (column == row) return inverse_pivots + row;
    const Triangle& part = column < row ? lower : upper;
    const Index p = find(part.columns, part.begins[row], part.ends[row], column);
    return p < 0 ? nullptr : (column < row ? l : u) + p;
  }
};

template <class T>
First find_zero(Device& device, const Buffer<T>& values) {
  const T* value = values.data();
  return find_first(device, values.count(), KRAIT_LAMBDA(Index i) { return value[i] == T{}; });
}

template <class T>
class Ilu final : public Preconditioner<T> {
 public:
  explicit Ilu(const Options& options) : prefix_(options.prefix()) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    const RowLayout& layout = matrix.shape().rows;
    runtime_of(layout).communicator->share_errors([&] {
      if (!factors_) lay_out_factors(layout, matrix.local_block());
      factor(layout, matrix.local_block());
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    const auto& [lower, upper, inverse_pivots, halfway] = *factors_;
    const double n = inverse_pivots.count();
    const Event event(device_of(x.layout()), "MatSolve", (2 * entries()) - n,
                      bytes_of<T>(entries() + (4 * n)) + bytes_of<Index>(entries() + n));
    lower.solve(nullptr, reading(x), halfway.data());
    upper.solve(inverse_pivots.data(), halfway.data(), writing(y));
  }

  std::string view() const override {
    return "type: ilu\n  0 levels of fill\n  matrix ordering: natural\n";
  }

 private:
  struct Factors {
    TriangularFactor<T> lower;  // with ones on its diagonal
    TriangularFactor<T> upper;
    Buffer<T> inverse_pivots;
    Buffer<T> halfway;
  };

  double entries() const {
    return static_cast<double>(factors_->lower.entries()) + factors_->upper.entries() +
           factors_->inverse_pivots.count();
  }

  void lay_out_factors(const RowLayout& layout, const SparseRows<T>& block) {
    Device& device = device_of(layout);
    const Event event(device, "MatILUFactorSym", Event::whole_scope);
    const int block_size = state_of(layout).block_size;
    factors_ = std::make_unique<Factors>(Factors{.lower = {device, block, true, block_size},
                                                 .upper = {device, block, false, block_size},
                                                 .inverse_pivots = Buffer<T>(device, block.rows),
                                                 .halfway = Buffer<T>(device, block.rows)});
  }

  void factor(const RowLayout& layout, const SparseRows<T>& block) {
    Device& device = device_of(layout);
    const Event event(device, "MatLUFactorNum", Event::whole_scope);
    auto& [lower, upper, inverse_pivots, halfway] = *factors_;
    lower.load(block);
    upper.load(block);
    sweep(device, lower.pattern(), lower.order(),
          EliminateRow<T>{.matrix = block,
                          .lower = lower.pattern(),
                          .upper = upper.pattern(),
                          .l = lower.values(),
                          .u = upper.values(),
                          .inverse_pivots = inverse_pivots.data()});
    if (const First zero = find_zero(device, inverse_pivots); zero.found()) {
      reject(
          "ILU met a zero pivot in row {}. Reorder the rows so that the diagonal has no zeros, "
          "or use -{}pc_type jacobi",
          natural_row(layout, zero.index), prefix_);
    }
  }

  std::string prefix_;
  std::unique_ptr<Factors> factors_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_ilu(const Options& options) {
  return std::make_unique<Ilu<T>>(options);
}

#define KRAIT_INSTANTIATE(T) template std::unique_ptr<Preconditioner<T>> make_ilu(const Options&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
