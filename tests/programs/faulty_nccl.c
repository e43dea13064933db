/* Stands in front of the libnccl.so.2 that KRAIT_REAL_NCCL names, and gives the last rank's first
 * communicator a fault after 100 sums. KRAIT_NCCL_FAULT says which:
 *
 *   network  Its operations are lost, so other ranks wait, and it has an asynchronous error.
 *   call     ncclSend fails, within a group. */

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-use-internal-linkage,readability-identifier-naming): these are NCCL's names */

typedef struct {
  char bytes[128];
} unique_id;

enum { system_error = 2, remote_error = 6 };

static int is_last_rank, communicators, sums, open_groups;

static void* real(const char* name) {
  static void* library;
  if (!library) library = dlopen(getenv("KRAIT_REAL_NCCL"), RTLD_LAZY | RTLD_DEEPBIND);
  return dlsym(library, name);
}

#define REAL(function) (__extension__(__typeof__(&(function))) real(#function))

static int has_fault(const char* kind) {
  return is_last_rank && communicators == 1 && sums > 100 &&
         strcmp(getenv("KRAIT_NCCL_FAULT"), kind) == 0;
}

const char* ncclGetErrorString(int status) { return REAL(ncclGetErrorString)(status); }

int ncclGetUniqueId(unique_id* id) { return REAL(ncclGetUniqueId)(id); }

int ncclCommInitRank(void** ranks, int size, unique_id id, int rank) {
  is_last_rank = rank == size - 1;
  ++communicators;
  return REAL(ncclCommInitRank)(ranks, size, id, rank);
}

int ncclCommAbort(void* ranks) {
  if (open_groups != 0) abort();
  return REAL(ncclCommAbort)(ranks);
}

int ncclCommGetAsyncError(void* ranks, int* status) {
  if (!has_fault("network")) return REAL(ncclCommGetAsyncError)(ranks, status);
  *status = remote_error;
  return 0;
}

int ncclGroupStart(void) {
  ++open_groups;
  return REAL(ncclGroupStart)();
}

int ncclGroupEnd(void) {
  --open_groups;
  return REAL(ncclGroupEnd)();
}

int ncclAllReduce(const void* from, void* to, size_t count, int type, int operation, void* ranks,
                  void* stream) {
  ++sums;
  if (has_fault("network")) return 0;
  return REAL(ncclAllReduce)(from, to, count, type, operation, ranks, stream);
}

int ncclSend(void* array, size_t count, int type, int peer, void* ranks, void* stream) {
  if (has_fault("call")) return system_error;
  return has_fault("network") ? 0 : REAL(ncclSend)(array, count, type, peer, ranks, stream);
}

int ncclRecv(void* array, size_t count, int type, int peer, void* ranks, void* stream) {
  return has_fault("network") ? 0 : REAL(ncclRecv)(array, count, type, peer, ranks, stream);
}

/* NOLINTEND(misc-use-internal-linkage,readability-identifier-naming) */
