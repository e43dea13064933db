// -pc_type fieldsplit, and its block Jacobi and block Gauss-Seidel methods.

#include "precond/split/split.hpp"
#include "precond/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class BlockRelaxation final : public FieldSplit<T> {
 public:
  BlockRelaxation(const PreconditionerArguments<T>& arguments,
                  const std::vector<SplitPlan<T>>& plans, std::string type)
      : FieldSplit<T>(arguments),
        type_(std::move(type)),
        turns_(sweep_order(type_, plans.size())),
        slabs_(plans.size()) {
    for (const SplitPlan<T>& plan : plans) this->splits.emplace_back(plan, arguments, preonly());
  }

  void apply(const Vector<T>& b, Vector<T>& x) const override {
    x.fill(T{});
    for (std::size_t turn = 0; turn < turns_.size(); ++turn) {
      const Split<T>& split = this->splits[turns_[turn]];
      split.gather(b);
      sees_others(turn) ? split.solve_after(slabs_[turns_[turn]].matrix(), x) : split.solve();
      split.add_to(x);
    }
  }

  void describe(Section& section) const override {
    section.say("{combination}, with {splits} splits\n", type_, this->splits.size());
    this->describe_splits(section);
  }

 protected:
  void set_up_solvers(const BlockSources<T>& sources) override {
    if (!columns_ && type_ != "additive")
      columns_ = std::make_unique<IndexSet>(all_rows(this->shape().columns));
    for (std::size_t i = 0; i < this->splits.size(); ++i) {
      Split<T>& split = this->splits[i];
      split.set_up(split.solver(), split.block(), split.block_to_precondition(), sources);
      if (sees_others(i) || type_ == "symmetric_multiplicative")
        slabs_[i].of(sources.off_diagonal, split.rows(), *columns_).prepare();
    }
  }

  void let_go_of_couplings() override {
    for (FieldBlock<T>& slab : slabs_) slab = FieldBlock<T>();
  }

 private:
  bool sees_others(std::size_t turn) const { return turn > 0 && type_ != "additive"; }

  std::string type_;
  std::vector<std::size_t> turns_;
  std::unique_ptr<IndexSet> columns_;  // all of them
  std::vector<FieldBlock<T>> slabs_;   // a split's whole rows
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_fieldsplit(const PreconditionerArguments<T>& arguments) {
  const Options& options = arguments.options;
  const auto& saddle = arguments.defaults.saddle_point;
  const bool detects = options.flag("-pc_fieldsplit_detect_saddle_point", saddle.has_value(),
                                    "Split 1 is the rows with a zero on A's diagonal");
  const char* const for_saddle = saddle && saddle->is_augmented ? "augmented" : "schur";
  const std::string type = options.choice(
      "-pc_fieldsplit_type", detects ? for_saddle : "multiplicative", "How the splits are combined",
      {"additive", "multiplicative", "symmetric_multiplicative", "schur", "augmented"});
  const std::vector<SplitPlan<T>> plans = plan_splits(arguments, detects);
  if (type == "schur") return make_schur_split(arguments, plans, detects);
  if (type == "augmented") return make_augmented_split(arguments, plans);
  return std::make_unique<BlockRelaxation<T>>(arguments, plans, type);
}

KRAIT_INSTANTIATE_FUNCTION(make_fieldsplit)

}  // namespace krait::detail
