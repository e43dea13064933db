#include "bridge.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include <krait/mpi.hpp>

namespace krait::petsc {
namespace {

/// A command line of the owner's -krait_ options, without that prefix.
std::vector<std::string> words_for(PetscObject owner) {
  const char* own_prefix = nullptr;
  PetscOptions options = nullptr;
  char* all = nullptr;
  check(PetscObjectGetOptionsPrefix(owner, &own_prefix));
  check(PetscObjectGetOptions(owner, &options));
  check(PetscOptionsGetAll(options, &all));
  std::istringstream given(all != nullptr ? all : "");
  check(PetscFree(all));

  const std::string prefix =
      std::string("-") + (own_prefix != nullptr ? own_prefix : "") + "krait_";
  std::vector<std::string> words{"libkrait_petsc"};
  for (std::string name; given >> name;) {
    if (!name.starts_with(prefix)) continue;
    const char* value = nullptr;
    PetscBool is_option = PETSC_FALSE;  // and not a part of another's value
    check(PetscOptionsFindPair(options, nullptr, name.c_str(), &value, &is_option));
    if (is_option == PETSC_FALSE) continue;
    words.push_back('-' + name.substr(prefix.size()));
    if (value != nullptr && *value != '\0') words.emplace_back(value);
  }
  return words;
}

Context context_for(PetscObject owner, const std::vector<std::string>& words) {
  std::vector<const char*> command(words.size());
  std::ranges::transform(words, command.begin(), &std::string::c_str);
  return make_context(PetscObjectComm(owner), static_cast<int>(command.size()), command.data());
}

}  // namespace

Bridge::Bridge(PetscObject owner)
    : words_(words_for(owner)), context_(context_for(owner, words_)) {}

bool Bridge::has_option(std::string_view name) const {
  return std::ranges::count(words_, name) > 0;
}

bool Bridge::update(Mat system, Mat to_precondition, const std::string& defaults) {
  const bool has_two = to_precondition != system;
  if (defaults != defaults_ || has_two != has_two_matrices_) solver_.reset();
  if (system_.update(context_, system)) solver_.reset();
  if (has_two && to_precondition_.update(context_, to_precondition)) solver_.reset();
  if (solver_) return false;

  auto solver = std::make_unique<Solver>(system_.matrix(), defaults);
  if (has_two) solver->set_preconditioner_matrix(to_precondition_.matrix());
  solver_ = std::move(solver);
  defaults_ = defaults;
  has_two_matrices_ = has_two;
  return true;
}

void Bridge::warn(const std::string& warning) {
  if (std::exchange(last_warning_, warning) == warning || warning.empty() || context_.rank() != 0)
    return;
  check(PetscFPrintf(PETSC_COMM_SELF, PETSC_STDERR, "Krait: warning: %s%s\n", warning.c_str(),
                     note_on_options(warning)));
}

void Bridge::view(PetscViewer viewer) {
  PetscBool is_text = PETSC_FALSE;
  check(PetscObjectTypeCompare(as_object(viewer), PETSCVIEWERASCII, &is_text));
  if (is_text == PETSC_FALSE) return;
  std::istringstream lines("Krait " + std::string(version()) + " on the " +
                           (context_.uses_cuda() ? "GPU" : "CPU") + ":\n" +
                           (solver_ ? solver_->description() : "not set up yet"));
  for (std::string line; std::getline(lines, line);) {
    check(PetscViewerASCIIPrintf(viewer, "  %s\n", line.c_str()));
  }
}

}  // namespace krait::petsc
