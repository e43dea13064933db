// Whole solvers on the same matrix as a preconditioner: several in turn, or one Krylov method.

#include <ranges>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Composite final : public Preconditioner<T> {
 public:
  using Solvers = std::vector<std::unique_ptr<InnerSolver<T>>>;

  Composite(const PreconditionerArguments<T>& arguments, Solvers solvers, std::string type)
      : Preconditioner<T>(arguments.shape),
        prefix_(arguments.options.prefix()),
        surroundings_(arguments.surroundings),
        solvers_(std::move(solvers)),
        type_(std::move(type)),
        turns_(sweep_order(type_, solvers_.size())),
        uses_system_(
            type_ != "additive" &&
            arguments.options.flag("-pc_use_amat", false,
                                   "Take residuals with A, not with the preconditioning matrix")),
        residual_(work_vector<T>(arguments.shape.rows)),
        correction_(work_vector<T>(arguments.shape.rows)) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    if (solvers_.empty())
      reject("-{0}pc_type composite needs -{0}pc_composite_pcs, such as jacobi,ilu", prefix_);
    matrix_ =
        uses_system_ && surroundings_->system != nullptr ? surroundings_->system : &base_of(given);
    if (type_ != "additive") matrix_->prepare();
    given_ = &base_of(given);
    update_solvers(depth);
  }

  /// The solvers work on the matrix itself, and not on a copy with its old values.
  void reuse() override { update_solvers(Update::keep); }

  bool let_go_of_matrix() override {
    for (const auto& solver : solvers_) solver->let_go_of_matrix();
    given_ = matrix_ = nullptr;
    return true;
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    solvers_.front()->solve(b, x, true);
    for (const std::size_t turn : turns_ | std::views::drop(1)) {
      if (type_ != "additive") matrix_->apply_residual(b, x, residual_);
      solvers_[turn]->solve(type_ != "additive" ? residual_ : b, correction_, true);
      x.axpy(T{1}, correction_);
    }
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all{.is_asynchronous =
                                 matrix_ != nullptr && matrix_->fusable() != nullptr};
    for (const auto& solver : solvers_) take_on(all, solver->traits());
    return all;
  }

  void describe(Section& section) const override {
    if (solvers_.size() > 1) section.say("{combination}\n", type_);
    for (std::size_t k = 0; k < solvers_.size(); ++k)
      section.say(fmt::format("{{solver/{}}}", k), section_of(*solvers_[k]));
  }

 private:
  void update_solvers(Update depth) {
    for (const auto& solver : solvers_) solver->update(*given_, *surroundings_, depth);
  }

  std::string prefix_;
  std::shared_ptr<const Surroundings<T>> surroundings_;
  Solvers solvers_;
  std::string type_;
  std::vector<std::size_t> turns_;
  bool uses_system_;
  const MatrixBase<T>* given_ = nullptr;
  const MatrixBase<T>* matrix_ = nullptr;  // of the residuals
  mutable Vector<T> residual_;
  mutable Vector<T> correction_;
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_composite(const PreconditionerArguments<T>& arguments) {
  const Options& options = arguments.options;
  const std::string type =
      options.choice("-pc_composite_type", "additive", "How they are combined",
                     {"additive", "multiplicative", "symmetric_multiplicative"});
  const std::string list =
      options.text("-pc_composite_pcs", "", "Their types, with commas between them");
  typename Composite<T>::Solvers solvers;
  for (const auto letters : std::views::split(list, ',')) {
    const std::string kind(letters.begin(), letters.end());
    if (kind.empty() || !can_name_options(kind))
      reject("-{}pc_composite_pcs: '{}' is no type of preconditioner", options.prefix(), kind);
    const std::string name = fmt::format("sub_{}", solvers.size());
    solvers.push_back(arguments.make_solver(
        name, options.with_prefix(name + '_').with_defaults("-pc_type " + kind), preonly(),
        arguments.shape.rows));
  }
  return std::make_unique<Composite<T>>(arguments, std::move(solvers), type);
}

template <class T>
PreconditionerPointer<T> make_ksp(const PreconditionerArguments<T>& arguments) {
  const char* const type = arguments.storage == Storage::none ? "none" : "";
  typename Composite<T>::Solvers solvers;
  solvers.push_back(
      arguments.solver("ksp", {.preconditioner = {.type = type}}, arguments.shape.rows));
  return std::make_unique<Composite<T>>(arguments, std::move(solvers), "additive");
}

KRAIT_INSTANTIATE_FUNCTION(make_composite)
KRAIT_INSTANTIATE_FUNCTION(make_ksp)

}  // namespace krait::detail
