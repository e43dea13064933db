#pragma once

// Fused loops over the rows of vectors, each with its row in the profile.

#include <initializer_list>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "core/scalar.hpp"
#include "vector/layout.hpp"
#include "vector/reductions.hpp"

namespace krait::detail {

/// A loop's work for each row.
struct Cost {
  const char* event;
  double flops;
  double vectors;                                 // read or written
  std::initializer_list<const char*> fused = {};  // the other events in the same loop, 2 flops each
};

template <class T>
class PassEvent {
 public:
  PassEvent(const RowLayout& layout, const Cost& cost)
      : event_(device_of(layout), cost.event, flops_of<T>(cost.flops * layout.local_size()),
               bytes_of<T>(cost.vectors * layout.local_size())) {
    for (const char* name : cost.fused) {
      device_of(layout).profiler().add_fused(name, flops_of<T>(2.0 * layout.local_size()));
    }
  }

 private:
  Event event_;
};

/// Runs `body` over the rows of a vector like `rows`.
template <class T, class Body>
void pass(const Vector<T>& rows, const Cost& cost, const Body& body) {
  const PassEvent<T> event(rows.layout(), cost);
  for_each(device_of(rows.layout()), rows.layout().local_size(), body);
}

/// The sums that one pass can take.
template <class T>
struct Sums {
  T dot{};
  T other_dot{};
  SumOfSquares<Real<T>> squares{};

  /// Adds one row's terms of (x, y) and of |w| squared.
  template <bool Conjugates>
  KRAIT_HOST_DEVICE void add_row(T x, T y, T w) {
    dot += x * (Conjugates ? conjugate(y) : y);
    squares.add(w);
  }

  KRAIT_HOST_DEVICE Sums operator+(const Sums& other) const {
    return {dot + other.dot, other_dot + other.other_dot, squares + other.squares};
  }
};

/// Stores a Sum in one of `count` places, and zeros in the others.
template <class Sum>
struct StoreAmongZeros {
  Sum* places;
  int count;
  int own;

  KRAIT_HOST_DEVICE void operator()(const Sum& sum) const {
    for (int k = 0; k < count; ++k) places[k] = k == own ? sum : Sum{};
  }
};

template <class Sum, class Then>
struct CallWithTotal {
  const Sum* parts;
  int count;
  Then then;

  KRAIT_HOST_DEVICE void operator()() const {
    Sum total = parts[0];
    for (int k = 1; k < count; ++k) total = total + parts[k];
    then(total);
  }
};

/// reduce_then() over all ranks, for a Sum that consists of reals of type R. On one GPU, `then`
/// runs in the same kernel. The ranks' sums are added real by real. That would spoil a maximum, so
/// with `needs_maxima` each rank has a place of its own in the message.
template <class Sum, class R, class Body, class Then>
void reduce_over_ranks_then(Runtime& runtime, Index count, const Body& body, const Then& then,
                            bool needs_maxima = false) {
  Device& device = *runtime.device;
  const Communicator& ranks = *runtime.communicator;
  if (ranks.size() == 1) {
    reduce_then<Sum>(device, count, body, then);
    return;
  }
  const int places = needs_maxima ? ranks.size() : 1;
  const Buffer<Sum> parts(device, places);
  reduce_then<Sum>(device, count, body,
                   StoreAmongZeros<Sum>{parts.data(), places, needs_maxima ? ranks.rank() : 0});
  sum_reals_over_ranks(runtime, std::span(reinterpret_cast<R*>(parts.data()),
                                          parts.size() * sizeof(Sum) / sizeof(R)));
  once(device, CallWithTotal<Sum, Then>{parts.data(), places, then});
}

/// As pass(), for a `body` that returns its rows' Sums. One thread of the device then calls `then`
/// with the total over all ranks.
template <class T, class Body, class Then>
void summing_pass(const Vector<T>& rows, const Cost& cost, const Body& body, const Then& then) {
  const PassEvent<T> event(rows.layout(), cost);
  reduce_over_ranks_then<Sums<T>, Real<T>>(runtime_of(rows.layout()), rows.layout().local_size(),
                                           body, then);
}

template <class T, bool Conjugates = true>
struct DotBody {
  const T* x;
  const T* y;

  KRAIT_HOST_DEVICE Sums<T> operator()(IndexRange rows) const {
    Sums<T> sums;
    for (const Index i : rows) sums.dot += x[i] * (Conjugates ? conjugate(y[i]) : y[i]);
    return sums;
  }
};

/// A summing pass whose `dot` is (x, y).
template <class T, class Then>
void dot_then(const Vector<T>& x, const Vector<T>& y, const Then& then) {
  summing_pass(x, {"VecDot", 2, 2}, DotBody<T>{reading(x), reading(y)}, then);
}

/// dot_then() without conjugates.
template <class T, class Then>
void tdot_then(const Vector<T>& x, const Vector<T>& y, const Then& then) {
  summing_pass(x, {"VecTDot", 2, 2}, DotBody<T, false>{reading(x), reading(y)}, then);
}

template <class T, bool Conjugates>
struct DotAndNormBody {
  const T* x;
  const T* y;
  const T* w;

  KRAIT_HOST_DEVICE Sums<T> operator()(IndexRange rows) const {
    Sums<T> sums;
    for (const Index i : rows) sums.template add_row<Conjugates>(x[i], y[i], w[i]);
    return sums;
  }
};

/// A summing pass whose `dot` is (x, y), and whose `squares` are w's.
template <bool Conjugates = true, class T, class Then>
void dot_and_norm_then(const Vector<T>& x, const Vector<T>& y, const Vector<T>& w, const Then& then,
                       const Cost& cost = {"VecDot", 2, 2, {"VecNorm"}}) {
  summing_pass(x, cost, DotAndNormBody<T, Conjugates>{reading(x), reading(y), reading(w)}, then);
}

template <class T>
struct NormBody {
  const T* x;

  KRAIT_HOST_DEVICE Sums<T> operator()(IndexRange rows) const {
    Sums<T> sums;
    for (const Index i : rows) sums.squares.add(x[i]);
    return sums;
  }
};

/// A summing pass whose `squares` are x's.
template <class T, class Then>
void norm_then(const Vector<T>& x, const Then& then) {
  summing_pass(x, {"VecNorm", 2, 1}, NormBody<T>{reading(x)}, then);
}

}  // namespace krait::detail
