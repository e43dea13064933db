// Each rank solves with the whole matrix, and keeps its own rows of the answer.

#include <optional>

#include "matrix/subdomain.hpp"
#include "precond/split/split.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Redundant final : public Preconditioner<T> {
 public:
  explicit Redundant(const PreconditionerArguments<T>& arguments)
      : Preconditioner<T>(arguments.shape),
        surroundings_(arguments.surroundings),
        solver_(arguments.solver("redundant", preonly({.type = "lu"}),
                                 layout_alone(arguments.shape.rows, 0, {}))) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    if (!whole_) {
      whole_ = std::make_unique<SubdomainSystem<T>>(matrix.pattern(),
                                                    fetch_the_rest(matrix.pattern()), layout_);
      layout_ = whole_->subdomain.layout();
    }
    Subdomain<T>& whole = whole_->subdomain;
    whole.load(matrix);
    const Gather<T> gather = [&](const Vector<T>& own, Vector<T>& all) { whole.gather(own, all); };
    modes_.pass_on(matrix, gather, whole.matrix());
    const Surroundings<T> inherited{
        .null_space = null_space_.of(surroundings_->null_space, gather, whole.matrix(), depth)};
    runtime_of(matrix.shape().rows).communicator->share_errors([&] {
      solver_->update(whole.matrix(), inherited, depth);
    });
  }

  bool let_go_of_matrix() override {
    solver_->let_go_of_matrix();
    whole_.reset();
    return true;
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    auto& [subdomain, whole_b, whole_x] = *whole_;
    subdomain.gather(b, whole_b);
    solver_->solve(whole_b, whole_x, true);
    subdomain.keep_own(whole_x, x);
  }

  PreconditionerTraits traits() const override { return solver_->traits(); }
  void describe(Section& section) const override {
    section.say("each rank solves with the whole matrix:\n{solver}", section_of(*solver_));
  }

 private:
  std::shared_ptr<const Surroundings<T>> surroundings_;
  std::unique_ptr<InnerSolver<T>> solver_;
  std::unique_ptr<SubdomainSystem<T>> whole_;
  std::optional<RowLayout> layout_;  // of the whole, which outlasts a change of pattern
  InheritedModes<T> modes_;
  InheritedNullSpace<T> null_space_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(redundant, std::make_unique<Redundant<T>>(arguments))

}  // namespace krait::detail
