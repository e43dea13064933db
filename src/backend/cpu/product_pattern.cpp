#include "backend/product_pattern.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace krait::detail {
namespace {

/// For distinct values. In a short list it counts each one's place, where a sort would mispredict.
KRAIT_SIMD_CLONES void sort_into(std::span<Index> found, Index* sorted) {
  constexpr std::size_t short_list = 128;
  if (found.size() > short_list) {
    std::ranges::sort(found);
    std::ranges::copy(found, sorted);
    return;
  }
  for (const Index column : found) {
    Index smaller = 0;
    for (const Index other : found) smaller += other < column ? 1 : 0;
    sorted[smaller] = column;
  }
}

/// Ticks the columns off, by the last row that each was seen in, and without a branch on that.
/// `found` has room for all columns and one more.
void tick_off_row(const ProductPattern& job, Index i, Index* last_seen_in, Index* found) {
  const RowPattern a = job.a;
  const RowPattern b = job.b;
  const Index end = a.ends[i] - a.begins[i] <= job.longest ? a.ends[i] : a.begins[i];
  Index length = 0;
  for (Index p = a.begins[i]; p < end; ++p) {
    const Index k = a.columns[p];
    for (const Index column : std::span(b.columns + b.begins[k], b.columns + b.ends[k])) {
      found[length] = column;
      length += std::exchange(last_seen_in[column], i) != i ? 1 : 0;
    }
  }
  job.lengths[i] = length;
  if (job.columns != nullptr) sort_into({found, found + length}, job.columns + job.offsets[i]);
}

template <class T>
void add_up_row(const ProductValues<T>& job, Index i, T* sums) {
  const auto& [a, b, c, values] = std::tie(job.a, job.b, job.c, job.values);
  if (c.begins[i] == c.ends[i]) return;
  for (Index p = a.begins[i]; p < a.ends[i]; ++p) {
    const T factor = a.values[p];
    const Index end = b.ends[a.columns[p]];
    for (Index q = b.begins[a.columns[p]]; q < end; ++q) sums[b.columns[q]] += factor * b.values[q];
  }
  for (Index p = c.begins[i]; p < c.ends[i]; ++p)
    values[p] = std::exchange(sums[c.columns[p]], T{});
}

}  // namespace

template <class T>
void cpu::execute(CpuDevice& device, const ProductValues<T>& job) {
  const auto body = [&](int /*part*/, IndexRange range) {
    std::vector<T> sums(job.width);
    for (const Index i : range) add_up_row(job, i, sums.data());
  };
  device.in_parallel(job.a.rows, body, static_cast<int>(job.a_length * job.b_length) + 1);
}

#define KRAIT_INSTANTIATE(T) template void cpu::execute(CpuDevice&, const ProductValues<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

void find_columns(CpuDevice& device, const ProductPattern& job) {
  constexpr int work_of_a_row = 100;
  const auto body = [&](int /*part*/, IndexRange range) {
    std::vector<Index> last_seen_in(job.width, -1);
    std::vector<Index> found(job.width + 1);
    for (const Index i : range) tick_off_row(job, i, last_seen_in.data(), found.data());
  };
  device.in_parallel(job.a.rows, body, work_of_a_row);
}

}  // namespace krait::detail
