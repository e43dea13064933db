#include "matrix/blocks.hpp"

#include <optional>
#include <utility>

#include "backend/team.hpp"
#include "core/errors.hpp"
#include "matrix/entry_list.hpp"
#include "vector/local_numbers.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

/// The number in a layout of a row of one of its parts.
GlobalIndex in_whole(const RowLayout& whole, int part, const RowLayout& own, GlobalIndex row,
                     int owner) {
  return state_of(whole).partition.first(owner) + start_of_part(whole, part, owner) + row -
         state_of(own).partition.first(owner);
}

template <class T>
GlobalIndex entries_of(const std::vector<PlacedBlock<T>>& blocks) {
  GlobalIndex count = 0;
  for (const PlacedBlock<T>& block : blocks) count += block.matrix->pattern().entries();
  return count;
}

template <class T>
void list_entries(const Shape& shape, const PlacedBlock<T>& block, Index first,
                  typename EntryList<T>::Writer write) {
  const Pattern& pattern = block.matrix->pattern();
  const auto& [rows, columns] = pattern.shape;
  const int rank = runtime_of(rows).communicator->rank();
  std::vector<GlobalIndex> ghosts = pattern.ghosts;
  for (GlobalIndex& ghost : ghosts) {
    ghost = in_whole(shape.columns, block.column_part, columns, ghost,
                     state_of(columns).partition.owner(ghost));
  }
  const Buffer<GlobalIndex> ghost_list(device_of(rows), ghosts);
  const ColumnNumbers numbers{
      in_whole(shape.columns, block.column_part, columns, columns.first_row(), rank),
      columns.local_size(), ghost_list.data()};
  const GlobalIndex first_row = in_whole(shape.rows, block.row_part, rows, rows.first_row(), rank);
  const SparseRows<T> a = block.matrix->rows();
  for_each_in_teams(device_of(rows), a.rows, pattern.mean_length(),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size)
                        write(first + p, first_row + row, numbers[a.columns[p]], a.values[p]);
                    });
}

template <class T>
using BlockRows = std::vector<std::vector<const CsrMatrix<T>*>>;

template <class T>
std::vector<PlacedBlock<T>> place_blocks(const BlockRows<T>& table) {
  std::vector<PlacedBlock<T>> blocks;
  for (int i = 0; i < std::ssize(table); ++i) {
    if (table[i].size() != table.front().size()) {
      reject("row {} of the blocks has {} of them, but row 0 has {}. Give nullptr for a zero block",
             i, table[i].size(), table.front().size());
    }
    for (int j = 0; j < std::ssize(table[i]); ++j) {
      if (table[i][j] != nullptr) blocks.push_back({&state_of(*table[i][j]), i, j});
    }
  }
  if (blocks.empty()) reject("a matrix can't be made from no blocks");
  return blocks;
}

/// Joins the layouts of the blocks' rows, or else of their columns.
template <class T>
std::vector<RowLayout> parts_of(const std::vector<PlacedBlock<T>>& blocks, std::size_t count,
                                bool of_rows) {
  const char* const side = of_rows ? "row" : "column";
  std::vector<RowLayout> parts;
  for (int part = 0; std::cmp_less(part, count); ++part) {
    std::optional<RowLayout> found;
    for (const auto& [matrix, i, j] : blocks) {
      if ((of_rows ? i : j) != part) continue;
      const RowLayout& own = of_rows ? matrix->shape().rows : matrix->shape().columns;
      if (found) {
        require_layout(own, *found,
                       fmt::format("the layout of the {}s of block ({}, {})", side, i, j));
      }
      if (!found || i == j) found = own;
    }
    if (!found)
      reject("{} {} of the blocks has only zero blocks, so its size is not known", side, part);
    parts.push_back(*found);
  }
  return parts;
}

/// Throws unless each entry of a block is one of `whole`'s. With as many entries as at first, the
/// blocks then have the first ones' patterns.
template <class T>
void require_part_of(const Pattern& whole, const PlacedBlock<T>& block) {
  const auto& [matrix, i, j] = block;
  const std::vector<RowLayout>& row_parts = state_of(whole.shape.rows).parts;
  const std::vector<RowLayout>& column_parts = state_of(whole.shape.columns).parts;
  if (i >= std::ssize(row_parts) || j >= std::ssize(column_parts))
    reject("the matrix was not made with a block ({}, {})", i, j);
  require_layout(matrix->shape().rows, row_parts[i], fmt::format("block ({}, {})", i, j));
  require_layout(matrix->shape().columns, column_parts[j],
                 fmt::format("the transpose of block ({}, {})", i, j));

  Device& device = device_of(whole.shape.rows);
  const EntryList<T> list(device, matrix->pattern().entries());
  const typename EntryList<T>::Writer given = list.writer();
  list_entries(whole.shape, block, 0, given);
  const Buffer<GlobalIndex> ghosts(device, whole.ghosts);
  const LocalNumbers local{OwnedRange(whole.shape.columns), ghosts.data(), ghosts.count()};
  const ColumnNumbers global = whole.column_numbers();
  const RowPattern stored = whole.without_values();
  const GlobalIndex first_row = whole.shape.rows.first_row();
  const First stray =
      find_first(device, matrix->pattern().entries(), [=] KRAIT_HOST_DEVICE(Index p) {
        const GlobalIndex row = given.rows[p] - first_row;
        const Index column = local(given.columns[p]);
        return find(stored.columns, stored.begins[row], stored.ends[row], column) < 0 ||
               global[column] != given.columns[p];
      });
  if (stray.found()) reject("block ({}, {}) has another pattern than it had at first", i, j);
}

/// Those of the blocks on the diagonal, each with zeros in the other rows.
template <class T>
std::shared_ptr<const NearNullSpace<T>> joined_modes(const RowLayout& whole,
                                                     const std::vector<PlacedBlock<T>>& blocks) {
  const auto modes_of = [](const PlacedBlock<T>& block) {
    return block.row_part == block.column_part ? block.matrix->near_null_space().get() : nullptr;
  };
  int count = 0;
  for (const PlacedBlock<T>& block : blocks)
    count += modes_of(block) != nullptr ? modes_of(block)->count : 0;
  if (count == 0) return nullptr;

  NearNullSpace<T> joined{count,
                          Buffer<T>(device_of(whole), std::size_t{1} * count * whole.local_size())};
  T* next = joined.entries.data();
  for (const PlacedBlock<T>& block : blocks) {
    const RowLayout& own = block.matrix->shape().columns;
    const Index start =
        start_of_part(whole, block.column_part, runtime_of(whole).communicator->rank());
    for (int j = 0; modes_of(block) != nullptr && j < modes_of(block)->count;
         ++j, next += whole.local_size()) {
      work_vector(whole, next).fill(T{});
      Vector<T> place = work_vector(own, next + start);
      const Vector<T> mode = modes_of(block)->vector(own, j);
      place = mode;
    }
  }
  return std::make_shared<const NearNullSpace<T>>(std::move(joined));
}

}  // namespace

template <class T>
std::shared_ptr<SparseMatrix<T>> assemble_blocks(const Shape& shape,
                                                 const std::vector<PlacedBlock<T>>& blocks) {
  runtime_of(shape.rows).communicator->share_errors([&] {
    require_entries_fit(entries_of(blocks));
  });
  const EntryList<T> list(device_of(shape.rows), static_cast<Index>(entries_of(blocks)));
  for (Index first = 0; const PlacedBlock<T>& block : blocks) {
    list_entries(shape, block, first, list.writer());
    first += block.matrix->pattern().entries();
  }
  return list.assemble(shape);
}

template <class T>
void load_blocks(SparseMatrix<T>& whole, const std::vector<PlacedBlock<T>>& blocks) {
  Device& device = device_of(whole.shape().rows);
  const Buffer<T> values(device, entries_of(blocks));
  T* to = values.data();
  for (const PlacedBlock<T>& block : blocks) {
    const T* from = reading(block.matrix->values());
    for_each(device, block.matrix->pattern().entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
      for (const Index p : entries) to[p] = from[p];
    });
    to += block.matrix->pattern().entries();
  }
  whole.set_values({values.data(), values.size()}, Memory::device);
}

}  // namespace detail

template <class T>
CsrMatrix<T> CsrMatrix<T>::from_blocks(const Blocks& blocks) {
  const auto placed = detail::place_blocks<T>(blocks);
  const std::vector<RowLayout> rows = detail::parts_of(placed, blocks.size(), true);
  const std::vector<RowLayout> columns = detail::parts_of(placed, blocks.front().size(), false);
  const Shape shape(detail::joined_layout(rows), detail::joined_layout(columns));
  auto matrix = detail::assemble_blocks(shape, placed);
  matrix->set_near_null_space(detail::joined_modes(shape.columns, placed));
  return CsrMatrix(std::move(matrix));
}

template <class T>
void CsrMatrix<T>::set_blocks(const Blocks& blocks) {
  detail::runtime_of(this->shape().rows).communicator->share_errors([&] {
    detail::SparseMatrix<T>& whole = detail::state_of(*this);
    const auto placed = detail::place_blocks<T>(blocks);
    for (const auto& block : placed) detail::require_part_of(whole.pattern(), block);
    detail::updating(whole.values());  // throws if a view is open, before any rank has changed
    detail::load_blocks(whole, placed);
  });
}

KRAIT_INSTANTIATE_FUNCTION(detail::assemble_blocks)
KRAIT_INSTANTIATE_FUNCTION(detail::load_blocks)
#define KRAIT_INSTANTIATE(T)                                      \
  template CsrMatrix<T> CsrMatrix<T>::from_blocks(const Blocks&); \
  template void CsrMatrix<T>::set_blocks(const Blocks&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
