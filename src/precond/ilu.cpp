// Incomplete LU of the local block, on its pattern with the diagonal and some fill.
//
// For a Hermitian matrix U is D L', so this is incomplete Cholesky too. A GPU solves fastest with
// both triangles stored by rows, so icc differs only in wanting its pivots of one sign.

#include <optional>
#include <string>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "core/errors.hpp"
#include "core/option_database.hpp"
#include "core/option_layers.hpp"
#include "core/text.hpp"
#include "precond/approximate_solves.hpp"
#include "precond/elimination.hpp"
#include "precond/fill.hpp"
#include "precond/graph_orderings.hpp"
#include "precond/reordered.hpp"
#include "precond/types.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// In every row of every rank, as a negative definite matrix has.
template <class T>
bool has_negative_diagonal(const SparseMatrix<T>& matrix) {
  const Runtime& runtime = runtime_of(matrix.shape().rows);
  const SparseRows<T> block = matrix.local_block();
  const First other = find_first(*runtime.device, block.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return real_part(diagonal_of(block, row)) >= 0;
  });
  return !runtime.communicator->any(other.found());
}

template <class T>
bool has_zero_on_diagonal(Device& device, const SparseRows<T>& block, Index row) {
  return find_first(device, 1,
                    [=]
                    KRAIT_HOST_DEVICE(Index /*only*/) { return diagonal_of(block, row) == T{}; })
      .found();
}

/// PETSc's option also has a tolerance for pivoting and a row length, after commas.
std::optional<DropRule> read_drop_rule(const Options& options, bool is_symmetric) {
  const std::string given =
      options.text("-pc_factor_drop_tolerance", "",
                   "Keep the fill above this fraction of its row, in place of levels");
  const double most_fill = options.real(
      "-pc_factor_fill", 10, "The most entries that it may keep, as a multiple of the matrix's",
      {.least = 1});
  if (given.empty()) return std::nullopt;

  const double tolerance = read_reals(options, "-pc_factor_drop_tolerance", any_count, "", "")
                               .value_or(std::vector{0.0})
                               .front();
  if (tolerance < 0)
    reject("-{}pc_factor_drop_tolerance {}: must be at least 0", options.prefix(), given);
  return DropRule{.tolerance = tolerance, .most_fill = most_fill, .is_symmetric = is_symmetric};
}

const char* default_shift(bool shifts, bool is_cholesky) {
  if (shifts) return "nonzero";
  return is_cholesky ? "positive_definite" : "none";
}

template <class T>
class Ilu final : public Preconditioner<T> {
 public:
  Ilu(const Shape& shape, const Options& options, PreconditionerDefaults::Factors defaults,
      bool is_cholesky, bool is_matched)
      : Preconditioner<T>(shape),
        is_cholesky_(is_cholesky),
        is_matched_(is_matched),
        prefix_(options.prefix()),
        levels_(
            options.integer("-pc_factor_levels", defaults.levels, "Levels of fill", {.least = 0})),
        drop_rule_(read_drop_rule(options, is_cholesky)),
        shifts_(options, default_shift(defaults.shifts, is_cholesky)),
        solves_(options) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  /// A shallow update keeps the fill that a drop tolerance chose, and the sign of the pivots.
  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    const RowLayout& layout = matrix.shape().rows;
    const bool is_whole = depth >= Update::set_up;
    if (is_whole)
      sign_ = shifts_.type() == "positive_definite" && has_negative_diagonal(matrix) ? -1 : 1;
    runtime_of(layout).communicator->share_errors([&] {
      approximate_.reset();
      if (!factors_ || (drop_rule_ && is_whole)) lay_out_factors(matrix);
      if (filled_) filled_->load(matrix);
      factor_with_shifts(layout, block_to_factor(matrix));
      if (!solves_.is_exact()) {
        approximate_ =
            std::make_unique<ApproximateSolves<T>>(layout, *factors_, solves_, is_cholesky_);
      }
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    if (approximate_) {
      const Event event(device_of(x.layout()), "MatSolve");
      approximate_->apply(x, y);
      return;
    }
    const auto& [lower, upper, inverse_pivots, halfway] = *factors_;
    const Event event(device_of(x.layout()), "MatSolve",
                      flops_of<T>((2 * factors_->entries()) - halfway.count()),
                      factors_->solve_bytes());
    lower.solve(nullptr, reading(x), halfway.data());
    upper.solve(inverse_pivots.data(), halfway.data(), writing(y));
  }

  PanelMap<T> on_panels() const override {
    if (approximate_) return {};
    const auto halfway =
        std::make_shared<Panel<T>>(device_of(this->shape().rows), this->shape().rows.local_size());
    return [&factors = *factors_, halfway](const Panel<T>& x, Panel<T>& y) {
      const Event event = x.event("MatSolve", 2 * factors.entries() / x.rows(), 4);
      factors.lower.solve_panel(nullptr, x, *halfway);
      factors.upper.solve_panel(factors.inverse_diagonal.data(), *halfway, y);
    };
  }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .matrix_copies = levels_ > 0 || drop_rule_ ? 2 : 1};
  }

  void describe(Section& section) const override {
    drop_rule_ ? section.say("drop tolerance {drop_tolerance:g}", drop_rule_->tolerance)
               : section.say("{levels} levels of fill", levels_);
    section.say(", {entries:.0f} entries", factors_ ? factors_->entries() : 0)
        .say_if(runtime_of(this->shape().rows).communicator->size() > 1, "is_of_block",
                " in this rank's block")
        .say("\nshift type {shift_type}, after {failed_tries} failed tries\n", shifts_.type(),
             failures_);
    solves_.describe(section);
  }

 private:
  SparseRows<T> block_to_factor(const SparseMatrix<T>& matrix) const {
    return (filled_ ? filled_->matrix() : matrix).local_block();
  }

  void lay_out_factors(const SparseMatrix<T>& matrix) {
    const RowLayout& layout = matrix.shape().rows;
    const Event event(device_of(layout), "MatILUFactorSym", Event::whole_scope);
    factors_.reset();
    if (drop_rule_ || levels_ > 0) {
      filled_ = std::make_unique<Submatrix<T>>(drop_rule_ ? with_large_fill(matrix, *drop_rule_)
                                                          : with_fill(matrix.pattern(), levels_));
      if (!drop_rule_)
        count_work(device_of(layout), SetUpStep::host_graph, filled_->matrix().pattern().entries());
    }
    factors_ = std::make_unique<Triangles<T>>(layout, block_to_factor(matrix));
  }

  void factor_with_shifts(const RowLayout& layout, const SparseRows<T>& block) {
    Device& device = device_of(layout);
    First bad;
    for (failures_ = 0; const auto shift = shifts_.at(failures_, device, block, sign_);
         ++failures_) {
      bad = factor(device, block, *shift, sign_, *factors_);
      if (!bad.found()) return;
    }
    const bool is_hollow = has_zero_on_diagonal(device, block, bad.index);
    fail(Error::Kind::zero_pivot, "{} met a zero pivot in row {}. {}", is_cholesky_ ? "icc" : "ilu",
         natural_row(layout, bad.index), remedy(is_hollow));
  }

  /// No shift, and no diagonal preconditioner, is of use where the matrix has no diagonal.
  std::string remedy(bool is_hollow) const {
    if (is_hollow && !is_matched_) {
      return "The matrix has a zero on its diagonal there. On one rank, use " +
             options_for_zero_diagonal(prefix_);
    }
    const std::string shift =
        shifts_.type() == "none"
            ? fmt::format("-{0}pc_factor_shift_type nonzero -ksp_pc_side right", prefix_)
            : fmt::format("another -{}pc_factor_shift_type", prefix_);
    const std::string others = fmt::format("Or try {}, or -{}pc_type jacobi", shift, prefix_);
    if (!is_matched_) return fmt::format("Use {}. {}", options_for_zero_diagonal(prefix_), others);
    return "The matrix may be singular. On several ranks, so may a rank's block of it: then use "
           "one rank. " +
           others;
  }

  bool is_cholesky_;
  bool is_matched_;
  std::string prefix_;
  int levels_;
  std::optional<DropRule> drop_rule_;
  ShiftPolicy shifts_;
  SolveSettings solves_;
  Real<T> sign_ = 1;
  int failures_ = 0;
  std::unique_ptr<Submatrix<T>> filled_;
  std::unique_ptr<Triangles<T>> factors_;  // L has ones on its diagonal
  std::unique_ptr<ApproximateSolves<T>> approximate_;
};

/// PETSc's option may have a tolerance, which a matching has no use for.
bool wants_matching(const Options& options, bool fallback) {
  const GivenOption* given =
      Internals::look_up(options, "-pc_factor_nonzeros_along_diagonal", fallback ? "true" : "false",
                         "Move and scale the rows to put large entries on the diagonal");
  if (given == nullptr || !given->value) return fallback || given != nullptr;
  if (const std::optional<bool> truth = truth_of(*given->value)) return *truth;
  return options.real("-pc_factor_nonzeros_along_diagonal", 0, "", {.least = 0}) >= 0;
}

template <class T>
PreconditionerPointer<T> make_incomplete(const PreconditionerArguments<T>& arguments,
                                         bool is_cholesky) {
  const Options& given = arguments.options;
  const PreconditionerDefaults::Factors defaults = arguments.defaults.factors;
  const Ordering ordering{.name = read_ordering(given, "-pc_factor_mat_ordering_type"),
                          .matches = !is_cholesky && wants_matching(given, defaults.matches)};
  return with_ordering<T>(arguments, ordering, [=](const Shape& shape, const Options& options) {
    return std::make_unique<Ilu<T>>(shape, options, defaults, is_cholesky, ordering.matches);
  });
}

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(ilu, make_incomplete(arguments, false))
KRAIT_DEFINE_PRECONDITIONER(icc, make_incomplete(arguments, true))

}  // namespace krait::detail
