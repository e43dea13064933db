// Algebraic multigrid by smoothed aggregation (Vanek, Mandel and Brezina, 1996).

#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "core/option_layers.hpp"
#include "matrix/sparse_product.hpp"
#include "precond/multigrid/aggregates.hpp"
#include "precond/multigrid/galerkin.hpp"
#include "precond/multigrid/gathering.hpp"
#include "precond/multigrid/multigrid.hpp"
#include "precond/multigrid/nodes.hpp"
#include "precond/multigrid/prolongator_filter.hpp"
#include "precond/multigrid/strength.hpp"
#include "precond/multigrid/whole_blocks.hpp"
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

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    const auto [begin, end] = team.part_of(a.begins[row], a.ends[row]);
    const Index f_end = f.ends[row];
    Index first = f.begins[row];
    if (team.member > 0 && begin < end)
      first = lower_bound(f.columns, first, f_end, a.columns[begin]);
    T diagonal{};
    int is_negative = 0;
    Real<T> size = 0;
    for (Index q = first, p = begin; p < end; ++p) {
      const bool is_kept = q < f_end && f.columns[q] == a.columns[p];
      if (is_kept) ++q;
      if (a.columns[p] == row && real_part(a.values[p]) < 0) is_negative = 1;
      if (is_kept && a.columns[p] != row) {
        size += magnitude(a.values[p]);
      } else {
        diagonal += a.values[p];
      }
    }
    diagonal = team.sum(diagonal);
    size = team.sum(size) + magnitude(diagonal);
    const Real<T> sign = team.sum(is_negative) > 0 ? -1 : 1;
    const Real<T> damping = size > 0 ? sign * 4 / (3 * size) : 0;
    for (Index q = first, p = begin; p < end && q < f_end; ++p) {
      if (f.columns[q] != a.columns[p]) continue;
      values[q++] = a.columns[p] == row ? 1 - (damping * diagonal) : -damping * a.values[p];
    }
  }
};

/// Whether the typical entry lies in a far longer row than the typical row is, as in a network with
/// hubs and in no mesh.
bool has_hubs(const Pattern& pattern, Index longest) {
  const Runtime& runtime = runtime_of(pattern.shape.rows);
  const RowPattern rows = pattern.without_values();
  const auto own =
      reduce<double>(*runtime.device, rows.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
        double sum = 0;
        for (const Index row : range)
          sum += squared_magnitude<double>(std::min(rows.ends[row] - rows.begins[row], longest));
        return sum;
      });
  const double squares = runtime.communicator->summed(own);
  const auto entries = static_cast<double>(pattern.total_entries);
  return squares * static_cast<double>(pattern.shape.rows.size()) > 1.6 * entries * entries;
}

/// Single rows of a system have few strong connections, and so make small aggregates. If the next
/// level has r times the rows, the operator complexity is about 1 + 28 r^2, as measured for r =
/// 0.24 on hexahedra and 0.54 on quadratic tetrahedra.
bool are_too_small(const Aggregates& aggregates, const RowLayout& rows, int modes) {
  const GlobalIndex count = std::reduce(aggregates.counts.begin(), aggregates.counts.end());
  return modes > 2 && 6 * count * modes > rows.size();
}

/// On five elastic bodies of a million rows, this took from 19% fewer to 8% more iterations than
/// half of it did, and at most as much time.
constexpr double usual_filter = 0.04;

/// The blocks of a stretched element are all about as large, so the usual threshold makes
/// aggregates that cross its long side. That took up to three times the iterations of single rows.
/// This one took fewer than single rows on twelve bodies. Its levels stay cheap if there are no
/// more modes than a node has unknowns.
constexpr double strength_for_few_modes = 0.6;

struct AggregationSettings {
  Strength strength;
  bool is_strength_given;
  bool smooths;   // the interpolation
  double filter;  // the fraction below which its blocks are dropped
  std::string prefix;
  Gathering gathering;
};

/// The aggregates and all patterns are found once. New values go through the same products.
template <class T>
class AggregatedLevel final : public CoarseLevel<T> {
 public:
  static std::unique_ptr<CoarseLevel<T>> below(const SparseMatrix<T>& fine, const Nodes& nodes,
                                               const NearNullSpace<T>* modes,
                                               const AggregationSettings& settings) {
    require_diagonal(fine, "gamg", settings.prefix);
    Strength strength = settings.strength;
    strength.most_entries = most_entries_of_a_node(fine.pattern(), nodes.size);
    const int width = modes != nullptr ? modes->count : nodes.size;
    std::shared_ptr<const Pattern> graph = strength_graph(fine, nodes, strength);
    Aggregates aggregates = aggregate(*graph);
    if (nodes.are_rows() && strength.relative > 0 &&
        are_too_small(aggregates, fine.shape().rows, width)) {
      strength.relative = 0;
      graph = strength_graph(fine, nodes, strength);
      aggregates = aggregate(*graph);
    }
    if (nodes.membership) {
      aggregates = spread_to_rows(std::move(aggregates), *nodes.membership, fine.pattern(),
                                  strength.most_entries * nodes.size);
    }
    aggregates.counts = settings.gathering.counts_for(std::move(aggregates.counts), width);
    TentativeProlongator<T> tentative = tentative_prolongator(fine.pattern(), nodes.block_size(),
                                                              modes, std::exchange(aggregates, {}));
    const auto& [rows, columns] = tentative.matrix->shape();
    if (gains_nothing(rows, columns)) return nullptr;

    return std::make_unique<AggregatedLevel>(fine, nodes, strength, std::move(graph),
                                             std::move(tentative), settings);
  }

  AggregatedLevel(const SparseMatrix<T>& fine, const Nodes& nodes, Strength strength,
                  std::shared_ptr<const Pattern> graph, TentativeProlongator<T> tentative,
                  AggregationSettings settings)
      : fine_(&fine),
        nodes_(nodes),
        strength_(strength),
        longest_row_(strength.most_entries * nodes.size),
        settings_(std::move(settings)),
        graph_(std::move(graph)),
        tentative_(std::move(tentative.matrix)),
        coarse_modes_(std::move(tentative.coarse_modes)),
        product_(longest_row_) {
    if (settings_.smooths && would_fill_in()) settings_.smooths = false;
    if (!settings_.smooths) return;
    smoothing_ = std::make_unique<SparseProduct<T>>(kept(), tentative_->pattern(), longest_row_);
  }

  bool suits_new_values() const override {
    return graph_still_holds(*graph_, *fine_, nodes_, strength_);
  }

  void update() override {
    if (smoothing_) smooth();
    restriction_ = restriction_for(*fine_, interpolation());
    matrix_ = product_.set_up(*restriction_, *fine_, interpolation());
    matrix_->set_near_null_space(coarse_modes_);
  }

  void update_matrix(const SparseMatrix<T>& above) override {
    matrix_ = product_.update(*restriction_, above, interpolation());
    matrix_->set_near_null_space(coarse_modes_);
  }

  bool let_go_of_matrix() override {
    product_ = CoarseProduct<T>();
    filter_.reset();
    smoothing_.reset();
    graph_.reset();
    nodes_ = {};
    fine_ = nullptr;
    return true;
  }

  const SparseMatrix<T>& matrix() const override { return *matrix_; }
  const SparseMatrix<T>& interpolation() const override {
    return smoothed_ ? *smoothed_ : *tentative_;
  }
  const SparseMatrix<T>& restriction() const override { return *restriction_; }

  std::string origin() const override {
    return fmt::format("{} aggregation", smoothed_ ? "smoothed" : "plain");
  }

  std::unique_ptr<CoarseLevel<T>> coarsen() const override {
    return below(matrix(), {state_of(matrix().shape().rows).block_size}, coarse_modes_.get(),
                 settings_);
  }

 private:
  /// The entries that smooth the interpolation. Adding the weak ones to the diagonal keeps a
  /// constant in the near-null space, but nothing else.
  const Pattern& kept() const {
    return nodes_.are_rows() && !coarse_modes_ ? *graph_ : fine_->pattern();
  }

  /// In a network the neighbours of a node are seldom each other's, so aggregation merges few
  /// entries, and smoothing would multiply them. Such a matrix does well without it.
  bool would_fill_in() const {
    if (!has_hubs(fine_->pattern(), longest_row_)) return false;
    const GalerkinProduct<T> plain(tentative_->adjoint(), *fine_, *tentative_, longest_row_);
    return 5 * plain.matrix().pattern().total_entries > 2 * fine_->pattern().total_entries;
  }

  void smooth() {
    Device& device = device_of(fine_->shape().rows);
    const Event event(device, "PCGAMGOptProl", Event::whole_scope);
    count_work(device, SetUpStep::strength, fine_->pattern().entries());
    const Buffer<T> jacobi(device, kept().entries());
    for_each_in_teams(
        device, kept().rows(), 2 * members_for_rows(fine_->pattern()),
        DampedJacobi<T>{fine_->rows(), kept().template with_values<T>(nullptr), jacobi.data()});
    const auto whole = smoothed_ && !filter_
                           ? smoothed_
                           : std::make_shared<SparseMatrix<T>>(smoothing_->pattern());
    smoothing_->multiply(jacobi.data(), reading(tentative_->values()), writing(whole->values()));
    if (!smoothed_) {
      filter_ = filter_for(*whole);
      smoothed_ = filter_ ? std::make_shared<SparseMatrix<T>>(filter_->pattern()) : whole;
    }
    if (filter_) filter_->apply(*whole, *smoothed_);
  }

  /// The first values decide which blocks are kept. A scalar equation's prolongator is thin
  /// already.
  std::unique_ptr<ProlongatorFilter<T>> filter_for(const SparseMatrix<T>& whole) const {
    if (settings_.filter == 0 || !coarse_modes_ || coarse_modes_->count == 1) return nullptr;
    return ProlongatorFilter<T>::for_values_of(whole, {tentative_, coarse_modes_},
                                               nodes_.block_size(), settings_.filter);
  }

  const SparseMatrix<T>* fine_;
  Nodes nodes_;
  Strength strength_;
  Index longest_row_;  // that can be in an aggregate
  AggregationSettings settings_;
  std::shared_ptr<const Pattern> graph_;  // of the strong connections
  std::shared_ptr<const SparseMatrix<T>> tentative_;
  std::unique_ptr<SparseProduct<T>> smoothing_;
  std::unique_ptr<ProlongatorFilter<T>> filter_;
  std::shared_ptr<SparseMatrix<T>> smoothed_;
  std::shared_ptr<const SparseMatrix<T>> restriction_;
  std::shared_ptr<const NearNullSpace<T>> coarse_modes_;
  CoarseProduct<T> product_;
  std::shared_ptr<SparseMatrix<T>> matrix_;
};

/// `given_size` is that of -mat_block_size, or 0.
template <class T>
std::unique_ptr<CoarseLevel<T>> first_level(const SparseMatrix<T>& matrix, int given_size,
                                            const NearNullSpace<T>* modes,
                                            AggregationSettings settings) {
  const LayoutState& layout = state_of(matrix.shape().rows);
  const int block_size = given_size > 0 ? given_size : layout.block_size;
  require_whole_blocks(layout.partition, block_size);
  // One mode is that of a scalar equation.
  const bool is_known = given_size > 0 || block_size > 1 || (modes != nullptr && modes->count == 1);
  const FoundNodes<T> found =
      is_known ? FoundNodes<T>{.nodes = {block_size}} : find_nodes(matrix, modes != nullptr);
  if (found.translations) modes = found.translations.get();
  const bool keeps_block_size =
      found.translations || (modes != nullptr && block_size > 1 && modes->count == block_size);
  if (keeps_block_size && !settings.is_strength_given)
    settings.strength.relative = strength_for_few_modes;
  return AggregatedLevel<T>::below(matrix, found.nodes, modes, settings);
}

Strength read_strength(const Options& options, double usual) {
  const double absolute =
      options.real("-pc_gamg_threshold", 0,
                   "A connection is weak up to this, with the diagonal scaled to 1", {.most = 1});
  const double relative =
      options.real("-pc_gamg_relative_threshold", absolute > 0 ? 0 : usual,
                   "A connection is weak up to this fraction of its row's strongest",
                   {.least = 0, .most = 0.99});
  return {.relative = relative, .absolute = std::max(absolute, 0.0)};
}

}  // namespace

template <class T>
PreconditionerPointer<T> make_aggregation(const PreconditionerArguments<T>& arguments,
                                          Coarsening<T> coarsening) {
  const Options& options = arguments.options;

  const AggregationSettings settings{
      .strength = read_strength(options, arguments.defaults.multigrid.strength.value_or(0.3)),
      .is_strength_given = arguments.defaults.multigrid.strength ||
                           OptionLayers::peek(options, "-pc_gamg_threshold") ||
                           OptionLayers::peek(options, "-pc_gamg_relative_threshold"),
      .smooths =
          options.integer("-pc_gamg_agg_nsmooths", arguments.defaults.multigrid.is_plain ? 0 : 1,
                          "Smoothing steps for the interpolation; 0 suits strong convection",
                          {.least = 0, .most = 1}) == 1,
      .filter = options.real("-pc_gamg_prolongator_filter", usual_filter,
                             "Drop blocks of the interpolation below this fraction of a node's own",
                             {.least = 0, .most = 1}),
      .prefix = options.prefix(),
      .gathering = Gathering(options)};
  const bool uses_modes = options.flag("-pc_gamg_use_near_null_space", true,
                                       "Build the coarse levels from the matrix's near-null space");
  const int given_size = read_block_size(options);
  coarsening.start = [settings, uses_modes, given_size](const SparseMatrix<T>& matrix) {
    return first_level(matrix, given_size, uses_modes ? matrix.near_null_space().get() : nullptr,
                       settings);
  };
  coarsening.is_reused = options.flag("-pc_gamg_reuse_aggregates", true,
                                      "Keep the aggregates for as long as new values suit them");
  return in_whole_blocks(make_multigrid(arguments, std::move(coarsening)), given_size);
}

KRAIT_INSTANTIATE_FUNCTION(make_aggregation)

}  // namespace krait::detail
