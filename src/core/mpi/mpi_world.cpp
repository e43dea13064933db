// Starts and ends MPI for a program that does not do so itself.

#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "core/mpi/channel.hpp"
#include "core/mpi/mismatch.hpp"
#include "core/mpi/mpi_communicator.hpp"
#include "core/mpi/status.hpp"
#include "core/stopwatch.hpp"
#include "core/world.hpp"

namespace krait::detail {
namespace {

/// What the exit handler of the process that started MPI needs.
struct Starter {
  pid_t process = getpid();
  mpi::Channel exits{MPI_COMM_WORLD};
};

/// MPI_Finalize waits for all ranks, and they may be waiting for one that is leaving in failure.
void end_mpi(int status, void* given) {
  if (static_cast<Starter*>(given)->process != getpid()) return;  // a forked child is no rank
  const std::unique_ptr<Starter> starter(static_cast<Starter*>(given));
  if (!mpi::is_running()) return;
  const std::chrono::seconds patience(10);
  if (!starter->exits.all_arrive_within(status == 0 ? std::chrono::years(1) : patience)) {
    static_cast<void>(std::fflush(nullptr));
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  MPI_Finalize();
}

void start_mpi() {
  mpi::require_matching_mpi(true);
  int started = 0;
  mpi::check(MPI_Initialized(&started), "starting");
  if (started != 0) return;
  int provided = 0;
  mpi::check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "starting");
  on_exit(end_mpi, std::make_unique<Starter>().release());
}

}  // namespace

std::shared_ptr<Communicator> join_world() {
  static std::once_flag once;
  double seconds = 0;
  if (started_by_mpirun()) {  // starting MPI alone would take longer than most runs
    std::call_once(once, [&] {
      Stopwatch watch;
      start_mpi();
      seconds = watch.lap();
    });
    if (!mpi::is_running()) reject("a context can't be made on all ranks once MPI is finalised");
  }
  std::shared_ptr<Communicator> world = join_world_if_running();
  world->seconds_to_start = seconds;
  return world;
}

std::shared_ptr<Communicator> join_world_if_running() {
  mpi::require_matching_mpi();
  if (!mpi::is_running()) return std::make_shared<Communicator>();
  int ranks = 1;
  int is_main = 1;
  mpi::check(MPI_Comm_size(MPI_COMM_WORLD, &ranks), "looking at the ranks");
  mpi::check(MPI_Is_thread_main(&is_main), "looking at the threads");
  if (ranks > 1 && is_main == 0) {
    reject(
        "only the thread that started MPI can make a context on all ranks. For others, start MPI "
        "with MPI_THREAD_MULTIPLE, and give each a communicator of its own through make_context()");
  }
  return mpi::join(MPI_COMM_WORLD);
}

}  // namespace krait::detail
