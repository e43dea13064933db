// Which eigensolver to use. docs/eigenvalues.md states the rules in words.

#include "eigen/choice.hpp"

#include <cmath>

#include "solver/policy/choice_rules.hpp"

namespace krait::detail {
namespace {

/// Up to here LAPACK takes a few milliseconds, which is less than a set-up does.
constexpr GlobalIndex few_unknowns = 100;

/// Each of several dense copies then takes 1.6 GB.
constexpr GlobalIndex most_dense_unknowns = 10'000;

// The iterations in which LOBPCG must gain a digit: with factors to fall back on, and without.
constexpr int short_patience = 30;
constexpr int long_patience = 2000;

/// LOBPCG with multigrid took about 25 iterations on meshes. Each has a cycle for most of the
/// block, which on panels takes as long as 4 products for each vector, or 7 in a system of
/// equations. The solves with factors took a third as long as the factorisation.
template <class T>
bool is_cheaper_to_factor(const Pencil<T>& pencil, const EigenSettings& settings) {
  if (pencil.device().is_cuda()) return false;
  const Prices prices(*pencil.a(), true);
  const double block = lobpcg_basis_size(settings) / 3.0;
  const double cycle = pencil.layout().block_size() > 1 || pencil.a()->near_null_space() ? 7 : 4;
  const double dense_flops = 50 * block * block * pencil.layout().local_size();  // of an iteration
  const double work = (prices.of_product() * (250 + (25 * cycle * block))) +
                      (25 * pencil.ranks().largest(dense_flops));
  return work > 1.3 * prices.of_factors_at_least() && work > 1.3 * prices.of_factors_closely();
}

template <class T>
class EigenChoice {
 public:
  EigenChoice(EigenTask<T> task, EigenMethod& used) : task_(std::move(task)), used_(&used) {}

  EigenResult<T> solve() {
    const EigenMethod method = settings().method;
    if (method == EigenMethod::lobpcg) require_problem_for_lobpcg();
    const int basis_size = method == EigenMethod::lobpcg ? lobpcg_basis_size(settings())
                                                         : krylov_schur_basis_size(settings());
    const GlobalIndex dimension = pencil().dimension();
    if (method == EigenMethod::lapack || dimension <= basis_size + 1 ||
        (method == EigenMethod::automatic &&
         (dimension <= few_unknowns ||
          (dimension <= most_dense_unknowns && dimension <= 4 * settings().wanted))))
      return by_lapack();
    if (settings().which == Which::target_real && !pencil().is_hermitian()) {
      return by_lapack_or_reject(
          "-{0}eps_target_real needs a Hermitian problem or a small one, since the wanted "
          "eigenvalues may be anywhere along a line. Use -{0}eps_target_magnitude");
    }
    if (method == EigenMethod::lobpcg) return by_lobpcg(long_patience);
    if (method == EigenMethod::automatic && !settings().inverts &&
        dimension > lobpcg_basis_size(settings()) && may_want_lowest())
      return lowest_modes();
    return by_krylov_schur();
  }

 private:
  const Pencil<T>& pencil() const { return task_.pencil; }
  const EigenSettings& settings() const { return task_.settings; }

  bool is_small() const { return pencil().layout().size() <= small_system; }

  void require_problem_for_lobpcg() const {
    if (!pencil().is_hermitian()) {
      reject(
          "-{0}eps_type lobpcg needs a Hermitian problem with a semidefinite B. Use -{0}eps_type "
          "krylovschur",
          settings().prefix);
    }
    if (settings().which != Which::smallest_real && settings().which != Which::largest_real) {
      reject("-{0}eps_type lobpcg needs -{0}eps_smallest_real or -{0}eps_largest_real",
             settings().prefix);
    }
  }

  /// The eigenvalues nearest to a point below the spectrum are the lowest.
  bool may_want_lowest() const {
    if (!pencil().is_hermitian()) return false;
    if (settings().which == Which::smallest_real) return true;
    return settings().wants_nearest() && settings().target.real() <= 0 &&
           settings().target.imag() == 0 && pencil().is_stored() &&
           !task_.transformation.is_chosen() && has_semidefinite_diagonal(*pencil().a());
  }

  EigenResult<T> lowest_modes() {
    const bool is_for_target = settings().wants_nearest();
    const bool may_factor = pencil().is_stored() && !task_.transformation.is_chosen();
    const bool factors_first = may_factor && is_cheaper_to_factor(pencil(), settings());
    if (factors_first && try_to_invert()) return iterate_as_set_up();

    const bool has_fallback = may_factor && !factors_first;
    EigenResult<T> result = by_lobpcg(has_fallback ? short_patience : long_patience);
    const double rounding = std::pow(epsilon<T>, 0.7) * pencil().scale();
    if (is_for_target &&
        (result.pairs.empty() || std::ranges::any_of(result.pairs, [&](const auto& pair) {
           return pair.value.real() < settings().target.real() - rounding;
         })))
      result = EigenResult<T>{.iterations = result.iterations};
    if (result.converged() || !has_fallback || result.iterations >= settings().max_iterations)
      return result;
    task_.iterations_before = result.iterations;
    if (try_to_invert()) return iterate_as_set_up();
    return is_small() ? by_lapack() : by_lobpcg(long_patience);
  }

  /// Returns false if no factors fit, or if none can be placed below the spectrum.
  bool try_to_invert() try {
    if (!settings().wants_nearest()) return task_.transformation.invert_below_spectrum();
    task_.transformation.invert_near(settings().target);
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::out_of_memory || settings().wants_nearest()) throw;
    return false;
  }

  EigenResult<T> by_krylov_schur() {
    // Without entries, the inner solves would have no preconditioner.
    const bool can_invert =
        pencil().is_stored() || task_.transformation.is_chosen() || settings().has_target();
    const bool is_lowest = settings().which == Which::smallest_real;
    const bool can_find_shift =
        settings().wants_nearest() || (is_lowest && pencil().is_hermitian());
    if (!settings().inverts.value_or(settings().wants_nearest() && can_invert)) {
      if (task_.transformation.use_plain()) return iterate_as_set_up();
      if (!can_find_shift || settings().inverts.has_value()) {
        reject(
            "B is singular, so some eigenvalues are infinite. Use -{0}st_type sinvert, for those "
            "near an -{0}eps_target or for the lowest of a Hermitian problem",
            settings().prefix);
      }
    }
    if (can_find_shift && try_to_invert()) return iterate_as_set_up();
    return by_lapack_or_reject(
        "-{0}st_type sinvert finds the eigenvalues nearest to a shift, and can't tell here where "
        "the lowest are. Give -{0}eps_target in place of -{0}eps_smallest_real");
  }

  /// `why` takes the prefix of the options.
  EigenResult<T> by_lapack_or_reject(fmt::format_string<const std::string&> why) {
    if (!is_small()) reject(why, settings().prefix);
    return by_lapack();
  }

  EigenResult<T> iterate_as_set_up() {
    *used_ = EigenMethod::krylovschur;
    return krylov_schur(task_);
  }

  EigenResult<T> by_lobpcg(int patience) {
    *used_ = EigenMethod::lobpcg;
    return lobpcg(task_, patience);
  }

  EigenResult<T> by_lapack() {
    if (pencil().layout().size() > most_dense_unknowns) {
      reject(
          "{} eigenpairs of {} unknowns would need dense matrices, which may have at most {} rows. "
          "Ask for fewer, in turns near several targets",
          settings().wanted, pencil().layout().size(), most_dense_unknowns);
    }
    *used_ = EigenMethod::lapack;
    return solve_densely(task_);
  }

  EigenTask<T> task_;
  EigenMethod* used_;
};

}  // namespace

template <class T>
EigenResult<T> solve_eigenproblem(EigenTask<T> task, EigenMethod& used) {
  return EigenChoice<T>(std::move(task), used).solve();
}

KRAIT_INSTANTIATE_FUNCTION(solve_eigenproblem)

}  // namespace krait::detail
