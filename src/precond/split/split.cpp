#include "precond/split/split.hpp"

#include <cmath>
#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"

namespace krait::detail {

template <class T>
std::shared_ptr<const NullSpace<T>> null_space_within(const NullSpace<T>* whole,
                                                      const Gather<T>& gather,
                                                      const MatrixBase<T>& part) {
  const RowLayout& layout = part.shape().columns;
  if (whole == nullptr || layout.size() == 0) return nullptr;
  Vector<T> piece = work_vector<T>(layout);
  Vector<T> product = work_vector<T>(layout);
  fill_with_noise(piece);
  part.apply(piece, product);
  const double next_to_nothing = std::pow(epsilon<T>, 0.6) * product.norm() / piece.norm();

  std::vector<Vector<T>> basis;
  for (const Vector<T>& vector : whole->vectors()) {
    gather(vector, piece);
    for (const Vector<T>& before : basis) piece.axpy(-piece.dot(before), before);
    const Real<T> length = piece.norm();
    if (length <= std::sqrt(epsilon<T>)) continue;
    piece.scale(1 / length);
    part.apply(piece, product);
    if (product.norm() <= next_to_nothing) basis.push_back(piece);
  }
  return basis.empty() ? nullptr : std::make_shared<const NullSpace<T>>(layout, basis);
}

template <class T>
void InheritedModes<T>::pass_on(const MatrixBase<T>& whole, const Gather<T>& gather,
                                SparseMatrix<T>& part) {
  if (source_ != whole.near_null_space()) {
    source_ = whole.near_null_space();
    const RowLayout& layout = part.shape().columns;
    const int most = source_ ? source_->count : 0;
    NearNullSpace<T> modes{
        0, Buffer<T>(device_of(layout), std::size_t{1} * most * layout.local_size())};
    for (int j = 0; j < most; ++j) {
      Vector<T> mode = modes.vector(layout, modes.count);
      gather(source_->vector(whole.shape().columns, j), mode);
      if (mode.norm() > 0) ++modes.count;
    }
    own_ = modes.count > 0 ? std::make_shared<const NearNullSpace<T>>(std::move(modes)) : nullptr;
  }
  if (part.near_null_space() != own_) part.set_near_null_space(own_);
}

template <class T>
SparseMatrix<T>& FieldBlock<T>::of(const SparseMatrix<T>& whole, const IndexSet& rows,
                                   const IndexSet& columns) {
  const Event event(device_of(whole.shape().rows), "MatCreateSubMat", Event::whole_scope);
  if (source_ != whole.shared_pattern()) {
    part_ =
        std::make_unique<Submatrix<T>>(extract(whole.pattern(), state_of(rows), state_of(columns)));
    source_ = whole.shared_pattern();
  }
  part_->load(whole);
  return *part_->shared();
}

template <class T>
Split<T>::Split(const SplitPlan<T>& plan, const PreconditionerArguments<T>& arguments,
                const SolverDefaults& defaults)
    : plan_(plan),
      solver_(arguments.make_solver(plan.name, plan.options, defaults,
                                    empty_layout(arguments.shape.rows))) {}

template <class T>
void Split<T>::find_rows(const MatrixBase<T>& system) {
  const IndexSet set = plan_.rows(system);
  const auto vector = [&] { return work_vector<T>(set.layout()); };
  space_ = std::make_unique<Space>(Space{set, vector(), vector(), vector()});
  state_of(set).scattering();  // now, since no solve may wait for it
}

template <class T>
void Split<T>::load(const BlockSources<T>& sources) {
  SparseMatrix<T>& own = preconditioning_.of(sources.to_precondition, rows(), rows());
  modes_.pass_on(sources.to_precondition, gathering(), own);
  block_ = &sources.diagonal == &sources.to_precondition
               ? &own
               : &multiplying_.of(sources.diagonal, rows(), rows());
}

template <class T>
void Split<T>::set_up(InnerSolver<T>& which, const MatrixBase<T>& system,
                      const MatrixBase<T>& to_precondition, const BlockSources<T>& sources) {
  try {
    const auto inherited = null_space_.of(sources.null_space, gathering(), system, sources.depth);
    which.update(to_precondition, {.system = &system, .null_space = inherited}, sources.depth);
  } catch (const Error& error) {
    const SparseMatrix<T>* sparse = to_precondition.fusable();
    if (error.kind() != Error::Kind::zero_pivot || sparse == nullptr ||
        sparse->pattern().total_entries > 0)
      throw;
    fail(error.kind(),
         "the block of split {} has no entries to precondition from. Use -pc_fieldsplit_type schur "
         "with "
         "-pc_fieldsplit_schur_precondition selfp, or give a second matrix that has that block",
         plan_.name);
  }
}

template <class T>
void Split<T>::let_go_of_matrix() {
  solver_->let_go_of_matrix();
  block_ = nullptr;
  preconditioning_ = FieldBlock<T>();
  multiplying_ = FieldBlock<T>();
}

template <class T>
void Split<T>::solve_after(const SparseMatrix<T>& coupling, const Vector<T>& other) const {
  coupling.apply_residual(b(), other, space_->rest);
  solver_->solve(space_->rest, x(), true);
}

template <class T>
void Split<T>::add_to(Vector<T>& whole) const {
  const Event event(device_of(whole.layout()), "VecISAXPY");
  state_of(rows()).scattering().apply(reading(x()), updating(whole), true);
}

template <class T>
void Split<T>::describe(Section& section) const {
  section.say("Split {name}", plan_.name);
  if (space_) {
    const RowLayout& layout = rows().layout();
    section.say(", {rows} rows in blocks of {block_size}", layout.size(), layout.block_size());
  }
  section.say(":\n{:indent}", section_of(*solver_));
}

template <class T>
FieldSplit<T>::FieldSplit(const PreconditionerArguments<T>& arguments)
    : Preconditioner<T>(arguments.shape),
      prefix(arguments.options.prefix()),
      surroundings_(arguments.surroundings) {
  const Options& options = arguments.options;
  const bool both = options.flag("-pc_use_amat", false, "Sets the next two");
  diagonal_uses_system_ =
      options.flag("-pc_fieldsplit_diag_use_amat", both,
                   "Multiply by A's blocks on the diagonal, not by the preconditioning matrix's");
  off_diagonal_uses_system_ =
      options.flag("-pc_fieldsplit_off_diag_use_amat", both, "The same for the other blocks");
}

template <class T>
void FieldSplit<T>::update(const Matrix<T>& given, Update depth) {
  if (splits.empty() && given.shape().rows.size() > 0) {
    reject(
        "-{0}pc_type fieldsplit knows of no fields. Give -{0}pc_fieldsplit_block_size or "
        "-{0}pc_fieldsplit_detect_saddle_point, or call set_fields()",
        prefix);
  }
  const SparseMatrix<T>& matrix = sparse_of(given);
  const MatrixBase<T>& system = surroundings_->system != nullptr ? *surroundings_->system : matrix;
  for (std::size_t i = 0; i < splits.size() && !has_rows_; ++i) {
    splits[i].find_rows(system.storage() != Storage::none ? system : matrix);
  }
  has_rows_ = true;
  const BlockSources<T> sources{matrix, diagonal_uses_system_ ? system.as_sparse() : matrix,
                                off_diagonal_uses_system_ ? system.as_sparse() : matrix,
                                surroundings_->null_space, depth};
  for (Split<T>& split : splits) split.load(sources);
  if (!splits.empty()) set_up_solvers(sources);
}

template <class T>
bool FieldSplit<T>::let_go_of_matrix() {
  for (Split<T>& split : splits) split.let_go_of_matrix();
  let_go_of_couplings();
  return true;
}

template <class T>
PreconditionerTraits FieldSplit<T>::traits() const {
  PreconditionerTraits all{.is_asynchronous = true, .matrix_copies = 2};
  for (const Split<T>& split : splits) take_on(all, split.solver().traits());
  return all;
}

template <class T>
void FieldSplit<T>::require_two_splits(std::string_view type) const {
  if (splits.size() != 2) {
    reject(
        "-{0}pc_fieldsplit_type {1} needs 2 splits, but there are {2}. Group the fields with "
        "-{0}pc_fieldsplit_0_fields and -{0}pc_fieldsplit_1_fields",
        prefix, type, splits.size());
  }
  if (splits[0].rows().layout().size() + splits[1].rows().layout().size() !=
      this->shape().rows.size())
    reject("-{}pc_fieldsplit_type {} needs splits that share no rows", prefix, type);
}

template <class T>
void FieldSplit<T>::describe_splits(Section& section) const {
  for (std::size_t k = 0; k < splits.size(); ++k)
    section.say(fmt::format("{{split/{}}}", k), section_of(splits[k]));
}

KRAIT_INSTANTIATE_FUNCTION(null_space_within)
KRAIT_INSTANTIATE_CLASS(InheritedModes)
KRAIT_INSTANTIATE_CLASS(FieldBlock)
KRAIT_INSTANTIATE_CLASS(Split)
KRAIT_INSTANTIATE_CLASS(FieldSplit)

}  // namespace krait::detail
