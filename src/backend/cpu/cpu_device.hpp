#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/device.hpp"

// The hot loops are also compiled for 256-bit SIMD, and the loader picks what the processor has.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define KRAIT_SIMD_CLONES [[gnu::target_clones("fma", "default")]]
#else
#define KRAIT_SIMD_CLONES
#endif

namespace krait::detail {

/// The CPU back end: OpenMP threads, in the host's memory. Work is done when a call returns.
class CpuDevice final : public Device {
 public:
  /// Takes its share of the cores, unless OMP_NUM_THREADS is set.
  explicit CpuDevice(int ranks_sharing_cores);

  int threads() const { return threads_; }

  /// Splits 0 up to `count` into at most threads() parts, the same way each time, and runs them.
  /// An index stands for `weight` rows' worth of work.
  void in_parallel(Index count, const std::function<void(int part, IndexRange)>& task,
                   int weight = 1);

  /// Runs `task` on the calling thread, as one launch.
  void in_sequence(const std::function<void()>& task);

  bool is_cuda() const override { return false; }
  std::string description() const override;
  Bandwidth bandwidth() override;
  void* allocate_pinned(Memory side, std::size_t bytes) override;
  void release_pinned(Memory side, void* memory) noexcept override;
  std::size_t free_bytes() const override;
  void mark_time() override;
  std::vector<Interval> collect_times(int count) override;

 protected:
  void* allocate_on_device(std::size_t bytes) override;
  void release_on_device(void* memory) noexcept override;
  void copy_bytes(Memory to, void* target, const void* source, std::size_t bytes) override;

 private:
  int threads_;
  std::vector<Interval> times_;
};

inline CpuDevice& as_cpu(Device& device) { return static_cast<CpuDevice&>(device); }

}  // namespace krait::detail
