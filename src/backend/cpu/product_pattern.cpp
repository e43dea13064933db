#include "backend/product_pattern.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "backend/cpu/lanes.hpp"

namespace krait::detail {
namespace {

int chunks_for(const CpuDevice& device) { return 8 * device.threads(); }

/// Cuts the rows into chunks, of which each thread takes the next when it is free, since the rows
/// of a product differ much in their work. A thread calls make_worker() once, and then what that
/// returns with each chunk's number and rows.
template <class MakeWorker>
void share_rows(CpuDevice& device, Index rows, double terms_each, const MakeWorker& make_worker) {
  const int chunks = chunks_for(device);
  const auto start = [&](int chunk) {
    return static_cast<Index>(GlobalIndex{rows} * chunk / chunks);
  };
  std::atomic<int> taken = 0;
  const auto take_chunks = [&](int /*part*/, IndexRange /*share*/) {
    auto worker = make_worker();
    for (int chunk = taken++; chunk < chunks; chunk = taken++)
      worker(chunk, IndexRange{start(chunk), start(chunk + 1)});
  };
  device.in_parallel(rows, take_chunks, static_cast<int>(std::min(terms_each, 1e6)) + 1);
}

/// The columns that go through a loop together, in SIMD registers.
constexpr Index group = 8;

/// For distinct values, after which there is room for a group. Unless the list is long it counts
/// each one's place, where a sort would mispredict.
KRAIT_SIMD_CLONES void sort_into(std::span<Index> found, Index* sorted) {
  constexpr std::size_t long_list = 512;
  if (found.empty() || found.size() > long_list) {
    std::ranges::sort(found);
    std::ranges::copy(found, sorted);
    return;
  }
  std::fill_n(found.data() + found.size(), group, Index{found.back()});
  for (std::size_t first = 0; first < found.size(); first += group) {
    const Index* own = found.data() + first;
    std::array<Index, group> smaller{};
    for (const Index other : found) {
#pragma omp simd
      for (Index k = 0; k < group; ++k) smaller[k] += other < own[k] ? 1 : 0;
    }
    for (Index k = 0; k < group; ++k) sorted[smaller[k]] = own[k];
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

/// Finds the columns of one row after another.
class ColumnFinder {
 public:
  explicit ColumnFinder(const ProductPattern& job) : job_(&job) {}

  /// Sets the rows' lengths, and returns the columns of as many rows as have `most_kept` at most.
  std::vector<Index> count_and_keep(IndexRange rows, std::size_t most_kept) {
    std::size_t total = 0;
    std::size_t kept = 0;
    for (const Index i : rows) {
      const std::span row = unsorted_columns(i);
      job_->lengths[i] = static_cast<Index>(row.size());
      total += row.size();
      if (total > most_kept) continue;
      if (total > sorted_.size()) sorted_.resize(total + (total / 2));
      sort_into(row, sorted_.data() + std::exchange(kept, total));
    }
    return {sorted_.data(), sorted_.data() + kept};
  }

  /// Copies the columns that were `kept`, and finds those of the other rows again.
  void list(IndexRange rows, const std::vector<Index>& kept) {
    const Index first = job_->offsets[*rows.begin()];
    std::ranges::copy(kept, job_->columns + first);
    for (const Index i : rows) {
      if (job_->offsets[i] - first >= std::ssize(kept) && job_->lengths[i] > 0)
        sort_into(unsorted_columns(i), job_->columns + job_->offsets[i]);
    }
  }

 private:
  /// A loop over each short row of B would mispredict its end. So the rows are copied into one
  /// list, in whole groups, each of which overwrites what the one before copied in excess.
  std::span<Index> unsorted_columns(Index i) {
    const RowPattern a = job_->a;
    const RowPattern b = job_->b;
    const Index row_end = a.ends[i];
    if (row_end == a.begins[i] || row_end - a.begins[i] > job_->longest) return {};
    if (last_seen_in_.empty()) {
      last_seen_in_.assign(job_->width, -1);
      found_.resize(job_->width + group);
    }
    const Index readable = b.ends[b.rows - 1];
    Index* end_of_found = found_.data();
    Index count = 0;
    for (Index p = a.begins[i]; p < row_end; ++p) {
      prefetch_rows(a, p, b);
      const Index end = b.ends[a.columns[p]];
      for (Index q = b.begins[a.columns[p]], length = 0; q < end; q += length) {
        length = std::min(group, end - q);
        if (readable - q >= group) {
          std::copy_n(b.columns + q, group, terms_.data() + count);
        } else {
          std::copy_n(b.columns + q, length, terms_.data() + count);
        }
        count += length;
        if (count > room - group) end_of_found = tick_off(std::exchange(count, 0), i, end_of_found);
      }
    }
    return {found_.data(), tick_off(count, i, end_of_found)};
  }

  /// Appends those of `count` terms that are new to row `i`, without a branch on that.
  Index* tick_off(Index count, Index i, Index* end_of_found) {
    for (const Index column : std::span(terms_.data(), count)) {
      *end_of_found = column;
      end_of_found += std::exchange(last_seen_in_[column], i) != i ? 1 : 0;
    }
    return end_of_found;
  }

  static constexpr Index room = 512;

  const ProductPattern* job_;
  std::array<Index, room> terms_{};
  std::vector<Index> last_seen_in_;  // each column's last row; made on first use, as found_ is
  std::vector<Index> found_;
  std::vector<Index> sorted_;
};

/// Each lane adds up one of a node's `Height` rows, from `Inner` rows of B at a time.
template <int Height, int Inner, class T>
KRAIT_SIMD_CLONES void add_up_node(const ProductValues<T>& job, Index row,
                                   cpu::Lanes<T, Height>* sums) {
  using Column = cpu::Lanes<T, Height>;
  const SparseRows<T> a = job.a;
  const SparseRows<T> b = job.b;
  const Index first = job.c.begins[row];
  const Index length = job.c.ends[row] - first;
  if (length == 0) return;
  const Index a_length = a.ends[row] - a.begins[row];
  for (Index p = a.begins[row]; p < a.ends[row]; p += Inner) {
    std::array<Column, Inner> block;
#pragma GCC unroll 3
    for (int j = 0; j < Inner; ++j)
      block[j] = Column::gather([&](int r) { return a.values[p + j + (r * a_length)]; });
    const std::ptrdiff_t end = b.ends[a.columns[p]];
    const std::ptrdiff_t b_length = end - b.begins[a.columns[p]];
    for (std::ptrdiff_t q = end - b_length; q < end; ++q) {
      Column sum = sums[b.columns[q]];
#pragma GCC unroll 3
      for (int j = 0; j < Inner; ++j) sum.add_product(block[j], b.values[q + (j * b_length)]);
      sums[b.columns[q]] = sum;
    }
  }
  for (Index p = first; p < first + length; ++p) {
    const Column sum = std::exchange(sums[job.c.columns[p]], {});
#pragma GCC unroll 6
    for (int r = 0; r < Height; ++r) job.values[p + (r * length)] = sum[r];
  }
}

template <int Height, class T>
void add_up_nodes(CpuDevice& device, const ProductValues<T>& job, int inner) {
  share_rows(device, job.a.rows / Height, job.a_length * job.b_length, [&] {
    return [&, sums = std::vector<cpu::Lanes<T, Height>>(job.width)](int /*chunk*/,
                                                                     IndexRange nodes) mutable {
      for (const Index node : nodes) {
        inner % 3 == 0 ? add_up_node<Height, 3>(job, node * Height, sums.data())
                       : add_up_node<Height, 1>(job, node * Height, sums.data());
      }
    };
  });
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
  share_rows(device, job.a.rows, job.a_length * job.b_length, [&] {
    return [&, sums = std::vector<T>(job.width)](int /*chunk*/, IndexRange rows) mutable {
      for (const Index i : rows) add_up_row(job, i, sums.data());
    };
  });
}

template <class T>
void multiply_blocks(CpuDevice& device, const ProductValues<T>& job, int height, int inner) {
  height == 3 ? add_up_nodes<3>(device, job, inner) : add_up_nodes<6>(device, job, inner);
}

#define KRAIT_INSTANTIATE(T) template void cpu::execute(CpuDevice&, const ProductValues<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)
KRAIT_INSTANTIATE_FUNCTION(multiply_blocks)

void find_columns(CpuDevice& device, const ProductPattern& job) {
  // A product may be far too large to exist, which only the first run's lengths tell.
  const std::size_t most_kept = (std::size_t{1} << 25) / chunks_for(device);
  std::vector<std::vector<Index>>& kept = job.kept->by_chunk;
  kept.resize(chunks_for(device));
  share_rows(device, job.a.rows, job.terms, [&] {
    return [&, finder = ColumnFinder(job)](int chunk, IndexRange rows) mutable {
      if (job.columns == nullptr) {
        kept[chunk] = finder.count_and_keep(rows, most_kept);
      } else {
        finder.list(rows, std::exchange(kept[chunk], {}));
      }
    };
  });
}

}  // namespace krait::detail
