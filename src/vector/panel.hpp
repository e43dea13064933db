#pragma once

#include <array>
#include <functional>
#include <type_traits>

#include "backend/buffer.hpp"
#include "backend/event.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

template <class Value>
using PerColumn = std::array<Value, panel_width>;

/// Several vectors of one rank, stored with the entries of each row side by side, so that one pass
/// over a matrix multiplies all columns.
template <class T>
class Panel {
 public:
  Panel() = default;

  /// The entries are not initialised.
  Panel(Device& device, Index rows)
      : device_(&device), rows_(rows), entries_(device, panel_entry(rows, 0)) {}

  /// An uninitialised panel of the same size.
  Panel another() const { return {*device_, rows_}; }

  Device& device() const { return *device_; }
  Index rows() const { return rows_; }
  const T* data() const { return entries_.data(); }
  T* data() { return entries_.data(); }

  /// Copies from arrays on the device. A column with a null array is set to `padding`.
  void gather(const PerColumn<const T*>& vectors, T padding = {});

  /// Copies each column to its array on the device, unless that array is null.
  void scatter(const PerColumn<T*>& vectors) const;

  /// Sets this panel to `scale` D x, where a null diagonal D stands for the identity. x may be this
  /// panel.
  void assign(const Panel& x, const T* diagonal = nullptr, Real<T> scale = 1);

  void fill(T value) { gather({}, value); }
  void axpy(T a, const Panel& x);
  void scale(const PerColumn<Real<T>>& factors);

  /// The sum of conj(x[i]) times this[i], for each column. Waits for the device.
  PerColumn<T> dot(const Panel& x) const;

  /// The profile's row for a loop over panels like this one.
  Event event(const char* name, double flops, double panels) const {
    const auto entries = static_cast<double>(entries_.size());
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): an empty panel is never used
    return {*device_, name, flops_of<T>(flops * entries), bytes_of<T>(panels * entries)};
  }

  int wanted_columns = panel_width;  // a direct solve gives zeros for any others

 private:
  Device* device_ = nullptr;
  Index rows_ = 0;
  Buffer<T> entries_;
};

/// As for a vector, so that a template can take either.
template <class T>
const T* reading(const Panel<T>& panel) {
  return panel.data();
}

/// y = A x, through an epilogue, for a SparseMatrix and a vector or a panel.
template <class Matrix, class T, class V>
void apply_matrix(const Matrix& matrix, const V& x, const Epilogue<T>& epilogue, V& y) {
  if constexpr (std::is_same_v<V, Panel<T>>) {
    matrix.apply_to_panel(x, y, epilogue);
  } else {
    matrix.apply_with_epilogue(x, epilogue, y);
  }
}

/// y = B x. The function owns its workspace, and may give y other memory of the same size.
template <class T>
using PanelMap = std::function<void(const Panel<T>& x, Panel<T>& y)>;

/// Improves x, or sets x if the solve is `from_zero`. Overwrites `work`, or swaps it with x.
template <class T>
using PanelSmoother =
    std::function<void(const Panel<T>& b, Panel<T>& x, bool from_zero, Panel<T>& work)>;

}  // namespace krait::detail
