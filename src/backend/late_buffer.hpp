#pragma once

#include <utility>
#include <vector>

#include "backend/buffer.hpp"

namespace krait::detail {

/// A Buffer that may wait on the host until its first use, so that making it opens no GPU.
template <class T>
class LateBuffer {
 public:
  LateBuffer() = default;
  LateBuffer(Buffer<T> on_device) : on_device_(std::move(on_device)) {}
  LateBuffer(Device& device, std::vector<T> values)
      : device_(&device), waiting_(std::move(values)) {
    if (device.is_open()) on_device();
  }

  const Buffer<T>& on_device() const {
    if (!waiting_.empty()) {
      on_device_ = Buffer<T>(*device_, waiting_);
      waiting_ = std::vector<T>();
    }
    return on_device_;
  }

  T* data() const { return on_device().data(); }
  std::size_t size() const { return waiting_.size() + on_device_.size(); }
  Index count() const { return static_cast<Index>(size()); }
  std::vector<T> to_host() const { return waiting_.empty() ? on_device_.to_host() : waiting_; }

 private:
  Device* device_ = nullptr;
  mutable std::vector<T> waiting_;
  mutable Buffer<T> on_device_;
};

}  // namespace krait::detail
