// Geometric multigrid. Each level is a grid of its own, which need not nest in the one above.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/errors.hpp"
#include "grid/equations.hpp"
#include "grid/restriction.hpp"
#include "grid/transfer.hpp"
#include "matrix/sparse_product.hpp"
#include "precond/multigrid/gathering.hpp"
#include "precond/multigrid/multigrid.hpp"
#include "precond/types.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// A coarser grid would lose too much of a flow, and a finer one takes long to factor.
constexpr int few_enough_rows = 256;

/// A grid, and what the finest matrix has shown of the equations on it.
template <class T>
struct GridCoupling {
  Grid grid;
  std::array<double, 3> couplings;
  Vector<T> conditions;
  Gathering gathering;
  std::array<double, 3> last_cell_widths{1, 1, 1};  // see Spacing
};

/// A point smoother smooths only along the axes of strong coupling, so only those are coarsened.
template <class T>
std::optional<GridCoupling<T>> coarsened(const GridCoupling<T>& fine) {
  constexpr double strong_enough = 0.4;
  Decomposition::Triple size = state_of(fine.grid).patch.grid_size;
  double strongest = 0;
  for (int axis = 0; axis < 3; ++axis) {
    if (coarser(size[axis]) < size[axis]) strongest = std::max(strongest, fine.couplings[axis]);
  }
  std::array<double, 3> couplings = fine.couplings;
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] == 1 || couplings[axis] < strong_enough * strongest) continue;
    couplings[axis] *= squared_magnitude((coarser(size[axis]) - 1.0) / (size[axis] - 1.0));
    size[axis] = coarser(size[axis]);
  }
  if (size == state_of(fine.grid).patch.grid_size) return std::nullopt;
  const GlobalIndex rows = GlobalIndex{fine.grid.fields()} * size[0] * size[1] * size[2];
  const int boxes = fine.gathering.ranks_for(rows, state_of(fine.grid).decomposition.boxes());
  const Grid grid = grid_like(fine.grid.layout(), size, boxes);
  return GridCoupling<T>{grid, couplings, work_vector<T>(grid.layout()), fine.gathering};
}

double total_coupling(const Grid& grid, const std::array<double, 3>& couplings) {
  double total = 0;
  for (int axis = 0; axis < 3 && grid.size(axis) > 1; ++axis) {
    total += couplings[axis] / squared_magnitude(grid.size(axis) - 1.0);
  }
  return total;
}

template <class T>
class GridLevel : public CoarseLevel<T> {
 public:
  /// It fills in its own conditions.
  GridLevel(const GridCoupling<T>& above, GridCoupling<T> own, const Spacing& spacing)
      : own_(std::move(own)),
        interpolation_(detail::interpolation<T>(own_.grid, above.grid, spacing)),
        sampling_(detail::interpolation<T>(above.grid, own_.grid, spacing)) {
    if (spacing.is_nested)
      own_.last_cell_widths = nested_last_cell_widths(own_.grid, above.grid, spacing);
    sampling_->apply(above.conditions, own_.conditions);
    restriction_ = detail::restriction(interpolation_->transpose(), *sampling_, own_.conditions);
  }

  const SparseMatrix<T>& interpolation() const final { return *interpolation_; }
  const SparseMatrix<T>& restriction() const final { return *restriction_; }

 protected:
  const GridCoupling<T>& own() const { return own_; }
  const SparseMatrix<T>& sampling() const { return *sampling_; }

 private:
  GridCoupling<T> own_;
  std::shared_ptr<SparseMatrix<T>> interpolation_;
  std::shared_ptr<SparseMatrix<T>> sampling_;
  std::shared_ptr<const SparseMatrix<T>> restriction_;
};

template <class Level, class T, class Source>
std::unique_ptr<Level> level_below(const GridCoupling<T>& above, const Source& source) {
  std::optional<GridCoupling<T>> coarse = coarsened(above);
  return coarse ? std::make_unique<Level>(above, std::move(*coarse), source) : nullptr;
}

/// Its matrix is R A P.
template <class T>
class GalerkinLevel final : public GridLevel<T> {
 public:
  GalerkinLevel(const GridCoupling<T>& above, GridCoupling<T> own, const SparseMatrix<T>& fine)
      : GridLevel<T>(above, std::move(own),
                     {.is_nested = true, .last_cell_widths = above.last_cell_widths}),
        product_(this->restriction(), fine, this->interpolation()) {}

  void update() override { product_.update(); }

  void update_matrix(const SparseMatrix<T>& /*above*/) override {
    product_.keep_workspace();
    product_.update();
  }

  const SparseMatrix<T>& matrix() const override { return product_.matrix(); }
  std::string origin() const override { return "the Galerkin product"; }

  std::unique_ptr<CoarseLevel<T>> coarsen() const override {
    return level_below<GalerkinLevel>(this->own(), matrix());
  }

 private:
  GalerkinProduct<T> product_;
};

/// Its matrix is the Jacobian of the same equations on its own grid.
template <class T>
class DiscretizedLevel final : public GridLevel<T> {
 public:
  DiscretizedLevel(const GridCoupling<T>& above, GridCoupling<T> own, const Linearization<T>& fine)
      : GridLevel<T>(above, std::move(own), Spacing()),
        fine_(&fine),
        state_(work_vector<T>(this->own().grid.layout())),
        coarse_{equations_on(this->own().grid, fine.equations), fine.differentiation, &state_},
        matrix_(coarse_.equations.make_matrix()) {}

  void update() override {
    if (fine_->at == nullptr) {
      reject(
          "multigrid takes its coarse matrices from the grid's equations, so it can be set up only "
          "within Newton's solve. Use -pc_mg_galerkin to set it up outside");
    }
    this->sampling().apply(*fine_->at, state_);
    coarse_.equations.jacobian(state_, matrix_, coarse_.differentiation);
  }

  const SparseMatrix<T>& matrix() const override { return state_of(matrix_); }
  std::string origin() const override { return "the equations"; }

  /// Restriction sums, so each row must be weighted by its cell's volume. Then the total coupling,
  /// in real distances, is the same on any grid. If it is not, halving a grid halves it at least.
  bool matches_scale_of(const GridCoupling<T>& above) {
    update();
    return total_coupling(this->own().grid, couplings(matrix())) >=
           0.6 * total_coupling(above.grid, above.couplings);
  }

  std::unique_ptr<CoarseLevel<T>> coarsen() const override {
    return level_below<DiscretizedLevel>(this->own(), coarse_);
  }

 private:
  const Linearization<T>* fine_;
  Vector<T> state_;
  Linearization<T> coarse_;
  CsrMatrix<T> matrix_;
};

/// Nothing if the option is not given.
std::optional<bool> read_galerkin(const Options& options) {
  const char* const name = "-pc_mg_galerkin";
  const char* const help = "Make coarse matrices as R A P, not from a grid's equations";
  if (Internals::look_up(options, name, "without equations", help) == nullptr) return std::nullopt;
  return options.flag(name, false, help);
}

}  // namespace

template <class T>
PreconditionerPointer<T> make_mg(const PreconditionerArguments<T>& arguments) {
  const Options& options = arguments.options;
  const int levels = read_most_levels(options, read_dmmg_levels(options));
  const std::optional<bool> asked = read_galerkin(options);
  const bool galerkin = asked.value_or(arguments.linearization == nullptr);
  const auto equations = arguments.linearization;
  const Gathering gathering(options);
  const auto check = [=, prefix = options.prefix()](const SparseMatrix<T>& matrix) {
    if (state_of(matrix.shape().rows).grid_size[0] == 0) {
      reject(
          "-{0}pc_type mg needs a matrix with a Grid's layout. For any other, a rank's block "
          "included, use -{0}pc_type gamg",
          prefix);
    }
    if (!galerkin && !equations) {
      reject(
          "-{}pc_mg_galerkin can be off only under a NonlinearSolver that has a grid's equations",
          prefix);
    }
  };
  const auto start = [=](const SparseMatrix<T>& matrix) -> std::unique_ptr<CoarseLevel<T>> {
    const GridCoupling<T> finest{grid_of(matrix.shape().rows), couplings(matrix),
                                 find_boundary_conditions(matrix), gathering};
    if constexpr (!is_complex<T>) {  // a grid's equations are real
      if (!galerkin) {
        auto level = level_below<DiscretizedLevel<T>>(finest, *equations);
        if (asked || !level || level->matches_scale_of(finest)) return level;
      }
    }
    return level_below<GalerkinLevel<T>>(finest, matrix);
  };
  return make_multigrid<T>(arguments, {.type = "mg",
                                       .most_levels = levels,
                                       .few_enough_rows = levels == 0 ? few_enough_rows : 0,
                                       .start = start,
                                       .check = check});
}

KRAIT_INSTANTIATE_FUNCTION(make_mg)

}  // namespace krait::detail
