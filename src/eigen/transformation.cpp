#include "eigen/transformation.hpp"

#include <cmath>

#include "core/option_layers.hpp"
#include "matrix/blocks.hpp"
#include "matrix/shell_matrix.hpp"
#include "solver/krylov_solver.hpp"

namespace krait::detail {
namespace {

/// `factor` times B, or times the identity.
template <class T>
std::shared_ptr<SparseMatrix<T>> multiple_of_b(const Pencil<T>& pencil, T factor) {
  const Vector<T> factors(pencil.layout(), factor);
  if (!pencil.b()) {
    auto identity =
        std::make_shared<SparseMatrix<T>>(block_diagonal_pattern(pencil.layout(), 1, 1));
    work_vector(pencil.layout(), writing(identity->values())).fill(factor);
    return identity;
  }
  const SparseMatrix<T>& b = pencil.b()->as_sparse();
  auto scaled = std::make_shared<SparseMatrix<T>>(b.shared_pattern());
  scaled->set_to_scaled(factors, b, Vector<T>(pencil.layout(), T{1}));
  return scaled;
}

template <class T>
Section description_of(KrylovSolver<T>& solver) {
  Section section;
  solver.describe(section);
  return section;
}

}  // namespace

template <class T>
Transformation<T>::Transformation(const Options& options, MatrixPointer a)
    : options_(options),
      solver_(Internals::make<LinearSolver<T>>(std::make_shared<KrylovSolver<T>>(
          a->shape(), options, SolverDefaults(), std::make_shared<Overrides>(), 0, a->storage()))) {
  change_operators(solver_, [&](Operators<T>& operators) { operators.system = a; });
}

template <class T>
KrylovSolver<T>& Transformation<T>::krylov() const {
  return static_cast<KrylovSolver<T>&>(state_of(solver_));
}

template <class T>
bool Transformation<T>::is_fixed() const {
  return krylov().operators().shell || krylov().operators().preconditioner_matrix;
}

template <class T>
bool Transformation<T>::is_chosen() const {
  return is_fixed() || OptionLayers::peek(krylov().overrides()->apply_to(options_), "-pc_type");
}

template <class T>
void Transformation<T>::begin(const Pencil<T>& pencil, double tolerance) {
  pencil_ = &pencil;
  tolerance_ = std::max<double>(tolerance / 100, std::pow(epsilon<T>, 0.85));
  kind_ = Kind::shift;
  shift_ = 0;
  has_solver_ = false;
  failure_.clear();
}

template <class T>
auto Transformation<T>::shifted_matrix() const -> MatrixPointer {
  MatrixPointer a = pencil_->a();
  const MatrixPointer b = pencil_->b();
  const T factor = narrowed<T>(-shift_);
  if (factor == T{}) return a;
  if (!pencil_->is_stored()) {
    const auto work = std::make_shared<Vector<T>>(work_vector<T>(pencil_->layout()));
    return as_matrix(make_operator<T>(a->shape(), [=](const Vector<T>& x, Vector<T>& y) {
      a->apply(x, y);
      if (b) b->apply(x, *work);
      y.axpy(factor, b ? *work : x);
    }));
  }
  const auto term = multiple_of_b(*pencil_, factor);
  const auto sum = assemble_blocks<T>(a->shape(), {{&a->as_sparse()}, {term.get()}});
  sum->set_near_null_space(a->near_null_space());
  return sum;
}

template <class T>
void Transformation<T>::set_matrix(MatrixPointer matrix, const Options& options,
                                   const SolverDefaults& defaults) {
  has_solver_ = false;
  on_panels_ = nullptr;
  krylov().restart(pencil_->layout(), options, defaults);
  change_operators(solver_, [&](Operators<T>& operators) { operators.system = matrix; });
  const std::optional<std::string> named =
      OptionLayers::peek(krylov().overrides()->apply_to(options), "-ksp_type");
  is_iterative_ = named.value_or(defaults.method.type) != "preonly";
  is_iterative_ ? krylov().set_up() : krylov().set_up_to_apply();
  if (!is_iterative_) on_panels_ = krylov().precondition_on_panels();
  is_direct_ = krylov().is_direct();
  has_solver_ = true;
}

/// Factors, as in SLEPc, unless there are no entries or the user has chosen otherwise.
template <class T>
void Transformation<T>::set_up_inverse_of(MatrixPointer matrix) {
  const bool is_hermitian = pencil_->is_hermitian() && shift_.imag() == 0;
  SolverDefaults defaults = preonly({.type = is_hermitian ? "cholesky" : "lu"});
  if (!is_whole(matrix->storage()))
    defaults = {{.type = is_hermitian && !is_chosen() ? "minres" : "gmres", .restart = 100}};
  if (is_whole(matrix->storage()) && is_chosen()) defaults.method.type = "";
  defaults.method.tolerances.relative = tolerance_;
  set_matrix(std::move(matrix), options_, defaults);
}

template <class T>
bool Transformation<T>::use_plain() try {
  kind_ = Kind::shift;
  shift_ = 0;
  has_solver_ = false;
  if (pencil_->b()) set_up_inverse_of(pencil_->b());
  return true;
} catch (const Error& error) {
  if (error.kind() != Error::Kind::zero_pivot) throw;
  return false;
}

template <class T>
void Transformation<T>::invert_near(Eigenvalue point) {
  constexpr int most_moves = 3;
  kind_ = Kind::sinvert;
  shift_ = point;
  for (int moves = 0;; ++moves) {
    try {
      set_up_inverse_of(shifted_matrix());
      return;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::zero_pivot || is_fixed()) throw;
      if (moves == most_moves) fail_as_singular_pencil();
    }
    shift_ -= std::sqrt(epsilon<T>) * std::pow(10, moves) * std::max(abs(point), pencil_->scale());
  }
}

/// By Sylvester's law of inertia.
template <class T>
std::optional<GlobalIndex> Transformation<T>::eigenvalues_below_shift() const {
  const auto facts = Internals::make<Description>(description_of(krylov()));
  const char* const path = "pc/negative_pivots";
  if (pencil_->ranks().any(!facts.has(path))) return std::nullopt;
  return static_cast<GlobalIndex>(facts.number(path));
}

template <class T>
bool Transformation<T>::invert_below_spectrum() {
  constexpr int most_moves = 12;
  if (!pencil_->is_stored() || is_fixed()) return false;
  invert_near(0);
  for (int moves = 0; moves < most_moves; ++moves) {
    const std::optional<GlobalIndex> below = eigenvalues_below_shift();
    if (!below || *below == 0) return below.has_value();
    invert_near(std::min(10 * shift_.real(), -std::cbrt(epsilon<T>) * pencil_->scale()));
  }
  return false;
}

/// A factorisation of an indefinite matrix would hide the lowest eigenvalues from LOBPCG, so a
/// matrix that auto would factor for its size gets multigrid too.
template <class T>
void Transformation<T>::precondition_at(double shift) {
  kind_ = Kind::precond;
  shift_ = is_fixed() ? 0 : shift;
  has_solver_ = false;
  const MatrixPointer matrix = shifted_matrix();
  if (!is_fixed() && !has_semidefinite_diagonal(*matrix)) return;
  const Operators<T>& given = krylov().operators();
  const bool has_entries =
      !given.shell && (given.preconditioner_matrix || is_whole(matrix->storage()));
  SolverDefaults defaults = preonly({.type = has_entries ? "gamg" : ""});
  defaults.preconditioner.factors.shifts = true;
  defaults.method.tolerances.max_iterations = 10;
  const bool chooses = has_entries && pencil_->layout().size() > small_system;
  set_matrix(matrix, chooses ? options_.with_defaults("-pc_type auto") : options_, defaults);
  is_iterative_ = false;  // even a solve that falls short serves
}

template <class T>
void Transformation<T>::precondition_by_program() {
  kind_ = Kind::precond;
  if (is_fixed()) precondition_at(0);
}

/// Near an eigenvalue, rounding keeps the true residual above the tolerance. The pairs are tested
/// by themselves in the end.
template <class T>
void Transformation<T>::solve(const Vector<T>& b, Vector<T>& x) {
  if (!is_iterative_) {
    krylov().apply(b, x, true);
    return;
  }
  const SolveResult result = krylov().solve(b, x);
  if (result.converged() || result.reason == LinearReason::diverged_true_residual) return;
  failure_ = fmt::format("a linear solve under the -{}ksp_ options ended with {}",
                         options_.prefix(), to_string(result.reason));
}

/// The solver's matrix is in the given units, as the program's preconditioner and modes are.
template <class T>
void Transformation<T>::solve_block(Block<T> b, Block<T> x) {
  const BlockMap<T> inverse{[&](const Vector<T>& from, Vector<T>& to) { solve(from, to); },
                            on_panels_, is_direct_};
  for (int j = 0; j < b.count; ++j) pencil_->divide_by_units(b[j]);
  inverse(b, x);
  for (int j = 0; j < b.count; ++j) pencil_->divide_by_units(x[j]);
}

template <class T>
void Transformation<T>::apply(Block<T> x, Block<T> y) {
  const Event event(pencil_->device(), "STApply", Event::whole_scope);
  if (!has_solver_ && kind_ == Kind::shift) {
    pencil_->apply_a(x, y);
  } else if (!has_solver_) {
    for (int j = 0; j < x.count; ++j) y[j] = x[j];
  } else if (kind_ == Kind::precond || !pencil_->b()) {
    solve_block(x, y);
  } else {
    Basis<T> storage(x.layout(), x.count);
    const Block<T> products = block_of(storage, x.count);
    kind_ == Kind::sinvert ? pencil_->apply_b(x, products) : pencil_->apply_a(x, products);
    solve_block(products, y);
  }
}

template <class T>
void Transformation<T>::describe(Section& section) const {
  constexpr std::array names{"shift", "sinvert", "precond"};
  section.say("type: {type}\nshift: {shift:g}", names.at(static_cast<std::size_t>(kind_)),
              shift_.real());
  if (shift_.imag() != 0) section.say("{imaginary_shift:+g}i", shift_.imag());
  section.say("\n");
  if (has_solver_) section.say("{}", description_of(krylov()));
}

KRAIT_INSTANTIATE_CLASS(Transformation)

}  // namespace krait::detail
