// The block LDU factorisation of a matrix with two splits (Murphy, Golub and Wathen, 2000).

#include "core/option_layers.hpp"
#include "matrix/blocks.hpp"
#include "matrix/scaled_product.hpp"
#include "precond/split/schur_complement.hpp"
#include "precond/split/split.hpp"

namespace krait::detail {
namespace {

/// A11 - A10 inverse(D) A01, where the diagonal D stands in for A00.
template <class T>
class SparseSchurComplement {
 public:
  SparseSchurComplement(const SparseMatrix<T>& a10, const SparseMatrix<T>& a01)
      : product_(a10, a01) {}

  SparseMatrix<T>& update(const SparseMatrix<T>& a00, const SparseMatrix<T>& a11, bool lumps) {
    Vector<T> diagonal = inverse_diagonal(a00, lumps);
    diagonal.scale(T{-1});
    product_.update(&diagonal);
    if (a11.pattern().total_entries == 0) return product_.matrix();
    return sum_.of(a11, product_.matrix());
  }

 private:
  ScaledProduct<T> product_;
  MatrixSum<T> sum_;
};

SolverDefaults solver_of(const PreconditionerDefaults::Split& split) {
  const PreconditionerDefaults inner{.type = split.type, .multigrid = split.multigrid};
  return split.steps > 0 ? smoother("chebyshev", split.steps, inner) : preonly(inner);
}

template <class T>
class SchurSplit final : public FieldSplit<T> {
 public:
  SchurSplit(const PreconditionerArguments<T>& arguments, const std::vector<SplitPlan<T>>& plans,
             bool is_detected)
      : FieldSplit<T>(arguments),
        scale_(arguments.options.real("-pc_fieldsplit_schur_scale", -1,
                                      "The factor of split 1's solution under diag")) {
    const auto& saddle = arguments.defaults.saddle_point;
    const char* usual_source = is_detected ? "self" : "a11";
    factors_ = arguments.options.choice(
        "-pc_fieldsplit_schur_fact_type", saddle ? saddle->factors : "full",
        "The factors that are applied", {"full", "upper", "lower", "diag"});
    source_ = arguments.options.choice("-pc_fieldsplit_schur_precondition",
                                       saddle ? saddle->source : usual_source,
                                       "What the Schur complement's preconditioner is built from",
                                       {"a11", "self", "selfp", "user"});
    for (std::size_t i = 0; i < plans.size(); ++i) {
      SolverDefaults defaults;
      if (saddle) defaults = solver_of(i == 0 ? saddle->primal : saddle->complement);
      if (i == 1 && source_ == "self" && !saddle) defaults.preconditioner.type = "none";
      this->splits.emplace_back(plans[i], arguments, defaults);
    }
    if (plans.size() < 2) return;
    const Options& of_schur = plans[1].options;
    lumps_ = source_ == "selfp" &&
             of_schur.choice("-mat_schur_complement_ainv_type", "diag",
                             "What stands in for A00 under selfp", {"diag", "lump"}) == "lump";
    const Options inner = of_schur.with_prefix("inner_");
    if (OptionLayers::peek(inner, "-ksp_type") || OptionLayers::peek(inner, "-pc_type")) {
      inner_ = arguments.make_solver(plans[1].name + "_inner", inner, {},
                                     empty_layout(arguments.shape.rows));
    }
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    if (this->splits.empty()) return;
    const Split<T>& first = this->splits[0];
    const Split<T>& second = this->splits[1];
    const bool has_lower = factors_ == "full" || factors_ == "lower";
    first.gather(b);
    second.gather(b);
    if (factors_ != "upper") first.solve();
    has_lower ? second.solve_after(a10_.matrix(), first.x()) : second.solve();
    if (factors_ == "diag") second.x().scale(static_cast<Real<T>>(scale_));
    if (factors_ == "full" || factors_ == "upper") first.solve_after(a01_.matrix(), second.x());
    first.rows().scatter(first.x(), x);
    second.rows().scatter(second.x(), x);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits all = FieldSplit<T>::traits();
    if (inner_) take_on(all, inner_->traits());
    return all;
  }

  void describe(Section& section) const override {
    section.say(
        "{combination}, factorisation {factors}, with the complement preconditioned from "
        "{source}\n",
        "schur", factors_, source_);
    this->describe_splits(section);
    if (inner_)
      section.say("Solver for A00 inside the complement:\n{inner:indent}", section_of(*inner_));
  }

 protected:
  void set_up_solvers(const BlockSources<T>& sources) override {
    this->require_two_splits("schur");
    Split<T>& first = this->splits[0];
    Split<T>& second = this->splits[1];
    a01_.of(sources.off_diagonal, first.rows(), second.rows()).prepare();
    a10_.of(sources.off_diagonal, second.rows(), first.rows()).prepare();
    for (InnerSolver<T>* solver : {&first.solver(), inner_.get()}) {
      if (solver != nullptr)
        first.set_up(*solver, first.block(), first.block_to_precondition(), sources);
    }

    const typename SchurComplement<T>::Parts parts{&first.block(), &a01_.matrix(), &a10_.matrix(),
                                                   &second.block(),
                                                   inner_ ? inner_.get() : &first.solver()};
    if (!complement_ || parts.a01 != complement_->parts().a01 ||
        parts.a11 != complement_->parts().a11) {
      complement_ = std::make_shared<SchurComplement<T>>(parts);
      sparse_.reset();
    }
    complement_->take(parts);
    second.set_up(second.solver(), *complement_, to_precondition_complement(), sources);
  }

  void let_go_of_couplings() override {
    if (inner_) inner_->let_go_of_matrix();
    complement_.reset();
    sparse_.reset();
    a01_ = FieldBlock<T>();
    a10_ = FieldBlock<T>();
  }

 private:
  /// A matrix that the program has given split 1's solver outranks this one.
  const MatrixBase<T>& to_precondition_complement() {
    const SparseMatrix<T>& a11 = this->splits[1].block_to_precondition();
    if (source_ == "self") return *complement_;
    if (source_ != "selfp") return a11;
    if (!sparse_)
      sparse_ = std::make_unique<SparseSchurComplement<T>>(a10_.matrix(), a01_.matrix());
    SparseMatrix<T>& sparse = sparse_->update(this->splits[0].block_to_precondition(), a11, lumps_);
    if (sparse.near_null_space() != a11.near_null_space())
      sparse.set_near_null_space(a11.near_null_space());
    return sparse;
  }

  std::string factors_;
  std::string source_;
  double scale_;
  bool lumps_ = false;
  FieldBlock<T> a01_;
  FieldBlock<T> a10_;
  std::unique_ptr<InnerSolver<T>> inner_;  // null if split 0's serves
  std::shared_ptr<SchurComplement<T>> complement_;
  std::unique_ptr<SparseSchurComplement<T>> sparse_;
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_schur_split(const PreconditionerArguments<T>& arguments,
                                          const std::vector<SplitPlan<T>>& plans,
                                          bool is_detected) {
  return std::make_unique<SchurSplit<T>>(arguments, plans, is_detected);
}

KRAIT_INSTANTIATE_FUNCTION(make_schur_split)

}  // namespace krait::detail
