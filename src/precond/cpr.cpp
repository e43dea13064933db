// Constrained pressure residual (Wallis, 1983), for reservoir simulators. Multigrid solves for the
// pressure, with one weighted sum of each cell's equations. Block ILU then takes on the rest.

#include <algorithm>
#include <string>

#include "backend/for_each.hpp"
#include "core/errors.hpp"
#include "matrix/scaled_product.hpp"
#include "precond/pbjacobi.hpp"
#include "precond/split/split.hpp"
#include "precond/types.hpp"
#include "vector/index_set.hpp"

namespace krait::detail {
namespace {

/// The quasi-IMPES weights of a cell are the pressure's row of its block's inverse, which cancel
/// the cell's other unknowns. The largest gets size 1, so that the rows keep their scale.
template <class T>
void set_weights(const SparseMatrix<T>& inverses, int unknowns, int pressure, bool are_ones,
                 SparseMatrix<T>& weights) {
  const T* inverse = reading(inverses.values());
  T* weight = writing(weights.values());
  for_each(device_of(weights.shape().rows), weights.pattern().rows(),
           [=] KRAIT_HOST_DEVICE(IndexRange cells) {
             for (const Index cell : cells) {
               const T* row = inverse + (((cell * unknowns) + pressure) * unknowns);
               Real<T> largest = 0;
               for (int j = 0; j < unknowns; ++j) largest = std::max(largest, magnitude(row[j]));
               for (int j = 0; j < unknowns; ++j)
                 weight[(cell * unknowns) + j] = are_ones ? T{1} : row[j] / largest;
             }
           });
}

template <class T>
class Cpr final : public Preconditioner<T> {
 public:
  explicit Cpr(const PreconditionerArguments<T>& arguments)
      : Preconditioner<T>(arguments.shape),
        prefix_(arguments.options.prefix()),
        surroundings_(arguments.surroundings),
        unknowns_(read_block_size(arguments.options)),
        pressure_(arguments.options.integer(
            "-pc_cpr_pressure_field", arguments.defaults.cpr.pressure_field.value_or(0),
            "Which unknown of a cell is its pressure", {.least = 0})),
        weighting_(arguments.options.choice(
            "-pc_cpr_weights", arguments.defaults.cpr.sums_equations ? "sum" : "quasi_impes",
            "How a cell's equations are combined", {"quasi_impes", "sum"})),
        pressure_solver_(arguments.solver(
            "cpr_pressure",
            preonly({.type = "gamg",
                     .multigrid = {.is_classical = !arguments.defaults.cpr.aggregates_pressure,
                                   .coarsens_densely = true}}),
            empty_layout(arguments.shape.rows))),
        smoother_(arguments.solver("cpr_smoother", preonly(), empty_layout(arguments.shape.rows))) {
    if (unknowns_ == 0) unknowns_ = arguments.shape.rows.block_size();
  }

  void set_up(const Matrix<T>& given) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    if (!stages_) stages_ = std::make_unique<Stages>(matrix, pressure_rows(), unknowns_);
    Stages& s = *stages_;
    runtime_of(matrix.shape().rows).communicator->share_errors([&] {
      const auto singular =
          invert_diagonal_blocks(matrix, unknowns_, writing(s.inverses->values()));
      if (singular) {
        fail(Error::Kind::zero_pivot,
             "cpr met a zero pivot: the block of the cell from row {} is singular", *singular);
      }
    });
    set_weights(*s.inverses, unknowns_, pressure_, weighting_ == "sum", *s.weights);
    s.by_pressure.of(matrix, s.all, s.pressures);
    s.pressure_matrix.update();
    s.decoupled.update();

    const SparseMatrix<T>& pressure_matrix = s.pressure_matrix.matrix();
    const Gather<T> gather = [&](const Vector<T>& whole, Vector<T>& part) {
      s.pressures.gather(whole, part);
    };
    pressure_solver_->set_up(
        pressure_matrix, {.null_space = null_space_within(surroundings_->null_space.get(), gather,
                                                          pressure_matrix)});
    smoother_->set_up(s.decoupled.matrix(), {});
    s.weights->prepare();
    s.by_pressure.matrix().prepare();
    s.inverses->prepare();
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    Stages& s = *stages_;
    s.weights->apply(b, s.pressure_b);
    pressure_solver_->solve(s.pressure_b, s.pressure, true);
    s.by_pressure.matrix().apply_residual(b, s.pressure, x);
    s.inverses->apply(x, s.residual);
    smoother_->solve(s.residual, x, true);
    state_of(s.pressures).scattering().apply(reading(s.pressure), updating(x), true);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all{.is_asynchronous = true, .matrix_copies = 3};
    take_on(all, pressure_solver_->traits());
    take_on(all, smoother_->traits());
    return all;
  }

  void describe(Section& section) const override {
    section
        .say(
            "{block_size} unknowns a cell, of which {pressure_field} is the pressure; weights "
            "{weights}\n",
            unknowns_, pressure_, weighting_)
        .say("For the pressure:\n{pressure:indent}", section_of(*pressure_solver_))
        .say("For the whole, with each cell's block inverted:\n{smoother:indent}",
             section_of(*smoother_));
  }

 private:
  struct Stages {
    Stages(const SparseMatrix<T>& matrix, IndexSet pressure_rows, int unknowns)
        : all(all_rows(matrix.shape().rows)),
          pressures(std::move(pressure_rows)),
          inverses(std::make_shared<SparseMatrix<T>>(
              block_diagonal_pattern(matrix.shape(), unknowns, unknowns))),
          weights(std::make_shared<SparseMatrix<T>>(
              block_diagonal_pattern({pressures.layout(), matrix.shape().rows}, 1, unknowns))),
          pressure_matrix(*weights, by_pressure.of(matrix, all, pressures)),
          decoupled(*inverses, matrix),
          pressure_b(work_vector<T>(pressures.layout())),
          pressure(work_vector<T>(pressures.layout())),
          residual(work_vector<T>(matrix.shape().rows)) {
      state_of(pressures).scattering();  // now, since no solve may wait for it
    }

    IndexSet all;
    IndexSet pressures;
    std::shared_ptr<SparseMatrix<T>> inverses;  // of the cells' blocks
    std::shared_ptr<SparseMatrix<T>> weights;
    FieldBlock<T> by_pressure;  // the pressures' columns
    ScaledProduct<T> pressure_matrix;
    ScaledProduct<T> decoupled;  // whose ILU is the matrix's block ILU
    Vector<T> pressure_b;
    Vector<T> pressure;
    Vector<T> residual;
  };

  IndexSet pressure_rows() const {
    if (unknowns_ < 2 || pressure_ >= unknowns_) {
      reject(
          "-{0}pc_type cpr needs cells of at least {1} unknowns, but the block size is {2}. Give "
          "-{0}mat_block_size",
          prefix_, std::max(2, pressure_ + 1), unknowns_);
    }
    require_whole_blocks(state_of(this->shape().rows).partition, unknowns_);
    return subset_of_fields(this->shape().rows, unknowns_, {pressure_});
  }

  std::string prefix_;
  std::shared_ptr<const Surroundings<T>> surroundings_;
  int unknowns_;
  int pressure_;
  std::string weighting_;
  std::unique_ptr<Stages> stages_;
  std::unique_ptr<InnerSolver<T>> pressure_solver_;
  std::unique_ptr<InnerSolver<T>> smoother_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(cpr, std::make_unique<Cpr<T>>(arguments))

}  // namespace krait::detail
