#include "precond/multigrid/classical.hpp"

#include <utility>

#include <fmt/core.h>

#include "backend/indices.hpp"
#include "precond/multigrid/galerkin.hpp"
#include "precond/multigrid/interpolation.hpp"

namespace krait::detail {
namespace {

Buffer<GlobalIndex> interleaved_fields(const RowLayout& rows, int count) {
  Buffer<GlobalIndex> fields(device_of(rows), rows.local_size());
  GlobalIndex* field = fields.data();
  const GlobalIndex first = rows.first_row();
  for_each(device_of(rows), fields.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index row : range) field[row] = (first + row) % count;
  });
  return fields;
}

/// A copy of a matrix, with the layouts of `rows` and `columns`. All ranks must call it.
template <class T>
std::shared_ptr<SparseMatrix<T>> moved(const SparseMatrix<T>& matrix, const IndexSet& rows,
                                       const IndexSet& columns) {
  Submatrix<T> copy(extract(matrix.pattern(), state_of(rows), state_of(columns)));
  copy.load(matrix);
  return copy.shared();
}

/// The transfers depend on the values throughout, so a set-up builds the level afresh.
template <class T>
class ClassicalLevel final : public CoarseLevel<T> {
 public:
  static std::unique_ptr<ClassicalLevel> below(const SparseMatrix<T>& fine,
                                               const Buffer<GlobalIndex>& fields,
                                               ClassicalSettings settings) {
    const bool is_aggressive = settings.aggressive_levels-- > 0;
    auto level = one_step_below(fine, fields, settings);
    if (!level || !is_aggressive) return level;
    level->forget_plan();
    auto next = one_step_below(level->matrix(), level->fields_, settings);
    if (!next) return level;

    // Two-stage interpolation (Yang, 2010): the level between is not kept.
    next->forget_plan();
    next->interpolation_ =
        truncated_product(*level->interpolation_, *next->interpolation_, settings.truncation);
    next->is_aggressive_ = true;
    level.reset();
    next->project(fine, restriction_for(fine, *next->interpolation_),
                  most_entries_of_a_node(fine.pattern(), 1));
    return next;
  }

  static std::unique_ptr<ClassicalLevel> gathered(std::unique_ptr<ClassicalLevel> level) {
    if (!level) return level;
    const Shape shape = level->interpolation_->shape();
    const std::optional<IndexSet> coarse = level->settings_.gathering.move_of(shape.columns);
    if (!coarse) return level;
    const IndexSet fine = all_rows(shape.rows);
    level->forget_plan();
    level->matrix_ = moved(*level->matrix_, *coarse, *coarse);
    level->interpolation_ = moved(*level->interpolation_, fine, *coarse);
    level->restriction_ = moved(*level->restriction_, *coarse, fine);
    Buffer<GlobalIndex> fields(device_of(shape.rows), coarse->layout().local_size());
    state_of(*coarse).gathering().apply(level->fields_.data(), fields.data());
    level->fields_ = std::move(fields);
    return level;
  }

  ClassicalLevel(const SparseMatrix<T>& fine, const Buffer<GlobalIndex>& fields,
                 const Dependences& dependences, Splitting splitting, ClassicalSettings settings)
      : settings_(std::move(settings)),
        splitting_(std::move(splitting)),
        fields_(pick<GlobalIndex>(device_of(fine.shape().rows), fields.data(),
                                  coarse_points(fine.shape().rows, splitting_))),
        interpolation_(
            settings_.interpolates_one_point
                ? one_point_interpolation(fine, dependences, splitting_)
                : extended_interpolation(fine, dependences, splitting_, settings_.truncation)) {
    const std::optional<AirSettings>& air = settings_.air;
    project(fine,
            air ? approximate_ideal_restriction(fine, dependences, splitting_, air->reach,
                                                air->threshold)
                : restriction_for(fine, *interpolation_),
            dependences.longest_row);
  }

  void update() override {}

  void update_matrix(const SparseMatrix<T>& above) override {
    const auto product = product_.update(*restriction_, above, *interpolation_);
    if (std::exchange(awaits_pattern_, false)) {
      matrix_ = thinned(product);
    } else if (product != matrix_) {
      lump_onto(*product, *matrix_);
    }
  }

  void forget_plan() override { product_.forget_plan(); }

  bool let_go_of_matrix() override {
    product_ = CoarseProduct<T>();
    awaits_pattern_ = true;
    return true;
  }

  const SparseMatrix<T>& matrix() const override { return *matrix_; }
  const SparseMatrix<T>& interpolation() const override { return *interpolation_; }
  const SparseMatrix<T>& restriction() const override { return *restriction_; }

  std::string origin() const override {
    return fmt::format("{}{} coarsening, {} interpolation{}", is_aggressive_ ? "aggressive " : "",
                       settings_.coarsening == CoarseningKind::pmis ? "PMIS" : "dense",
                       settings_.interpolates_one_point ? "one-point" : "extended+i",
                       settings_.air ? ", approximate ideal restriction" : "");
  }

  std::unique_ptr<CoarseLevel<T>> coarsen() const override {
    return gathered(below(*matrix_, fields_, settings_));
  }

  std::unique_ptr<InnerSolver<T>> own_smoother() const override {
    if (!settings_.air || settings_.air->relaxed.empty()) return nullptr;
    return make_point_relaxation<T>(interpolation_->shape().rows, splitting_,
                                    settings_.air->relaxed);
  }

 private:
  static std::unique_ptr<ClassicalLevel> one_step_below(const SparseMatrix<T>& fine,
                                                        const Buffer<GlobalIndex>& fields,
                                                        const ClassicalSettings& settings) {
    const Dependences dependences = find_dependences(fine, fields.data(), settings.dependence);
    Splitting splitting =
        split(*filter(fine.pattern(), dependences.is_strong).pattern, settings.coarsening);
    if (gains_nothing(fine.shape().rows, splitting.coarse_rows)) return nullptr;
    return std::make_unique<ClassicalLevel>(fine, fields, dependences, std::move(splitting),
                                            settings);
  }

  void project(const SparseMatrix<T>& fine, std::shared_ptr<const SparseMatrix<T>> restriction,
               Index longest_row) {
    restriction_ = std::move(restriction);
    product_ = CoarseProduct<T>(longest_row);
    matrix_ = thinned(product_.set_up(*restriction_, fine, *interpolation_));
  }

  std::shared_ptr<SparseMatrix<T>> thinned(const std::shared_ptr<SparseMatrix<T>>& product) const {
    return settings_.air ? without_small_entries(*product, settings_.air->drop) : product;
  }

  ClassicalSettings settings_;
  Splitting splitting_;
  Buffer<GlobalIndex> fields_;  // of this level's rows
  std::shared_ptr<const SparseMatrix<T>> interpolation_;
  std::shared_ptr<const SparseMatrix<T>> restriction_;
  CoarseProduct<T> product_;
  std::shared_ptr<SparseMatrix<T>> matrix_;  // the product, unless it is thinned or gathered
  bool awaits_pattern_ = false;
  bool is_aggressive_ = false;
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_classical(const PreconditionerArguments<T>& arguments,
                                        ClassicalSettings settings, Coarsening<T> coarsening) {
  settings.gathering = Gathering(arguments.options);
  const int given = read_block_size(arguments.options);
  coarsening.is_reused = false;
  coarsening.start = [=, type = coarsening.type, prefix = arguments.options.prefix()](
                         const SparseMatrix<T>& matrix) -> std::unique_ptr<CoarseLevel<T>> {
    require_diagonal(matrix, type, prefix);
    const RowLayout& rows = matrix.shape().rows;
    const int block_size = given > 0 ? given : state_of(rows).block_size;
    return ClassicalLevel<T>::gathered(ClassicalLevel<T>::below(
        matrix, interleaved_fields(rows, settings.fields > 0 ? settings.fields : block_size),
        settings));
  };
  return make_multigrid(arguments, std::move(coarsening));
}

KRAIT_INSTANTIATE_FUNCTION(make_classical)

}  // namespace krait::detail
