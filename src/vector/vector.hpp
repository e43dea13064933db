#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <krait/vector.hpp>

#include "backend/mirror.hpp"
#include "core/scalar.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

template <class T>
struct VectorState {
  explicit VectorState(const RowLayout& rows, Borrowed borrowed)
      : layout(rows),
        entries(device_of(rows), rows.local_size(),
                {.to_device = "VecCUDACopyTo", .to_host = "VecCUDACopyFrom"}, borrowed) {}

  RowLayout layout;  // first, since it keeps the device alive
  Mirrored<T> entries;
  bool is_scratch = false;  // whether no one keeps the address of its entries
};

/// A vector with no values yet, which takes memory when it is first written.
/// Or, with `borrowed`, one over device memory that stays its owner's.
template <class T>
Vector<T> work_vector(const RowLayout& layout, T* borrowed = nullptr) {
  return Internals::make<Vector<T>>(std::make_unique<VectorState<T>>(layout, Borrowed{borrowed}));
}

/// A work vector whose entries may move at any time.
template <class T>
Vector<T> scratch_vector(const RowLayout& layout) {
  Vector<T> vector = work_vector<T>(layout);
  state_of(vector).is_scratch = true;
  return vector;
}

/// Gives `to` the values of `from`, which is left with any.
template <class T>
void hand_over(Vector<T>& from, Vector<T>& to) {
  if (&from != &to && state_of(from).is_scratch && state_of(to).is_scratch) {
    std::swap(from, to);
  } else {
    to = from;
  }
}

template <class T>
bool overlap(const Vector<T>& x, const Vector<T>& y) {
  return &x == &y || state_of(x).entries.overlaps(state_of(y).entries);
}

/// Throws unless x and y are different vectors that suit an operator of this shape.
template <class T>
void require_operands(const Shape& shape, const Vector<T>& x, const Vector<T>& y);

/// Copies with a layout that has the same rows on another back end. They pass through the host.
template <class T>
std::vector<Vector<T>> copies_with(const RowLayout& layout, std::span<const Vector<T>> vectors) {
  std::vector<Vector<T>> copies;
  for (const Vector<T>& vector : vectors) {
    const View<const T> entries = vector.read();
    std::ranges::copy(entries, copies.emplace_back(work_vector<T>(layout)).write().data());
  }
  return copies;
}

/// w = a x + y
template <class T>
void waxpy(Vector<T>& w, T a, const Vector<T>& x, const Vector<T>& y);

/// Divides a vector by a norm on the device, unless that is zero.
template <class T>
void divide_by_norm(Vector<T>& vector, const SumOfSquares<Real<T>>* norm);

/// Gives a vector length 1, unless it is zero. Its length passes through `room`, on the device.
template <class T>
void normalize(Vector<T>& vector, SumOfSquares<Real<T>>* room);

/// Each entry is a hash of its global row and of `seed`, in (-1/2, 1/2).
template <class T>
void fill_with_noise(Vector<T>& vector, int seed = 0);

/// For arrays on the device, which may be the same one.
template <class T>
void copy_conjugates(Device& device, Index count, const T* from, T* to);

template <class T>
void take_conjugates(Vector<T>& vector) {
  if constexpr (is_complex<T>) {
    T* entries = updating(vector);
    copy_conjugates(device_of(vector.layout()), vector.layout().local_size(), entries, entries);
  }
}

/// A vector over another's entries, to hand to a program's own code. That may assign a whole new
/// vector to it, which would take the real one out of its basis.
template <class T>
class StandIn {
 public:
  /// `entries` are the real one's, on the device.
  StandIn(Vector<T>& real, T* entries)
      : real_(&real), entries_(entries), vector_(work_vector(real.layout(), entries)) {}

  Vector<T>& vector() { return vector_; }

  void write_back() {
    require_layout(vector_.layout(), real_->layout(), "the result of the program's operator");
    if (reading(vector_) != entries_) *real_ = vector_;
  }

 private:
  Vector<T>* real_;
  T* entries_;
  Vector<T> vector_;
};

}  // namespace krait::detail
