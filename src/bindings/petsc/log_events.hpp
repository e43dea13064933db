#pragma once

// The plug-in's lines in PETSc's -log_view.

#include <petscksp.h>

#include "errors.hpp"

namespace krait::petsc {

struct LogEvents {
  PetscLogEvent take_matrices, upload, take_vector, set_up, solve;
};
inline LogEvents log_events{};

/// Called at loading, since PETSc's log needs the same events on all ranks.
inline void register_log_events() {
  check(KSPInitializePackage());
  check(PetscLogEventRegister("KraitTakeMat", KSP_CLASSID, &log_events.take_matrices));
  check(PetscLogEventRegister("KraitUpload", KSP_CLASSID, &log_events.upload));
  check(PetscLogEventRegister("KraitTakeVec", KSP_CLASSID, &log_events.take_vector));
  check(PetscLogEventRegister("KraitSetUp", KSP_CLASSID, &log_events.set_up));
  check(PetscLogEventRegister("KraitSolve", KSP_CLASSID, &log_events.solve));
}

/// Logs its scope as an event.
class Logged {
 public:
  explicit Logged(PetscLogEvent event) : event_(event) {
    check(PetscLogEventBegin(event_, nullptr, nullptr, nullptr, nullptr));
  }
  Logged(const Logged&) = delete;
  Logged& operator=(const Logged&) = delete;
  ~Logged() { static_cast<void>(PetscLogEventEnd(event_, nullptr, nullptr, nullptr, nullptr)); }

 private:
  PetscLogEvent event_;
};

}  // namespace krait::petsc
