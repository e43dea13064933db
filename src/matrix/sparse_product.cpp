// Row i of A B combines the rows of B that row i of A names. Its values are added one row of B
// after another, and so in a fixed order.

#include "matrix/sparse_product.hpp"

#include <array>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/product_pattern.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "matrix/block_pattern.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The blocks that the layouts promise, in each direction in which the patterns keep to them.
ProductBlocks find_blocks(const Pattern& left, const RowPattern& right, const RowLayout& columns) {
  Device& device = device_of(columns);
  const RowPattern a = left.without_values();
  const int rows = block_height_for(state_of(left.shape.rows).block_size);
  const int inner = state_of(left.shape.columns).block_size;
  const int width = state_of(columns).block_size;
  const bool has_inner = is_made_of({1, inner}, device, a) && is_made_of({inner, 1}, device, right);
  return {.rows = is_made_of({rows, 1}, device, a) ? rows : 1,
          .inner = has_inner ? inner : 1,
          .columns = is_made_of({1, width}, device, right) ? width : 1};
}

/// It is found block by block.
std::shared_ptr<Pattern> local_pattern(const Pattern& left, const StackedPattern& right,
                                       const RowLayout& columns, ProductBlocks blocks,
                                       Index longest, double right_length) {
  Device& device = device_of(columns);
  const BlockPattern a({blocks.rows, blocks.inner}, device, left.without_values());
  const BlockPattern b({blocks.inner, blocks.columns}, device, right.rows());
  const Index nodes = a.rows().rows;
  const Index width = columns.local_size() + static_cast<Index>(right.ghosts().size());
  const Buffer<Index> lengths(device, nodes);
  KeptColumns kept;
  const double right_entries = right_length * right.rows().rows;
  ProductPattern job{
      .a = a.rows(),
      .b = b.rows(),
      .width = width / blocks.columns,
      .longest = longest / blocks.inner,
      .terms = left.mean_length() * right_length / (blocks.inner * blocks.columns),
      .entries =
          ((1.0 * left.entries() / blocks.rows) + (right_entries / blocks.columns)) / blocks.inner,
      .lengths = lengths.data(),
      .kept = &kept};
  find_columns(device, job);
  count_work(device, SetUpStep::product_pattern, job.terms * nodes);

  const BlockShape shape{blocks.rows, blocks.columns};
  const GlobalIndex count = total_of(device, job.lengths, nodes);
  require_entries_fit(count * shape.entries());
  // A rank that holds none of a gathered level must not go on getting its messages.
  auto pattern = std::make_shared<Pattern>(Shape(left.shape.rows, columns),
                                           static_cast<Index>(count * shape.entries()),
                                           count > 0 ? right.ghosts() : std::vector<GlobalIndex>());
  const bool expands = shape.entries() > 1;
  const Buffer<Index> node_offsets(device, expands ? nodes + 1 : 0);
  const Buffer<Index> node_columns(device, expands ? count : 0);
  Index* offsets = expands ? node_offsets.data() : writing(pattern->offsets);
  job.offsets = offsets;
  job.columns = expands ? node_columns.data() : writing(pattern->columns);
  const Index* length = job.lengths;
  scan_lengths(device, nodes, offsets, [=] KRAIT_HOST_DEVICE(Index i) { return length[i]; });
  if (count > 0) find_columns(device, job);
  if (expands) {
    expand_blocks(shape, device, {nodes, offsets, offsets + 1, job.columns, nullptr},
                  writing(pattern->offsets), writing(pattern->columns));
  }
  return pattern;
}

/// A team takes `Height` rows that have the same columns, and `inner` such rows of B at a time.
template <class T, int Height>
struct MultiplyRows {
  SparseRows<T> a;
  SparseRows<T> b;
  RowPattern c;
  T* product;
  int inner;

  KRAIT_HOST_DEVICE void operator()(Index node, Team team) const {
    const Index row = node * Height;
    const Index first = c.begins[row];
    const Index length = c.ends[row] - first;
    if (length == 0) return;
    for (Index p = team.member; p < Height * length; p += team.size) product[first + p] = T{};
    const Index a_end = a.ends[row];
    const Index a_length = a_end - a.begins[row];
    for (Index p = a_end - a_length; p < a_end; p += inner) {
      const Index b_end = b.ends[a.columns[p]];
      const Index b_length = b_end - b.begins[a.columns[p]];
      Index place = first;
      team.meet();
      for (Index q = b_end - b_length + team.member; q < b_end; q += team.size, ++place) {
        if (c.columns[place] != b.columns[q])
          place = lower_bound(c.columns, place, first + length, b.columns[q]);
        const std::array<T, Height> sums = block_times_column(p, a_length, q, b_length);
        for (int r = 0; r < Height; ++r) product[place + (r * length)] += sums[r];
      }
    }
  }

  KRAIT_HOST_DEVICE std::array<T, Height> block_times_column(Index p, Index a_length, Index q,
                                                             Index b_length) const {
    std::array<T, Height> sums{};
    for (int j = 0; j < inner; ++j) {
      const T factor = b.values[q + (j * b_length)];
      for (int r = 0; r < Height; ++r) sums[r] += a.values[p + (r * a_length) + j] * factor;
    }
    return sums;
  }
};

/// A thread takes a tile of the product, and looks the tile's columns up in each row of B that A
/// names. Most lookups miss, but no thread waits for another, and the sums stay in registers.
template <class T, int Height>
struct MultiplyTiles {
  static constexpr int width = 3;
  using Sums = std::array<std::array<T, width>, Height>;

  SparseRows<T> a;
  SparseRows<T> b;
  RowPattern c;
  T* product;
  int inner;

  KRAIT_HOST_DEVICE void operator()(IndexRange tiles) const {
    for (const Index tile : tiles) {
      const Index some_row = lower_bound(c.ends, 0, c.rows, (tile * Height * width) + 1);
      const Index row = some_row - (some_row % Height);
      const Index length = c.ends[row] - c.begins[row];
      const Index place = c.begins[row] + (tile * width) - (c.begins[row] / Height);
      const Sums sums = sums_at(row, c.columns[place]);
      for (int r = 0; r < Height; ++r) {
        for (int k = 0; k < width; ++k) product[place + (r * length) + k] = sums[r][k];
      }
    }
  }

  KRAIT_HOST_DEVICE Sums sums_at(Index row, Index column) const {
    const Index a_end = a.ends[row];
    const Index a_length = a_end - a.begins[row];
    Sums sums{};
    for (Index p = a_end - a_length; p < a_end; p += inner) {
      const Index b_begin = b.begins[a.columns[p]];
      const Index b_length = b.ends[a.columns[p]] - b_begin;
      const Index q = find(b.columns, b_begin, b_begin + b_length, column);
      for (int j = 0; j < inner && q >= 0; ++j) {
        const T* factors = b.values + q + (j * b_length);
        for (int r = 0; r < Height; ++r) {
          const T entry = a.values[p + (r * a_length) + j];
          for (int k = 0; k < width; ++k) sums[r][k] += entry * factors[k];
        }
      }
    }
    return sums;
  }
};

}  // namespace

template <class T>
SparseProduct<T>::SparseProduct(const Pattern& left, const Pattern& right, Index longest,
                                std::shared_ptr<const Pattern> known)
    : left_(&left),
      right_(right, left.ghosts),
      right_length_(right.mean_length()),
      pattern_(std::move(known)) {
  const RowLayout& columns = right.shape.columns;
  if (pattern_) {
    blocks_ = find_blocks(left, right_.rows(), columns);
    return;
  }
  const Event event(device_of(columns), "MatMatMultSym", Event::whole_scope);
  std::shared_ptr<Pattern> pattern;
  runtime_of(columns).communicator->share_errors([&] {
    blocks_ = find_blocks(left, right_.rows(), columns);
    pattern = local_pattern(left, right_, columns, blocks_, longest, right_length_);
  });
  pattern->complete();
  pattern_ = std::move(pattern);
}

template <class T>
void SparseProduct<T>::multiply(const T* left, const T* right, T* product) {
  Device& device = device_of(left_->shape.rows);
  const Event event(device, "MatMatMultNum", Event::whole_scope);
  count_work(device, SetUpStep::product_values, left_->entries() * right_length_);
  const SparseRows<T> a = left_->with_values(left);
  const SparseRows<T> b = right_.with_values(right);
  const RowPattern c = pattern_->without_values();
  const Index width =
      pattern_->shape.columns.local_size() + static_cast<Index>(pattern_->ghosts.size());
  const ProductValues<T> job{
      a, b, c, product, width, left_->mean_length(), right_length_, pattern_->mean_length()};
  if (blocks_.rows == 1 && blocks_.inner < 3) {
    run(device, job);
    return;
  }
  if (blocks_.rows > 1 && !device.is_cuda()) {
    multiply_blocks(as_cpu(device), job, blocks_.rows, blocks_.inner);
    return;
  }
  const auto in_nodes_of = [&]<int Height>(std::integral_constant<int, Height>) {
    using Tiles = MultiplyTiles<T, Height>;
    // Single rows share too little. A lookup hits in right_length_ / mean_length() of B's rows.
    if constexpr (Height > 1) {
      if (blocks_.columns % Tiles::width == 0 && pattern_->mean_length() < 16 * right_length_) {
        for_each(device, pattern_->entries() / (Height * Tiles::width),
                 Tiles{a, b, c, product, blocks_.inner});
        return;
      }
    }
    for_each_in_teams(device, a.rows / Height, right_length_,
                      MultiplyRows<T, Height>{a, b, c, product, blocks_.inner});
  };
  if (blocks_.rows == 1) in_nodes_of(std::integral_constant<int, 1>());
  if (blocks_.rows == 3) in_nodes_of(std::integral_constant<int, 3>());
  if (blocks_.rows == 6) in_nodes_of(std::integral_constant<int, 6>());
}

template <class T>
GalerkinProduct<T>::GalerkinProduct(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                    const SparseMatrix<T>& p, Index longest,
                                    std::shared_ptr<SparseMatrix<T>> earlier)
    : r_(&r),
      a_(&a),
      p_(&p),
      ap_(a.pattern(), p.pattern(), longest),
      whole_(r.pattern(), *ap_.pattern(), max_local_count,
             earlier ? earlier->shared_pattern() : nullptr),
      matrix_(earlier ? std::move(earlier) : std::make_shared<SparseMatrix<T>>(whole_.pattern())) {}

template <class T>
void GalerkinProduct<T>::keep_workspace() {
  if (workspace_.size() == 0)
    workspace_ = Buffer<T>(device_of(a_->shape().rows), ap_.pattern()->entries());
}

template <class T>
void GalerkinProduct<T>::update(const SparseMatrix<T>& r) {
  const Event event(device_of(a_->shape().rows), "MatPtAP", Event::whole_scope);
  Buffer<T> brief;
  if (workspace_.size() == 0)
    brief = Buffer<T>(device_of(a_->shape().rows), ap_.pattern()->entries());
  T* ap = (workspace_.size() > 0 ? workspace_ : brief).data();
  ap_.multiply(reading(a_->values()), reading(p_->values()), ap);
  whole_.multiply(reading(r.values()), ap, writing(matrix_->values()));
}

KRAIT_INSTANTIATE_CLASS(SparseProduct)
KRAIT_INSTANTIATE_CLASS(GalerkinProduct)

}  // namespace krait::detail
