#pragma once

#include <array>
#include <functional>

#include "backend/buffer.hpp"
#include "backend/event.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

template <class Value>
using PerColumn = std::array<Value, panel_width>;

/// Several vectors of one rank, with their entries of each row side by side. A matrix is then read
/// once for them all.
template <class T>
class Panel {
 public:
  Panel() = default;

  /// It has no values yet.
  Panel(Device& device, Index rows)
      : device_(&device), rows_(rows), entries_(device, panel_entry(rows, 0)) {}

  Panel another() const { return {*device_, rows_}; }

  Device& device() const { return *device_; }
  Index rows() const { return rows_; }
  const T* data() const { return entries_.data(); }
  T* data() { return entries_.data(); }

  /// Copies from arrays on the device. A null one stands for zeros.
  void gather(const PerColumn<const T*>& vectors);

  /// Copies to those that are not null.
  void scatter(const PerColumn<T*>& vectors) const;

  /// Sets it to `scale` D x, where a null diagonal D stands for the identity. x may be this panel.
  void assign(const Panel& x, const T* diagonal = nullptr, Real<T> scale = 1);

  void add(const Panel& x);
  void scale(const PerColumn<Real<T>>& factors);

  /// The sum of conj(x[i]) times this[i], for each column. Waits for it.
  PerColumn<T> dot(const Panel& x) const;

  /// The profile's row for a loop over panels like this one.
  Event event(const char* name, double flops, double panels) const {
    const auto entries = static_cast<double>(entries_.size());
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): an empty panel is never used
    return {*device_, name, flops_of<T>(flops * entries), bytes_of<T>(panels * entries)};
  }

 private:
  Device* device_ = nullptr;
  Index rows_ = 0;
  Buffer<T> entries_;
};

/// y = B x. It holds its workspace, and may give y other memory of the same size.
template <class T>
using PanelMap = std::function<void(const Panel<T>& x, Panel<T>& y)>;

/// Improves x, or sets it if it is `from_zero`. It may spoil `room`, or trade x's memory for that.
template <class T>
using PanelSmoother =
    std::function<void(const Panel<T>& b, Panel<T>& x, bool from_zero, Panel<T>& room)>;

/// A preconditioner that gains from working on a panel derives from this too.
template <class T>
class WorksOnPanels {
 public:
  virtual ~WorksOnPanels() = default;

  /// Valid until the next set-up. Empty if its settings don't allow it.
  virtual PanelMap<T> on_panels() const = 0;
};

}  // namespace krait::detail
