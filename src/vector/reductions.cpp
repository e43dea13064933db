#include "vector/reductions.hpp"

#include <vector>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "backend/kernels.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

template <class R>
constexpr auto precision_of =
    std::is_same_v<R, float> ? Communicator::Precision::single : Communicator::Precision::full;

template <class R>
std::vector<R> download(Device& device, std::span<R> values) {
  std::vector<R> on_host(values.size());
  device.copy(Memory::host, on_host.data(), values.data(), values.size_bytes());
  return on_host;
}

template <class R>
void upload_sums(Device& device, const std::vector<R>& sums, std::span<R> values) {
  device.copy(Memory::device, values.data(), sums.data(), values.size_bytes());
  device.profiler().add({.reductions = 1});
  if (device.profiler().enabled()) device.mark_time();  // so that the event includes the wait
}

/// A Link also sums past the end of a solve, when `values` holds earlier sums that may still be
/// needed. So it writes elsewhere, and a kernel that can be skipped copies its results.
template <class R>
void take_sums(Device& device, const Buffer<R>& sums, std::span<R> values) {
  const R* from = sums.data();
  R* to = values.data();
  for_each(device, sums.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) to[i] = from[i];
  });
  device.profiler().add({.reductions = 1});
}

}  // namespace

template <class R>
void sum_reals_over_ranks(Runtime& runtime, std::span<R> values) {
  if (runtime.communicator->size() == 1) return;
  if (runtime.link) {
    const Buffer<R> sums(*runtime.device, values.size());
    runtime.communicator->check_others();
    runtime.link->sum(std::as_bytes(values), sums.data(), precision_of<R>);
    take_sums(*runtime.device, sums, values);
    return;
  }
  std::vector<R> on_host = download(*runtime.device, values);
  runtime.communicator->sum(std::as_writable_bytes(std::span(on_host)), precision_of<R>);
  upload_sums(*runtime.device, on_host, values);
}

template <class R>
void OverlappedSum<R>::start(Runtime& runtime, std::span<R> values) {
  if (runtime.communicator->size() == 1) return;
  values_ = values;
  // While another rank's failure may end the solve, nothing may be left writing to these arrays.
  Communicator& ranks = *runtime.communicator;
  const bool overlaps = !ranks.is_checked();
  if (runtime.link) {
    on_device_ = Buffer<R>(*runtime.device, values.size());
    ranks.check_others();
    runtime.link->start_sum(std::as_bytes(values), on_device_.data(), precision_of<R>);
    if (!overlaps) runtime.link->finish();
    return;
  }
  const Event event(*runtime.device, "VecReduceBegin", Event::whole_scope);
  on_host_ = download(*runtime.device, values);
  const auto bytes = std::as_writable_bytes(std::span(on_host_));
  overlaps ? ranks.start_sum(bytes, precision_of<R>) : ranks.sum(bytes, precision_of<R>);
}

template <class R>
void OverlappedSum<R>::finish(Runtime& runtime) {
  if (runtime.communicator->size() == 1) return;
  if (runtime.link) {
    const Event event(*runtime.device, "VecReduceEnd");
    runtime.link->finish();
    take_sums(*runtime.device, on_device_, values_);
    return;
  }
  const Event event(*runtime.device, "VecReduceEnd", Event::whole_scope);
  runtime.communicator->finish_sum();
  upload_sums(*runtime.device, on_host_, values_);
}

template <class T>
void dot_on_device(const Vector<T>& x, const Vector<T>& y, T* dot) {
  require_layout(y.layout(), x.layout(), "the other vector of a dot product");
  Runtime& runtime = runtime_of(x.layout());
  const Index n = x.layout().local_size();
  const Event event(*runtime.device, "VecDot", dot_flops<T>(n), bytes_of<T>(2.0 * n));
  run(*runtime.device,
      MultiDot<T>{.columns = {.first = reading(y), .stride = 0, .rows = n, .count = 1},
                  .x = reading(x),
                  .dots = dot});
  sum_over_ranks(runtime, dot, 1);
}

template <class T>
void norm_on_device(const Vector<T>& x, SumOfSquares<Real<T>>* squares) {
  Runtime& runtime = runtime_of(x.layout());
  const Index n = x.layout().local_size();
  const Event event(*runtime.device, "VecNorm", dot_flops<T>(n), bytes_of<T>(n));
  run(*runtime.device,
      MultiAxpy<T>{.columns = {.first = nullptr, .stride = 0, .rows = n, .count = 0},
                   .weights = nullptr,
                   .scale = T{},
                   .y = const_cast<T*>(reading(x)),  // only read, with no columns
                   .squares = squares});
  sum_over_ranks(runtime, squares);
}

template class OverlappedSum<double>;
template class OverlappedSum<float>;
template void sum_reals_over_ranks(Runtime&, std::span<double>);
template void sum_reals_over_ranks(Runtime&, std::span<float>);

KRAIT_INSTANTIATE_FUNCTION(dot_on_device)
KRAIT_INSTANTIATE_FUNCTION(norm_on_device)

}  // namespace krait::detail
