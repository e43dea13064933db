#include "vector/basis.hpp"

#include "backend/event.hpp"
#include "vector/reductions.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// An odd number of 256-byte lines: each vector is aligned, and they don't share cache sets.
template <class T>
std::size_t stride_for(std::size_t rows) {
  constexpr std::size_t line = 256 / sizeof(T);
  return (((rows + line - 1) / line) | 1U) * line;
}

}  // namespace

template <class T, class Stored>
Basis<T, Stored>::Basis(const RowLayout& layout, int size)
    : layout_(layout),
      stride_(stride_for<Stored>(layout.local_size())),
      storage_(device_of(layout), stride_ * size) {
  vectors_.reserve(size);
  for (int j = 0; j < size; ++j) {
    vectors_.push_back(work_vector(layout, storage_.data() + (j * stride_)));
  }
}

template <class T, class Stored>
Columns<Stored> Basis<T, Stored>::columns(Range range) const {
  // A callback may have written one of them on the host.
  for (int j = 0; j < range.count; ++j) reading(vectors_[range.first + j]);
  return {.first = storage_.data() + (range.first * stride_),
          .stride = stride_,
          .rows = layout_.local_size(),
          .count = range.count};
}

template <class T, class Stored>
void Basis<T, Stored>::dot(Range range, const Vector<T>& w, T* dots, Over over) const {
  Runtime& runtime = runtime_of(layout_);
  const Index n = layout_.local_size();
  const Event event(*runtime.device, "VecMDot", range.count * dot_flops<T>(n),
                    bytes_of<T>(n) + (range.count * bytes_of<Stored>(n)));
  run(*runtime.device,
      MultiDot<T, Stored>{.columns = columns(range), .x = reading(w), .dots = dots});
  if (over == Over::all_ranks) sum_over_ranks(runtime, dots, range.count);
}

template <class T, class Stored>
void Basis<T, Stored>::combine(Vector<T>& w, Range range, T sign, const T* weights,
                               Squares* squares, Over over) const {
  Runtime& runtime = runtime_of(layout_);
  const Index n = layout_.local_size();
  const Event event(*runtime.device, "VecMAXPY", flops_of<T>(2.0 * range.count * n),
                    bytes_of<T>(2.0 * n) + (range.count * bytes_of<Stored>(n)));
  run(*runtime.device, MultiAxpy<T, Stored>{.columns = columns(range),
                                            .weights = weights,
                                            .scale = sign,
                                            .y = updating(w),
                                            .squares = squares});
  if (squares == nullptr) return;
  runtime.device->profiler().add_fused("VecNorm", dot_flops<T>(n));
  if (over == Over::all_ranks) sum_over_ranks(runtime, squares);
}

template <class T, class Stored>
void Basis<T, Stored>::add_to(Vector<T>& w, Range range, const T* weights) const {
  combine(w, range, T{1}, weights, nullptr, Over::all_ranks);
}

template <class T, class Stored>
void Basis<T, Stored>::subtract_from(Vector<T>& w, Range range, const T* weights, Squares* squares,
                                     Over over) const {
  combine(w, range, T{-1}, weights, squares, over);
}

#define KRAIT_INSTANTIATE(T, Stored) template class Basis<T, Stored>;
KRAIT_FOR_EACH_BASIS(KRAIT_INSTANTIATE)

}  // namespace krait::detail
