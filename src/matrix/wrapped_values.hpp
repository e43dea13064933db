#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <krait/value_arrays.hpp>

#include "backend/buffer.hpp"
#include "backend/checksum.hpp"
#include "backend/cpu/cpu_device.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

/// The array of CsrMatrix::wrap(), which the program may change without telling the matrix.
/// Only has_changed() waits for the device.
template <class T>
class WrappedValues {
 public:
  /// If it `is_in_place`, the array is where the matrix stores its values.
  WrappedValues(const RowLayout& layout, std::span<const T> values, Memory side, bool is_in_place)
      : layout_(layout),
        values_(values),
        side_(side),
        is_in_place_(is_in_place),
        checksums_(device(), 2) {
    if (!device().reaches(side)) {
      host_ =
          std::make_unique<CpuDevice>(runtime_of(layout).communicator->place().ranks_sharing_cores);
    }
    record();
  }

  std::span<const T> values() const { return values_; }
  Memory side() const { return side_; }
  bool is_in_place() const { return is_in_place_; }

  /// The matrix has taken new values. `copy` has them on the device, or is null.
  void note_new_values(const ValueArrays<T>& given, const T* copy) {
    const bool is_own =
        given.arrays().size() == 1 && given.arrays().front().data() == values_.data();
    if (is_in_place_) {
      is_recorded_ = false;  // the next solve works on whatever the array holds by then
    } else if (host_ && is_own && copy != nullptr) {
      on_host_.reset();
      queue_checksum(device(), std::span(copy, values_.size()), checksums_.data());
    } else {
      record();
    }
  }

  /// If not, has_changed() has nothing to compare with until record() is called.
  bool is_recorded() const { return is_recorded_; }

  void record() {
    if (host_) {
      on_host_ = checksum(*host_, values_);
    } else {
      queue_checksum(device(), values_, checksums_.data());
    }
    is_recorded_ = true;
  }

  bool has_changed() {
    if (host_) {
      const std::uint64_t now = checksum(*host_, values_);  // while the upload ends
      if (!on_host_) on_host_ = fetch(device(), checksums_.data());
      return now != on_host_;
    }
    queue_checksum(device(), values_, checksums_.data() + 1);
    const std::vector<std::uint64_t> both = checksums_.to_host();
    return both.front() != both.back();
  }

 private:
  Device& device() const { return device_of(layout_); }

  RowLayout layout_;  // first, since it keeps the device alive
  std::span<const T> values_;
  Memory side_;
  bool is_in_place_;
  bool is_recorded_ = false;
  std::unique_ptr<Device> host_;          // whose threads read a host array beside a GPU
  Buffer<std::uint64_t> checksums_;       // the recorded one, and the present one
  std::optional<std::uint64_t> on_host_;  // the recorded one, once the host knows it
};

}  // namespace krait::detail
