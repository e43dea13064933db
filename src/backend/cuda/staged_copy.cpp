#include "backend/cuda/staged_copy.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <functional>
#include <thread>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "backend/cpu/threads.hpp"

namespace krait::detail {
namespace {

/// All threads share each chunk, so that the engine waits for the first no longer than one core
/// takes for a sixteenth of it.
constexpr std::size_t pieces_in_chunk = 16;

/// Half of the ring is the engine's, and half is the threads'.
constexpr std::size_t chunks_ahead = StagingRing::slots / 2;

/// Eight cores copy as fast as the link does. With more, their contention slowed the copy by half.
constexpr int most_threads = 8;

/// The engine reads bytes that lie in the cores' caches at half its speed, so these bypass them.
/// `ring` is aligned.
void copy_past_caches(std::byte* ring, const std::byte* source, std::size_t bytes) {
  std::size_t done = 0;
#ifdef __SSE2__
  // NOLINTBEGIN(portability-simd-intrinsics): C++ has no streaming store
  for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(ring + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + done)));
  }
  _mm_sfence();
  // NOLINTEND(portability-simd-intrinsics)
#endif
  std::memcpy(ring + done, source + done, bytes - done);
}

/// Each chunk costs the engine a start, and the last one is not overlapped. So only a long copy
/// fills its slots.
std::size_t chunk_for(std::size_t bytes, std::size_t slot_bytes) {
  return std::clamp(std::bit_floor(bytes / 8), slot_bytes / 4, slot_bytes);
}

std::size_t parts_of(std::size_t whole, std::size_t part) { return (whole + part - 1) / part; }

}  // namespace

/// The host's share of one copy. The calling thread leads: it drives the engine, and opens chunks
/// to the others. It copies pieces too, and so finishes even if no other thread ever runs.
class StagingRing::Copy {
 public:
  Copy(StagingRing& ring, Memory to, void* target, const void* source, std::size_t bytes)
      : ring_(&ring),
        to_(to),
        target_(static_cast<std::byte*>(target)),
        source_(static_cast<const std::byte*>(source)),
        bytes_(bytes),
        chunk_bytes_(chunk_for(bytes, ring.pinned_.size() / slots)),
        piece_bytes_(chunk_bytes_ / pieces_in_chunk),
        first_slot_(ring.next_slot_) {
    ring.next_slot_ = slot_of(chunks());
  }

  std::size_t chunks() const { return parts_of(bytes_, chunk_bytes_); }

  void start_engine(std::size_t chunk) {
    const std::size_t first = chunk * chunk_bytes_;
    const bool uploads = to_ == Memory::device;
    ring_->engine_->start(slot_of(chunk), to_, uploads ? target_ + first : in_ring(first),
                          uploads ? in_ring(first) : source_ + first,
                          std::min(chunk_bytes_, bytes_ - first));
  }

  /// Waits until the engine has left the chunk's slot, and lets the threads at it.
  void open(std::size_t chunk) {
    ring_->engine_->wait(slot_of(chunk));
    open_pieces_ = end_piece(chunk);
  }

  /// Returns when the threads have copied all of an open chunk.
  void close(std::size_t chunk) {
    std::atomic<std::size_t>& copied = copied_pieces_.at(slot_of(chunk));
    const std::size_t pieces = end_piece(chunk) - (chunk * pieces_in_chunk);
    copy_until([&] { return copied == pieces; });
    copied = 0;
  }

  void run(int threads, const std::function<void()>& lead) {
    // Calling on a thread takes about as long as copying two pieces.
    const auto pairs = static_cast<int>(bytes_ / piece_bytes_ / 2);
    const int parts = std::min({threads, most_threads, pairs});
    if (parts <= 1) {
      lead();
      return;
    }
    std::atomic<bool> has_ended = false;
    run_on_threads(threads, parts, [&](int part) {
      if (part > 0) {
        copy_until([&] { return has_ended.load(); });
        return;
      }
      try {
        lead();
      } catch (...) {
        has_ended = true;
        throw;
      }
      has_ended = true;
    });
  }

 private:
  int slot_of(std::size_t chunk) const { return static_cast<int>((first_slot_ + chunk) % slots); }

  std::size_t end_piece(std::size_t chunk) const {
    return std::min((chunk + 1) * pieces_in_chunk, parts_of(bytes_, piece_bytes_));
  }

  std::byte* in_ring(std::size_t byte) const {
    const std::size_t slot_bytes = ring_->pinned_.size() / slots;
    return &ring_->pinned_[(slot_of(byte / chunk_bytes_) * slot_bytes) + (byte % chunk_bytes_)];
  }

  /// False if no open piece is left.
  bool copy_piece() {
    std::size_t piece = next_piece_;
    while (piece < open_pieces_) {
      if (!next_piece_.compare_exchange_weak(piece, piece + 1)) continue;
      const std::size_t first = piece * piece_bytes_;
      const std::size_t bytes = std::min(piece_bytes_, bytes_ - first);
      if (to_ == Memory::device) {
        copy_past_caches(in_ring(first), source_ + first, bytes);
      } else {
        std::memcpy(target_ + first, in_ring(first), bytes);
      }
      ++copied_pieces_.at(slot_of(piece / pieces_in_chunk));
      return true;
    }
    return false;
  }

  template <class Condition>
  void copy_until(const Condition& holds) {
    // The next chunk is due within some 20 us, which is too short for a call of the scheduler.
    constexpr int most_spins = 20'000;
    for (int spins = 0; !holds();) {
      spins = copy_piece() ? 0 : std::min(spins + 1, most_spins);
      if (spins == most_spins) std::this_thread::yield();
    }
  }

  StagingRing* ring_;
  Memory to_;
  std::byte* target_;
  const std::byte* source_;
  std::size_t bytes_;
  std::size_t chunk_bytes_;
  std::size_t piece_bytes_;
  std::size_t first_slot_;
  std::atomic<std::size_t> open_pieces_ = 0;
  std::atomic<std::size_t> next_piece_ = 0;
  std::array<std::atomic<std::size_t>, slots> copied_pieces_{};
};

void StagingRing::upload(void* target, const void* source, std::size_t bytes, int threads) {
  Copy copy(*this, Memory::device, target, source, bytes);
  copy.run(threads, [&] {
    for (std::size_t chunk = 0, opened = 0; chunk < copy.chunks(); ++chunk) {
      while (opened < std::min(chunk + chunks_ahead, copy.chunks())) copy.open(opened++);
      copy.close(chunk);
      copy.start_engine(chunk);
    }
  });
}

void StagingRing::download(void* target, const void* source, std::size_t bytes, int threads) {
  if (bytes == 0) return;
  Copy copy(*this, Memory::host, target, source, bytes);
  copy.start_engine(0);  // while the threads wake
  copy.run(threads, [&] {
    for (std::size_t chunk = 0, started = 1; chunk < copy.chunks(); ++chunk) {
      while (started < std::min(chunk + chunks_ahead, copy.chunks())) copy.start_engine(started++);
      copy.open(chunk);
      if (chunk > 0) copy.close(chunk - 1);
    }
    copy.close(copy.chunks() - 1);
  });
}

}  // namespace krait::detail
