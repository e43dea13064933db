#include "backend/product_pattern.hpp"

#include <algorithm>
#include <span>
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

}  // namespace

void find_columns(CpuDevice& device, const ProductPattern& job) {
  constexpr int work_of_a_row = 100;
  const auto body = [&](int /*part*/, IndexRange range) {
    std::vector<Index> last_seen_in(job.width, -1);
    for (const Index i : range) tick_off_row(job, i, last_seen_in);
  };
  device.in_parallel(job.a.rows, body, work_of_a_row);
}

}  // namespace krait::detail
