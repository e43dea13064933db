#pragma once

/* For C programs that run MPI themselves. Krait must have been built with the same MPI. */

#include <mpi.h>

#include <krait/krait.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A context on the ranks of `communicator`, all of which must call this. Krait works on a
 * duplicate, so its messages never meet the caller's. */
KRAIT_API krait_status krait_context_create_on(MPI_Comm communicator, const char* options,
                                               krait_context** context);

/** The same for a communicator's handle in Fortran. */
KRAIT_API krait_status krait_context_create_on_fortran(MPI_Fint communicator, const char* options,
                                                       krait_context** context);

#ifdef __cplusplus
}
#endif
