#pragma once

#include <petscsys.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace krait::petsc {

/// Options' values, by their names without the dash.
using Settings = std::map<std::string, std::string, std::less<>>;

/// With all the number's digits.
std::string as_text(PetscReal number);

std::string lower_case(std::string text);

/// What an object's options database holds, and has held: a program may delete its options as soon
/// as KSPSetFromOptions() has returned.
class GivenOptions {
 public:
  explicit GivenOptions(PetscObject owner) : owner_(owner) {}

  /// Adds the options that the database has now.
  void refresh();

  /// The options that begin with `prefix` and `start`, less the prefix. Marks them as used.
  Settings take(const std::string& prefix, std::string_view start = {}) const;

  /// The owner's -krait_ options, by the names that Krait has for them.
  const Settings& for_krait() const { return for_krait_; }

 private:
  PetscObject owner_;
  std::string last_read_;
  Settings all_;
  Settings for_krait_;
};

}  // namespace krait::petsc
