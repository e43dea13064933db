#include "backend/product_pattern.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <type_traits>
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

/// Asks for the rows of B that A's entries soon after entry `p` name. In an unstructured mesh they
/// lie anywhere, and each would otherwise be a wait for memory.
template <class T>
[[gnu::always_inline]] inline void prefetch_rows(const SparseRows<T>& a, Index p,
                                                 const SparseRows<T>& b) {
  constexpr Index ahead = 12;
  if (a.ends[a.rows - 1] - p <= 2 * ahead) return;
  __builtin_prefetch(b.begins + a.columns[p + (2 * ahead)]);
  const Index first = b.begins[a.columns[p + ahead]];
  __builtin_prefetch(b.columns + first);
  if constexpr (!std::is_void_v<T>) {
    __builtin_prefetch(b.values + first);
    __builtin_prefetch(b.values + first + (64 / sizeof(T)));
  }
}

/// Ticks the columns off, by the last row that each was seen in, and without a branch on that.
/// `found` has room for all columns and one more.
std::span<Index> tick_off_row(const ProductPattern& job, Index i, Index* last_seen_in,
                              Index* found) {
  const RowPattern a = job.a;
  const RowPattern b = job.b;
  const Index end = a.ends[i] - a.begins[i] <= job.longest ? a.ends[i] : a.begins[i];
  Index length = 0;
  for (Index p = a.begins[i]; p < end; ++p) {
    prefetch_rows(a, p, b);
    const Index k = a.columns[p];
    for (const Index column : std::span(b.columns + b.begins[k], b.columns + b.ends[k])) {
      found[length] = column;
      length += std::exchange(last_seen_in[column], i) != i ? 1 : 0;
    }
  }
  return {found, found + length};
}

template <class T>
void add_up_row(const ProductValues<T>& job, Index i, T* sums) {
  const auto& [a, b, c, values] = std::tie(job.a, job.b, job.c, job.values);
  if (c.begins[i] == c.ends[i]) return;
  for (Index p = a.begins[i]; p < a.ends[i]; ++p) {
    prefetch_rows(a, p, b);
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
  // A product may be far too large to exist, which only the first run's lengths tell.
  const std::size_t most_kept = job.kept != nullptr ? (std::size_t{1} << 25) / device.threads() : 0;
  if (job.kept != nullptr) job.kept->resize(device.threads());
  const auto body = [&](int part, IndexRange range) {
    std::vector<Index> last_seen_in(job.width, -1);
    std::vector<Index> found(job.width + 1);
    std::vector<Index> kept =
        job.kept != nullptr ? std::move((*job.kept)[part]) : std::vector<Index>();
    std::size_t used = 0;
    for (const Index i : range) {
      const std::span row = used < kept.size() && job.columns != nullptr
                                ? std::span(kept).subspan(used, job.lengths[i])
                                : tick_off_row(job, i, last_seen_in.data(), found.data());
      used += row.size();
      job.lengths[i] = static_cast<Index>(row.size());
      if (job.columns != nullptr) {
        sort_into(row, job.columns + job.offsets[i]);
      } else if (used <= most_kept) {
        kept.insert(kept.end(), row.begin(), row.end());
      }
    }
    if (job.kept != nullptr) (*job.kept)[part] = std::move(kept);
  };
  device.in_parallel(job.a.rows, body, work_of_a_row);
}

}  // namespace krait::detail
