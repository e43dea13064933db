#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "backend/checksum.hpp"
#include "backend/cpu/cpu_device.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// The array of CsrMatrix::wrap(), which the program may change without telling the matrix.
template <class T>
class WrappedValues {
 public:
  WrappedValues(const RowLayout& layout, std::span<const T> values, Memory side)
      : values_(values), side_(side), device_(&device_of(layout)) {
    if (!device_->reaches(side)) {
      host_ =
          std::make_unique<CpuDevice>(runtime_of(layout).communicator->place().ranks_sharing_cores);
    }
    take_change();
  }

  std::span<const T> values() const { return values_; }
  Memory side() const { return side_; }

  /// Whether the array has changed since the last call.
  bool take_change() {
    const std::uint64_t now = checksum(host_ ? *host_ : *device_, values_);
    return std::exchange(checksum_, now) != now;
  }

 private:
  std::span<const T> values_;
  Memory side_;
  Device* device_;
  std::unique_ptr<Device> host_;  // whose threads read a host array beside a GPU
  std::uint64_t checksum_ = 0;
};

}  // namespace krait::detail
