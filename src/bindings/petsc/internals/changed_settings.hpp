#pragma once

// Many of PETSc's settings have no getter. But a type's function for its options can list them with
// their current values, and a value that differs from a new object's is the program's.

#include <petscksp.h>

#include <map>
#include <string>

#include "../given_options.hpp"

namespace krait::petsc {

/// The settings of an object's type that the program has changed, in code or by options.
class ChangedSettings {
 public:
  Settings of(PC pc);
  Settings of(KSP ksp);

 private:
  std::map<std::string, Settings> pc_defaults_;  // by type
  std::map<std::string, Settings> ksp_defaults_;
};

/// Gives a PC the type that PCSetUp() would, and reads no options.
void give_default_type(PC pc);

}  // namespace krait::petsc
