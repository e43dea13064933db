#pragma once

#include <optional>
#include <string>

#include <krait/options.hpp>

#include "backend/device.hpp"
#include "backend/kernels.hpp"

namespace krait::detail {

/// What one try at a factorisation adds to the diagonal, and the pivots that it accepts.
struct Shift {
  double amount = 0;
  double part_of_row = 0;  // of the largest entry in each row
  bool only_at_zero_pivots = false;
  bool needs_positive_pivots = false;
};

/// The tries that -pc_factor_shift_type asks for.
class ShiftPolicy {
 public:
  ShiftPolicy(const Options& options, const char* default_type);

  /// The shift of try 0, 1, 2, ...; nothing when there is none left.
  template <class T>
  std::optional<Shift> at(int attempt, Device& device, const SparseRows<T>& block,
                          double sign) const;

  const std::string& type() const { return type_; }

 private:
  std::string type_;
  double amount_ = 0;
};

}  // namespace krait::detail
