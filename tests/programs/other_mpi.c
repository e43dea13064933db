/* Stands in for an MPI of the other family than Krait's. It is running if OTHER_MPI_RUNS is set. */

#include <stdlib.h>
#include <string.h>

/* The library's own names. NOLINTBEGIN(misc-use-internal-linkage,readability-identifier-naming) */
#ifdef STANDS_FOR_OPEN_MPI
const int ompi_mpi_comm_world = 0;
#endif

int PMPI_Initialized(int* flag) {
  *flag = getenv("OTHER_MPI_RUNS") != NULL;
  return 0;
}

int PMPI_Get_library_version(char* version, int* length) {
  static const char own[] = "Other MPI Version: \t9.9\nDate: unknown\n";
  memcpy(version, own, sizeof(own));
  *length = (int)strlen(own);
  return 0;
}
/* NOLINTEND(misc-use-internal-linkage,readability-identifier-naming) */
