#include "vector/layout.hpp"

#include <utility>

#include "core/errors.hpp"

namespace krait {
namespace detail {
namespace {

GlobalIndex checked_size(GlobalIndex size) {
  if (size < 0) reject("a layout can't have {} rows", size);
  return size;
}

Partition even_blocks(GlobalIndex size, int block_size, int ranks) {
  require_whole_blocks(Partition({checked_size(size)}), block_size);
  const Partition blocks = Partition::even(size / block_size, ranks);
  std::vector<GlobalIndex> sizes(ranks);
  for (int rank = 0; rank < ranks; ++rank) sizes[rank] = blocks.size(rank) * block_size;
  return Partition(sizes);
}

}  // namespace

int read_block_size(const Options& options) {
  return options.integer("-mat_block_size", 0,
                         "The rows that belong together; 0 leaves it to the matrix",
                         {.least = 0, .most = 1024});
}

void require_whole_blocks(const Partition& partition, int block_size) {
  if (block_size < 1) reject("a block size must be at least 1, not {}", block_size);
  for (int rank = 0; rank < partition.parts(); ++rank) {
    if (partition.size(rank) % block_size == 0) continue;
    reject(
        "{} rows{} are no whole number of blocks of {}: check -mat_block_size, or any other block "
        "size that was given",
        partition.size(rank),
        partition.parts() > 1 ? fmt::format(", which rank {} holds,", rank) : "", block_size);
  }
}

RowLayout layout_alone(const RowLayout& whole, Index size,
                       std::function<GlobalIndex(Index)> natural_row) {
  const int block_size = state_of(whole).block_size;
  return make_layout({.runtime = runtime_of(whole).alone(),
                      .partition = Partition({size}),
                      .block_size = size % block_size == 0 ? block_size : 1,
                      .natural_row = std::move(natural_row)});
}

Shape shape_on_host(const Shape& shape) {
  const std::shared_ptr<Runtime> host = runtime_of(shape.rows).on_host();
  const auto moved = [&](LayoutState state) {
    state.runtime = host;
    return make_layout(std::move(state));
  };
  return {moved(state_of(shape.rows)), moved(state_of(shape.columns))};
}

RowLayout layout_beside(const RowLayout& like, GlobalIndex local_size, int block_size) {
  const std::shared_ptr<Runtime>& runtime = state_of(like).runtime;
  return make_layout({.runtime = runtime,
                      .partition = Partition(runtime->communicator->gather_all(local_size)),
                      .block_size = block_size});
}

RowLayout joined_layout(std::vector<RowLayout> parts) {
  std::shared_ptr<Runtime> runtime = state_of(parts.front()).runtime;
  std::vector<GlobalIndex> sizes(runtime->communicator->size());
  for (const RowLayout& part : parts) {
    require_one_context({part, parts.front()});
    for (int rank = 0; GlobalIndex& size : sizes) size += state_of(part).partition.size(rank++);
  }
  return make_layout(
      {.runtime = std::move(runtime), .partition = Partition(sizes), .parts = std::move(parts)});
}

Index start_of_part(const RowLayout& joined, int part, int rank) {
  GlobalIndex start = 0;
  for (int before = 0; before < part; ++before)
    start += state_of(state_of(joined).parts[before]).partition.size(rank);
  return static_cast<Index>(start);
}

RowLayout empty_layout(const RowLayout& like) {
  const LayoutState& state = state_of(like);
  return make_layout(
      {.runtime = state.runtime, .partition = Partition::even(0, state.partition.parts())});
}

RowLayout make_layout(LayoutState state) {
  require_whole_blocks(state.partition, state.block_size);
  for (int rank = 0; rank < state.partition.parts(); ++rank) {
    if (state.partition.size(rank) > max_local_count) {
      reject("rank {} would hold {} rows, and one rank holds at most {}. Use more ranks", rank,
             state.partition.size(rank), max_local_count);
    }
  }
  return Internals::make<RowLayout>(std::make_shared<const LayoutState>(std::move(state)));
}

void require_one_context(const Shape& shape) {
  if (&runtime_of(shape.rows) == &runtime_of(shape.columns)) return;
  reject("the layouts of a matrix's rows and columns belong to different contexts");
}

void require_square(const Shape& shape, std::string_view routine) {
  if (shape.rows.size() == shape.columns.size()) return;
  reject("{} needs a square matrix, not one of {} x {}", routine, shape.rows.size(),
         shape.columns.size());
}

void require_layout(const RowLayout& actual, const RowLayout& expected, std::string_view what) {
  if (actual == expected) return;
  if (&runtime_of(actual) != &runtime_of(expected)) reject("{} belongs to another context", what);
  if (actual.size() != expected.size()) {
    reject("{} has {} rows where {} are needed", what, actual.size(), expected.size());
  }
  reject("{} is split over the ranks in another way than is needed", what);
}

}  // namespace detail

using detail::state_of;

RowLayout::RowLayout(const Context& context, GlobalIndex size, int block_size)
    : RowLayout(
          detail::make_layout({.runtime = detail::Internals::pointer(context),
                               .partition = detail::even_blocks(size, block_size, context.ranks()),
                               .block_size = block_size})) {}

RowLayout RowLayout::from_local_size(const Context& context, GlobalIndex local_size,
                                     int block_size) {
  const auto sizes = state_of(context).communicator->gather_all(local_size);
  for (const GlobalIndex size : sizes) detail::checked_size(size);
  return detail::make_layout({.runtime = detail::Internals::pointer(context),
                              .partition = detail::Partition(sizes),
                              .block_size = block_size});
}

GlobalIndex RowLayout::size() const { return state_of(*this).partition.total(); }

Index RowLayout::local_size() const {
  const detail::LayoutState& state = state_of(*this);
  return static_cast<Index>(state.partition.size(state.runtime->communicator->rank()));
}

int RowLayout::block_size() const { return state_of(*this).block_size; }

GlobalIndex RowLayout::first_row() const {
  const detail::LayoutState& state = state_of(*this);
  return state.partition.first(state.runtime->communicator->rank());
}

bool RowLayout::operator==(const RowLayout& other) const {
  const detail::LayoutState& a = state_of(*this);
  const detail::LayoutState& b = state_of(other);
  return &a == &b ||
         (a.runtime == b.runtime && a.partition == b.partition && a.boxed_grid() == b.boxed_grid());
}

}  // namespace krait
