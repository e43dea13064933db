#pragma once

#include <cstddef>
#include <string_view>

namespace krait::detail {

/// Aligned to a cache line. Throws an Error with the bytes wanted and free.
void* allocate_on_host(std::size_t bytes);
void release_on_host(void* memory) noexcept;

[[noreturn]] void fail_out_of_memory(std::string_view where, std::size_t wanted, std::size_t free);

}  // namespace krait::detail
