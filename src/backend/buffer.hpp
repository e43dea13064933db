#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "backend/device.hpp"

namespace krait::detail {

/// An array on the device alone, with no initial values. Its device must outlive it.
template <class T>
class Buffer {
 public:
  Buffer() = default;

  Buffer(Device& device, std::size_t size)
      : entries_(static_cast<T*>(device.allocate(Memory::device, size * sizeof(T))),
                 Release{&device, size}) {}

  /// A copy of an array on the host.
  Buffer(Device& device, std::span<const T> values) : Buffer(device, values.size()) {
    device.copy(Memory::device, static_cast<void*>(data()), static_cast<const void*>(values.data()),
                values.size_bytes());
  }

  T* data() const { return entries_.get(); }
  std::size_t size() const { return entries_ ? entries_.get_deleter().size : 0; }
  Index count() const { return static_cast<Index>(size()); }

  std::vector<T> to_host() const {
    std::vector<T> values(size());
    if (entries_) {
      entries_.get_deleter().device->copy(Memory::host, values.data(), data(), size() * sizeof(T));
    }
    return values;
  }

 private:
  struct Release {
    Device* device;
    std::size_t size;

    void operator()(T* entries) const {
      device->release(Memory::device, static_cast<void*>(entries), size * sizeof(T));
    }
  };

  std::unique_ptr<T, Release> entries_{nullptr, Release{nullptr, 0}};
};

/// An array that kernels can write, and that the host or MPI can reach too. Slow to make.
template <class T>
class PinnedBuffer {
 public:
  PinnedBuffer() = default;

  PinnedBuffer(Device& device, std::size_t size, Memory side = Memory::host)
      : entries_(
            size == 0 ? nullptr : static_cast<T*>(device.allocate_pinned(side, size * sizeof(T))),
            Release{&device, side}) {}

  T* data() const { return entries_.get(); }

 private:
  struct Release {
    Device* device;
    Memory side;

    void operator()(T* entries) const { device->release_pinned(side, entries); }
  };

  std::unique_ptr<T, Release> entries_{nullptr, Release{nullptr, Memory::host}};
};

/// One value from the device. Waits for it.
template <class T>
T fetch(Device& device, const T* value) {
  T fetched{};
  device.copy(Memory::host, &fetched, value, sizeof(T));
  return fetched;
}

}  // namespace krait::detail
