#include "bridge.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include "callbacks.hpp"
#include "contexts.hpp"
#include "log_events.hpp"

namespace krait::petsc {
namespace {

std::string as_command(const Settings& options) {
  std::string command;
  for (const auto& [name, value] : options)
    command += " -" + name + " \"" + (value.empty() ? "true" : value) + '"';
  return command;
}

/// Describing a solver sets it up, and a failed solve is no error in PETSc.
std::string description_of(Bridge::Solver& solver) {
  try {
    return solver.description();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::zero_pivot) throw;
    return std::string("its set-up has failed: ") + error.what();
  }
}

}  // namespace

Bridge::Bridge(PetscObject owner, Settings own_options)
    : own_options_(std::move(own_options)), context_(context_for(owner, own_options_)) {}

void Bridge::renew(std::unique_ptr<Bridge>& held, PetscObject owner, const Settings& own_options) {
  if (held && held->own_options_ == own_options && !is_on_other_gpu(*held->context_, owner)) return;
  held.reset();
  held = std::make_unique<Bridge>(owner, own_options);
}

bool Bridge::needs_grid() const {
  const auto type = own_options_.find("pc_type");
  return type != own_options_.end() && type->second == "mg";
}

/// Returns whether the mirror's matrix is another object now. A null `source` needs no mirror.
bool Bridge::update_mirror(std::optional<MirroredMatrix>& mirror, Mat source, bool may_borrow) {
  if (source == nullptr) {
    const bool had_one = mirror.has_value();
    mirror.reset();
    return had_one;
  }
  if (!mirror) mirror.emplace(MirroredMatrix::Use{may_borrow, needs_grid()});
  return mirror->update(*context_, source);
}

/// Whether the solver can go on with the system's new matrix. A PC has nothing to keep, since PETSc
/// sets a PC up only to renew it, and geometric multigrid may have another grid.
bool Bridge::can_replace_matrix(const Task& task) {
  if (!solver_ || !system_ || task.ksp == nullptr || needs_grid()) return false;
  const auto& [of_x, of_b] = solver_->shape();
  const auto& [rows, columns] = system_->matrix().shape();
  return !on_any_rank(task.pc,
                      rows != of_b || columns != of_x || rows.block_size() != of_b.block_size());
}

void Bridge::update(const Task& task) {
  const Logged logged(log_events.take_matrices);
  auto [system, to_precondition] = get_all(PCGetOperators, task.pc);
  const bool is_solver = task.ksp != nullptr;
  if (!is_solver) system = to_precondition;
  if (task.applies_petscs_pc || !has_entries(to_precondition)) to_precondition = system;
  const bool is_stored = has_entries(system);
  if (!is_stored && !is_solver) {
    throw Error(Error::Kind::bad_input,
                "a matrix of type " + type_of(system) + " has no entries to precondition from");
  }

  Signature signature{task.options, Attachments::signature(task.splits)};
  signature.objects.push_back(is_stored ? 0 : id_of(system));
  signature.objects.push_back(task.applies_petscs_pc ? id_of(task.pc) : 0);
  if (signature != signature_) solver_.reset();
  // PETSc tells a KSP of each solve, but may apply a PC long after its matrix has changed.
  if (update_mirror(system_, is_stored ? system : nullptr, is_solver)) {
    if (can_replace_matrix(task) && solver_ && system_) {
      if (!to_precondition_) attachments_->forget_matrix();
      solver_->set_matrix(system_->matrix());
    } else {
      solver_.reset();
    }
  }
  if (update_mirror(to_precondition_, to_precondition != system ? to_precondition : nullptr,
                    is_solver))
    solver_.reset();
  if (!solver_) {
    signature_ = std::move(signature);
    make_solver(task);
  }

  std::optional<MirroredMatrix>& source = to_precondition_ ? to_precondition_ : system_;
  attachments_->update(*context_,
                       {.name = "",
                        .pc = task.pc,
                        .system = is_solver ? system : nullptr,
                        .block = to_precondition,
                        .splits = task.splits},
                       source && !task.applies_petscs_pc ? &source->matrix() : nullptr);
}

void Bridge::set_up() {
  const Logged logged(log_events.set_up);
  solver_->set_up();
}

void Bridge::make_solver(const Task& task) {
  has_told_unread_ = false;
  const std::string defaults = as_command(task.options);
  auto solver = system_ ? std::make_unique<Solver>(system_->matrix(), defaults)
                        : std::make_unique<Solver>(products_of(*context_, task.ksp), defaults);
  if (to_precondition_) solver->set_preconditioner_matrix(to_precondition_->matrix());
  if (task.applies_petscs_pc)
    solver->set_preconditioner(preconditioner_of(*context_, task.ksp, solver->shape().rows));
  attachments_ = std::make_unique<Attachments>(*solver, task.splits);
  solver_ = std::move(solver);
}

void Bridge::precondition(Vec x, Vec y, Apply apply) {
  const RowLayout& layout = solver_->shape().rows;
  Wrapped result(*context_, layout, y, Access::write);
  ((*solver_).*apply)(*Wrapped(*context_, layout, x, Access::read), *result);
  result.finish();
}

std::vector<std::string> Bridge::take_unread_options() {
  if (std::exchange(has_told_unread_, true)) return {};
  std::vector<std::string> unread = context_->options().unused();
  std::erase_if(unread, [&](const std::string& name) {
    return !signature_.options.contains(name.substr(1)) || own_options_.contains(name.substr(1));
  });
  // Reading the options keeps the context from warning of them again at its end.
  const Options options = context_->options().with_defaults(as_command(signature_.options));
  for (const std::string& name : unread) options.text(name, "", "One of PETSc's, with no effect");
  return unread;
}

void Bridge::view(PetscViewer viewer) {
  if (type_of(viewer) != PETSCVIEWERASCII) return;
  std::istringstream lines("Krait " + std::string(version()) + " on the " +
                           (context_->uses_cuda() ? "GPU" : "CPU") + ":\n" +
                           (solver_ ? description_of(*solver_) : "not set up yet"));
  for (std::string line; std::getline(lines, line);) {
    check(PetscViewerASCIIPrintf(viewer, "  %s\n", line.c_str()));
  }
}

}  // namespace krait::petsc
