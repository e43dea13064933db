#include "backend/host_memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <string>

#include "core/errors.hpp"

namespace krait::detail {
namespace {

constexpr std::size_t kibibyte = 1024;

/// The number after the word `label` in a file of the kernel's; with no label, at its start.
std::optional<std::size_t> number_in(const std::filesystem::path& path,
                                     std::string_view label = {}) {
  std::ifstream file(path);
  for (std::string word; word != label && file;) file >> word;
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

HostRoom left_under(std::size_t limit, std::size_t used, std::string_view where) {
  return {.bytes = limit - std::min(limit, used), .where = where};
}

HostRoom tighter(const HostRoom& first, const HostRoom& second) {
  return second.bytes < first.bytes ? second : first;
}

HostRoom room_under_ulimit(int resource, std::string_view usage, std::string_view where) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return left_under(limit.rlim_cur, kibibyte * number_in("/proc/self/status", usage).value_or(0),
                    where);
}

/// These limits count all that the process has mapped, touched or not.
HostRoom room_to_map() {
  return tighter(
      room_under_ulimit(RLIMIT_AS, "VmSize:", "under the process's limit (ulimit -v)"),
      room_under_ulimit(RLIMIT_DATA, "VmData:", "under the process's limit (ulimit -d)"));
}

/// What one version of cgroups calls things.
struct CgroupNames {
  std::string_view controller;  // in /proc/self/cgroup
  const char* mount;
  const char* limit;
  const char* usage;
  std::array<const char*, 2> file_cache;  // in memory.stat: used, but given up on demand
};

constexpr std::array cgroup_versions{
    CgroupNames{":memory:",
                "sys/fs/cgroup/memory",
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                {"total_inactive_file", "total_active_file"}},
    CgroupNames{
        "::", "sys/fs/cgroup", "memory.max", "memory.current", {"inactive_file", "active_file"}}};

HostRoom room_in_one_cgroup(const std::filesystem::path& folder, const CgroupNames& names) {
  constexpr std::size_t unlimited = std::size_t{1} << 62;  // version 2 writes "max" instead
  const std::size_t limit = number_in(folder / names.limit).value_or(unlimited);
  if (limit >= unlimited) return {};
  std::size_t used = number_in(folder / names.usage).value_or(0);
  for (const char* label : names.file_cache)
    used -= std::min(used, number_in(folder / "memory.stat", label).value_or(0));
  return left_under(limit, used, "under the limit of the process's cgroup");
}

/// The limits of the groups above hold too. A container sees its own group as the topmost.
HostRoom room_in_cgroup(const std::filesystem::path& root, std::filesystem::path group,
                        const CgroupNames& names) {
  HostRoom room = room_in_one_cgroup(root / names.mount, names);
  for (; group.has_relative_path(); group = group.parent_path())
    room = tighter(room, room_in_one_cgroup(root / names.mount / group.relative_path(), names));
  return room;
}

}  // namespace

HostRoom room_to_fill(const std::filesystem::path& root) {
  HostRoom room{.where = "on this machine"};
  if (const auto available = number_in(root / "proc/meminfo", "MemAvailable:"))
    room.bytes = kibibyte * *available;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // number:controller:group
    line.erase(0, line.find(':'));
    for (const CgroupNames& names : cgroup_versions) {
      if (line.starts_with(names.controller))
        room = tighter(room, room_in_cgroup(root, line.substr(names.controller.size()), names));
    }
  }
  return room;
}

HostRoom host_room(int sharing_ranks) {
  HostRoom share = room_to_fill();
  share.bytes /= sharing_ranks;
  return tighter(share, room_to_map());
}

void fail_for_room(std::string_view what, double bytes, const HostRoom& room,
                   std::string_view advice) {
  fail(Error::Kind::out_of_memory, "out of host memory: {} need about {}, and {} are free {}. {}",
       what, readable_bytes(bytes), readable_bytes(static_cast<double>(room.bytes)), room.where,
       advice);
}

void require_room_to_map(std::string_view what, std::size_t bytes, std::string_view advice) {
  if (const HostRoom room = room_to_map(); room.bytes < bytes)
    fail_for_room(what, static_cast<double>(bytes), room, advice);
}

}  // namespace krait::detail
