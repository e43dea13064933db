#pragma once

// PETSc's error codes become exceptions inside the plug-in, and exceptions codes at its edge.

#include <petscsys.h>

#include <exception>
#include <string_view>

#include <krait/error.hpp>

namespace krait::petsc {

struct PetscFailure : std::exception {
  explicit PetscFailure(PetscErrorCode failed) : code(failed) {}

  PetscErrorCode code;
};

inline void check(PetscErrorCode code) {
  if (code != PetscErrorCode{}) throw PetscFailure(code);
}

inline PetscErrorCode code_for(Error::Kind kind) {
  if (kind == Error::Kind::zero_pivot) return PETSC_ERR_MAT_LU_ZRPVT;
  return kind == Error::Kind::bad_input ? PETSC_ERR_ARG_WRONG : PETSC_ERR_LIB;
}

/// To PETSc a zero pivot is a failed solve and no error, unless the program has asked for errors.
template <class Work>
bool meets_zero_pivot(PetscObject owner, PetscBool wants_error, const Work& work) {
  try {
    work();
    return false;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::zero_pivot || wants_error == PETSC_TRUE) throw;
    check(PetscInfo(owner, "Krait: %s\n", error.what()));
    return true;
  }
}

inline const char* note_on_options(std::string_view message) {
  const bool names_an_option =
      message.starts_with('-') || message.find(" -") != std::string_view::npos;
  const bool names_petscs = message.find("PETSc's options") != std::string_view::npos;
  return names_an_option && !names_petscs ? " (here Krait's options start with -krait_)" : "";
}

/// The body of a function that PETSc calls.
template <class Work>
PetscErrorCode guarded(const char* function, const Work& work) noexcept {
  const auto raise = [&](PetscErrorCode code, PetscErrorType type, const char* message) {
    return PetscError(PETSC_COMM_SELF, __LINE__, function, "libkrait_petsc", code, type,
                      "Krait: %s%s", message, note_on_options(message));
  };
  try {
    work();
    return {};
  } catch (const PetscFailure& failure) {
    return raise(failure.code, PETSC_ERROR_REPEAT, "");
  } catch (const Error& error) {
    return raise(code_for(error.kind()), PETSC_ERROR_INITIAL, error.what());
  } catch (const std::exception& error) {
    return raise(PETSC_ERR_LIB, PETSC_ERROR_INITIAL, error.what());
  }
}

}  // namespace krait::petsc
