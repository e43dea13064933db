#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "core/errors.hpp"
#include "dense/factors.hpp"

namespace krait {
namespace detail {
namespace {

/// Returns the first pivot that is not positive, or is only rounding.
template <class T>
First factor_in_place(Device& device, DenseBlock<T> a) {
  const Buffer<T> diagonal(device, a.rows);
  const Buffer<int> info(device, 1);
  T* before = diagonal.data();
  int* failed = info.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index k : rows) before[k] = a(k, k);
  });
  call_library(device, FactorCholesky<T>{a, failed});
  const Real<T> tiny = tiny_part<T>(a.rows);
  return find_first(device, a.rows, [=] KRAIT_HOST_DEVICE(Index k) {
    return k + 1 == *failed || !(squared_magnitude(a(k, k)) > tiny * real_part(before[k]));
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
    const First bad = factor_in_place(device, l);
    if (!bad.found()) return;
    fail(Error::Kind::zero_pivot,
         "Cholesky met a pivot that is not positive in column {}, so the matrix is not positive "
         "definite to this precision",
         bad.index);
  }

  void solve(DenseBlock<const T> b, DenseBlock<T> x) const override {
    copy_block(this->device(), b, x);
    for (const Transpose how : {Transpose::none, Transpose::conjugate}) {
      call_library(this->device(), SolveTriangle<T>{this->packed().to_read(), Half::lower, how, x});
    }
  }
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

#define KRAIT_INSTANTIATE(T) template class Cholesky<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
