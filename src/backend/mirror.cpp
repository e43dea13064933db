#include "backend/mirror.hpp"

#include <algorithm>
#include <exception>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

Memory opposite(Memory side) { return side == Memory::host ? Memory::device : Memory::host; }

const char* name_of(Memory side) { return side == Memory::host ? "host" : "device"; }

}  // namespace

Mirror::Mirror(MemorySpaces& spaces, std::size_t bytes, CopyEvents events, Borrowed borrowed)
    : spaces_(&spaces), bytes_(bytes), events_(events) {
  if (borrowed.memory == nullptr) return;
  on(home_of(borrowed.side)) = Side{.memory = borrowed.memory, .borrowed = true, .current = true};
}

Mirror::~Mirror() {
  try {
    for (const Memory side : {Memory::host, Memory::device}) {
      if (on(side).borrowed) bring_up_to_date(side);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A failed device stays failed, and its next call says so.
  }
  for (const Memory side : {Memory::host, Memory::device}) {
    if (!on(side).borrowed && !on(side).spare) spaces_->release(side, on(side).memory, bytes_);
  }
}

void Mirror::use_on_device(SpareArray spare) {
  on(Memory::device) = Side{.memory = spare.memory, .spare = true, .idle = spare.is_idle};
}

void Mirror::bring_up_to_date(Memory home) {
  const Side& there = on(opposite(home));
  if (on(home).current || !there.current || bytes_ == 0) return;
  if (on(home).idle) {
    spaces_->upload_beside_queue(events_.to_device, on(home).memory, there.memory, bytes_);
    return;
  }
  spaces_->transfer(home == Memory::device ? events_.to_device : events_.to_host, home,
                    on(home).memory, there.memory, bytes_);
}

void* Mirror::open(Memory side, Access access) {
  // Checked on the CPU back end too, so that a program that works there works on a GPU.
  const bool writes = access != Access::read;
  if (on(opposite(side)).writers > 0 || (writes && on(opposite(side)).readers > 0)) {
    reject("an array was used on the {} while a view of it on the {} was open; end that view first",
           name_of(side), name_of(opposite(side)));
  }

  const Memory home = home_of(side);
  Side& here = on(home);
  Side& there = on(opposite(home));
  if (here.memory == nullptr) here.memory = spaces_->allocate(home, bytes_);
  if (access != Access::write) bring_up_to_date(home);
  here.current = true;
  here.idle = false;
  if (writes) {
    there.current = false;
    ++version_;
  }
  ++(writes ? on(side).writers : on(side).readers);
  return here.memory;
}

std::uint64_t Mirror::version() const {
  if (sides_.front().writers + sides_.back().writers > 0) {
    reject(
        "a matrix was used while a view that can change its values was open; end that view first");
  }
  return version_;
}

bool Mirror::overlaps(const Mirror& other) const {
  const auto share_bytes = [&](const Side& one, const Side& two) {
    const auto first = reinterpret_cast<std::uintptr_t>(one.memory);
    const auto second = reinterpret_cast<std::uintptr_t>(two.memory);
    return first != 0 && second != 0 &&
           std::max(first, second) < std::min(first + bytes_, second + other.bytes_);
  };
  return share_bytes(sides_.front(), other.sides_.front()) ||
         share_bytes(sides_.back(), other.sides_.back());
}

void Mirror::close(Memory side, bool writes) noexcept {
  --(writes ? on(side).writers : on(side).readers);
  if (writes) ++version_;
}

void close_view(Mirror& mirror, Memory side, bool writes) noexcept { mirror.close(side, writes); }

}  // namespace krait::detail
