#pragma once

// PETSc's error codes become exceptions inside the plug-in, and exceptions codes at its edge.

#include <petscsys.h>

#include <exception>

#include <krait/error.hpp>

namespace krait::petsc {

struct PetscFailure : std::exception {
  explicit PetscFailure(PetscErrorCode failed) : code(failed) {}

  PetscErrorCode code;
};

inline void check(PetscErrorCode code) {
  if (code != PetscErrorCode{}) throw PetscFailure(code);
}

/// The body of a function that PETSc calls.
template <class Work>
PetscErrorCode guarded(const char* function, const Work& work) noexcept {
  const auto raise = [&](PetscErrorCode code, PetscErrorType type, const char* message) {
    return PetscError(PETSC_COMM_SELF, __LINE__, function, "libkrait_petsc", code, type,
                      "Krait: %s", message);
  };
  try {
    work();
    return {};
  } catch (const PetscFailure& failure) {
    return raise(failure.code, PETSC_ERROR_REPEAT, "");
  } catch (const Error& error) {
    const bool is_input = error.kind() == Error::Kind::bad_input;
    return raise(is_input ? PETSC_ERR_ARG_WRONG : PETSC_ERR_LIB, PETSC_ERROR_INITIAL, error.what());
  } catch (const std::exception& error) {
    return raise(PETSC_ERR_LIB, PETSC_ERROR_INITIAL, error.what());
  }
}

/// All of PETSc's objects begin with this header.
template <class Object>
PetscObject as_object(Object object) {
  return reinterpret_cast<PetscObject>(object);
}

}  // namespace krait::petsc
