#include "backend/cpu/cpu_device.hpp"

#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

#include <fmt/core.h>

#include "backend/cpu/threads.hpp"
#include "backend/host_memory.hpp"

namespace krait::detail {
namespace {

// With less work than this, waking a thread costs more than it saves.
constexpr GlobalIndex least_rows_a_thread = 2048;

unsigned long long host_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int thread_count(int ranks_sharing_cores) {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return omp_get_max_threads();
  return std::max(1, omp_get_max_threads() / ranks_sharing_cores);
}

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unnamed processor";
}

}  // namespace

CpuDevice::CpuDevice(int ranks_sharing_cores) : threads_(thread_count(ranks_sharing_cores)) {}

void CpuDevice::in_parallel(Index count, const std::function<void(int, IndexRange)>& task,
                            int weight) {
  const int parts = static_cast<int>(
      std::clamp<GlobalIndex>(GlobalIndex{count} * weight / least_rows_a_thread, 1,
                              std::clamp(count, 1, uses_one_thread ? 1 : threads_)));
  const auto start = [&](int part) {
    return static_cast<Index>(GlobalIndex{count} * part / parts);
  };
  in_sequence([&] {
    if (parts == 1) {
      task(0, {0, count});
      return;
    }
    // A team of constant size keeps OpenMP from ending and starting threads.
    run_on_threads(threads_, parts, [&](int part) { task(part, {start(part), start(part + 1)}); });
  });
}

void CpuDevice::in_sequence(const std::function<void()>& task) {
  if (is_skipping()) return;
  if (!profiler().enabled()) {
    task();
    return;
  }
  times_.resize(profiler().next_slot() + 1);
  times_.back().start = host_nanoseconds();
  task();
  times_.back().end = host_nanoseconds();
}

void CpuDevice::mark_time() {
  const SkipWhen never(*this, nullptr);
  in_sequence([] {});
}

std::vector<Interval> CpuDevice::collect_times(int /*count*/) { return std::exchange(times_, {}); }

std::string CpuDevice::description() const {
  return fmt::format("CPU, {}, {} thread{}", processor_name(), threads_, threads_ == 1 ? "" : "s");
}

Device::Bandwidth CpuDevice::bandwidth() {
  constexpr Index bytes = 128 << 20;  // beyond most caches
  const std::vector<char> source(bytes, 1);
  std::vector<char> target(bytes);
  unsigned long long best = ~0ULL;
  for (int round = 0; round < 3; ++round) {
    const unsigned long long start = host_nanoseconds();
    in_parallel(bytes, [&](int /*part*/, IndexRange range) {
      std::copy(source.begin() + *range.begin(), source.begin() + *range.end(),
                target.begin() + *range.begin());
    });
    best = std::min(best, host_nanoseconds() - start);
  }
  return {.bytes_per_second = 2e9 * bytes / static_cast<double>(best),
          .basis = "a copy on one rank's threads, measured"};
}

void* CpuDevice::allocate_pinned(Memory /*side*/, std::size_t bytes) {
  return allocate_on_host(bytes);
}

void CpuDevice::release_pinned(Memory /*side*/, void* memory) noexcept { release_on_host(memory); }

std::size_t CpuDevice::free_bytes() const { return host_room(sharing_ranks).bytes * sharing_ranks; }

void* CpuDevice::allocate_on_device(std::size_t bytes) { return allocate_on_host(bytes); }

void CpuDevice::release_on_device(void* memory) noexcept { release_on_host(memory); }

void CpuDevice::copy_bytes(Memory /*to*/, void* target, const void* source, std::size_t bytes) {
  std::memcpy(target, source, bytes);
}

}  // namespace krait::detail
