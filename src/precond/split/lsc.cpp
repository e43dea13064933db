// The least-squares commutator (Elman and others, 2006), for the Schur complement of a saddle
// point: B = inverse(L) A10 D A00 D A01 inverse(L), where L = A10 D A01. It has PETSc's sign.

#include "matrix/scaled_product.hpp"
#include "precond/split/schur_complement.hpp"
#include "precond/split/split.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Lsc final : public Preconditioner<T> {
 public:
  explicit Lsc(const PreconditionerArguments<T>& arguments)
      : Preconditioner<T>(arguments.shape),
        prefix_(arguments.options.prefix()),
        surroundings_(arguments.surroundings),
        scales_(arguments.options.flag("-pc_lsc_scale_diag", false,
                                       "Scale by the inverse of A00's diagonal")),
        solver_(arguments.solver("lsc", preonly(), arguments.shape.rows)) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const auto& parts = complement_for(*surroundings_, given, "lsc", prefix_).parts();
    if (!space_ || parts.a01 != parts_.a01) {
      const RowLayout& other = parts.a00->shape().rows;
      space_ = std::make_unique<Space>(Space{{*parts.a10, *parts.a01},
                                             work_vector<T>(other),
                                             work_vector<T>(other),
                                             work_vector<T>(other),
                                             work_vector<T>(this->shape().rows)});
    }
    parts_ = parts;
    parts_.a00->prepare();
    if (scales_) space_->diagonal = inverse_diagonal(*parts_.a00, false);
    space_->laplacian.update(scales_ ? &space_->diagonal : nullptr);
    const SparseMatrix<T>& laplacian = space_->laplacian.matrix();
    const Gather<T> copy = [](const Vector<T>& from, Vector<T>& to) { to = from; };
    const auto inherited = null_space_.of(surroundings_->null_space, copy, laplacian, depth);
    solver_->update(laplacian, {.null_space = inherited}, depth);
  }

  bool let_go_of_matrix() override {
    solver_->let_go_of_matrix();
    space_.reset();
    return true;
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    auto& [laplacian, diagonal, u, v, p] = *space_;
    solver_->solve(b, p, true);
    parts_.a01->apply(p, u);
    if (scales_) u.pointwise_multiply(u, diagonal);
    parts_.a00->apply(u, v);
    if (scales_) v.pointwise_multiply(v, diagonal);
    parts_.a10->apply(v, p);
    solver_->solve(p, x, true);
  }

  PreconditionerTraits traits() const override { return solver_->traits(); }

  void describe(Section& section) const override {
    section.say_if(scales_, "is_scaled", "scaled by A00's diagonal; ")
        .say("solver for A10 A01:\n{solver:indent}", section_of(*solver_));
  }

 private:
  struct Space {
    ScaledProduct<T> laplacian;
    Vector<T> diagonal;
    Vector<T> u;
    Vector<T> v;
    Vector<T> p;
  };

  std::string prefix_;
  std::shared_ptr<const Surroundings<T>> surroundings_;
  bool scales_;
  SchurComplement<T>::Parts parts_{};
  std::unique_ptr<Space> space_;
  InheritedNullSpace<T> null_space_;
  std::unique_ptr<InnerSolver<T>> solver_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(lsc, std::make_unique<Lsc<T>>(arguments))

}  // namespace krait::detail
