// Algebraic multigrid by smoothed aggregation (Vanek, Mandel and Brezina, 1996).

#include <utility>

#include <fmt/core.h>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "matrix/sparse_product.hpp"
#include "precond/multigrid/aggregates.hpp"
#include "precond/multigrid/multigrid.hpp"
#include "precond/multigrid/strength.hpp"
#include "precond/multigrid/tentative.hpp"
#include "precond/types.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// Sets I - 4/3 F / |F|, where |F| has the sums of F's rows' sizes, and so bounds its eigenvalues.
/// F is A on a part of its pattern, with the rest of each row added to the diagonal.
template <class T>
struct DampedJacobi {
  SparseRows<T> a;
  SparseRows<T> f;
  T* values;

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    for (const Index row : rows) set(row);
  }

  KRAIT_HOST_DEVICE void set(Index row) const {
    T diagonal{};
    Real<T> sign = 1;
    Real<T> size = 0;
    for (Index q = f.begins[row], p = a.begins[row]; p < a.ends[row]; ++p) {
      const bool is_kept = q < f.ends[row] && f.columns[q] == a.columns[p];
      if (is_kept) ++q;
      if (a.columns[p] == row && real_part(a.values[p]) < 0) sign = -1;
      if (is_kept && a.columns[p] != row) {
        size += magnitude(a.values[p]);
      } else {
        diagonal += a.values[p];
      }
    }
    size += magnitude(diagonal);
    const Real<T> damping = size > 0 ? sign * 4 / (3 * size) : 0;
    for (Index q = f.begins[row], p = a.begins[row]; q < f.ends[row]; ++p) {
      if (f.columns[q] != a.columns[p]) continue;
      values[q++] = a.columns[p] == row ? 1 - (damping * diagonal) : -damping * a.values[p];
    }
  }
};

/// A zero column of the prolongator leaves a row and a column of zeros, which any smoother would
/// trip over.
template <class T>
void fill_empty_diagonal(SparseMatrix<T>& matrix) {
  const SparseRows<T> a = matrix.rows();
  T* values = updating(matrix.values());
  for_each(device_of(matrix.shape().rows), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      T& diagonal = values[find(a.columns, a.begins[row], a.ends[row], row)];
      if (diagonal == T{}) diagonal = 1;
    }
  });
}

template <class T>
void require_diagonal(const SparseMatrix<T>& matrix, const std::string& prefix) {
  const RowLayout& layout = matrix.shape().rows;
  const SparseRows<T> a = matrix.rows();
  const First zero = find_first(device_of(layout), a.rows, [=] KRAIT_HOST_DEVICE(Index row) {
    return diagonal_of(a, row) == T{};
  });
  runtime_of(layout).communicator->share_errors([&] {
    if (!zero.found()) return;
    fail(Error::Kind::zero_pivot,
         "gamg met a zero on the diagonal in row {0}, and can't coarsen such a matrix. Try "
         "-{1}pc_type ilu -{1}pc_factor_shift_type nonzero",
         natural_row(layout, zero.index), prefix);
  });
}

/// A node that is connected to very many, as a ground or a well is, would couple all their
/// aggregates to each other. It is left to the smoother.
Index most_entries_of_a_node(const Pattern& pattern, int block_size) {
  const double mean =
      static_cast<double>(pattern.total_entries) / static_cast<double>(pattern.shape.rows.size());
  return static_cast<Index>(std::max(256.0, 20 * mean / block_size));
}

struct AggregationSettings {
  Strength strength;
  bool smooths;  // the interpolation
  std::string prefix;
};

/// The aggregates and all patterns are found once. New values go through the same products.
template <class T>
class AggregatedLevel final : public CoarseLevel<T> {
 public:
  static std::unique_ptr<CoarseLevel<T>> below(const SparseMatrix<T>& fine, int block_size,
                                               const AggregationSettings& settings) {
    require_diagonal(fine, settings.prefix);
    const NearNullSpace<T>* modes = fine.near_null_space().get();
    Strength strength = settings.strength;
    strength.most_entries = most_entries_of_a_node(fine.pattern(), block_size);
    std::shared_ptr<const Pattern> graph = strength_graph(fine, block_size, strength);
    TentativeProlongator<T> tentative =
        tentative_prolongator(fine.shape().rows, block_size, modes, aggregate(*graph));
    const auto& [rows, columns] = tentative.matrix->shape();
    if (columns.size() == 0 || 10 * columns.size() > 9 * rows.size()) return nullptr;

    // Adding weak connections to the diagonal keeps a constant in the near-null space, but nothing
    // else.
    if (block_size > 1 || modes != nullptr || !settings.smooths) graph = nullptr;
    return std::make_unique<AggregatedLevel>(fine, std::move(graph), std::move(tentative),
                                             strength.most_entries * block_size, settings);
  }

  AggregatedLevel(const SparseMatrix<T>& fine, std::shared_ptr<const Pattern> strong,
                  TentativeProlongator<T> tentative, Index longest_row,
                  AggregationSettings settings)
      : fine_(&fine),
        longest_row_(longest_row),
        settings_(std::move(settings)),
        strong_(std::move(strong)),
        tentative_(std::move(tentative.matrix)),
        coarse_modes_(std::move(tentative.coarse_modes)) {
    if (!settings_.smooths) return;
    smoothing_ = std::make_unique<SparseProduct<T>>(kept(), tentative_->pattern(), longest_row_);
    smoothed_ = std::make_shared<SparseMatrix<T>>(smoothing_->pattern());
  }

  void update() override {
    if (smoothed_) smooth();
    restriction_ = &interpolation().adjoint();
    if (!product_) {
      product_ = std::make_unique<GalerkinProduct<T>>(*restriction_, *fine_, interpolation(),
                                                      longest_row_);
    }
    product_->update();
    fill_empty_diagonal(product_->matrix());
    product_->matrix().set_near_null_space(coarse_modes_);
  }

  const SparseMatrix<T>& matrix() const override { return product_->matrix(); }
  const SparseMatrix<T>& interpolation() const override {
    return smoothed_ ? *smoothed_ : *tentative_;
  }
  const SparseMatrix<T>& restriction() const override { return *restriction_; }

  std::string origin() const override {
    return fmt::format("{} aggregation", smoothed_ ? "smoothed" : "plain");
  }

  std::unique_ptr<CoarseLevel<T>> coarsen() const override {
    return below(matrix(), state_of(matrix().shape().rows).block_size, settings_);
  }

 private:
  /// The entries that smooth the interpolation.
  const Pattern& kept() const { return strong_ ? *strong_ : fine_->pattern(); }

  void smooth() {
    Device& device = device_of(fine_->shape().rows);
    const Event event(device, "PCGAMGOptProl", Event::whole_scope);
    const Buffer<T> jacobi(device, kept().entries());
    for_each(
        device, kept().rows(),
        DampedJacobi<T>{fine_->rows(), kept().template with_values<T>(nullptr), jacobi.data()});
    smoothing_->multiply(jacobi.data(), reading(tentative_->values()),
                         writing(smoothed_->values()));
  }

  const SparseMatrix<T>* fine_;
  Index longest_row_;  // that can be in an aggregate
  AggregationSettings settings_;
  std::shared_ptr<const Pattern> strong_;
  std::shared_ptr<const SparseMatrix<T>> tentative_;
  std::unique_ptr<SparseProduct<T>> smoothing_;
  std::shared_ptr<SparseMatrix<T>> smoothed_;
  const SparseMatrix<T>* restriction_ = nullptr;
  std::shared_ptr<const NearNullSpace<T>> coarse_modes_;
  std::unique_ptr<GalerkinProduct<T>> product_;
};

Strength read_strength(const Options& options) {
  const double absolute =
      options.real("-pc_gamg_threshold", 0,
                   "A connection is weak up to this, with the diagonal scaled to 1", {.most = 1});
  const double relative =
      options.real("-pc_gamg_relative_threshold", absolute > 0 ? 0 : 0.3,
                   "A connection is weak up to this fraction of its row's strongest",
                   {.least = 0, .most = 0.99});
  return {.relative = relative, .absolute = std::max(absolute, 0.0)};
}

}  // namespace

template <class T>
PreconditionerPointer<T> make_gamg(const PreconditionerArguments<T>& arguments) {
  const Options& options = arguments.options;
  options.choice("-pc_gamg_type", "agg", "The kind of algebraic multigrid", {"agg"});
  const AggregationSettings settings{
      .strength = read_strength(options),
      .smooths = options.integer("-pc_gamg_agg_nsmooths", 1,
                                 "Smoothing steps for the interpolation; 0 suits strong convection",
                                 {.least = 0, .most = 1}) == 1,
      .prefix = options.prefix()};
  const auto start = [settings,
                      given_size = read_block_size(options)](const SparseMatrix<T>& matrix) {
    const LayoutState& layout = state_of(matrix.shape().rows);
    const int block_size = given_size > 0 ? given_size : layout.block_size;
    require_whole_blocks(layout.partition, block_size);
    return AggregatedLevel<T>::below(matrix, block_size, settings);
  };
  return make_multigrid<T>(
      arguments, {.type = "gamg",
                  .most_levels = read_most_levels(options, 0),
                  .few_enough_rows = options.integer("-pc_gamg_coarse_eq_limit", 256,
                                                     "A level with no more rows is solved directly",
                                                     {.least = 1, .most = 8192}),
                  .is_reused = options.flag("-pc_gamg_reuse_aggregates", true,
                                            "Keep the aggregates when the matrix's values change"),
                  .start = start});
}

#define KRAIT_INSTANTIATE(T) \
  template PreconditionerPointer<T> make_gamg(const PreconditionerArguments<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
