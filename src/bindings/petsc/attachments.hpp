#pragma once

#include <petscksp.h>

#include <memory>
#include <optional>
#include <vector>

#include <krait/linear_solver.hpp>

#include "mesh.hpp"
#include "mirrored_matrix.hpp"
#include "plan.hpp"

namespace krait::petsc {

/// Hands a solver what no option can: its null spaces, near-null space, mesh and fields, and the
/// same for the fields' solvers. Each new solver needs new Attachments. All functions are
/// collective.
class Attachments {
 public:
  Attachments(LinearSolver<Scalar>& solver, const std::vector<Split>& splits);

  /// `whole` has the same splits as at the start. The solver preconditions from `matrix`, if that
  /// is not null.
  void update(const Context& context, const Split& whole, CsrMatrix<Scalar>* matrix);

  /// The next update() is for another matrix, which has no near-null space yet.
  void forget_matrix() { modes_.reset(); }

  /// Splits with another signature need other Attachments.
  static std::vector<PetscObjectId> signature(const std::vector<Split>& splits);

 private:
  struct Node {
    LinearSolver<Scalar>* solver;
    RowLayout layout;
    std::unique_ptr<IndexSet> rows = {};  // within the node above, if there is one
    PetscObjectId null_space = 0;
    PetscObjectId transpose_null_space = 0;
    std::unique_ptr<MirroredMatrix> own_matrix = {};
    MirroredMesh mesh = {};
    std::vector<Node> fields = {};
  };

  static void add_fields(Node& node, const std::vector<Split>& splits);
  static void update_solver(const Context& context, const Split& split, Node& node);
  static std::vector<Vector<Scalar>> modes_of(const Context& context, const Split& split,
                                              const Node& node);

  Node root_;
  std::optional<PetscObjectId> modes_;
};

}  // namespace krait::petsc
