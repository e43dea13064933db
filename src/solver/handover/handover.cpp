#include "solver/handover/handover.hpp"

#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "core/option_database.hpp"
#include "core/registry.hpp"

namespace krait::detail {
namespace {

enum Callback : std::uint8_t { monitor, test, listener };

/// A registered type may count on the rows that the program gave each rank.
bool has_types_of_its_own(const Runtime& runtime) {
  return !runtime.preconditioners->empty() || !runtime.methods->empty();
}

/// All ranks follow the owner's calls of a monitor, even if the program gave it to only some.
template <class Monitor>
Monitor on_all_if_on_any(Communicator& ranks, const Monitor& given) {
  const bool is_on_any = ranks.any(given != nullptr);
  return is_on_any && !given ? Monitor([](const auto&... /*arguments*/) {}) : given;
}

SolveResult owners_result(Communicator& members, const SolveResult& own) {
  struct Figures {
    LinearReason reason;
    int iterations;
    std::array<double, 3> norms;
    bool warns;
  };
  const auto [reason, iterations, norms, warns] = members.from_first(
      Figures{own.reason,
              own.iterations,
              {own.residual_norm, own.true_residual_norm, own.first_residual_norm},
              !own.warning.empty()});
  return {reason,  iterations, norms[0], norms[1], warns ? members.broadcast(own.warning, 0) : "",
          norms[2]};
}

}  // namespace

template <class T>
bool Handover<T>::is_possible(const Shape& shape, const Overrides& overrides) {
  const Runtime& runtime = runtime_of(shape.rows);
  if (!runtime.group || has_types_of_its_own(runtime) || overrides.reaches_inside) return false;
  runtime.communicator->check_others();
  return GatheredLayout::is_possible(shape.rows) && GatheredLayout::is_possible(shape.columns);
}

template <class T>
Handover<T>::Handover(const Shape& shape, Options options, std::shared_ptr<Overrides> overrides,
                      int depth)
    : shape_(shape_to_solve(shape)),
      group_(runtime_of(shape.rows).group.get()),
      options_(std::move(options)),
      overrides_(std::move(overrides)),
      depth_(depth),
      gathered_(shape_),
      plain_{&gathered_.rows(), &gathered_.columns()},
      transposed_{&gathered_.columns(), &gathered_.rows()} {
  on_owner([&] {
    const auto own = std::make_shared<Overrides>();
    own->options = overrides_->options;
    own->handing_ranks = runtime_of(shape_.rows).communicator->size();
    solver_ = std::make_unique<KrylovSolver<T>>(
        Shape(gathered_.rows().layout(), gathered_.columns().layout()), options_, SolverDefaults(),
        own, depth_);
  });
}

// Work on the owner

/// If `work` is a solve, `solution` is the program's x.
template <class T>
void Handover<T>::on_owner(const std::function<void()>& work, const Vector<T>* solution) {
  Communicator& ranks = *runtime_of(shape_.rows).communicator;
  const Communicator::Unchecked in_program(ranks);
  if (solution_ == nullptr) {
    callbacks_ = Callbacks{on_all_if_on_any(ranks, overrides_->monitor),
                           overrides_->convergence_test, on_all_if_on_any(ranks, listener_)};
    solution_ = solution;
    if (solver_) pass_on_overrides();
  }
  const auto owners_part = [&] {
    work();
    settings_ = OwnersSettings{solver_->tolerances(), solver_->uses_guess()};
  };
  group_->on_owner(owners_part, [&](const RankGroup::Call& call) { call_program(call, nullptr); });
  settings_ = group_->members().from_first(settings_);
  const OptionDatabase& given = state_of(options_);
  given.use_all_but(group_->members().words_of_first(given.unused()));
  if (serves_newton()) copy_description();
}

template <class T>
void Handover<T>::pass_on_overrides() {
  const auto relay = [this](Callback function, int iteration, double norm,
                            const Vector<T>* iterate) {
    group_->call({function, iteration, norm});
    return call_program({function, iteration, norm}, iterate);
  };
  Overrides& own = *solver_->overrides();
  own.options = overrides_->options;
  own.residual_scale = overrides_->residual_scale;
  own.uses_guess = overrides_->uses_guess;
  own.reuses_preconditioner = overrides_->reuses_preconditioner;
  if (overrides_->tolerances) solver_->set_tolerances(*overrides_->tolerances);
  own.monitor = nullptr;
  own.convergence_test = nullptr;
  solver_->set_listener(nullptr);
  if (callbacks_.monitor)
    own.monitor = [relay](int n, double norm) { relay(monitor, n, norm, nullptr); };
  if (callbacks_.test)
    own.convergence_test = [relay](int n, double norm) { return relay(test, n, norm, nullptr); };
  if (callbacks_.listener)
    solver_->set_listener([relay](int n, const Vector<T>& x) { relay(listener, n, 0, &x); });
}

/// On all ranks. Only the owner has the `iterate`, and only its answer counts.
template <class T>
std::optional<LinearReason> Handover<T>::call_program(const RankGroup::Call& call,
                                                      const Vector<T>* iterate) {
  if (call.function == test) return callbacks_.test(call.iteration, call.norm);
  if (call.function == monitor) {
    callbacks_.monitor(call.iteration, call.norm);
    return std::nullopt;
  }
  Vector<T> own = work_vector<T>(solution_->layout());
  gathered_.scatter(own.layout() == shape_.columns ? gathered_.columns() : gathered_.rows(),
                    {iterate, iterate != nullptr ? 1U : 0U}, {&own, 1});
  callbacks_.listener(call.iteration, own);
  return std::nullopt;
}

template <class T>
void Handover<T>::require_idle(std::string_view action) const {
  if (solution_ != nullptr) reject("a solver can't {} during its own solve", action);
}

// Changes

template <class T>
bool Handover<T>::can_take(const Operators<T>& operators) const {
  return !has_types_of_its_own(runtime_of(shape_.rows)) &&
         GatheredOperators<T>::is_possible(operators);
}

template <class T>
std::shared_ptr<KrylovSolver<T>> Handover<T>::with_rows_in_place() const {
  if (solution_ != nullptr) {
    reject(
        "a solver can't take its rows back from the owner of the GPU during its own solve. Ask "
        "for its nested solvers earlier, or use -comm_group_size 1");
  }
  const auto off_host = [](const auto& space, const RowLayout& layout) {
    return space ? std::make_shared<NullSpace<T>>(layout, copies_with<T>(layout, space->vectors()))
                 : nullptr;
  };
  Operators<T> operators = operators_;
  operators.null_space = off_host(operators.null_space, shape_.columns);
  operators.transpose_null_space = off_host(operators.transpose_null_space, shape_.rows);
  auto solver =
      std::make_shared<KrylovSolver<T>>(shape_, options_, SolverDefaults(), overrides_, depth_);
  if (operators.system) solver->set_operators(std::move(operators));
  solver->set_listener(listener_);
  return solver;
}

template <class T>
std::shared_ptr<const NullSpace<T>> Handover<T>::make_null_space(
    const RowLayout& layout, std::span<const Vector<T>> vectors) const {
  return on_all_or_none(layout, [&] {
    for (const Vector<T>& vector : vectors)
      require_layout(vector.layout(), layout, "a vector of the null space");
    const RowLayout host = shape_on_host(layout).rows;
    return std::make_shared<NullSpace<T>>(host, copies_with(host, vectors));
  });
}

/// `give` passes the owner's copies of the operators to its solver.
template <class T>
void Handover<T>::take(Operators<T> operators, const std::function<void(Operators<T>)>& give) {
  Operators<T> on_device = operators;
  on_device.null_space = on_device.transpose_null_space = nullptr;
  runtime_of(shape_.rows).communicator->share_errors([&] { on_device.require_layouts(shape_); });
  try {
    const Communicator::Unchecked in_groups(*runtime_of(shape_.rows).communicator);
    const Operators<T> copies = gathered_.copies_of(operators);
    on_owner([&] { give(copies); });
  } catch (...) {
    gathered_.keep_only(operators_);
    throw;
  }
  operators_ = std::move(operators);
  gathered_.keep_only(operators_);
}

template <class T>
void Handover<T>::set_operators(Operators<T> operators) {
  require_idle("take other operators");
  take(std::move(operators),
       [&](Operators<T> copies) { solver_->set_operators(std::move(copies)); });
}

template <class T>
void Handover<T>::replace_matrix(std::shared_ptr<const MatrixBase<T>> system) {
  require_idle("take another matrix");
  Operators<T> operators = operators_;
  operators.system = std::move(system);
  take(std::move(operators),
       [&](const Operators<T>& copies) { solver_->replace_matrix(copies.system); });
}

template <class T>
void Handover<T>::configure(std::string_view options) {
  on_owner([&] { solver_->configure(options); });
  overrides_->options.emplace_back(options);
}

template <class T>
void Handover<T>::set_uses_guess(bool uses_guess) {
  if (overrides_->uses_guess == uses_guess) return;
  on_owner([&] { solver_->set_uses_guess(uses_guess); });
  overrides_->uses_guess = uses_guess;
}

template <class T>
void Handover<T>::set_tolerances(const Tolerances& tolerances) {
  overrides_->tolerances = tolerances;
  if (solver_) solver_->set_tolerances(tolerances);
  if (serves_newton()) copy_description();
}

// Solving

template <class T>
void Handover<T>::set_up(const Requirements& required) {
  if (solution_ != nullptr) return;
  gathered_.refresh();
  on_owner([&] { solver_->set_up(required); });
  was_set_up_ = true;
}

template <class T>
void Handover<T>::set_up_to_apply(Update depth) {
  require_idle("start another solve");
  gathered_.refresh();
  on_owner([&] { solver_->set_up_to_apply(depth); });
}

template <class T>
std::vector<SolveResult> Handover<T>::solve_on_owner(Sides& sides, std::span<const Vector<T>> b,
                                                     std::span<Vector<T>> x, bool may_use_guess,
                                                     const Solve& solve) {
  const bool is_plain = &sides == &plain_;
  runtime_of(shape_.rows).communicator->share_errors([&] {
    require_idle("start another solve");
    for (std::size_t k = 0; k < b.size(); ++k)
      require_sides(is_plain ? shape_ : Shape(shape_.columns, shape_.rows), b[k], x[k]);
  });
  if (b.empty()) return {};
  const Event event(device_of(shape_.rows), b.size() > 1 ? "KSPMatSolve" : "KSPSolve",
                    Event::whole_scope);
  if (std::exchange(sides.count, 0) != b.size()) {
    sides.b = gathered_.make_vectors(*sides.of_b, b.size());
    sides.x = gathered_.make_vectors(*sides.of_x, b.size());
  }
  sides.count = b.size();
  gathered_.refresh();
  gathered_.gather(*sides.of_b, b, sides.b);
  if (may_use_guess && overrides_->uses_guess.value_or(settings_.uses_guess))
    gathered_.gather(*sides.of_x, x, sides.x);

  was_set_up_ = was_set_up_ || is_plain;
  std::vector<SolveResult> results(b.size());
  const auto leave = [](Handover* self) { self->solution_ = nullptr; };
  const std::unique_ptr<Handover, decltype(leave)> at_exit(this, leave);
  try {
    on_owner([&] { results = solve(sides.b, sides.x); }, x.data());
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::not_converged) gathered_.scatter(*sides.of_x, sides.x, x);
    throw;
  }
  gathered_.scatter(*sides.of_x, sides.x, x);
  for (SolveResult& result : results) result = owners_result(group_->members(), result);
  return results;
}

template <class T>
SolveResult Handover<T>::solve(const Vector<T>& b, Vector<T>& x, const Requirements& required) {
  return solve_on_owner(plain_, {&b, 1}, {&x, 1}, true, [&](auto from, auto to) {
    return std::vector{solver_->solve(from[0], to[0], required)};
  })[0];
}

template <class T>
SolveResult Handover<T>::solve_transpose(const Vector<T>& b, Vector<T>& x,
                                         const Requirements& required) {
  return solve_on_owner(transposed_, {&b, 1}, {&x, 1}, true, [&](auto from, auto to) {
    return std::vector{solver_->solve_transpose(from[0], to[0], required)};
  })[0];
}

template <class T>
std::vector<SolveResult> Handover<T>::solve_many(std::span<const Vector<T>> b,
                                                 std::span<Vector<T>> x) {
  return solve_on_owner(plain_, b, x, true,
                        [&](auto from, auto to) { return solver_->solve_many(from, to); });
}

template <class T>
void Handover<T>::apply(const Vector<T>& b, Vector<T>& x, bool from_zero) {
  solve_on_owner(plain_, {&b, 1}, {&x, 1}, !from_zero, [&](auto from, auto to) {
    solver_->apply(from[0], to[0], from_zero);
    return std::vector<SolveResult>(1);
  });
}

template <class T>
const Vector<T>& Handover<T>::residual() {
  Vector<T>& own = residual_ ? *residual_ : residual_.emplace(work_vector<T>(shape_.rows));
  gathered_.scatter(gathered_.rows(), {solver_ ? &solver_->residual() : nullptr, solver_ ? 1U : 0U},
                    {&own, 1});
  return own;
}

template <class T>
void Handover<T>::copy_description() {
  Section owners;
  group_->on_owner([&] { solver_->describe(owners); });
  description_ = Section::unpacked(group_->members().broadcast(owners.packed(), 0));
}

template <class T>
void Handover<T>::describe(Section& section) {
  if (!serves_newton() || solution_ != nullptr) copy_description();
  section.say("{}", description_);
}

KRAIT_INSTANTIATE_CLASS(Handover)

}  // namespace krait::detail
