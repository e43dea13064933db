#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include <krait/types.hpp>

namespace krait {

namespace detail {
class Mirror;
KRAIT_API void close_view(Mirror& mirror, Memory side, bool writes) noexcept;
}  // namespace detail

/// This rank's entries of an array, on the host or on the device, for the length of a scope.
///
/// A view must end before its array does. End it before handing the array to Krait, too: while it
/// is open, a use of the other side throws unless both only read, and so does any product with a
/// matrix whose values it can change.
template <class T>
class View {
 public:
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View() { detail::close_view(*mirror_, side_, !std::is_const_v<T>); }

  T* data() const noexcept { return entries_.data(); }
  std::size_t size() const noexcept { return entries_.size(); }
  T* begin() const noexcept { return data(); }
  T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t i) const noexcept { return entries_[i]; }

 private:
  friend struct detail::Internals;
  View(std::span<T> entries, detail::Mirror& mirror, Memory side)
      : entries_(entries), mirror_(&mirror), side_(side) {}

  std::span<T> entries_;
  detail::Mirror* mirror_;
  Memory side_;
};

}  // namespace krait
