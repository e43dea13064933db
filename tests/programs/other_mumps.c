/* Stands in for another version of MUMPS, with a real MPI for Fortran. Only its version may be
   asked for. */

#include <stdlib.h>
#include <string.h>

/* The library's own names. NOLINTBEGIN(misc-use-internal-linkage,readability-identifier-naming) */
void mumps_set_version_(char* version, size_t length) {
  static const char own[] = {'4', '.', '1', '0', '.', '0'};
  memset(version, ' ', length);
  memcpy(version, own, sizeof(own));
}

void dmumps_c(void) { abort(); }
void dmumps_(void) { abort(); }
void mpi_comm_rank_(void) { abort(); }
void mpi_bcast_(void) { abort(); }
void mpi_allreduce_(void) { abort(); }
/* NOLINTEND(misc-use-internal-linkage,readability-identifier-naming) */
