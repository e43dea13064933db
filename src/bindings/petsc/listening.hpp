#pragma once

// Most of PETSc's setters look up a function by name on the object, and do nothing if there is
// none.

#include <string>

#include "objects.hpp"

namespace krait::petsc {

template <auto Listener>
struct Listening;

template <class Object, class... Arguments, void (*Listener)(Object, Arguments...)>
struct Listening<Listener> {
  using Function = PetscErrorCode (*)(Object, Arguments...);

  /// Under which the object keeps the function that it had.
  static inline std::string own_name;

  static Function find(Object object, const char* name) {
    Function function = nullptr;
    check(PetscObjectQueryFunction(as_object(object), name, &function));
    return function;
  }

  static PetscErrorCode call(Object object, Arguments... arguments) {
    return guarded(own_name.c_str(), [&] {
      if (const Function own = find(object, own_name.c_str())) check(own(object, arguments...));
      Listener(object, arguments...);
    });
  }
};

/// Has `Listener` called after the object's function of that name, or in its place if it has none.
/// A listener serves one name.
template <auto Listener, class Object>
void listen(Object object, const char* name) {
  using Hook = Listening<Listener>;
  const auto own = Hook::find(object, name);
  if (own == Hook::call) return;
  Hook::own_name = std::string("Krait_") + name;
  check(PetscObjectComposeFunction(as_object(object), Hook::own_name.c_str(), own));
  check(PetscObjectComposeFunction(as_object(object), name, Hook::call));
}

}  // namespace krait::petsc
