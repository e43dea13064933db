#pragma once

#include <krait/krait.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * For the Fortran module alone, which checks the sizes of arrays itself. A rank that finds a fault
 * calls this in place of the C function that the other ranks call, and so makes that fail too. One
 * of the three handles says which ranks those are.
 */
KRAIT_API krait_status krait_fail_on_all_ranks(const krait_context* context,
                                               const krait_matrix* matrix,
                                               const krait_solver* solver, const char* message);

#ifdef __cplusplus
}
#endif
