// Direct solves, through a dense factorisation. Each rank factors the whole matrix.

#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "dense/factors.hpp"
#include "matrix/stacked_rows.hpp"
#include "precond/factory.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

constexpr GlobalIndex most_rows = 46'159;
static_assert(most_rows * most_rows <= max_local_count);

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

template <class T>
void spread_out(Device& device, Share share, const SparseRows<T>& rows, ColumnNumbers columns,
                DenseBlock<T> dense) {
  set_to_zero(device, dense);
  for_each(device, share.all, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index k : range) {
      for (Index p = rows.begins[k]; p < rows.ends[k]; ++p) {
        dense(share.row(k), static_cast<Index>(columns[rows.columns[p]])) = rows.values[p];
      }
    }
  });
}

template <class T>
void join(Device& device, Share share, const T* own, const T* others, T* whole) {
  for_each(device, share.all, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index k : range)
      whole[share.row(k)] = k < share.own ? own[k] : others[k - share.own];
  });
}

/// y = some rows of a matrix, one after another, times the vector that `own` and `others` make up.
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

/// Cholesky reads one half, and would silently solve another system.
template <class T>
void require_hermitian(const DenseStore<T>& matrix, const std::string& prefix) {
  const DenseBlock<const T> a = matrix.to_read();
  const Index n = a.rows;
  const Real<T> slack = std::cbrt(epsilon<T>);
  const First other = find_first(matrix.device(), n * n, [=] KRAIT_HOST_DEVICE(Index p) {
    const Index i = p % n;
    const Index j = p / n;
    if (i < j || a(i, j) == conjugate(a(j, i))) return false;
    return rough_magnitude(a(i, j) - conjugate(a(j, i))) >
           slack * std::sqrt(rough_magnitude(a(i, i))) * std::sqrt(rough_magnitude(a(j, j)));
  });
  if (!other.found()) return;
  if (other.index % n == other.index / n) {
    reject(
        "cholesky needs a Hermitian matrix, but the diagonal is not real in row {}. Use -{}pc_type "
        "lu",
        other.index % n, prefix);
  }
  reject(
      "cholesky needs a {0} matrix, but entry ({1}, {2}) is not {3}entry ({2}, {1}). Use "
      "-{4}pc_type lu",
      is_complex<T> ? "Hermitian" : "symmetric", other.index % n, other.index / n,
      is_complex<T> ? "the conjugate of " : "", prefix);
}

template <class T>
class Direct final : public Preconditioner<T> {
 public:
  Direct(const Options& options, std::string type)
      : type_(std::move(type)),
        prefix_(options.prefix()),
        replaces_pivots_(type_ == "lu" &&
                         options.choice("-pc_factor_shift_type", "none",
                                        "What to do at a bad pivot",
                                        {"none", "nonzero", "inblocks"}) != "none"),
        inverts_(options.flag("-pc_factor_invert", false,
                              "Multiply by the inverse: one launch, but less accurate")) {}

  void set_up(const SparseMatrix<T>& matrix) override {
    const RowLayout& layout = matrix.shape().rows;
    if (layout.size() > most_rows) {
      reject("-{}pc_type {} is dense, and takes at most {} rows, but the matrix has {}", prefix_,
             type_, most_rows, layout.size());
    }
    if (!whole_) whole_ = std::make_unique<Whole>(matrix.pattern(), other_ranks_rows(layout));
    const SparseRows<T> rows = whole_->rows.with_values(reading(matrix.values()));
    factors_.reset();  // first, so that there are never two
    runtime_of(layout).communicator->share_errors([&] {
      if (layout.local_size() == 0) return;
      Device& device = device_of(layout);
      const Share share(layout);
      const Buffer<GlobalIndex> ghosts(device, whole_->rows.ghosts());
      DenseMatrix<T> dense = work_matrix<T>(whole_->b.layout());
      spread_out(device, share, rows, {share.first, share.own, ghosts.data()},
                 state_of(dense).to_write());
      factor(share, std::move(dense));
    });
  }

  void set_up_dense(const DenseStore<T>& matrix) override {
    factors_.reset();
    factor(Share(matrix.shape().rows), copy_of(matrix));
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    Device& device = device_of(x.layout());
    const Share share(x.layout());
    const T* own = reading(x);
    const T* others = whole_ ? whole_->halo.exchange(own) : nullptr;
    if (!factors_) {
      const auto entries = static_cast<double>(inverse_.size());
      const Event event(device, "MatSolve", flops_of<T>(2 * entries), bytes_of<T>(entries));
      multiply(device, share, inverse_.data(), own, others, writing(y));
    } else if (!whole_) {
      factors_->apply(x, y);
    } else {
      join(device, share, own, others, writing(whole_->b));
      factors_->apply(whole_->b, whole_->x);
      const Vector<T> part = work_vector(y.layout(), updating(whole_->x) + share.first);
      y = part;
    }
  }

  bool is_direct() const override { return true; }
  bool factors_densely() const override { return true; }
  bool only_queues() const override { return inverts_; }

  std::string view() const override {
    return fmt::format("type: {}\n  dense, on each rank{}\n", type_, inverts_ ? ", inverted" : "");
  }

 private:
  /// What it takes to have all of a sparse matrix, and of its vectors, on each rank.
  struct Whole {
    Whole(const Pattern& pattern, const std::vector<GlobalIndex>& others)
        : rows(pattern, others),
          halo(HaloPlan::for_ghosts(pattern.shape.rows, others)),
          b(work_vector<T>(layout_alone(pattern.shape.rows, Share(pattern.shape.rows).all, {}))),
          x(work_vector<T>(b.layout())) {}

    StackedRows<T> rows;
    Halo<T> halo;
    Vector<T> b;
    Vector<T> x;
  };

  Factorization<T> factorization_of(DenseMatrix<T> a) const {
    if (type_ == "lu")
      return replaces_pivots_ ? lu_with_static_pivots(std::move(a)) : Lu(std::move(a));
    if (type_ == "qr") return Qr(std::move(a));
    require_hermitian(state_of(a), prefix_);
    return Cholesky(std::move(a));
  }

  void factor(Share share, DenseMatrix<T> a) {
    try {
      Factorization<T> factors = factorization_of(std::move(a));
      state_of(factors).require_solvable();
      if (inverts_) {
        keep_own_rows(share, factors.inverse());
      } else {
        factors_ = std::move(factors);
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::zero_pivot) throw;
      fail(error.kind(), "{}. If it is meant to be so, use -{}pc_type lu{}", error.what(), prefix_,
           type_ == "cholesky" ? "" : fmt::format(" -{}pc_factor_shift_type nonzero", prefix_));
    }
  }

  void keep_own_rows(Share share, const DenseMatrix<T>& inverse) {
    Device& device = state_of(inverse).device();
    DenseBlock<const T> own = state_of(inverse).to_read().top(share.own);
    own.first += share.first;
    inverse_ = Buffer<T>(device, share.own * share.all);
    copy_block(device, own.transposed(), DenseBlock<T>::of(inverse_.data(), share.all, share.own));
  }

  std::string type_;
  std::string prefix_;
  bool replaces_pivots_;
  bool inverts_;
  std::unique_ptr<Whole> whole_;  // null for a dense matrix
  std::optional<Factorization<T>> factors_;
  Buffer<T> inverse_;  // in their place: this rank's rows of it
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_direct(const Options& options, const std::string& type) {
  return std::make_unique<Direct<T>>(options, type);
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Preconditioner<T>> make_direct(const Options&, const std::string&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
