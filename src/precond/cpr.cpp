// Constrained pressure residual (Wallis, 1983), for reservoir simulators. Multigrid solves for the
// pressure, with one weighted sum of each cell's equations. Block ILU then takes on the rest.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <krait/description.hpp>

#include "core/errors.hpp"
#include "matrix/field_couplings.hpp"
#include "precond/decoupling.hpp"
#include "precond/pressure_system.hpp"
#include "precond/split/split.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

/// Up to this imbalance of the pressure's couplings, the equations count as conservative. Of 193
/// Jacobians from seven reservoir models, one had more.
constexpr double most_imbalance = 0.05;

int cell_size(const Options& options, int usual, const RowLayout& layout) {
  const int given = read_block_size(options);
  if (given > 0) return given;
  return usual > 0 ? usual : layout.block_size();
}

Weighting weighting_named(const std::string& name) {
  if (name == "sum") return Weighting::sum;
  return name == "true_impes" ? Weighting::true_impes : Weighting::quasi_impes;
}

/// A GPU's tuned triangular solves are those of ilu, which gives the same factors once the cells
/// are decoupled.
SolverDefaults second_stage(const RowLayout& layout, int unknowns, int relaxations) {
  if (relaxations > 0) return smoother("richardson", relaxations, {.type = "jacobi"});
  return preonly({.type = device_of(layout).is_cuda() ? "" : "pbilu", .block_size = unknowns});
}

template <class T>
class Cpr final : public Preconditioner<T> {
 public:
  explicit Cpr(const PreconditionerArguments<T>& arguments)
      : Preconditioner<T>(arguments.shape),
        prefix_(arguments.options.prefix()),
        surroundings_(arguments.surroundings),
        unknowns_(
            cell_size(arguments.options, arguments.defaults.block_size, arguments.shape.rows)),
        given_pressure_(arguments.options.integer(
            "-pc_cpr_pressure_field", arguments.defaults.cpr.pressure_field.value_or(-1),
            "Which unknown of a cell is its pressure; -1 for the one that diffuses most",
            {.least = -1})),
        given_weights_(arguments.options.choice(
            "-pc_cpr_weights", arguments.defaults.cpr.is_thorough ? "quasi_impes" : "auto",
            "How a cell's equations are combined", {"auto", "true_impes", "quasi_impes", "sum"})),
        pressure_(given_pressure_),
        weights_(given_weights_),
        pressure_solver_(arguments.solver(
            "cpr_pressure",
            preonly({.type = "gamg",
                     .multigrid = {.is_classical = arguments.defaults.cpr.is_thorough,
                                   .coarsens_densely = true}}),
            empty_layout(arguments.shape.rows))),
        smoother_(arguments.solver(
            "cpr_smoother",
            second_stage(arguments.shape.rows, unknowns_, arguments.defaults.cpr.relaxations),
            empty_layout(arguments.shape.rows))) {}

  void set_up(const Matrix<T>& given) override { update(given, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    if (version_ == 0 || &stages_->cells.given() != &matrix) lay_out(matrix);
    take_values(depth);
  }

  /// A cell's unknowns change their meaning when a phase appears, and the old weights and factors
  /// are then of no use. So only the pressure's coarse levels are kept.
  void reuse() override {
    if (has_changed(stages_->cells.given(), version_)) take_values(Update::keep);
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    Stages& s = *stages_;
    s.system.combine(b, s.pressure_b);
    pressure_solver_->solve(s.pressure_b, s.pressure, true);
    s.system.residual(b, s.pressure, s.decoupling ? x : s.residual);
    if (s.decoupling) s.decoupling->apply(x, s.residual);
    smoother_->solve(s.residual, x, true);
    s.system.add_to(s.pressure, x);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all{.is_asynchronous = true, .matrix_copies = 3};
    take_on(all, pressure_solver_->traits());
    take_on(all, smoother_->traits());
    return all;
  }

  void describe(Section& section) const override {
    section.say("{block_size} unknowns a cell", unknowns_);
    if (pressure_ >= 0) section.say(", of which {pressure_field} is the pressure", pressure_);
    section.say_if(pressure_ != given_pressure_, "has_found_pressure", ", since it diffuses most")
        .say("; weights {weights}\n", weights_)
        .say("For the pressure:\n{pressure:indent}", section_of(*pressure_solver_))
        .say("For the whole")
        .say_if(stages_ && stages_->decoupling, "is_decoupled", ", with each cell's block inverted")
        .say(":\n{smoother:indent}", section_of(*smoother_));
  }

 private:
  struct Stages {
    Stages(const SparseMatrix<T>& matrix, int unknowns, int pressure_field, Weighting weighting)
        : cells(matrix, unknowns),
          system(cells, pressure_field, weighting),
          pressure_b(work_vector<T>(system.rows().layout())),
          pressure(work_vector<T>(system.rows().layout())),
          residual(work_vector<T>(matrix.shape().rows)) {}

    CellMatrix<T> cells;
    PressureSystem<T> system;
    std::optional<Decoupling<T>> decoupling;  // for a second stage that knows nothing of blocks
    Vector<T> pressure_b;
    Vector<T> pressure;
    Vector<T> residual;
  };

  void lay_out(const SparseMatrix<T>& matrix) {
    if (unknowns_ < 2) {
      reject(
          "-{0}pc_type cpr needs cells of at least 2 unknowns, but the block size is {1}. Give "
          "-{0}mat_block_size",
          prefix_, unknowns_);
    }
    if (given_pressure_ >= unknowns_) {
      reject("-{}pc_cpr_pressure_field is {}, but the unknowns of a cell count from 0 to {}",
             prefix_, given_pressure_, unknowns_ - 1);
    }
    require_whole_blocks(state_of(this->shape().rows).partition, unknowns_);
    settle_choices(matrix);
    auto stages = std::make_unique<Stages>(matrix, unknowns_, pressure_, weighting_named(weights_));
    const bool is_by_blocks =
        Internals::make<Description>(section_of(*smoother_)).at("pc/type") == "pbilu";
    if (runtime_of(matrix.shape().rows).communicator->any(!is_by_blocks))
      stages->decoupling.emplace(stages->cells);
    stages_ = std::move(stages);
    version_ = 0;
  }

  void settle_choices(const SparseMatrix<T>& matrix) {
    if (given_pressure_ >= 0 && given_weights_ != "auto") return;
    const std::vector<FieldCoupling> fields = measure_fields(matrix, unknowns_);
    if (given_pressure_ < 0) pressure_ = most_diffusive(fields);
    if (given_weights_ == "auto")
      weights_ = fields[pressure_].imbalance <= most_imbalance ? "true_impes" : "quasi_impes";
  }

  /// Only a whole set-up waits to hear of a singular block.
  void take_values(Update depth) {
    Stages& s = *stages_;
    const bool are_new = has_changed(s.cells.given(), std::exchange(version_, 0));
    if (are_new) {
      s.cells.update();
      if (s.decoupling) s.decoupling->update();
      s.system.update();
    }
    if (s.decoupling && depth >= Update::set_up) s.decoupling->inversion().require_regular("cpr");
    smoother_->update(s.decoupling ? s.decoupling->matrix() : s.cells.whole(), {},
                      depth < Update::set_up ? Update::smoothers : depth);

    const Gather<T> gather = [&](const Vector<T>& whole, Vector<T>& part) {
      s.system.rows().gather(whole, part);
    };
    const auto null_space =
        null_space_within(surroundings_->null_space.get(), gather, s.system.matrix());
    pressure_solver_->update(s.system.matrix(), {.null_space = null_space}, depth);
    version_ = s.cells.given().version();
  }

  std::string prefix_;
  std::shared_ptr<const Surroundings<T>> surroundings_;
  int unknowns_;
  int given_pressure_;
  std::string given_weights_;
  int pressure_;  // -1 until it is found
  std::string weights_;
  std::uint64_t version_ = 0;  // of the values in use; 0 if they could not be taken
  std::unique_ptr<Stages> stages_;
  std::unique_ptr<InnerSolver<T>> pressure_solver_;
  std::unique_ptr<InnerSolver<T>> smoother_;
};

}  // namespace

KRAIT_DEFINE_PRECONDITIONER(cpr, std::make_unique<Cpr<T>>(arguments))

}  // namespace krait::detail
