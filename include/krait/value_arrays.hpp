#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

namespace krait {

/// The caller's values for a matrix: one array, or several that count as if joined end to end, such
/// as `{diagonal, upper, lower}`. An array on the host that is listed twice is uploaded once.
template <class T>
class ValueArrays {
 public:
  /// From whatever makes a std::span, such as a std::vector, or a pointer and a count.
  template <class... Arguments>
    requires std::constructible_from<std::span<const T>, Arguments...>
  ValueArrays(Arguments&&... array) {
    append(std::span<const T>(std::forward<Arguments>(array)...));
  }

  ValueArrays(std::initializer_list<std::span<const T>> arrays) {
    for (const std::span<const T> array : arrays) append(array);
  }

  void append(std::span<const T> array) {
    if (!array.empty()) arrays_.push_back(array);
    size_ += array.size();
  }

  /// Those that are not empty.
  const std::vector<std::span<const T>>& arrays() const noexcept { return arrays_; }

  /// The number of values in all the arrays.
  std::size_t size() const noexcept { return size_; }

 private:
  std::vector<std::span<const T>> arrays_;
  std::size_t size_ = 0;
};

}  // namespace krait
