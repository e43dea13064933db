#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "core/errors.hpp"
#include "dense/factors.hpp"
#include "dense/pivots.hpp"

namespace krait {
namespace detail {
namespace {

/// Returns the first pivot that is not positive, or is only rounding.
template <class T>
std::optional<Index> factor_in_place(Device& device, DenseBlock<T> a) {
  const Buffer<Real<T>> parts(device, a.rows);
  const Buffer<int> info(device, 1);
  Real<T>* left = parts.data();  // of the diagonal
  int* failed = info.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index k : rows) left[k] = real_part(a(k, k));
  });
  call_library(device, FactorCholesky<T>{a, failed});
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index k : rows) {
      const Real<T> part = squared_magnitude(a(k, k)) / left[k];
      left[k] = k + 1 != *failed && part > 0 ? part : 0;
    }
  });
  return find_lost_pivot(parts.to_host(), [&](Index k) {
    const std::vector<double> rows = carried_rows<T>(device, a, Half::lower, false, k);
    return squared_magnitude(rows.back() / length_of(rows));
  });
}

template <class T>
class CholeskyFactors final : public Factors<T> {
 public:
  CholeskyFactors(const Shape& of_a, DenseMatrix<T> a) : Factors<T>(of_a, std::move(a)) {
    Device& device = this->device();
    const DenseBlock<T> l = this->packed().to_update();
    if (l.is_empty()) return;
    const Event event(device, "MatCholFctrNum", Event::whole_scope);
    device.profiler().add({.flops = flops_of<T>(1.0 / 3 * l.rows * l.rows * l.rows)});
    const std::optional<Index> bad = factor_in_place(device, l);
    if (!bad) return;
    fail(Error::Kind::zero_pivot,
         "Cholesky met a pivot that is not positive in column {}, so the matrix is not positive "
         "definite to this precision",
         *bad);
  }

  void solve(DenseBlock<const T> b, DenseBlock<T> x) const override {
    copy_block(this->device(), b, x);
    for (const Transpose how : {Transpose::none, Transpose::conjugate}) {
      call_library(this->device(), SolveTriangle<T>{this->packed().to_read(), Half::lower, how, x});
    }
  }

  void solve_adjoint(DenseBlock<const T> b, DenseBlock<T> x) const override { solve(b, x); }
};

template <class T>
std::shared_ptr<const Factors<T>> factor_cholesky(DenseMatrix<T> a) {
  const Shape shape = state_of(a).shape();
  require_square(shape, "Cholesky");
  return std::make_shared<CholeskyFactors<T>>(shape, unshared(std::move(a)));
}

}  // namespace
}  // namespace detail

template <class T>
Cholesky<T>::Cholesky(DenseMatrix<T> a) : Factorization<T>(detail::factor_cholesky(std::move(a))) {}

template <class T>
DenseMatrix<T> Cholesky<T>::l() const {
  return detail::state_of(*this).part({.above = 0});
}

KRAIT_INSTANTIATE_CLASS(Cholesky)

}  // namespace krait
