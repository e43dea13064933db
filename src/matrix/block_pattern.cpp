#include "matrix/block_pattern.hpp"

#include "backend/team.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

constexpr int block_team = 16;  // rows of blocks are seldom shorter

struct HasWholeBlocks {
  BlockShape shape;
  RowPattern a;
  bool* whole;

  KRAIT_HOST_DEVICE void operator()(Index node, Team team) const {
    const Index row = node * shape.height;
    const Index length = a.ends[row] - a.begins[row];
    bool holds = length % shape.width == 0;
    for (int r = 1; r < shape.height; ++r)
      holds = holds && a.ends[row + r] - a.begins[row + r] == length;
    const Index* columns = a.columns + a.begins[row];
    Index misfits = holds ? 0 : 1;  // as bits, so that a CPU's loops need no branch
    for (int r = 1; holds && r < shape.height; ++r) {
      for (Index k = team.member; k < length; k += team.size)
        misfits |= columns[(r * length) + k] ^ columns[k];
    }
    const Index blocks = holds && shape.width > 1 ? length / shape.width : 0;
    for (Index k = team.member; k < blocks; k += team.size) {
      const Index* block = columns + (k * shape.width);
      misfits |= block[0] % shape.width;
      for (int j = 1; j < shape.width; ++j) misfits |= block[j] ^ (block[0] + j);
    }
    holds = team.least(misfits == 0 ? 1 : 0) == 1;
    if (team.member == 0) whole[node] = holds;
  }
};

}  // namespace

void condense_blocks(BlockShape shape, Device& device, const RowPattern& a, Index* offsets,
                     Index* columns) {
  const Index nodes = a.rows / shape.height;
  for_each_in_teams(device, nodes + 1, block_team, [=] KRAIT_HOST_DEVICE(Index node, Team team) {
    const Index begin = a.begins[node * shape.height];
    const Index first = begin / shape.entries();
    if (team.member == 0) offsets[node] = first;
    const Index length = node < nodes ? (a.ends[node * shape.height] - begin) / shape.width : 0;
    for (Index k = team.member; k < length; k += team.size)
      columns[first + k] = a.columns[begin + (k * shape.width)] / shape.width;
  });
}

bool is_made_of(BlockShape shape, Device& device, const RowPattern& pattern) {
  if (shape.entries() == 1) return true;
  if (pattern.rows % shape.height != 0) return false;
  const Buffer<bool> verdicts(device, pattern.rows / shape.height);
  bool* whole = verdicts.data();
  for_each_in_teams(device, verdicts.count(), block_team, HasWholeBlocks{shape, pattern, whole});
  return !find_first(device, verdicts.count(), [=] KRAIT_HOST_DEVICE(Index node) {
            return !whole[node];
          }).found();
}

/// Ghosts that are neighbours in a rank's list need not be of one node.
bool has_whole_blocks(const Pattern& pattern, int size) {
  const Runtime& runtime = runtime_of(pattern.shape.rows);
  const std::vector<GlobalIndex>& ghosts = pattern.ghosts;
  bool holds = ghosts.size() % size == 0;
  for (std::size_t first = 0; holds && first < ghosts.size(); first += size)
    holds = ghosts[first] % size == 0 && ghosts[first + size - 1] == ghosts[first] + size - 1;
  holds = holds && is_made_of({size, size}, *runtime.device, pattern.without_values());
  return !runtime.communicator->any(!holds);
}

int size_of_dense_blocks(const Pattern& pattern) {
  const Runtime& runtime = runtime_of(pattern.shape.rows);
  for (int size = 6; size > 1; --size) {
    const BlockShape shape{size, size};
    if (pattern.shape.rows.size() % size == 0 && pattern.total_entries % shape.entries() == 0 &&
        !runtime.communicator->any(!is_made_of(shape, *runtime.device, pattern.without_values())))
      return size;
  }
  return 1;
}

BlockPattern::BlockPattern(BlockShape shape, Device& device, const RowPattern& pattern)
    : rows_(pattern) {
  if (shape.entries() == 1) return;
  const Index nodes = pattern.rows / shape.height;
  offsets_ = Buffer<Index>(device, nodes + 1);
  columns_ = Buffer<Index>(device, fetch(device, pattern.begins + pattern.rows) / shape.entries());
  condense_blocks(shape, device, pattern, offsets_.data(), columns_.data());
  rows_ = RowPattern{nodes, offsets_.data(), offsets_.data() + 1, columns_.data(), nullptr};
}

void expand_blocks(BlockShape shape, Device& device, const RowPattern& blocks, Index* offsets,
                   Index* columns) {
  const Index rows = blocks.rows * shape.height;
  for_each_in_teams(device, rows + 1, block_team, [=] KRAIT_HOST_DEVICE(Index row, Team team) {
    const Index node = row / shape.height;
    const Index begin = blocks.begins[node];
    const Index length = row < rows ? (blocks.ends[node] - begin) * shape.width : 0;
    const Index first = (begin * shape.entries()) + (row % shape.height * length);
    if (team.member == 0) offsets[row] = first;
    for (Index k = team.member; k < length; k += team.size) {
      columns[first + k] =
          (blocks.columns[begin + (k / shape.width)] * shape.width) + (k % shape.width);
    }
  });
}

}  // namespace krait::detail
