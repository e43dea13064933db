#pragma once

// What all of PETSc's objects have in common.

#include <petscksp.h>

#include <string>
#include <tuple>
#include <type_traits>

#include "errors.hpp"

namespace krait::petsc {

/// All of PETSc's objects begin with this header.
template <class Object>
PetscObject as_object(Object object) {
  return reinterpret_cast<PetscObject>(object);
}

/// Holds a reference to an object.
template <class Object, PetscErrorCode (*Destroy)(Object*)>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { static_cast<void>(Destroy(&object_)); }

  /// For the function that creates the object.
  Object* address() { return &object_; }
  operator Object() const { return object_; }
  Object get() const { return object_; }

 private:
  Object object_ = nullptr;
};

using OwnedVec = Owned<Vec, VecDestroy>;
using OwnedMat = Owned<Mat, MatDestroy>;

/// Returns what a function such as MatGetBlockSize() gives in its second argument.
template <class Object, class Value>
Value get(PetscErrorCode (*getter)(Object, Value*), std::type_identity_t<Object> object) {
  Value value{};  // NOLINT(bugprone-invalid-enum-default-initialization): the getter sets it
  check(getter(object, &value));
  return value;
}

/// As get(), for a function with several results.
template <class Object, class... Values>
auto get_all(PetscErrorCode (*getter)(Object, Values*...), std::type_identity_t<Object> object) {
  std::tuple<Values...> values{};
  check(std::apply([&](Values&... each) { return getter(object, &each...); }, values));
  return values;
}

/// Empty if the object has no type yet.
template <class Object>
std::string type_of(Object object) {
  const char* type = get(PetscObjectGetType, as_object(object));
  return type != nullptr ? type : "";
}

template <class Object>
std::string prefix_of(Object object) {
  const char* prefix = get(PetscObjectGetOptionsPrefix, as_object(object));
  return prefix != nullptr ? prefix : "";
}

/// A number that no other object ever has; 0 for null.
template <class Object>
PetscObjectId id_of(Object object) {
  return object != nullptr ? get(PetscObjectGetId, as_object(object)) : 0;
}

template <class Object>
MPI_Comm communicator_of(Object object) {
  return PetscObjectComm(as_object(object));
}

template <class Object>
int ranks_of(Object object) {
  int ranks = 0;
  MPI_Comm_size(communicator_of(object), &ranks);
  return ranks;
}

template <class Object>
bool on_any_rank(Object object, bool holds) {
  int any = holds ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_LOR, communicator_of(object));
  return any != 0;
}

/// What has been composed with an object under that name, or null.
template <class Result, class Object>
Result attached_to(Object object, const char* name) {
  PetscObject found = nullptr;
  check(PetscObjectQuery(as_object(object), name, &found));
  return reinterpret_cast<Result>(found);
}

/// A value that lives as long as the object does, and starts as zeros.
template <class Value, class Object>
Value& kept_on(Object object, const char* name) {
  static_assert(std::is_trivially_destructible_v<Value>);
  if (attached_to<PetscContainer>(object, name) == nullptr) {
    Owned<PetscContainer, PetscContainerDestroy> container;
    Value* value = nullptr;
    check(PetscContainerCreate(PETSC_COMM_SELF, container.address()));
    check(PetscNew(&value));
    check(PetscContainerSetPointer(container, static_cast<void*>(value)));
#if PETSC_VERSION_GE(3, 23, 0)
    check(PetscContainerSetCtxDestroy(container, PetscCtxDestroyDefault));
#else
    check(PetscContainerSetUserDestroy(container, PetscContainerUserDestroyDefault));
#endif
    check(PetscObjectCompose(as_object(object), name, as_object(container.get())));
  }
  void* value = nullptr;
  check(PetscContainerGetPointer(attached_to<PetscContainer>(object, name), &value));
  return *static_cast<Value*>(value);
}

/// The function that has been composed with an object under that name, or null.
template <class Function, class Object>
Function function_of(Object object, const char* name) {
  Function function = nullptr;
  check(PetscObjectQueryFunction(as_object(object), name, &function));
  return function;
}

/// For a PC that has been given its matrices.
inline Mat system_of(PC pc) { return std::get<0>(get_all(PCGetOperators, pc)); }
inline Mat preconditioner_matrix_of(PC pc) { return std::get<1>(get_all(PCGetOperators, pc)); }

}  // namespace krait::petsc
