#include "fingerprint.hpp"

#include <bit>
#include <functional>
#include <string_view>

#include "entries.hpp"
#include "gpu.hpp"
#include "internals/members.hpp"
#include "vectors.hpp"

namespace krait::petsc {
namespace {

template <class Item>
std::uint64_t hash_of(const Item* items, std::size_t count) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(items), count * sizeof(Item)});
}

/// A hash of a sequence, from the hashes of its start and of its next part.
std::uint64_t chained(std::uint64_t start, std::uint64_t next) {
  return (std::rotl(start, 23) ^ next) * 0x9e3779b97f4a7c15;
}

/// For a sequential matrix in CSR, whose entries may be square blocks.
void add_csr(Fingerprint& all, Mat matrix, const PetscScalar* values, bool has_blocks) {
  const std::size_t side = has_blocks ? get(MatGetBlockSize, matrix) : 1;
  const auto add = [&](PetscInt height, const PetscInt* offsets, const PetscInt* columns) {
    all.insert(all.end(), {hash_of(offsets, height + 1), hash_of(columns, offsets[height]),
                           hash_of(values, side * side * offsets[height])});
  };
  with_pattern(matrix, add, has_blocks);
}

void add_aij(Fingerprint& all, const Context& context, Mat matrix) {
  for (const AijBlock& block : aij_blocks(matrix)) {
    const std::optional<DeviceRows> on_device = device_rows(context, block.matrix);
    if (!on_any_rank(matrix, !on_device)) {
      const std::span values = scalars(on_device.value_or(DeviceRows()).values, block.entries);
      all.push_back(checksum(over(context, values, Memory::device)));
      continue;
    }
    const PetscScalar* values = get(MatSeqAIJGetArrayRead, block.matrix);
    add_csr(all, block.matrix, values, false);
    check(MatSeqAIJRestoreArrayRead(block.matrix, &values));
  }
}

void add_baij(Fingerprint& all, Mat matrix) {
  PetscScalar* values = get(MatSeqBAIJGetArray, matrix);
  add_csr(all, matrix, values, true);
  check(MatSeqBAIJRestoreArray(matrix, &values));
}

void add_dense(Fingerprint& all, Mat matrix) {
  const auto [height, own_width] = get_all(MatGetLocalSize, matrix);
  const auto [whole_height, width] = get_all(MatGetSize, matrix);
  const std::size_t stride = get(MatDenseGetLDA, matrix);
  const PetscScalar* values = get(MatDenseGetArrayRead, matrix);
  for (PetscInt j = 0; j < width; ++j) all.push_back(hash_of(values + (j * stride), height));
  check(MatDenseRestoreArrayRead(matrix, &values));
}

/// For any other type. A symmetric type gives its stored triangle.
void add_rows(Fingerprint& all, Mat matrix) {
  std::uint64_t hash = 0;
  check(MatGetRowUpperTriangular(matrix));
  for_each_row(matrix, [&](PetscInt /*row*/, PetscInt length, const PetscInt* columns,
                           const PetscScalar* values) {
    hash = chained(chained(hash, hash_of(columns, length)), hash_of(values, length));
  });
  check(MatRestoreRowUpperTriangular(matrix));
  all.push_back(hash);
}

// NOLINTNEXTLINE(misc-no-recursion): the blocks of a nest may be nests
void add(Fingerprint& all, const Context& context, Mat matrix) {
  const std::string type = type_of(matrix);
  if (type == MATNEST) {
    for (const NestBlock& block : nest_blocks(matrix)) add(all, context, block.matrix);
  } else if (Mat inner = untransposed(matrix)) {
    all.push_back(state_of(matrix));  // the transpose may have a scale of its own
    add(all, context, inner);
  } else if (!aij_blocks(matrix).empty()) {
    add_aij(all, context, matrix);
  } else if (type == MATSEQBAIJ) {
    add_baij(all, matrix);
  } else if (type == MATMPIBAIJ && ranks_of(matrix) > 1) {
    const auto [diagonal, rest, global_columns] = get_all(MatMPIBAIJGetSeqBAIJ, matrix);
    for (Mat block : {diagonal, rest}) add_baij(all, block);
  } else if (type == MATSEQDENSE || type == MATMPIDENSE) {
    add_dense(all, matrix);
  } else {
    add_rows(all, matrix);
  }
}

}  // namespace

Fingerprint fingerprint_of(const Context& context, Mat matrix) {
  Fingerprint all;
  add(all, context, matrix);
  return all;
}

}  // namespace krait::petsc
