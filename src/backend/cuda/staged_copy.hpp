#pragma once

// Copies between pageable host memory and a GPU, at the speed of pinned memory. The copy engine
// reaches only pinned memory, and is several times as fast as one core. So the host's threads fill
// or empty some chunks of a pinned ring, while the engine moves the others. Needs no CUDA.

#include <cstddef>
#include <span>

#include <krait/types.hpp>

namespace krait::detail {

/// Moves chunks in the order in which they are started. Only the copy's own thread calls it.
class CopyEngine {
 public:
  virtual ~CopyEngine() = default;

  /// Queues a copy to side `to`, from or into that slot of the ring.
  virtual void start(int slot, Memory to, void* target, const void* source, std::size_t bytes) = 0;

  /// Returns when the last copy that was started for that slot is done, if there was one.
  virtual void wait(int slot) = 0;
};

class StagingRing {
 public:
  static constexpr int slots = 8;

  /// `pinned` is cut into that many slots, whose size is a power of 2 from 1 KiB. It must outlive
  /// the ring, as the engine must.
  StagingRing(std::span<std::byte> pinned, CopyEngine& engine)
      : pinned_(pinned), engine_(&engine) {}

  /// Returns as soon as `source` is free, while the engine may still be moving the last chunks.
  void upload(void* target, const void* source, std::size_t bytes, int threads);

  /// The engine must have finished all uploads.
  void download(void* target, const void* source, std::size_t bytes, int threads);

 private:
  class Copy;

  std::span<std::byte> pinned_;
  CopyEngine* engine_;
  int next_slot_ = 0;  // so that an upload need not wait for the end of the one before
};

}  // namespace krait::detail
