// The Schur complement of a problem of optimal control (Pearson and Wathen, 2012).
//
// Each constraint is an equation for one unknown, its state. With K for the states' columns of A10
// and H for their block of A00, the complement is -(K inverse(H) K' + R). R holds the controls and
// A11, and is like a mass matrix. -(K + E) inverse(H) (K + E)' matches both terms if E is the
// geometric mean of R and H. Each of its factors is of second order, which multigrid can solve.

#include <cmath>

#include "backend/indices.hpp"
#include "matrix/filter.hpp"
#include "matrix/scaled_product.hpp"
#include "precond/split/schur_complement.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

/// A matrix with a 1 for each constraint, in the column of its state. A state's column of A10 is a
/// stencil that sums to about zero, and has much of its weight in that row. A control's does not.
template <class T>
std::shared_ptr<SparseMatrix<T>> pick_states(const SparseMatrix<T>& a10,
                                             const SparseMatrix<T>& a01) {
  const RowLayout& primal = a01.shape().rows;
  Device& device = device_of(primal);
  Vector<T> sums = work_vector<T>(primal);
  Vector<T> sizes = work_vector<T>(primal);
  a01.apply(a10.make_vector(T{1}), sums);
  a01.apply_magnitudes(nullptr, sizes);
  ColumnLookup<T> sum_lookup(a10.pattern());
  ColumnLookup<T> size_lookup(a10.pattern());
  const ByColumn<T> sum = sum_lookup.of(reading(sums));
  const ByColumn<T> size = size_lookup.of(reading(sizes));
  const SparseRows<T> b = a10.rows();
  const Buffer<float> scores(device, a10.pattern().entries());
  float* score = scores.data();
  for_each(device, scores.count(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) {
      const double whole = magnitude(size[b.columns[p]]);
      const double balance = 1 - (magnitude(sum[b.columns[p]]) / whole);
      // At an outflow a state's column has little to balance, but a control's has nothing.
      const double weight = balance > 1e-6 ? 0.75 + (balance / 4) : 0;
      score[p] = whole > 0 ? static_cast<float>(weight * magnitude(b.values[p]) / whole) : 0;
    }
  });
  const EntryFlags best = largest_entries(a10.pattern(), score, {.most_entries = 1, .fraction = 0});
  auto states = std::make_shared<SparseMatrix<T>>(filter(a10.pattern(), best).pattern);
  T* values = writing(states->values());
  for_each(device, states->pattern().entries(), [=] KRAIT_HOST_DEVICE(IndexRange entries) {
    for (const Index p : entries) values[p] = 1;
  });
  return states;
}

/// Adds `sizes` to the diagonal, each with the sign of its entry.
template <class T>
void strengthen_diagonal(SparseMatrix<T>& matrix, const Vector<T>& sizes) {
  const SparseRows<T> a = matrix.rows();
  const T* size = reading(sizes);
  T* values = updating(matrix.values());
  for_each(device_of(sizes.layout()), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Index p = find(a.columns, a.begins[row], a.ends[row], row);
      if (p >= 0) values[p] += real_part(values[p]) < 0 ? -size[row] : size[row];
    }
  });
}

template <class T>
Vector<T> roots_of_diagonal(const SparseMatrix<T>& matrix) {
  Vector<T> roots = matrix.diagonal();
  T* root = updating(roots);
  for_each(device_of(roots.layout()), roots.layout().local_size(),
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index row : rows) root[row] = std::sqrt(magnitude(root[row]));
           });
  return roots;
}

/// K + E, its adjoint, and H.
template <class T>
class MatchedFactors {
 public:
  using Parts = SchurComplement<T>::Parts;

  /// `states` must outlive it, as the parts must.
  MatchedFactors(const Parts& parts, const SparseMatrix<T>& states)
      : states_(&states),
        forward_(*parts.a10, states.transpose()),
        adjoint_(states, *parts.a01),
        weights_(states, *parts.a00, states.transpose()) {}

  void update(const Parts& parts) {
    forward_.update();
    adjoint_.update();
    weights_.update();
    const Vector<T> mean = geometric_mean(parts);
    strengthen_diagonal(forward_.matrix(), mean);
    strengthen_diagonal(adjoint_.matrix(), mean);
    weights_.matrix().prepare();
  }

  const SparseMatrix<T>& forward() const { return forward_.matrix(); }
  const SparseMatrix<T>& adjoint() const { return adjoint_.matrix(); }
  const SparseMatrix<T>& weights() const { return weights_.matrix(); }

 private:
  /// E, from the diagonals of A00 and A11, and the sums of the controls' entries.
  Vector<T> geometric_mean(const Parts& parts) const {
    const Vector<T> roots = roots_of_diagonal(*parts.a00);
    Vector<T> controls = parts.a00->make_vector(T{1});
    states_->transpose().apply_with_epilogue(states_->make_vector(T{1}),
                                             {.scale = -1, .y_weight = 1}, controls);
    controls.pointwise_divide(controls, roots);
    Vector<T> mean = work_vector<T>(states_->shape().rows);
    parts.a10->apply_magnitudes(&controls, mean);
    mean.axpy(T{1}, roots_of_diagonal(*parts.a11));
    mean.pointwise_multiply(mean, roots_of_diagonal(weights()));
    return mean;
  }

  const SparseMatrix<T>* states_;
  ScaledProduct<T> forward_;
  ScaledProduct<T> adjoint_;
  GalerkinProduct<T> weights_;
};

template <class T>
class PearsonWathen final : public Preconditioner<T> {
 public:
  explicit PearsonWathen(const PreconditionerArguments<T>& arguments)
      : Preconditioner<T>(arguments.shape),
        prefix_(arguments.options.prefix()),
        surroundings_(arguments.surroundings),
        forward_(make_solver(arguments, "pw")),
        adjoint_(make_solver(arguments, "pw_adjoint")),
        state_(work_vector<T>(arguments.shape.rows)),
        weighted_(work_vector<T>(arguments.shape.rows)) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const auto& parts = complement_for(*surroundings_, given, "pw", prefix_).parts();
    if (!factors_ || parts.a01 != a01_ || depth == Update::afresh) lay_out(parts);
    factors_->update(parts);
    forward_->update(factors_->forward(), {}, depth);
    adjoint_->update(factors_->adjoint(), {}, depth);
  }

  bool let_go_of_matrix() override {
    forward_->let_go_of_matrix();
    adjoint_->let_go_of_matrix();
    factors_.reset();
    return true;
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    forward_->solve(b, state_, true);
    factors_->weights().apply_with_epilogue(state_, {.scale = -1}, weighted_);
    adjoint_->solve(weighted_, x, true);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all = forward_->traits();
    take_on(all, adjoint_->traits());
    return all;
  }

  void describe(Section& section) const override {
    section.say("solver for the states' equation:\n{solver:indent}", section_of(*forward_))
        .say("solver for its adjoint:\n{adjoint:indent}", section_of(*adjoint_));
  }

 private:
  /// Each solve's error is magnified by the other's condition, so a fixed number of cycles would
  /// take more outer iterations on each finer mesh.
  static std::unique_ptr<InnerSolver<T>> make_solver(const PreconditionerArguments<T>& arguments,
                                                     const std::string& name) {
    const SolverDefaults usual{{.type = "gmres",
                                .norm = Norm::unpreconditioned,
                                .tolerances = {.relative = 1e-3, .max_iterations = 20}},
                               {.type = "gamg"}};
    return arguments.make_solver(name, arguments.options.with_prefix("pw_"), usual,
                                 arguments.shape.rows);
  }

  void lay_out(const SchurComplement<T>::Parts& parts) {
    factors_.reset();
    states_ = pick_states(*parts.a10, *parts.a01);
    const ScaledProduct<T> shared_states(*states_, states_->transpose());
    const GlobalIndex constraints = this->shape().rows.size();
    if (states_->pattern().total_entries != constraints ||
        shared_states.matrix().pattern().total_entries != constraints) {
      reject(
          "-{}pc_type pw needs each constraint to be a discretised equation for an unknown of its "
          "own, and these are not. Use -pc_fieldsplit_schur_precondition selfp with gamg",
          prefix_);
    }
    factors_ = std::make_unique<MatchedFactors<T>>(parts, *states_);
    a01_ = parts.a01;
  }

  std::string prefix_;
  std::shared_ptr<const Surroundings<T>> surroundings_;
  const SparseMatrix<T>* a01_ = nullptr;  // that the factors are of
  std::shared_ptr<SparseMatrix<T>> states_;
  std::unique_ptr<MatchedFactors<T>> factors_;
  std::unique_ptr<InnerSolver<T>> forward_;
  std::unique_ptr<InnerSolver<T>> adjoint_;
  mutable Vector<T> state_;
  mutable Vector<T> weighted_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(pw, std::make_unique<PearsonWathen<T>>(arguments))

}  // namespace krait::detail
