#include "earlier_method.hpp"

#include <petsc/private/kspimpl.h>

#include <array>
#include <utility>

#include "changed_settings.hpp"
#include "objects.hpp"
#include "unlisted_settings.hpp"

namespace krait::petsc {
namespace {

using Function = PetscErrorCode (*)(KSP);

constexpr std::array watched{KSPGMRES, KSPFGMRES, KSPLGMRES,     KSPPGMRES, KSPGCR,   KSPFCG,
                             KSPBCGSL, KSPCG,     KSPRICHARDSON, KSPLSQR,   KSPMINRES};

struct Replaced {
  PetscObjectId ksp = 0;
  std::string type;
  Settings settings;
};

Replaced& last_replaced() {
  thread_local Replaced last;
  return last;
}

/// Stands between PETSc and the functions that create and destroy one type.
template <std::size_t Number>
struct Watch {
  static inline Function own_create = nullptr;
  static inline Function own_destroy = nullptr;

  static void start() {
    Function registered = nullptr;
    check(PetscFunctionListFind(KSPList, watched[Number], &registered));
    if (registered == create) return;
    own_create = registered;
    check(KSPRegister(watched[Number], create));
  }

  static PetscErrorCode create(KSP ksp) {
    return guarded("KSPCreate_Watched", [&] {
      check(own_create(ksp));
      listen_for_pc_modifier(ksp);
      own_destroy = std::exchange(ksp->ops->destroy, destroy);
    });
  }

  static PetscErrorCode destroy(KSP ksp) {
    return guarded("KSPDestroy_Watched", [&] {
      const bool lives_on = as_object(ksp)->refct > 0;
      if (lives_on) last_replaced() = {id_of(ksp), type_of(ksp), ChangedSettings().of(ksp)};
      check(own_destroy(ksp));
    });
  }
};

}  // namespace

void watch_methods() {
  check(KSPInitializePackage());
  []<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
    (Watch<Numbers>::start(), ...);
  }(std::make_index_sequence<watched.size()>());
}

EarlierMethod method_before(KSP ksp) {
  const std::string type = type_of(ksp);  // the name changes last
  const Replaced& last = last_replaced();
  return {type, last.ksp == id_of(ksp) && last.type == type ? last.settings : Settings()};
}

}  // namespace krait::petsc
