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
#include "matrix/subdomain.hpp"
#include "precond/types.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

constexpr GlobalIndex most_dense_rows = 46'159;
static_assert(most_dense_rows * most_dense_rows <= max_local_count);

std::vector<GlobalIndex> other_ranks_rows(const RowLayout& layout) {
  std::vector<GlobalIndex> rows(layout.size() - layout.local_size());
  const auto later = rows.begin() + layout.first_row();
  std::iota(rows.begin(), later, 0);
  std::iota(later, rows.end(), layout.first_row() + layout.local_size());
  return rows;
}

/// y = `count` rows of a dense matrix, stored one after another, times x.
template <class T>
void multiply_rows(const T* rows, Index count, const Vector<T>& input, T* y) {
  const Index n = input.layout().local_size();
  const T* x = reading(input);
  for_each_in_teams(device_of(input.layout()), count, n, [=] KRAIT_HOST_DEVICE(Index i, Team team) {
    const T* row = rows + (i * n);
    T sum{};
    for (Index k = team.member; k < n; k += team.size) sum += row[k] * x[k];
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

/// Negates a matrix whose diagonal is all negative, and says whether it did.
template <class T>
bool negate_if_negative(DenseStore<T>& matrix) {
  const DenseBlock<T> a = matrix.to_update();
  const First other = find_first(
      matrix.device(), a.rows, [=] KRAIT_HOST_DEVICE(Index i) { return real_part(a(i, i)) >= 0; });
  if (other.found()) return false;
  for_each(matrix.device(), a.rows * a.rows, [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) a.first[p] = -a.first[p];
  });
  return true;
}

template <class T>
class Direct final : public Preconditioner<T> {
 public:
  Direct(const Shape& shape, const Options& options, std::string type)
      : Preconditioner<T>(shape),
        type_(std::move(type)),
        prefix_(options.prefix()),
        replaces_pivots_(type_ == "lu" &&
                         options.choice("-pc_factor_shift_type", "none",
                                        "What to do at a bad pivot",
                                        {"none", "nonzero", "inblocks"}) != "none"),
        inverts_(options.flag("-pc_factor_invert", false,
                              "Multiply by the inverse: one launch, but less accurate")) {}

  void set_up(const Matrix<T>& given) override {
    const RowLayout& layout = given.shape().rows;
    if (layout.size() > most_dense_rows) {
      reject("-{}pc_type {} is dense, and takes at most {} rows, but the matrix has {}", prefix_,
             type_, most_dense_rows, layout.size());
    }
    const MatrixBase<T>& matrix = on_each_rank(base_of(given));
    factors_.reset();  // first, so that there are never two
    runtime_of(layout).communicator->share_errors([&] {
      if (layout.local_size() > 0) factor(copy_of(matrix));
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    if (gathered_) gathered_->subdomain.gather(x, gathered_->b);
    const Vector<T>& b = gathered_ ? gathered_->b : x;
    if (!factors_) {
      const auto entries = static_cast<double>(inverse_.size());
      const Event event(device_of(y.layout()), "MatSolve", flops_of<T>(2 * entries),
                        bytes_of<T>(entries));
      multiply_rows(inverse_.data(), y.layout().local_size(), b, writing(y));
    } else if (gathered_) {
      factors_->apply(b, gathered_->x);
      gathered_->subdomain.keep_own(gathered_->x, y);
    } else {
      factors_->apply(b, y);
    }
    if (is_negated_) y.scale(T{-1});
  }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = inverts_, .is_direct = true, .uses_dense_library = true};
  }

  std::string description() const override {
    return fmt::format("dense, on each rank{}\n", inverts_ ? ", inverted" : "");
  }

 private:
  const MatrixBase<T>& on_each_rank(const MatrixBase<T>& matrix) {
    const RowLayout& layout = matrix.shape().rows;
    if (runtime_of(layout).communicator->size() == 1) {
      return matrix;  // NOLINT(bugprone-return-const-ref-from-parameter)
    }
    const Pattern& pattern = matrix.as_sparse().pattern();
    if (!gathered_) {
      gathered_ = std::make_unique<SubdomainSystem<T>>(
          pattern, fetch_rows(pattern, other_ranks_rows(layout)));
    }
    gathered_->subdomain.load(matrix.as_sparse());
    return gathered_->subdomain.matrix();
  }

  Factorization<T> factorization_of(DenseMatrix<T> a) const {
    if (type_ == "lu")
      return replaces_pivots_ ? lu_with_static_pivots(std::move(a)) : Lu(std::move(a));
    if (type_ == "qr") return Qr(std::move(a));
    require_hermitian(state_of(a), prefix_);
    return Cholesky(std::move(a));
  }

  void factor(DenseMatrix<T> a) {
    is_negated_ = type_ == "cholesky" && negate_if_negative(state_of(a));
    try {
      Factorization<T> factors = factorization_of(std::move(a));
      state_of(factors).require_solvable();
      if (inverts_) {
        keep_own_rows(factors.inverse());
      } else {
        factors_ = std::move(factors);
      }
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::zero_pivot) throw;
      fail(error.kind(), "{}. If it is meant to be so, use -{}pc_type lu{}", error.what(), prefix_,
           type_ == "cholesky" ? "" : fmt::format(" -{}pc_factor_shift_type nonzero", prefix_));
    }
  }

  void keep_own_rows(const DenseMatrix<T>& inverse) {
    const RowLayout& layout = this->shape().rows;
    Device& device = device_of(layout);
    DenseBlock<const T> own = state_of(inverse).to_read().top(layout.local_size());
    own.first += layout.first_row();
    inverse_ = Buffer<T>(device, own.rows * own.columns);
    copy_block(device, own.transposed(), DenseBlock<T>::of(inverse_.data(), own.columns, own.rows));
  }

  std::string type_;
  std::string prefix_;
  bool replaces_pivots_;
  bool inverts_;
  bool is_negated_ = false;                       // whether the factors are those of -A
  std::unique_ptr<SubdomainSystem<T>> gathered_;  // all rows; null on one rank
  std::optional<Factorization<T>> factors_;
  Buffer<T> inverse_;  // in their place: this rank's rows of it
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_lu(const PreconditionerArguments<T>& arguments) {
  return std::make_unique<Direct<T>>(arguments.shape, arguments.options, "lu");
}

template <class T>
PreconditionerPointer<T> make_cholesky(const PreconditionerArguments<T>& arguments) {
  return std::make_unique<Direct<T>>(arguments.shape, arguments.options, "cholesky");
}

template <class T>
PreconditionerPointer<T> make_qr(const PreconditionerArguments<T>& arguments) {
  return std::make_unique<Direct<T>>(arguments.shape, arguments.options, "qr");
}

#define KRAIT_INSTANTIATE(T)                                                          \
  template PreconditionerPointer<T> make_lu(const PreconditionerArguments<T>&);       \
  template PreconditionerPointer<T> make_cholesky(const PreconditionerArguments<T>&); \
  template PreconditionerPointer<T> make_qr(const PreconditionerArguments<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
