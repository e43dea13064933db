#include "attachments.hpp"

#include "near_null_space.hpp"

// NOLINTBEGIN(misc-no-recursion): splits nest

namespace krait::petsc {
namespace {

IndexSet index_set(const RowLayout& whole, const Split& split) {
  const PetscInt block_size =
      split.block != nullptr ? get(MatGetBlockSize, split.block) : get(ISGetBlockSize, split.rows);
  const PetscInt* lent = get(ISGetIndices, split.rows);
  const std::vector<PetscInt> indices(lent, lent + get(ISGetLocalSize, split.rows));
  check(ISRestoreIndices(split.rows, &lent));
  return {whole, indices, static_cast<int>(block_size)};
}

/// A number that changes with any near-null space in the tree, and is 0 if there is none.
PetscObjectId id_of_modes(const Split& split) {
  PetscObjectId id = split.block != nullptr ? NearNullSpace(split.pc, split.block).id() : 0;
  for (const Split& inner : split.splits) id += id_of_modes(inner);
  return id;
}

}  // namespace

Attachments::Attachments(LinearSolver<Scalar>& solver, const std::vector<Split>& splits)
    : root_{&solver, solver.shape().rows} {
  add_fields(root_, splits);
}

std::vector<PetscObjectId> Attachments::signature(const std::vector<Split>& splits) {
  std::vector<PetscObjectId> ids;
  for (const Split& split : splits) {
    ids.insert(ids.end(), {id_of(split.rows), split.own_matrix != nullptr ? 1 : 0});
    for (const PetscObjectId id : signature(split.splits)) ids.push_back(id);
  }
  return ids;
}

void Attachments::add_fields(Node& node, const std::vector<Split>& splits) {
  if (splits.empty()) return;
  std::vector<Field> fields;
  fields.reserve(splits.size());
  for (const Split& split : splits) fields.push_back({split.name, index_set(node.layout, split)});
  node.solver->set_fields(fields);

  for (std::size_t i = 0; i < splits.size(); ++i) {
    const auto& [name, rows] = fields[i];
    const std::string key = "fieldsplit_" + (name.empty() ? std::to_string(i) : name);
    LinearSolver<Scalar>* solver =
        splits[i].system != nullptr ? &node.solver->sub_solver(key) : nullptr;
    node.fields.push_back({solver, rows.layout(), std::make_unique<IndexSet>(rows)});
    add_fields(node.fields.back(), splits[i].splits);
  }
}

void Attachments::update(const Context& context, const Split& whole, CsrMatrix<Scalar>* matrix) {
  update_solver(context, whole, root_);
  if (matrix == nullptr) return;
  const PetscObjectId modes = id_of_modes(whole);
  if (modes != modes_) matrix->set_near_null_space(modes_of(context, whole, root_));
  modes_ = modes;
}

void Attachments::update_solver(const Context& context, const Split& split, Node& node) {
  if (split.system != nullptr) {
    LinearSolver<Scalar>& solver = *node.solver;
    MatNullSpace space = get(MatGetNullSpace, split.system);
    if (id_of(space) != node.null_space)
      solver.set_null_space(vectors_of(context, node.layout, space));
    node.null_space = id_of(space);

    space = get(MatGetTransposeNullSpace, split.system);
    if (id_of(space) != node.transpose_null_space) {
      solver.set_transpose_null_space(
          vectors_of(context, node.rows ? node.layout : solver.shape().columns, space));
    }
    node.transpose_null_space = id_of(space);
  }
  if (split.own_matrix != nullptr) {
    if (!node.own_matrix) node.own_matrix = std::make_unique<MirroredMatrix>(MirroredMatrix::Use());
    if (node.own_matrix->update(context, split.own_matrix)) {
      CsrMatrix<Scalar>& matrix = node.own_matrix->matrix();
      matrix.set_near_null_space(
          NearNullSpace(split.pc, split.own_matrix).vectors(context, node.layout));
      node.solver->set_preconditioner_matrix(matrix);
    }
  }
  if (node.solver != nullptr) node.mesh.update(context, split.pc, *node.solver);
  for (std::size_t i = 0; i < node.fields.size(); ++i)
    update_solver(context, split.splits[i], node.fields[i]);
}

/// Krait's splits inherit their vectors from the whole matrix, so the whole matrix gets the splits'
/// modes, with zeros in the other rows.
std::vector<Vector<Scalar>> Attachments::modes_of(const Context& context, const Split& split,
                                                  const Node& node) {
  std::vector<Vector<Scalar>> modes;
  for (std::size_t i = 0; i < node.fields.size(); ++i) {
    const Node& field = node.fields[i];
    for (const Vector<Scalar>& mode : modes_of(context, split.splits[i], field))
      field.rows->scatter(mode, modes.emplace_back(node.layout));
  }
  if (!modes.empty() || split.block == nullptr) return modes;
  return NearNullSpace(split.pc, split.block).vectors(context, node.layout);
}

}  // namespace krait::petsc

// NOLINTEND(misc-no-recursion)
