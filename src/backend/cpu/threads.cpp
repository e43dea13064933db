#include "backend/cpu/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>

#include "backend/host_memory.hpp"

namespace krait::detail {
namespace {

/// The team that OpenMP keeps for this thread between loops has at least so many members.
thread_local int started_threads = 1;

/// A forked child has only the thread that forked, and GCC's OpenMP would wait there for the rest
/// of that thread's team. So the team ends before a fork, and each process starts a new one. The
/// program's own loops leave such a team too, so this holds from when Krait is loaded.
void end_team() {
  omp_pause_resource(omp_pause_soft, omp_get_initial_device());
  started_threads = 1;
}

[[maybe_unused]] const int ends_team_before_fork = pthread_atfork(end_team, nullptr, nullptr);

/// OpenMP ends the process if it can't start a thread.
void require_room_for_stacks(int threads) {
  pthread_attr_t defaults;
  std::size_t stack = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &stack);
  pthread_attr_destroy(&defaults);
  const std::size_t bytes = threads * (stack + (std::size_t{1} << 20));  // with guard pages
  require_room_to_map("the threads' stacks", bytes,
                      "Raise that limit, or set OMP_NUM_THREADS lower");
}

}  // namespace

void run_on_threads(int threads, int parts, const std::function<void(int)>& work) {
  if (threads > started_threads) require_room_for_stacks(threads - started_threads);
  started_threads = threads;

  // An exception that left the loop would abort the process.
  std::exception_ptr failure;
  std::atomic_flag has_failed;
#pragma omp parallel for schedule(static, 1) num_threads(threads)
  for (int part = 0; part < parts; ++part) {
    try {
      work(part);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace krait::detail
