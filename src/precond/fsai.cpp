// A factored sparse approximate inverse (Kolotilina and Yeremin, 1993), on a pattern that is chosen
// beforehand (Chow, 2000). B = Gᴴ D G, where G is lower triangular and makes G A Gᴴ nearly D's
// inverse. It is the same on any number of ranks.

#include <memory>
#include <string>

#include "precond/local_solves.hpp"
#include "precond/multigrid/galerkin.hpp"
#include "precond/types.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// G's rows are scaled so that G A has ones on its diagonal, which makes D the inverse of G's.
template <class T>
void invert_real_parts(Vector<T>& diagonal) {
  T* d = updating(diagonal);
  for_each(device_of(diagonal.layout()), diagonal.layout().local_size(),
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index i : rows) d[i] = real_part(d[i]) == 0 ? 0 : 1 / real_part(d[i]);
           });
}

template <class T>
class Fsai final : public Preconditioner<T> {
 public:
  Fsai(const Shape& shape, const Options& options)
      : Preconditioner<T>(shape),
        prefix_(options.prefix()),
        reach_{.steps = options.integer("-pc_fsai_levels", 2,
                                        "The power of the matrix whose pattern the factor has",
                                        {.least = 1, .most = 8}),
               .most_entries = options.integer("-pc_fsai_max_row_entries", 30,
                                               "The most entries in its rows, beside the diagonal",
                                               {.least = 1, .most = longest_local_solve - 1}),
               .is_lower = true},
        threshold_(
            options.real("-pc_fsai_threshold", 0.01,
                         "The pattern ignores entries up to this, with the diagonal scaled to 1",
                         {.least = 0, .most = 1})),
        diagonal_(work_vector<T>(shape.rows)),
        halfway_(work_vector<T>(shape.rows)) {}

  void set_up(const Matrix<T>& given) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    require_diagonal(matrix, "fsai", prefix_);
    const auto weights = weights_of(matrix, threshold_);
    factor_ = solve_on_pattern(matrix, heaviest_paths(weights, *weights, reach_),
                               RowScaling::unit_product);
    adjoint_ = factor_->adjoint().shared();
    diagonal_ = factor_->diagonal();
    invert_real_parts(diagonal_);
    factor_->prepare();
    adjoint_->prepare();
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    factor_->apply_with_epilogue(x, {.diagonal = reading(diagonal_)}, halfway_);
    adjoint_->apply(halfway_, y);
  }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .matrix_copies = 3};
  }

  void describe(Section& section) const override {
    section.say("{levels} levels, {entries} entries in the factor\n", reach_.steps,
                factor_ ? factor_->pattern().total_entries : 0);
  }

 private:
  std::string prefix_;
  Reach reach_;
  double threshold_;
  std::shared_ptr<const SparseMatrix<T>> factor_;
  std::shared_ptr<const SparseMatrix<T>> adjoint_;
  Vector<T> diagonal_;
  mutable Vector<T> halfway_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(fsai, std::make_unique<Fsai<T>>(arguments.shape, arguments.options))

}  // namespace krait::detail
