#pragma once

// Hooks into PETSc's constructors, and into its setters, which look up a function by name.

#include <string>

#include "objects.hpp"

namespace krait::petsc {

template <auto Listener>
struct Listening;

template <class Object, class... Arguments, void (*Listener)(Object, Arguments...)>
struct Listening<Listener> {
  using Function = PetscErrorCode (*)(Object, Arguments...);

  /// The name under which the object keeps its former function.
  static inline std::string own_name;

  static PetscErrorCode call(Object object, Arguments... arguments) {
    return guarded(own_name.c_str(), [&] {
      if (const auto own = function_of<Function>(object, own_name.c_str()))
        check(own(object, arguments...));
      Listener(object, arguments...);
    });
  }
};

/// Has `Listener` called after the object's function of that name, or in its place if it has none.
/// A listener serves one name.
template <auto Listener, class Object>
void listen(Object object, const char* name) {
  using Hook = Listening<Listener>;
  const auto own = function_of<typename Hook::Function>(object, name);
  if (own == Hook::call) return;
  Hook::own_name = std::string("Krait_") + name;
  check(PetscObjectComposeFunction(as_object(object), Hook::own_name.c_str(), own));
  check(PetscObjectComposeFunction(as_object(object), name, Hook::call));
}

/// Has `Listener` called after the constructor of each of the types. A constructor is not told its
/// type, so each type needs an instance of this template.
template <const auto& Types, auto Listener, std::size_t Number = 0, class Object>
void watch_types(PetscFunctionList list,
                 PetscErrorCode (*register_type)(const char*, PetscErrorCode (*)(Object))) {
  static PetscErrorCode (*own)(Object) = nullptr;
  const decltype(own) create = [](Object object) {
    return guarded("Create_Watched", [&] {
      check(own(object));
      Listener(object);
    });
  };
  decltype(own) registered = nullptr;
  check(PetscFunctionListFind(list, Types[Number], &registered));
  if (registered != create) own = registered;
  check(register_type(Types[Number], create));
  if constexpr (Number + 1 < Types.size())
    watch_types<Types, Listener, Number + 1>(list, register_type);
}

}  // namespace krait::petsc
