#pragma once

#include <petsc/private/pcgamgimpl.h>

namespace krait::petsc {

/// The settings and data of a PC of type gamg.
inline PC_GAMG& gamg_of(PC pc) {
  return *static_cast<PC_GAMG*>(static_cast<PC_MG*>(pc->data)->innerctx);
}

}  // namespace krait::petsc
