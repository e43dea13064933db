#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <krait/types.hpp>
#include <krait/view.hpp>

#include "core/internals.hpp"

namespace krait::detail {

/// The profile's rows for an array's copies.
struct CopyEvents {
  const char* to_device;
  const char* to_host;
};

/// The two memories that a Mirror spans.
class MemorySpaces {
 public:
  virtual ~MemorySpaces() = default;

  /// False if the host and the device are one memory.
  virtual bool has_two_sides() const = 0;

  virtual void* allocate(Memory side, std::size_t bytes) = 0;
  virtual void release(Memory side, void* memory, std::size_t bytes) noexcept = 0;

  /// Copies to side `to` from the other, as event `name`.
  virtual void transfer(const char* name, Memory to, void* target, const void* source,
                        std::size_t bytes) = 0;

  /// As a transfer to the device, but it need not wait for queued work, none of which uses
  /// `target`.
  virtual void upload_beside_queue(const char* name, void* target, const void* source,
                                   std::size_t bytes) = 0;
};

enum class Access : std::uint8_t { read, write, update };

/// Memory that serves as one side of a mirror, and stays its owner's. It holds the first values,
/// and is brought up to date when the mirror ends.
struct Borrowed {
  void* memory = nullptr;
  Memory side = Memory::device;
};

/// Memory on the device that stays its owner's, and holds nothing of value.
struct SpareArray {
  void* memory = nullptr;
  bool is_idle = false;  // whether no queued work uses it
};

/// Bytes with a host side and a device side, each allocated on first use and copied when stale.
class Mirror {
 public:
  Mirror(MemorySpaces& spaces, std::size_t bytes, CopyEvents events, Borrowed borrowed = {});
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  /// Takes `spare` for the device side, which must have no memory yet.
  void use_on_device(SpareArray spare);

  void* open(Memory side, Access access);
  void close(Memory side, bool writes) noexcept;

  /// Changes whenever the contents may have, so that what is derived from them can be checked.
  /// Throws while a view may still be changing them.
  std::uint64_t version() const;

  /// Changes the version, for borrowed memory that its owner may have written to.
  void note_change() { ++version_; }

  /// Whether both have some of the same memory, as they can if one borrows it.
  bool overlaps(const Mirror& other) const;

 private:
  struct Side {
    void* memory = nullptr;
    bool borrowed = false;
    bool spare = false;
    bool idle = false;
    bool current = false;
    int readers = 0;
    int writers = 0;
  };

  Side& on(Memory side) { return sides_[static_cast<std::size_t>(side)]; }
  Memory home_of(Memory side) const { return spaces_->has_two_sides() ? side : Memory::device; }
  void bring_up_to_date(Memory home);

  MemorySpaces* spaces_;
  std::size_t bytes_;
  CopyEvents events_;
  std::array<Side, 2> sides_;
  std::uint64_t version_ = 1;
};

/// A mirrored array. Views are the only way in.
template <class T>
class Mirrored {
 public:
  Mirrored(MemorySpaces& spaces, std::size_t size, CopyEvents events, Borrowed borrowed = {})
      : size_(size), mirror_(spaces, size * sizeof(T), events, borrowed) {}

  View<const T> read(Memory side) const { return view<const T>(side, Access::read); }
  View<T> write(Memory side) { return view<T>(side, Access::write); }
  View<T> update(Memory side) { return view<T>(side, Access::update); }

  std::size_t size() const { return size_; }
  std::uint64_t version() const { return mirror_.version(); }
  void note_change() { mirror_.note_change(); }
  void use_on_device(SpareArray spare) { mirror_.use_on_device(spare); }
  bool overlaps(const Mirrored& other) const { return mirror_.overlaps(other.mirror_); }

 private:
  template <class Entry>
  View<Entry> view(Memory side, Access access) const {
    const std::span entries(static_cast<Entry*>(mirror_.open(side, access)), size_);
    return Internals::make<View<Entry>>(entries, mirror_, side);
  }

  std::size_t size_;
  mutable Mirror mirror_;  // reading may bring a stale side up to date
};

// An array's device address, for the launch that follows at once. The stream keeps launches in
// order, so the view need not stay open while the kernel runs.

template <class Array>
auto* reading(const Array& array) {
  return array.read(Memory::device).data();
}

template <class Array>
auto* writing(Array& array) {
  return array.write(Memory::device).data();
}

template <class Array>
auto* updating(Array& array) {
  return array.update(Memory::device).data();
}

}  // namespace krait::detail
