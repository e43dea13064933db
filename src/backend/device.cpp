#include "backend/device.hpp"

#include <algorithm>

#include "backend/event.hpp"
#include "backend/host_memory.hpp"
#include "core/errors.hpp"

namespace krait::detail {

void* Device::allocate(Memory side, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  Usage& usage = usage_[static_cast<std::size_t>(side)];
  if (most_bytes && usage.now + bytes > *most_bytes) {
    fail_out_of_memory(side == Memory::host ? "host" : "device", bytes,
                       *most_bytes - std::min(*most_bytes, usage.now));
  }
  void* memory = side == Memory::host ? allocate_on_host(bytes) : allocate_on_device(bytes);
  usage.now += bytes;
  usage.peak = std::max(usage.peak, usage.now);
  return memory;
}

void Device::release(Memory side, void* memory, std::size_t bytes) noexcept {
  if (memory == nullptr) return;
  usage_[static_cast<std::size_t>(side)].now -= bytes;
  if (side == Memory::host) {
    release_on_host(memory);
  } else {
    release_on_device(memory);
  }
}

void Device::require_side(const void* array, Memory side, const char* what) const {
  if (array == nullptr) reject("a null pointer was given for the {}", what);
  check_side(array, side, what);
}

void Device::transfer(const char* name, Memory to, void* target, const void* source,
                      std::size_t bytes) {
  const Event event(*this, name, Event::whole_scope);
  copy(to, target, source, bytes);
  // The program may write to an array of its own as soon as its call returns.
  if (to == Memory::device && bytes > 0 && is_read_after_copy_returns(source)) synchronize();
}

void Device::upload_beside_queue(const char* name, void* target, const void* source,
                                 std::size_t bytes) {
  // The profile times an event in the queue, so there the copy takes its turn.
  if (profiler_.enabled() || !try_upload_beside_queue(target, source, bytes))
    transfer(name, Memory::device, target, source, bytes);
}

void Device::copy(Memory to, void* target, const void* source, std::size_t bytes) {
  if (bytes == 0) return;
  copy_bytes(to, target, source, bytes);
  log_copy(to, bytes);
}

void Device::log_copy(Memory to, std::size_t bytes) {
  if (!has_two_sides()) return;
  const auto size = static_cast<double>(bytes);
  profiler_.add(to == Memory::device ? Tally{.uploads = 1, .upload_bytes = size}
                                     : Tally{.downloads = 1, .download_bytes = size});
}

}  // namespace krait::detail
