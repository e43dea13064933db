#pragma once

#include <set>
#include <string>
#include <utility>

#include "objects.hpp"

namespace krait::petsc {

/// Prints warnings to standard error, from an object's first rank.
class Warnings {
 public:
  explicit Warnings(PetscObject owner) : owner_(owner) {}

  /// Neither function prints an empty warning.
  void print_once(const std::string& warning) {
    if (printed_.insert(warning).second) print(warning, "");
  }

  /// Prints a warning of the library's, unless it repeats the last.
  void pass_on(const std::string& warning) {
    if (std::exchange(last_, warning) != warning) print(warning, note_on_options(warning));
  }

 private:
  void print(const std::string& warning, const char* note) const {
    if (warning.empty()) return;
    check(PetscFPrintf(communicator_of(owner_), PETSC_STDERR, "Krait: warning: %s%s\n",
                       warning.c_str(), note));
  }

  PetscObject owner_;
  std::set<std::string> printed_;
  std::string last_;
};

}  // namespace krait::petsc
