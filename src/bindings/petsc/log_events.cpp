#include "log_events.hpp"

#include <petscksp.h>

#include <array>
#include <cstddef>

#include "errors.hpp"

namespace krait::petsc {
namespace {

struct LogEvent {
  const char* name;
  PetscLogEvent number = 0;
};

/// In the order of Step.
std::array<LogEvent, 5> log_events{
    {{"KraitTakeMat"}, {"KraitUpload"}, {"KraitTakeVec"}, {"KraitSetUp"}, {"KraitSolve"}}};

}  // namespace

void register_log_events() {
  check(KSPInitializePackage());
  for (LogEvent& event : log_events)
    check(PetscLogEventRegister(event.name, KSP_CLASSID, &event.number));
}

Logged::Logged(Step step) : event_(log_events.at(static_cast<std::size_t>(step)).number) {
  check(PetscLogEventBegin(event_, nullptr, nullptr, nullptr, nullptr));
}

Logged::~Logged() {
  static_cast<void>(PetscLogEventEnd(event_, nullptr, nullptr, nullptr, nullptr));
}

}  // namespace krait::petsc
