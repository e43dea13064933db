#include "vector/panel.hpp"

#include "backend/panel_loops.hpp"

namespace krait::detail {
namespace {

template <class T>
struct GatherColumns {
  PerColumn<const T*> from;
  T padding;
  T* to;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    to[panel_entry(row, j)] = from[j] != nullptr ? from[j][row] : padding;
  }
};

template <class T>
struct ScatterColumns {
  const T* from;
  PerColumn<T*> to;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    if (to[j] != nullptr) to[j][row] = from[panel_entry(row, j)];
  }
};

/// y = D x F, for diagonal D and F
template <class T>
struct ScaleRowsAndColumns {
  const T* diagonal;
  const T* x;
  PerColumn<Real<T>> factors;
  T* y;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    y[i] = (diagonal != nullptr ? diagonal[row] * x[i] : x[i]) * factors[j];
  }
};

template <class T>
struct AddColumns {
  T a;
  const T* x;
  T* y;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    y[panel_entry(row, j)] += a * x[panel_entry(row, j)];
  }
};

template <class T>
struct DotColumns {
  const T* x;
  const T* y;

  KRAIT_HOST_DEVICE std::array<T, 1> operator()(Index row, int j) const {
    return {conjugate(x[panel_entry(row, j)]) * y[panel_entry(row, j)]};
  }
};

}  // namespace

template <class T>
void Panel<T>::gather(const PerColumn<const T*>& vectors, T padding) {
  const Event timed = event("VecCopy", 0, 2);
  for_each_in_panel(*device_, rows_, GatherColumns<T>{vectors, padding, data()});
}

template <class T>
void Panel<T>::scatter(const PerColumn<T*>& vectors) const {
  const Event timed = event("VecCopy", 0, 2);
  for_each_in_panel(*device_, rows_, ScatterColumns<T>{data(), vectors});
}

template <class T>
void Panel<T>::assign(const Panel& x, const T* diagonal, Real<T> scale) {
  const Event timed = event("VecPointwiseMult", 2, 2);
  PerColumn<Real<T>> factors{};
  factors.fill(scale);
  for_each_in_panel(*device_, rows_, ScaleRowsAndColumns<T>{diagonal, x.data(), factors, data()});
}

template <class T>
void Panel<T>::axpy(T a, const Panel& x) {
  const Event timed = event("VecAXPY", 2, 3);
  for_each_in_panel(*device_, rows_, AddColumns<T>{a, x.data(), data()});
}

template <class T>
void Panel<T>::scale(const PerColumn<Real<T>>& factors) {
  const Event timed = event("VecScale", 1, 2);
  for_each_in_panel(*device_, rows_, ScaleRowsAndColumns<T>{nullptr, data(), factors, data()});
}

template <class T>
PerColumn<T> Panel<T>::dot(const Panel& x) const {
  const Event timed = event("VecDot", 2, 2);
  const Buffer<PerColumn<T>> dots(*device_, 1);
  sum_columns(*device_, rows_, DotColumns<T>{x.data(), data()}, reinterpret_cast<T*>(dots.data()));
  return fetch(*device_, dots.data());
}

KRAIT_INSTANTIATE_CLASS(Panel)

}  // namespace krait::detail
