#include "backend/host_memory.hpp"

#include <sys/mman.h>

#include <memory>
#include <new>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

constexpr std::align_val_t cache_line{64};

// Linux grants more than it has and kills the process later, so large requests are checked first.
constexpr std::size_t checked_above = std::size_t{64} << 20;

/// Huge pages spare a large array most of its page faults and TLB misses. It is only advice.
void ask_for_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (std::align(huge_page, huge_page, memory, bytes) != nullptr)
    madvise(memory, bytes, MADV_HUGEPAGE);
}

}  // namespace

void* allocate_on_host(std::size_t bytes) {
  const bool fits = bytes <= checked_above || bytes <= room_to_fill().bytes;
  void* memory = fits ? ::operator new(bytes, cache_line, std::nothrow) : nullptr;
  if (memory == nullptr) fail_out_of_memory("host", bytes, host_room().bytes);
  ask_for_huge_pages(memory, bytes);
  return memory;
}

void release_on_host(void* memory) noexcept { ::operator delete(memory, cache_line); }

void fail_out_of_memory(std::string_view where, std::size_t wanted, std::size_t free) {
  fail(Error::Kind::out_of_memory, "out of {} memory: {} bytes wanted ({}), {} free ({})", where,
       wanted, readable_bytes(static_cast<double>(wanted)), free,
       readable_bytes(static_cast<double>(free)));
}

}  // namespace krait::detail
