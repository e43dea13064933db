#pragma once

// The plug-in's lines in PETSc's -log_view.

#include <petscsys.h>

#include <cstdint>

namespace krait::petsc {

enum class Step : std::uint8_t { take_matrices, upload, take_vector, set_up, solve };

/// At loading, since PETSc's log needs the same events on all ranks.
void register_log_events();

/// Logs its scope as that step.
class Logged {
 public:
  explicit Logged(Step step);
  Logged(const Logged&) = delete;
  Logged& operator=(const Logged&) = delete;
  ~Logged();

 private:
  PetscLogEvent event_;
};

}  // namespace krait::petsc
