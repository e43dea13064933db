#include "eigen/block.hpp"

#include <algorithm>

#include "backend/dense_kernels.hpp"
#include "solver/prepared/panel_solve.hpp"
#include "vector/reductions.hpp"

namespace krait::detail {
namespace {

template <class T>
DenseBlock<const T> to_read(Block<T> block) {
  const Columns<T> columns = block.basis->columns({block.first, block.count});
  return {columns.first, columns.rows, columns.count, static_cast<Index>(columns.stride)};
}

template <class T>
DenseBlock<T> to_update(Block<T> block) {
  for (int j = 0; j < block.count; ++j) updating(block[j]);
  const DenseBlock<const T> entries = to_read(block);
  return {updating(block[0]), entries.rows, entries.columns, entries.across};
}

template <class T>
void run_product(Device& device, const char* name, const DenseProduct<T>& product, int vectors,
                 Index rows) {
  const Event event(device, name, Event::whole_scope);
  device.profiler().add(
      {.flops = flops_of<T>(2.0 * product.c.rows * product.c.columns * product.inner()),
       .bytes = vectors * bytes_of<T>(rows)});
  call_library(device, product);
}

}  // namespace

template <class T>
SmallMatrix gram_matrix(Block<T> left, Block<T> right) {
  SmallMatrix gram(left.count, right.count);
  if (gram.entries.empty()) return gram;
  Runtime& runtime = runtime_of(left.layout());
  const Index rows = left.layout().local_size();
  const std::vector<T> zeros(gram.entries.size());
  const Buffer<T> sums(*runtime.device, std::span(zeros));  // for a rank with no rows
  if (rows > 0) {
    run_product(*runtime.device, "BVDot",
                DenseProduct<T>{T{1}, to_read(left), to_read(right), T{},
                                DenseBlock<T>::of(sums.data(), left.count, right.count),
                                Transpose::conjugate},
                left.count + right.count, rows);
  }
  sum_over_ranks(runtime, sums.data(), sums.count());
  const std::vector<T> on_host = sums.to_host();
  gram.entries.assign(on_host.begin(), on_host.end());
  return gram;
}

template <class T>
void multiply(Block<T> from, const SmallMatrix& weights, Block<T> to, double keep) {
  const Index rows = from.layout().local_size();
  to.count = weights.width;
  if (rows == 0 || weights.entries.empty()) return;
  Device& device = device_of(from.layout());
  const std::vector<T> on_host = weights.entries_as<T>();
  const Buffer<T> on_device(device, std::span(on_host));
  run_product(device, "BVMult",
              DenseProduct<T>{T{1}, to_read(from),
                              DenseBlock<T>::of(on_device.data(), weights.height, weights.width),
                              static_cast<Real<T>>(keep), to_update(to)},
              from.count + to.count, rows);
}

template <class T>
std::vector<double> lengths_of(Block<T> block) {
  const Buffer<SumOfSquares<Real<T>>> squares(device_of(block.layout()), block.count);
  for (int j = 0; j < block.count; ++j) norm_on_device(block[j], squares.data() + j);
  std::vector<double> lengths;
  for (const auto& sum : squares.to_host()) lengths.push_back(sum.root());
  return lengths;
}

template <class T>
void BlockMap<T>::operator()(Block<T> from, Block<T> to) const {
  int done = 0;
  for (; on_panel && from.count - done >= (skips_unwanted_columns ? 2 : fewest_panel_columns);
       done += panel_width) {
    PerColumn<const T*> sources{};
    PerColumn<T*> targets{};
    const int count = std::min(panel_width, from.count - done);
    for (int j = 0; j < count; ++j) {
      sources[j] = reading(from[done + j]);
      targets[j] = writing(to[done + j]);
    }
    Panel<T> x(device_of(from.layout()), from.layout().local_size());
    Panel<T> y = x.another();
    x.gather(sources);
    x.wanted_columns = count;
    on_panel(x, y);
    y.scatter(targets);
  }
  for (; done < from.count; ++done) on_vector(from[done], to[done]);
}

KRAIT_INSTANTIATE_FUNCTION(gram_matrix)
KRAIT_INSTANTIATE_FUNCTION(multiply)
KRAIT_INSTANTIATE_FUNCTION(lengths_of)
#define KRAIT_INSTANTIATE(T) template struct BlockMap<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
