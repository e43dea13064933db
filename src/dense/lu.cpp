#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "dense/factors.hpp"
#include "dense/pivots.hpp"

namespace krait {
namespace detail {
namespace {

/// For each pivot, the largest of the terms l(k, j) u(j, k) beside which it is `tiny`, or else 0.
/// No scaling of A's rows or columns changes that test. L is small, so it seldom need be read.
template <class T>
Buffer<Real<T>> find_swamping_terms(Device& device, DenseBlock<T> lu, Real<T> tiny) {
  Buffer<Real<T>> terms(device, lu.rows);
  Real<T>* found = terms.data();
  for_each_in_teams(device, lu.rows, 0.5 * lu.rows, [=] KRAIT_HOST_DEVICE(Index k, Team team) {
    const Real<T> least = rough_magnitude(lu(k, k)) / tiny;
    Real<T> largest = 0;
    for (Index j = team.member; j < k; j += team.size) {
      const Real<T> u = rough_magnitude(lu(j, k));
      if (u >= least) largest = std::max(largest, u * rough_magnitude(lu(k, j)));
    }
    largest = team.most(largest);
    if (team.member == 0) found[k] = largest >= least ? largest : 0;
  });
  return terms;
}

template <class T>
void require_pivots(Device& device, DenseBlock<T> lu) {
  const Buffer<Real<T>> parts = find_swamping_terms(device, lu, std::sqrt(epsilon<T>));
  Real<T>* left = parts.data();
  for_each(device, lu.rows, [=] KRAIT_HOST_DEVICE(IndexRange pivots) {
    for (const Index k : pivots) {
      const Real<T> pivot = rough_magnitude(lu(k, k));
      left[k] = pivot == 0 ? 0 : pivot / std::max(left[k], pivot);
    }
  });
  const auto lost = find_lost_pivot(parts.to_host(), [&](Index k) {
    std::vector<double> terms = carried_rows<T>(device, lu, Half::upper, false, k);
    const double pivot = terms.back();
    std::ranges::transform(terms, carried_rows<T>(device, lu, Half::lower, true, k), terms.begin(),
                           std::multiplies());
    return pivot / length_of(terms);
  });
  if (!lost) return;
  fail(Error::Kind::zero_pivot,
       "LU met a zero pivot in column {}, so the matrix is singular to this precision", *lost);
}

template <class T>
void replace_tiny_pivots(Device& device, DenseBlock<T> lu, Real<T> tiny) {
  // Multigrid's coarsest matrix has the rounding of all those above it.
  const Buffer<Real<T>> terms = find_swamping_terms(device, lu, tiny);
  const Real<T>* term = terms.data();
  for_each(device, lu.rows, [=] KRAIT_HOST_DEVICE(IndexRange pivots) {
    for (const Index k : pivots) {
      if (term[k] > 0) lu(k, k) = term[k];
      if (lu(k, k) == T{}) lu(k, k) = T{1};
    }
  });
}

template <class T>
class LuFactors final : public Factors<T> {
 public:
  LuFactors(const Shape& of_a, DenseMatrix<T> a, Real<T> tiny_pivot)
      : Factors<T>(of_a, std::move(a)), swaps_(this->device(), of_a.rows.size()) {
    Device& device = this->device();
    const DenseBlock<T> lu = this->packed().to_update();
    if (lu.is_empty()) return;
    const Event event(device, "MatLUFactorNum", Event::whole_scope);
    device.profiler().add({.flops = flops_of<T>(2.0 / 3 * lu.rows * lu.rows * lu.rows)});
    call_library(device, FactorLu<T>{lu, swaps_.data()});
    const BesideBlas quiet(device, lu.rows * lu.rows);
    tiny_pivot > 0 ? replace_tiny_pivots(device, lu, tiny_pivot) : require_pivots(device, lu);
  }

  void solve(DenseBlock<const T> b, DenseBlock<T> x) const override {
    solve_with(Transpose::none, b, x);
  }

  void solve_adjoint(DenseBlock<const T> b, DenseBlock<T> x) const override {
    solve_with(is_complex<T> ? Transpose::conjugate : Transpose::plain, b, x);
  }

  void solve_with(Transpose how, DenseBlock<const T> b, DenseBlock<T> x) const {
    copy_block(this->device(), b, x);
    call_library(this->device(), SolveLu<T>{this->packed().to_read(), swaps_.data(), how, x});
  }

  void invert(DenseBlock<T> x) const override {
    set_to_identity(this->device(), x);
    call_library(this->device(), InvertLu<T>{this->packed().to_read(), swaps_.data(), x});
  }

  std::vector<Index> permutation() const {
    std::vector<Index> rows(swaps_.size());
    std::iota(rows.begin(), rows.end(), 0);
    for (Index k = 0; const int other : swaps_.to_host()) std::swap(rows[k++], rows[other - 1]);
    return rows;
  }

 private:
  Buffer<int> swaps_;
};

/// With a `tiny_pivot` of 0, a lost pivot is an error.
template <class T>
std::shared_ptr<const Factors<T>> factor_lu(DenseMatrix<T> a, Real<T> tiny_pivot) {
  const Shape shape = state_of(a).shape();
  require_square(shape, "LU");
  return std::make_shared<LuFactors<T>>(shape, unshared(std::move(a)), tiny_pivot);
}

}  // namespace

template <class T>
Factorization<T> lu_with_static_pivots(DenseMatrix<T> a, double noise) {
  const auto tiny = static_cast<Real<T>>(std::max<double>(noise, 10'000 * epsilon<T>));
  return Internals::make<Factorization<T>>(factor_lu(std::move(a), tiny));
}

}  // namespace detail

using namespace detail;

template <class T>
Lu<T>::Lu(DenseMatrix<T> a) : Factorization<T>(factor_lu(std::move(a), Real<T>{})) {}

template <class T>
DenseMatrix<T> Lu<T>::l() const {
  return state_of(*this).part({.above = 0, .ones_on_diagonal = true});
}

template <class T>
DenseMatrix<T> Lu<T>::u() const {
  return state_of(*this).part({.below = 0});
}

template <class T>
std::vector<Index> Lu<T>::permutation() const {
  return factors_as<LuFactors<T>>(*this).permutation();
}

KRAIT_INSTANTIATE_CLASS(Lu)
KRAIT_INSTANTIATE_FUNCTION(detail::lu_with_static_pivots)

}  // namespace krait
