// cuSOLVER has no such reduction, so LAPACK does it on the host. The profile shows the copies.

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/lapack.hpp"
#include "dense/factors.hpp"

namespace krait {

template <class T>
struct detail::Reflectors {
  DenseMatrix<T> packed;  // H, and below it the reflectors that make Q
  std::vector<T> weights;
};

using namespace detail;

template <class T>
Hessenberg<T>::Hessenberg(DenseMatrix<T> a) {
  require_square(state_of(a).shape(), "the Hessenberg reduction");
  const int n = a.rows();
  Reflectors<T> reduced{unshared(std::move(a)), std::vector<T>(n)};
  if (n > 0) {
    Device& device = state_of(reduced.packed).device();
    const Event event(device, "MatHessenberg", Event::whole_scope);
    device.profiler().add({.flops = flops_of<T>(10.0 / 3 * n * n * n)});
    lapack::with_workspace<T>([&](T* work, int size, int& info) {
      lapack::gehrd<T>(n, 1, n, reduced.packed.update().data(), n, reduced.weights.data(), work,
                       size, info);
    });
  }
  state_ = std::make_shared<const Reflectors<T>>(std::move(reduced));
}

template <class T>
DenseMatrix<T> Hessenberg<T>::h() const {
  const DenseStore<T>& packed = state_of(state_of(*this).packed);
  DenseMatrix<T> h = work_matrix<T>(packed.shape());
  copy_block(packed.device(), packed.to_read(), state_of(h).to_write(), {.below = 1});
  return h;
}

template <class T>
DenseMatrix<T> Hessenberg<T>::q() const {
  const auto& [packed, weights] = state_of(*this);
  const int n = packed.rows();
  DenseMatrix<T> q = work_matrix<T>(packed.shape());
  if (n == 0) return q;
  const Event event(state_of(q).device(), "MatQRFormQ", Event::whole_scope);
  {
    const View<const T> reflectors = packed.read();
    const View<T> entries = q.write();
    std::ranges::copy(reflectors, entries.begin());
    const T* tau = weights.data();
    lapack::with_workspace<T>([&](T* work, int size, int& info) {
      lapack::orghr<T>(n, 1, n, entries.data(), n, tau, work, size, info);
    });
  }
  return q;
}

KRAIT_INSTANTIATE_CLASS(Hessenberg)

}  // namespace krait
