#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <string_view>

namespace krait::detail {

/// Aligned to a cache line. Throws an Error with the bytes wanted and free.
void* allocate_on_host(std::size_t bytes);
void release_on_host(void* memory) noexcept;

[[noreturn]] void fail_out_of_memory(std::string_view where, std::size_t wanted, std::size_t free);

/// What is left under one limit.
struct HostRoom {
  std::size_t bytes = std::numeric_limits<std::size_t>::max();
  std::string_view where;  // to follow "free" in a message: "on this machine"
};

/// On the machine without swapping, and under the limits of the process's cgroup, of version 1 or
/// 2. Linux grants memory beyond these, and later kills the process. `root` holds proc/ and sys/.
HostRoom room_to_fill(const std::filesystem::path& root = "/");

/// Under the tightest limit, `ulimit` included, for each of the ranks that share the machine.
HostRoom host_room(int sharing_ranks = 1);

/// Throws an Error of kind out_of_memory: "`what` need about 2 GB, and 1 GB are free ...".
[[noreturn]] void fail_for_room(std::string_view what, double bytes, const HostRoom& room,
                                std::string_view advice);

/// Throws likewise, unless `ulimit -v` and `ulimit -d` let the process map that many more bytes.
/// For a library that does not survive a failed allocation.
void require_room_to_map(std::string_view what, std::size_t bytes, std::string_view advice);

}  // namespace krait::detail
