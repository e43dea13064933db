// The augmented Lagrangian preconditioner (Rees and Greif, 2007), for [A00 A01; A10 0]:
//
//   [ A00 + A01 W A10   2 A01       ]
//   [ 0                 -inverse(W) ]
//
// A diagonal W turns the constraints into penalties about as stiff as A00. The first block is then
// regular even where only the constraints hold a part, and W stands in for the Schur complement.

#include "matrix/blocks.hpp"
#include "matrix/scaled_product.hpp"
#include "precond/split/split.hpp"

namespace krait::detail {
namespace {

/// A00 + A01 W A10, where inverse(W) is the diagonal of A10 inverse(diag A00) A01, over gamma.
template <class T>
class AugmentedBlock {
 public:
  AugmentedBlock(const SparseMatrix<T>& a01, const SparseMatrix<T>& a10)
      : complement_(a10, a01), penalty_(a01, a10), weights_(work_vector<T>(a10.shape().rows)) {}

  const SparseMatrix<T>& update(const SparseMatrix<T>& a00, double gamma) {
    const Vector<T> diagonal = inverse_diagonal(a00, false);
    complement_.update(&diagonal);
    weights_ = inverse_diagonal(complement_.matrix(), false);
    weights_.scale(static_cast<Real<T>>(gamma));
    penalty_.update(&weights_);
    SparseMatrix<T>& sum = sum_.of(a00, penalty_.matrix());
    if (sum.near_null_space() != a00.near_null_space())
      sum.set_near_null_space(a00.near_null_space());
    return sum;
  }

  const Vector<T>& weights() const { return weights_; }

 private:
  ScaledProduct<T> complement_;
  ScaledProduct<T> penalty_;
  Vector<T> weights_;
  MatrixSum<T> sum_;
};

template <class T>
class AugmentedSplit final : public FieldSplit<T> {
 public:
  AugmentedSplit(const PreconditionerArguments<T>& arguments,
                 const std::vector<SplitPlan<T>>& plans)
      : FieldSplit<T>(arguments),
        // Stiffer penalties stand in better for the complement, and are harder on multigrid. On
        // bodies in contact and tied bodies, 1 was the best overall of 0.3, 1, 2, 10 and 100.
        gamma_(arguments.options.real("-pc_fieldsplit_augmented_gamma", 1,
                                      "The penalties' stiffness, relative to that of A00",
                                      {.least = 1e-6})) {
    for (std::size_t i = 0; i < plans.size(); ++i)
      this->splits.emplace_back(plans[i], arguments, preonly({.type = i == 0 ? "gamg" : "none"}));
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    if (this->splits.empty()) return;
    const Split<T>& primal = this->splits[0];
    const Split<T>& multipliers = this->splits[1];
    primal.gather(b);
    multipliers.gather(b);
    multipliers.x().pointwise_multiply(block_->weights(), multipliers.b());
    multipliers.x().scale(Real<T>{-2});
    primal.solve_after(a01_.matrix(), multipliers.x());
    multipliers.x().scale(Real<T>{0.5});
    primal.rows().scatter(primal.x(), x);
    multipliers.rows().scatter(multipliers.x(), x);
  }

  void describe(Section& section) const override {
    section.say("{combination}, with gamma {gamma:g}\n", "augmented", gamma_);
    if (!this->splits.empty()) section.say("{split/0}", section_of(this->splits[0]));
  }

 protected:
  void set_up_solvers(const BlockSources<T>& sources) override {
    this->require_two_splits("augmented");
    Split<T>& primal = this->splits[0];
    const IndexSet& constraints = this->splits[1].rows();
    const SparseMatrix<T>& a01 = a01_.of(sources.off_diagonal, primal.rows(), constraints);
    const SparseMatrix<T>& a10 = a10_.of(sources.off_diagonal, constraints, primal.rows());
    a01.prepare();
    const std::pair patterns(sources.to_precondition.shared_pattern(), a01.shared_pattern());
    if (!block_ || patterns != patterns_) block_ = std::make_unique<AugmentedBlock<T>>(a01, a10);
    patterns_ = patterns;
    const SparseMatrix<T>& augmented = block_->update(primal.block_to_precondition(), gamma_);
    primal.set_up(primal.solver(), augmented, augmented, sources);
  }

  void let_go_of_couplings() override {
    block_.reset();
    patterns_ = {};
    a01_ = FieldBlock<T>();
    a10_ = FieldBlock<T>();
  }

 private:
  double gamma_;
  FieldBlock<T> a01_;
  FieldBlock<T> a10_;
  std::unique_ptr<AugmentedBlock<T>> block_;
  std::pair<std::shared_ptr<const Pattern>, std::shared_ptr<const Pattern>> patterns_;  // of block_
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_augmented_split(const PreconditionerArguments<T>& arguments,
                                              const std::vector<SplitPlan<T>>& plans) {
  return std::make_unique<AugmentedSplit<T>>(arguments, plans);
}

KRAIT_INSTANTIATE_FUNCTION(make_augmented_split)

}  // namespace krait::detail
