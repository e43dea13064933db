#include "backend/product_pattern.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace krait::detail {
namespace {

/// Ticks the columns off, by the last row that each was seen in.
void tick_off_row(const ProductPattern& job, Index i, std::vector<Index>& last_seen_in) {
  Index* columns = job.columns != nullptr ? job.columns + job.offsets[i] : nullptr;
  Index length = 0;
  const bool counts = job.a.ends[i] - job.a.begins[i] <= job.longest;
  for (Index p = job.a.begins[i]; counts && p < job.a.ends[i]; ++p) {
    const Index k = job.a.columns[p];
    for (const Index column :
         std::span(job.b.columns + job.b.begins[k], job.b.columns + job.b.ends[k])) {
      if (std::exchange(last_seen_in[column], i) == i) continue;
      if (columns != nullptr) columns[length] = column;
      ++length;
    }
  }
  job.lengths[i] = length;
  if (columns != nullptr) std::sort(columns, columns + length);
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
    for (const Index i : range) tick_off_row(job, i, last_seen_in);
  };
  device.in_parallel(job.a.rows, body, work_of_a_row);
}

}  // namespace krait::detail
