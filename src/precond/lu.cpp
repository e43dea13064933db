// A direct solve for small matrices: dense LU with partial pivoting, from LAPACK or CUDA's
// libraries.
//
// Each rank factors the whole matrix, and keeps its own rows of the inverse. Applying those is one
// launch, where triangular solves would be a chain of them.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "matrix/stacked_rows.hpp"
#include "precond/factory.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

constexpr GlobalIndex most_rows = 8192;

std::vector<GlobalIndex> other_ranks_rows(const RowLayout& layout) {
  std::vector<GlobalIndex> rows(layout.size() - layout.local_size());
  const auto later = rows.begin() + layout.first_row();
  std::iota(rows.begin(), later, 0);
  std::iota(later, rows.end(), layout.first_row() + layout.local_size());
  return rows;
}

/// This rank's rows among all.
struct Share {
  explicit Share(const RowLayout& layout)
      : first(static_cast<Index>(layout.first_row())),
        own(layout.local_size()),
        all(static_cast<Index>(layout.size())) {}

  /// The row that comes k-th, where this rank's come before all others.
  KRAIT_HOST_DEVICE Index row(Index k) const {
    if (k < own) return first + k;
    return k - own < first ? k - own : k;
  }

  Index first;
  Index own;
  Index all;
};

/// Stores A by rows, which is A' to the library, and the largest entry of each row.
template <class T>
void spread_out(Device& device, Share share, const SparseRows<T>& rows, ColumnNumbers columns,
                T* dense, Real<T>* largest) {
  for_each(device, share.all * share.all, [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) dense[p] = T{};
  });
  for_each(device, share.all, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index k : range) {
      const Index row = share.row(k);
      largest[row] = 0;
      for (Index p = rows.begins[k]; p < rows.ends[k]; ++p) {
        dense[(row * share.all) + columns[rows.columns[p]]] = rows.values[p];
        largest[row] = std::max(largest[row], magnitude(rows.values[p]));
      }
    }
  });
}

/// Or one that is only rounding.
template <class T>
First find_zero_pivot(Device& device, const DenseLu<T>& lu, const Real<T>* largest) {
  const Real<T> tiny = static_cast<Real<T>>(std::min(lu.order, 100)) * epsilon<T>;
  return find_first(device, lu.order, [=] KRAIT_HOST_DEVICE(Index k) {
    return magnitude(lu.pivot(k)) <= tiny * largest[k];
  });
}

/// A pivot that is only rounding gets its row's size. That pins an unknown of a singular matrix,
/// and the solve is still exact for a right-hand side in its range.
template <class T>
void replace_tiny_pivots(Device& device, const DenseLu<T>& lu, const Real<T>* largest) {
  const Real<T> tiny = 10'000 * epsilon<T>;  // a coarse matrix has the rounding of all above it
  for_each(device, lu.order, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index k : rows) {
      if (magnitude(lu.pivot(k)) <= tiny * largest[k])
        lu.pivot(k) = largest[k] > 0 ? largest[k] : 1;
    }
  });
}

template <class T>
void copy_identity(Device& device, Share share, T* rows) {
  for_each(device, share.own * share.all, [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) rows[p] = p % share.all == share.row(p / share.all) ? T{1} : T{};
  });
}

template <class T>
void multiply(Device& device, Share share, const T* rows, const T* own, const T* others, T* y) {
  for_each_in_teams(device, share.own, share.all, [=] KRAIT_HOST_DEVICE(Index i, Team team) {
    const T* row = rows + (i * share.all);
    T sum{};
    for (Index k = team.member; k < share.all; k += team.size) {
      sum += row[share.row(k)] * (k < share.own ? own[k] : others[k - share.own]);
    }
    sum = team.sum(sum);
    if (team.member == 0) y[i] = sum;
  });
}

template <class T>
class Lu final : public Preconditioner<T> {
 public:
  explicit Lu(const Options& options)
      : prefix_(options.prefix()),
        shifts_(options.choice("-pc_factor_shift_type", "none", "What to do at a bad pivot",
                               {"none", "nonzero", "inblocks"}) != "none") {}

  void set_up(const SparseMatrix<T>& matrix) override {
    const RowLayout& layout = matrix.shape().rows;
    if (layout.size() > most_rows) {
      reject("-{}pc_type lu is dense, and takes at most {} rows, but the matrix has {}", prefix_,
             most_rows, layout.size());
    }
    if (!whole_) whole_ = std::make_unique<Whole>(matrix.pattern(), other_ranks_rows(layout));
    const SparseRows<T> rows = whole_->rows.with_values(reading(matrix.values()));
    runtime_of(layout).communicator->share_errors([&] {
      if (layout.local_size() > 0) invert(layout, rows);
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    Device& device = device_of(x.layout());
    const auto entries = static_cast<double>(whole_->inverse.size());
    const Event event(device, "MatSolve", 2 * entries, bytes_of<T>(entries));
    const T* own = reading(x);
    multiply(device, Share(x.layout()), whole_->inverse.data(), own, whole_->vector.exchange(own),
             writing(y));
  }

  bool factors_densely() const override { return true; }
  std::string view() const override { return "type: lu\n  dense, on each rank\n"; }

 private:
  struct Whole {
    Whole(const Pattern& pattern, const std::vector<GlobalIndex>& others)
        : rows(pattern, others),
          vector(HaloPlan::for_ghosts(pattern.shape.rows, others)),
          inverse(device_of(pattern.shape.rows), pattern.rows() * pattern.shape.rows.size()) {}

    StackedRows<T> rows;
    Halo<T> vector;
    Buffer<T> inverse;
  };

  void invert(const RowLayout& layout, const SparseRows<T>& rows) {
    Device& device = device_of(layout);
    const Share share(layout);
    const Event event(device, "MatLUFactorNum", Event::whole_scope);
    device.profiler().add({.flops = 2.0 * share.all * share.all * ((share.all / 3.0) + share.own)});
    const Buffer<GlobalIndex> ghosts(device, whole_->rows.ghosts());
    const Buffer<T> factors(device, layout.size() * layout.size());
    const Buffer<int> pivots(device, share.all);
    const Buffer<Real<T>> largest(device, share.all);
    spread_out(device, share, rows, {share.first, share.own, ghosts.data()}, factors.data(),
               largest.data());

    const DenseLu<T> lu{.order = share.all, .matrix = factors.data(), .pivots = pivots.data()};
    run(device, lu);
    if (shifts_) {
      replace_tiny_pivots(device, lu, largest.data());
    } else if (const First zero = find_zero_pivot(device, lu, largest.data()); zero.found()) {
      fail(Error::Kind::zero_pivot,
           "LU met a zero pivot in row {}, so the matrix is singular to this precision. If it is "
           "meant to be, use -{}pc_factor_shift_type nonzero",
           zero.index, prefix_);
    }
    copy_identity(device, share, whole_->inverse.data());
    run(device, DenseInverse<T>{.factors = lu,
                                .first = share.first,
                                .count = share.own,
                                .columns = whole_->inverse.data()});
  }

  std::string prefix_;
  bool shifts_;
  std::unique_ptr<Whole> whole_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_lu(const Options& options) {
  return std::make_unique<Lu<T>>(options);
}

#define KRAIT_INSTANTIATE(T) template std::unique_ptr<Preconditioner<T>> make_lu(const Options&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
