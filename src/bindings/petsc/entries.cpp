#include "entries.hpp"

#include <petscsf.h>

#include <algorithm>
#include <utility>

// NOLINTBEGIN(misc-no-recursion): the blocks of a nest may be nests

namespace krait::petsc {
namespace {

bool has_base_type(Mat matrix, MatType type) {
  PetscBool has = PETSC_FALSE;
  check(PetscObjectBaseTypeCompare(as_object(matrix), type, &has));
  return has == PETSC_TRUE;
}

/// Replaces each number k with entry k of an index set, which any rank may hold.
void look_up(IS set, std::vector<PetscInt>& numbers) {
  PetscLayout layout = get(ISGetLayout, set);
  const PetscInt first = layout->rstart;
  const auto is_own = [&](PetscInt k) { return k >= first && k < layout->rend; };
  std::vector<PetscInt> remote;
  std::ranges::remove_copy_if(numbers, std::back_inserter(remote), is_own);
  std::ranges::sort(remote);
  remote.erase(std::ranges::unique(remote).begin(), remote.end());

  Owned<PetscSF, PetscSFDestroy> forest;
  check(PetscSFCreate(communicator_of(set), forest.address()));
  check(PetscSFSetGraphLayout(forest, layout, static_cast<PetscInt>(remote.size()), nullptr,
                              PETSC_COPY_VALUES, remote.data()));
  const PetscInt* own = get(ISGetIndices, set);
  std::vector<PetscInt> fetched(remote.size());
  check(PetscSFBcastBegin(forest, MPIU_INT, own, fetched.data(), MPI_REPLACE));
  check(PetscSFBcastEnd(forest, MPIU_INT, own, fetched.data(), MPI_REPLACE));
  for (PetscInt& k : numbers)
    k = is_own(k) ? own[k - first] : fetched[std::ranges::lower_bound(remote, k) - remote.begin()];
  check(ISRestoreIndices(set, &own));
}

template <class Item>
void append(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// `own` are numbered within the block.
void add_to_nest(Positions& all, const NestBlock& block, Positions own) {
  look_up(block.rows, own.rows);
  look_up(block.columns, own.columns);
  append(all.rows, own.rows);
  append(all.columns, own.columns);
}

Entries entries_of_nest(Mat nest) {
  Entries all;
  for (const NestBlock& block : nest_blocks(nest)) {
    auto [positions, values] = entries_of(block.matrix);
    add_to_nest(all.positions, block, std::move(positions));
    append(all.values, values);
  }
  return all;
}

Entries entries_by_rows(Mat matrix) {
  Entries all;
  for_each_row(matrix, [&](PetscInt row, PetscInt length, const PetscInt* columns,
                           const PetscScalar* values) {
    all.positions.rows.insert(all.positions.rows.end(), length, row);
    all.positions.columns.insert(all.positions.columns.end(), columns, columns + length);
    all.values.insert(all.values.end(), values, values + length);
  });
  return all;
}

AijBlock aij_block(Mat matrix, const PetscInt* global_columns) {
  AijBlock block{matrix, global_columns, 0};
  with_pattern(matrix, [&](PetscInt height, const PetscInt* offsets, const PetscInt* /*columns*/) {
    block.entries = offsets[height];
  });
  return block;
}

}  // namespace

Mat untransposed(Mat matrix) {
  if (type_of(matrix) == MATTRANSPOSEVIRTUAL) return get(MatTransposeGetMat, matrix);
  if (type_of(matrix) == MATHERMITIANTRANSPOSEVIRTUAL)
    return get(MatHermitianTransposeGetMat, matrix);
  return nullptr;
}

std::vector<NestBlock> nest_blocks(Mat nest) {
  const auto [height, width, table] = get_all(MatNestGetSubMats, nest);
  std::vector<IS> rows(height);
  std::vector<IS> columns(width);
  check(MatNestGetISs(nest, rows.data(), columns.data()));
  std::vector<NestBlock> blocks;
  for (PetscInt i = 0; i < height; ++i) {
    for (PetscInt j = 0; j < width; ++j) {
      if (table[i][j] != nullptr) blocks.push_back({table[i][j], rows[i], columns[j]});
    }
  }
  return blocks;
}

bool has_entries(Mat matrix) {
  if (type_of(matrix) == MATNEST)
    return std::ranges::all_of(nest_blocks(matrix), has_entries, &NestBlock::matrix);
  Mat inner = untransposed(matrix);
  PetscBool has_rows = PETSC_FALSE;
  check(MatHasOperation(inner != nullptr ? inner : matrix, MATOP_GET_ROW, &has_rows));
  return has_rows == PETSC_TRUE;
}

Entries entries_of(Mat matrix) {
  if (type_of(matrix) == MATNEST) return entries_of_nest(matrix);
  const bool stores_a_triangle = type_of(matrix).find("sbaij") != std::string::npos;
  if (!stores_a_triangle && untransposed(matrix) == nullptr) return entries_by_rows(matrix);
  OwnedMat whole;
  check(MatConvert(matrix, MATAIJ, MAT_INITIAL_MATRIX, whole.address()));
  return entries_by_rows(whole);
}

std::vector<AijBlock> aij_blocks(Mat matrix) {
  if (type_of(matrix) == MATNEST) {
    std::vector<AijBlock> all;
    for (const NestBlock& block : nest_blocks(matrix)) {
      const std::vector<AijBlock> own = aij_blocks(block.matrix);
      if (own.empty()) return {};
      append(all, own);
    }
    return all;
  }
  if (has_base_type(matrix, MATSEQAIJ)) return {aij_block(matrix, nullptr)};
  if (!has_base_type(matrix, MATMPIAIJ)) return {};
  const auto [diagonal, rest, global_columns] = get_all(MatMPIAIJGetSeqAIJ, matrix);
  if (ranks_of(matrix) == 1) return {aij_block(diagonal, nullptr)};
  return {aij_block(diagonal, nullptr), aij_block(rest, global_columns)};
}

Positions positions_of(Mat matrix) {
  Positions all;
  if (type_of(matrix) == MATNEST) {
    for (const NestBlock& block : nest_blocks(matrix))
      add_to_nest(all, block, positions_of(block.matrix));
    return all;
  }
  const auto [first_row, last_row] = get_all(MatGetOwnershipRange, matrix);
  const auto [first_column, last_column] = get_all(MatGetOwnershipRangeColumn, matrix);
  for (const AijBlock& block : aij_blocks(matrix)) {
    all.rows.reserve(all.rows.size() + block.entries);
    all.columns.reserve(all.columns.size() + block.entries);
    const auto global = [&](PetscInt column) {
      return block.global_columns != nullptr ? block.global_columns[column] : first_column + column;
    };
    with_pattern(block.matrix, [&](PetscInt height, const PetscInt* offsets, const PetscInt* own) {
      for (PetscInt i = 0; i < height; ++i)
        all.rows.insert(all.rows.end(), offsets[i + 1] - offsets[i], first_row + i);
      std::transform(own, own + block.entries, std::back_inserter(all.columns), global);
    });
  }
  return all;
}

}  // namespace krait::petsc

// NOLINTEND(misc-no-recursion)
