#include <krait/krait_mpi.h>
#include <krait/mpi.hpp>

#include "bindings/c/handles.hpp"

using namespace krait::detail::c;

krait_status krait_context_create_on(MPI_Comm communicator, const char* options,
                                     krait_context** context) {
  return create(context, [&] {
    return krait_context{krait::make_context(communicator, text_or_none(options))};
  });
}
