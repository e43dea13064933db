#pragma once

// The pieces of a field split. All ranks must call each function together.

#include <functional>
#include <memory>
#include <string_view>

#include "matrix/submatrix.hpp"
#include "precond/split/fields.hpp"

namespace krait::detail {

/// Copies some entries of a vector of the whole to one of a part.
template <class T>
using Gather = std::function<void(const Vector<T>& whole, Vector<T>& part)>;

/// Those parts of a null space's vectors that `part` takes to zero; null if there are none.
template <class T>
std::shared_ptr<const NullSpace<T>> null_space_within(const NullSpace<T>* whole,
                                                      const Gather<T>& gather,
                                                      const MatrixBase<T>& part);

/// null_space_within(), which waits for the device, and so is not repeated by a shallow update.
template <class T>
class InheritedNullSpace {
 public:
  using Space = std::shared_ptr<const NullSpace<T>>;

  Space of(const Space& whole, const Gather<T>& gather, const MatrixBase<T>& part, Update depth) {
    if (depth >= Update::set_up || source_ != whole)
      own_ = null_space_within(whole.get(), gather, part);
    source_ = whole;
    return own_;
  }

 private:
  Space source_;
  Space own_;
};

/// Gives a part the nonzero parts of a matrix's near-null space, whenever that is another.
template <class T>
class InheritedModes {
 public:
  void pass_on(const MatrixBase<T>& whole, const Gather<T>& gather, SparseMatrix<T>& part);

 private:
  std::shared_ptr<const NearNullSpace<T>> source_;
  std::shared_ptr<const NearNullSpace<T>> own_;
};

/// Some rows and columns of a matrix.
template <class T>
class FieldBlock {
 public:
  /// Takes the present values. The result is the same object as long as the pattern is.
  SparseMatrix<T>& of(const SparseMatrix<T>& whole, const IndexSet& rows, const IndexSet& columns);

  const SparseMatrix<T>& matrix() const { return part_->matrix(); }

 private:
  std::shared_ptr<const Pattern> source_;
  std::unique_ptr<Submatrix<T>> part_;
};

/// The matrices that the blocks are taken from, and how far the solvers take in their values.
template <class T>
struct BlockSources {
  const SparseMatrix<T>& to_precondition;
  const SparseMatrix<T>& diagonal;
  const SparseMatrix<T>& off_diagonal;
  std::shared_ptr<const NullSpace<T>> null_space;
  Update depth;
};

/// The rows of a field or of several, with their solver and its two vectors.
template <class T>
class Split {
 public:
  Split(const SplitPlan<T>& plan, const PreconditionerArguments<T>& arguments,
        const SolverDefaults& defaults);

  void find_rows(const MatrixBase<T>& system);
  const IndexSet& rows() const { return space_->rows; }

  /// Takes the block on the diagonal: to multiply by, and to precondition from.
  void load(const BlockSources<T>& sources);
  const SparseMatrix<T>& block() const { return *block_; }
  const SparseMatrix<T>& block_to_precondition() const { return preconditioning_.matrix(); }

  /// Sets a solver up for these rows, with what they inherit of the null space.
  void set_up(InnerSolver<T>& which, const MatrixBase<T>& system,
              const MatrixBase<T>& to_precondition, const BlockSources<T>& sources);

  void let_go_of_matrix();

  InnerSolver<T>& solver() const { return *solver_; }
  Vector<T>& b() const { return space_->b; }
  Vector<T>& x() const { return space_->x; }

  /// b = these rows of `whole`
  void gather(const Vector<T>& whole) const { rows().gather(whole, b()); }

  /// x = the solver's answer to b - coupling `other`
  void solve_after(const SparseMatrix<T>& coupling, const Vector<T>& other) const;
  void solve() const { solver_->solve(b(), x(), true); }

  /// these rows of `whole` += x
  void add_to(Vector<T>& whole) const;

  void describe(Section& section) const;

 private:
  struct Space {
    IndexSet rows;
    Vector<T> b;
    Vector<T> x;
    Vector<T> rest;
  };

  Gather<T> gathering() const {
    return [set = rows()](const Vector<T>& whole, Vector<T>& part) { set.gather(whole, part); };
  }

  SplitPlan<T> plan_;
  std::unique_ptr<Space> space_;
  FieldBlock<T> preconditioning_;
  FieldBlock<T> multiplying_;  // if that is of another matrix
  const SparseMatrix<T>* block_ = nullptr;
  InheritedModes<T> modes_;
  InheritedNullSpace<T> null_space_;
  std::unique_ptr<InnerSolver<T>> solver_;
};

/// What the kinds of field split share.
template <class T>
class FieldSplit : public Preconditioner<T> {
 public:
  void set_up(const Matrix<T>& matrix) final { update(matrix, Update::set_up); }
  void update(const Matrix<T>& given, Update depth) final;
  bool let_go_of_matrix() final;
  PreconditionerTraits traits() const override;

 protected:
  explicit FieldSplit(const PreconditionerArguments<T>& arguments);

  /// Called once the splits have their blocks.
  virtual void set_up_solvers(const BlockSources<T>& sources) = 0;

  /// Drops the blocks off the diagonal, and all that refers to any block.
  virtual void let_go_of_couplings() = 0;

  /// Throws unless two splits share out the rows, as a field split of that `type` needs.
  void require_two_splits(std::string_view type) const;

  void describe_splits(Section& section) const;

  std::string prefix;
  std::vector<Split<T>> splits;

 private:
  std::shared_ptr<const Surroundings<T>> surroundings_;
  bool diagonal_uses_system_;
  bool off_diagonal_uses_system_;
  bool has_rows_ = false;
};

/// -pc_fieldsplit_type schur
template <class T>
PreconditionerPointer<T> make_schur_split(const PreconditionerArguments<T>& arguments,
                                          const std::vector<SplitPlan<T>>& plans, bool is_detected);

/// -pc_fieldsplit_type augmented
template <class T>
PreconditionerPointer<T> make_augmented_split(const PreconditionerArguments<T>& arguments,
                                              const std::vector<SplitPlan<T>>& plans);

}  // namespace krait::detail
