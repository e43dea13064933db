#include <krait/eigen_solver.hpp>

#include "core/text.hpp"
#include "eigen/choice.hpp"
#include "matrix/shell_matrix.hpp"

namespace krait {
namespace detail {

template <class T>
class EigenState {
 public:
  using MatrixPointer = std::shared_ptr<const MatrixBase<T>>;

  EigenState(MatrixPointer a, MatrixPointer b, std::string_view defaults, std::string_view prefix)
      : a_(square(std::move(a), "A")),
        b_(b ? square(std::move(b), "B") : nullptr),
        options_(runtime().options.with_prefix(prefix).with_defaults(defaults)),
        settings_(runtime(), options_, !is_complex<T>, epsilon<T>),
        transformation(options_.with_prefix("st_"), a_),
        used_(settings_.method) {
    if (b_) require_layout(b_->shape().rows, layout(), "B");
  }

  std::vector<Vector<T>> copies_of(std::span<const Vector<T>> vectors, const char* what) const {
    require_idle();
    for (const Vector<T>& vector : vectors) {
      require_layout(vector.layout(), layout(), what);
      if (!std::isfinite(vector.norm())) reject("{} has a NaN or an infinity", what);
    }
    return {vectors.begin(), vectors.end()};
  }

  EigenResult<T> solve() {
    require_idle();
    const GlobalIndex dimension = layout().size() - std::ssize(deflation_space);
    if (settings_.wanted > dimension) {
      reject("-{}eps_nev {}: the problem has only {} eigenvalues{}", settings_.prefix,
             settings_.wanted, std::max<GlobalIndex>(dimension, 0),
             deflation_space.empty() ? "" : " outside the deflation space");
    }
    EigenResult<T> result;
    runtime().communicator->share_errors([&] {
      const Event event(*runtime().device, "EPSSolve", Event::whole_scope);
      follow_wrapped_values(*a_);
      if (b_) follow_wrapped_values(*b_);
      const auto pencil =
          std::make_shared<const Pencil<T>>(a_, b_, settings_.is_hermitian, deflation_space);
      solving_ = pencil;
      is_hermitian_ = pencil->is_hermitian();
      transformation.begin(*pencil, settings_.tolerance);
      std::vector<Vector<T>> start = initial_space;
      for (Vector<T>& vector : start) pencil->divide_by_units(vector);
      result = solve_eigenproblem<T>(
          {*pencil, settings_, transformation, start, std::bind_front(&EigenState::show, this)},
          used_);
    });
    if (!result.converged()) result.warning = explain(result);
    report(result);
    return result;
  }

  Section describe() const {
    const int ranks = runtime().communicator->size();
    Section eps("type: {type}\nproblem type: {}", name_of(used_),
                Section().say_if(b_ != nullptr, "is_generalized", "generalized "));
    if (is_hermitian_) {
      eps.say("{is_hermitian:quiet}{problem} ", *is_hermitian_,
              *is_hermitian_ ? "hermitian" : "non-hermitian");
    }
    eps.say("eigenvalue problem\n");
    settings_.describe(eps);
    return Section("{eps}{st}", object_section("EPS", settings_.prefix, ranks, eps),
                   object_section("ST", settings_.prefix, ranks, section_of(transformation)));
  }

 private:
  static MatrixPointer square(MatrixPointer matrix, const char* name) {
    const auto& [rows, columns] = matrix->shape();
    if (rows.size() != columns.size()) {
      reject("an eigenproblem's {} must be square, but is {} x {}", name, rows.size(),
             columns.size());
    }
    require_layout(columns, rows, fmt::format("the columns of {}", name));
    return matrix;
  }

  const RowLayout& layout() const { return a_->shape().rows; }
  Runtime& runtime() const { return runtime_of(layout()); }

  void require_idle() const {
    if (!solving_.expired())
      reject("an eigensolver can't be changed or started during its own solve");
  }

  void show(int iteration, int converged, std::span<const Eigenvalue> values,
            std::span<const double> errors) const {
    if (runtime().device->interruption) runtime().device->interruption();
    if (settings_.monitor) {
      std::string line = fmt::format("{:3} EPS nconv={}", iteration, converged);
      if (std::cmp_less(converged, values.size())) {
        const Eigenvalue value = values[converged];
        line += fmt::format(" first unconverged value (error) {:g}{} ({:.8e})", value.real(),
                            value.imag() != 0 ? fmt::format("{:+g}i", value.imag()) : "",
                            errors[converged]);
      }
      settings_.monitor.print(runtime(), line + '\n');
    }
    if (monitor) monitor(iteration, converged, values, errors);
  }

  std::string explain(const EigenResult<T>& result) const {
    return fmt::format("{} of {} eigenpairs have converged: {}", result.pairs.size(),
                       settings_.wanted, cause_of_failure(result));
  }

  std::string cause_of_failure(const EigenResult<T>& result) const {
    const char* const lacks_values = "B is singular and the other eigenvalues are infinite";
    const bool is_lobpcg = used_ == EigenMethod::lobpcg;
    if (!transformation.failure().empty()) return transformation.failure();
    if (is_lobpcg && b_ &&
        std::cmp_less(result.pairs.size() + result.approximations.size(), settings_.wanted))
      return lacks_values;
    if (transformation.may_be_inexact()) {
      return fmt::format("under -{}st_ksp_type preonly the preconditioner must be an exact inverse",
                         settings_.prefix);
    }
    if (result.reason == EigenReason::diverged_its) {
      return is_lobpcg ? "LOBPCG needs more iterations, or a better preconditioner"
                       : "Krylov-Schur needs more iterations, a larger -eps_ncv, or an -eps_target "
                         "near the wanted eigenvalues";
    }
    return fmt::format("rounding keeps the other residuals above the tolerance{}{}",
                       b_ ? ", or " : "", b_ ? lacks_values : "");
  }

  void report(const EigenResult<T>& result) const {
    if (settings_.reason.shows_reason(result.converged())) {
      const std::string outcome =
          result.converged() ? fmt::format("converged ({} eigenpairs)", result.pairs.size())
                             : "did not converge";
      settings_.reason.print(runtime(),
                             fmt::format("Linear eigensolve {} due to {}; iterations {}\n", outcome,
                                         to_string(result.reason), result.iterations));
    }
    if (settings_.view) settings_.view.print(runtime(), describe().text());
  }

  MatrixPointer a_;
  MatrixPointer b_;
  Options options_;
  EigenSettings settings_;

 public:
  Transformation<T> transformation;
  std::vector<Vector<T>> initial_space;
  std::vector<Vector<T>> deflation_space;
  EigenSolver<T>::Monitor monitor;

 private:
  EigenMethod used_;
  std::optional<bool> is_hermitian_;  // once a solve has looked
  std::weak_ptr<const Pencil<T>> solving_;
};

}  // namespace detail

using detail::state_of;

std::string_view to_string(EigenReason reason) {
  if (reason == EigenReason::converged_tol) return "CONVERGED_TOL";
  return reason == EigenReason::diverged_its ? "DIVERGED_ITS" : "DIVERGED_BREAKDOWN";
}

template <class T>
EigenSolver<T>::EigenSolver(const Matrix<T>& a, std::string_view defaults, std::string_view prefix)
    : state_(std::make_unique<detail::EigenState<T>>(detail::base_of(a).shared_from_this(), nullptr,
                                                     defaults, prefix)) {}

template <class T>
EigenSolver<T>::EigenSolver(const Matrix<T>& a, const Matrix<T>& b, std::string_view defaults,
                            std::string_view prefix)
    : state_(std::make_unique<detail::EigenState<T>>(detail::base_of(a).shared_from_this(),
                                                     detail::base_of(b).shared_from_this(),
                                                     defaults, prefix)) {}

template <class T>
EigenSolver<T>::EigenSolver(std::shared_ptr<const Operator<T>> a,
                            std::shared_ptr<const Operator<T>> b, std::string_view defaults,
                            std::string_view prefix)
    : state_(std::make_unique<detail::EigenState<T>>(detail::as_matrix(std::move(a)),
                                                     b ? detail::as_matrix(std::move(b)) : nullptr,
                                                     defaults, prefix)) {}

template <class T>
EigenSolver<T>::EigenSolver(EigenSolver&& other) noexcept = default;

template <class T>
EigenSolver<T>& EigenSolver<T>::operator=(EigenSolver&& other) noexcept = default;

template <class T>
EigenSolver<T>::~EigenSolver() = default;

template <class T>
LinearSolver<T>& EigenSolver<T>::linear_solver() {
  return state_of(*this).transformation.solver();
}

template <class T>
void EigenSolver<T>::set_initial_space(std::span<const Vector<T>> vectors) {
  state_of(*this).initial_space =
      state_of(*this).copies_of(vectors, "a vector of the initial space");
}

template <class T>
void EigenSolver<T>::set_deflation_space(std::span<const Vector<T>> vectors) {
  state_of(*this).deflation_space =
      state_of(*this).copies_of(vectors, "a vector of the deflation space");
}

template <class T>
void EigenSolver<T>::set_monitor(Monitor monitor) {
  state_of(*this).monitor = std::move(monitor);
}

template <class T>
EigenResult<T> EigenSolver<T>::solve() {
  return state_of(*this).solve();
}

template <class T>
Description EigenSolver<T>::describe() const {
  return detail::Internals::make<Description>(state_of(*this).describe());
}

KRAIT_INSTANTIATE_CLASS(EigenSolver)

}  // namespace krait
