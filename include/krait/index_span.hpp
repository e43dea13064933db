#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>

namespace krait {

namespace detail {
template <class I>
concept IndexType = std::signed_integral<I> && (sizeof(I) == 4 || sizeof(I) == 8);
}

/// The caller's array of 32- or 64-bit indices. A std::vector, std::array or std::span converts.
class IndexSpan {
 public:
  template <std::ranges::contiguous_range Range>
    requires detail::IndexType<std::ranges::range_value_t<Range>>
  IndexSpan(const Range& indices)
      : data_(std::ranges::data(indices)),
        size_(std::ranges::size(indices)),
        index_bytes_(sizeof(std::ranges::range_value_t<Range>)) {}

  const void* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }
  std::size_t index_bytes() const noexcept { return index_bytes_; }

 private:
  const void* data_;
  std::size_t size_;
  std::size_t index_bytes_;
};

}  // namespace krait
