#include <krait/krait_mpi.h>
#include <krait/mpi.hpp>

#include "bindings/c/handles.hpp"
#include "core/mpi/mismatch.hpp"
#include "core/mpi/status.hpp"

using namespace krait::detail::c;

krait_status krait_context_create_on(MPI_Comm communicator, const char* options,
                                     krait_context** context) {
  return create(context, [&] {
    return krait_context{krait::make_context(communicator, text_or_none(options))};
  });
}

krait_status krait_context_create_on_fortran(MPI_Fint communicator, const char* options,
                                             krait_context** context) {
  return create(context, [&] {
    krait::detail::mpi::require_matching_mpi();
    if (!krait::detail::mpi::is_running())
      krait::detail::reject("call MPI_Init before giving Krait a communicator");
    return krait_context{krait::make_context(MPI_Comm_f2c(communicator), text_or_none(options))};
  });
}
