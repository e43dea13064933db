#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "backend/mirror.hpp"
#include "core/profiler.hpp"

namespace krait::detail {

inline constexpr bool built_with_cuda = KRAIT_WITH_CUDA;

/// A back end: its memory, its queue of work and its clock. Kernels are in kernels.hpp and
/// for_each.hpp.
class Device : public MemorySpaces, public Timeline {
 public:
  struct Bandwidth {
    double bytes_per_second;
    std::string basis;
  };

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  virtual bool is_cuda() const = 0;
  virtual std::string description() const = 0;
  virtual Bandwidth bandwidth() = 0;
  virtual CUstream_st* stream() const { return nullptr; }
  virtual void set_stream(CUstream_st* /*stream*/) {}
  virtual int gpu_number() const { return -1; }

  /// A GPU is opened here, or else by the first call that needs it.
  virtual void open() const {}
  virtual bool is_open() const { return true; }

  /// Does `task` with this GPU current on the calling thread, as a GPU-aware MPI needs.
  virtual void while_current(const std::function<void()>& task) { task(); }

  // Memory

  bool has_two_sides() const final { return is_cuda(); }
  void* allocate(Memory side, std::size_t bytes) final;
  void release(Memory side, void* memory, std::size_t bytes) noexcept final;
  void transfer(const char* name, Memory to, void* target, const void* source,
                std::size_t bytes) final;
  void upload_beside_queue(const char* name, void* target, const void* source,
                           std::size_t bytes) final;
  int copying_threads = 1;  // of the host, for large copies of pageable memory

  /// Memory that others can reach: the host's for kernels, and the device's for MPI.
  virtual void* allocate_pinned(Memory side, std::size_t bytes) = 0;
  virtual void release_pinned(Memory side, void* memory) noexcept = 0;

  /// Speeds up the copies to and from the caller's host memory, if it can.
  virtual void pin(std::span<std::byte> /*memory*/) {}
  virtual void unpin(std::span<std::byte> /*memory*/) noexcept {}

  /// Copies to side `to` from the other, and logs it. A copy to the host waits for the device.
  void copy(Memory to, void* target, const void* source, std::size_t bytes);

  /// Logs bytes that crossed to side `to` by other means, such as a write to pinned memory.
  void log_copy(Memory to, std::size_t bytes);

  /// Throws if the caller's array `what` can't be read on `side`.
  void require_side(const void* array, Memory side, const char* what) const;

  /// Waits for queued work if the host can write to the caller's device array, as it can to managed
  /// memory. Any other change of the array comes through the queue, and so after that work.
  virtual void hand_back(const void* /*array*/) {}

  /// Whether kernels can read the caller's array on `side` as it lies.
  bool reaches(Memory side) const { return side == Memory::device || !has_two_sides(); }

  virtual std::size_t free_bytes() const = 0;
  int sharing_ranks = 1;  // that draw on those bytes

  /// Allocations that would take either side beyond this fail. For tests of running out.
  std::optional<std::size_t> most_bytes;

  std::size_t used_bytes(Memory side) const { return usage_[static_cast<std::size_t>(side)].now; }
  std::size_t peak_bytes(Memory side) const { return usage_[static_cast<std::size_t>(side)].peak; }

  // The queue

  /// Waits for all queued work. Throws if any has failed.
  virtual void synchronize() {}

  /// How often the host has waited for all queued work.
  std::uint64_t waits() const { return waits_; }

  /// Whether all queued work is done. Throws if any has failed.
  virtual bool is_idle() { return true; }

  /// Notes how far the queue has come, and later waits for that much only.
  virtual void place_fence() {}
  virtual void wait_for_fence() {}

  /// While this flag is set and non-zero on the device, launches do nothing. See SkipWhen.
  const int* skip_flag = nullptr;

  /// Only for the CPU back end, where the host can read that flag.
  bool is_skipping() const { return skip_flag != nullptr && *skip_flag != 0; }

  bool uses_one_thread = false;  // on the CPU: see BesideBlas

  /// If it is set, each iteration calls it. It throws to end the solve, as on Ctrl-C in Python.
  std::function<void()> interruption;

  /// The work queued so far, as the bytes that could be moved in its time. It is counted and never
  /// timed, so that choices by it repeat.
  double work = 0;

  // Profiling

  Profiler& profiler() const { return profiler_; }
  virtual void push_trace_range(const char* /*name*/) {}
  virtual void pop_trace_range() {}
  bool waits_after_events = false;

 protected:
  Device() = default;

  virtual void check_side(const void* /*array*/, Memory /*side*/, const char* /*what*/) const {}
  /// Whether an upload may still be reading this host array when copy_bytes returns.
  virtual bool is_read_after_copy_returns(const void* /*array*/) const { return false; }
  /// Uploads beside the queue and frees `source`, or else does nothing and returns false.
  virtual bool try_upload_beside_queue(void* /*target*/, const void* /*source*/,
                                       std::size_t /*bytes*/) {
    return false;
  }
  void count_wait() { ++waits_; }
  virtual void* allocate_on_device(std::size_t bytes) = 0;
  virtual void release_on_device(void* memory) noexcept = 0;
  virtual void copy_bytes(Memory to, void* target, const void* source, std::size_t bytes) = 0;

 private:
  struct Usage {
    std::size_t now = 0;
    std::size_t peak = 0;
  };

  std::array<Usage, 2> usage_;
  std::uint64_t waits_ = 0;
  mutable Profiler profiler_;  // even a look at a GPU may open it, which has a row
};

/// Leaves what a scope does out of Device::work, so that watching a solve changes no choice.
class Uncounted {
 public:
  explicit Uncounted(Device& device) : device_(&device), work_(device.work) {}
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;
  ~Uncounted() { device_->work = work_; }

 private:
  Device* device_;
  double work_;
};

/// Makes the launches in a scope depend on a flag on the device, or on none.
///
/// This lets the host queue work for a GPU before it knows whether the work is wanted. On the CPU
/// back end it always knows, and skips only in the tests that rehearse this for several ranks.
class SkipWhen {
 public:
  SkipWhen(Device& device, const int* flag) : device_(&device), outer_(device.skip_flag) {
    device.skip_flag = flag;
  }
  SkipWhen(const SkipWhen&) = delete;
  SkipWhen& operator=(const SkipWhen&) = delete;
  ~SkipWhen() { device_->skip_flag = outer_; }

 private:
  Device* device_;
  const int* outer_;
};

}  // namespace krait::detail
