// Restricted additive Schwarz (Cai and Sarkis, 1999), with one subdomain a rank: each solves on
// its own rows and those around them, and keeps the answer in its own.

#include <optional>

#include "backend/event.hpp"
#include "matrix/subdomain.hpp"
#include "precond/types.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
class Schwarz final : public Preconditioner<T> {
 public:
  Schwarz(const PreconditionerArguments<T>& arguments, int overlap)
      : Preconditioner<T>(arguments.shape),
        overlap_(overlap),
        solver_(arguments.solver("sub", preonly(), layout_alone(arguments.shape.rows, 0, {}))) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    const Runtime& runtime = runtime_of(matrix.shape().rows);
    {
      const Event event(*runtime.device, "MatCreateSubMats", Event::whole_scope);
      if (!local_) {
        local_ = std::make_unique<SubdomainSystem<T>>(
            matrix.pattern(), fetch_overlap(matrix.pattern(), overlap_), layout_);
        layout_ = local_->subdomain.layout();
      }
      local_->subdomain.load(matrix);
    }
    runtime.communicator->share_errors(
        [&] { solver_->update(local_->subdomain.matrix(), {}, depth); });
  }

  /// With an overlap, another pattern gives a subdomain other rows.
  bool let_go_of_matrix() override {
    if (overlap_ > 0 && runtime_of(this->shape().rows).communicator->size() > 1) return false;
    solver_->let_go_of_matrix();
    local_.reset();
    return true;
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    auto& [subdomain, b, solution] = *local_;
    if (overlap_ > 0) {
      subdomain.gather(x, b);
      solver_->solve(b, solution, true);
      subdomain.keep_own(solution, y);
      return;
    }
    // The subdomain's vectors are this rank's parts of x and y, so nothing is copied.
    const Vector<T> own_x = work_vector(b.layout(), const_cast<T*>(reading(x)));
    Vector<T> own_y = work_vector(b.layout(), writing(y));
    solver_->solve(own_x, own_y, true);
    reading(own_y);  // in case it was written on the host
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits traits = solver_->traits();
    ++traits.matrix_copies;
    return traits;
  }

  void describe(Section& section) const override {
    section.say("one block a rank, with an overlap of {overlap}; the first rank's:\n{solver}",
                overlap_, section_of(*solver_));
  }

 private:
  int overlap_;
  std::unique_ptr<InnerSolver<T>> solver_;
  std::unique_ptr<SubdomainSystem<T>> local_;
  std::optional<RowLayout> layout_;  // of the subdomain, which outlasts a change of pattern
};

int read_overlap(const Options& options) {
  return options.integer("-pc_asm_overlap", 1, "Layers of other ranks' rows in a subdomain",
                         {.least = 0});
}

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(bjacobi, std::make_unique<Schwarz<T>>(arguments, 0))
KRAIT_DEFINE_PRECONDITIONER(asm, std::make_unique<Schwarz<T>>(arguments,
                                                              read_overlap(arguments.options)))

}  // namespace krait::detail
