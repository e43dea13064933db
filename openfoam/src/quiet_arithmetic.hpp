// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <cfenv>

namespace krait::foam {

/// OpenFOAM stops at any NaN or infinity, but Krait computes with them, and tests for them itself.
/// This turns the traps off for a scope, and for the threads that Krait starts within it.
class QuietArithmetic {
 public:
  QuietArithmetic() { std::feholdexcept(&before_); }
  QuietArithmetic(const QuietArithmetic&) = delete;
  QuietArithmetic& operator=(const QuietArithmetic&) = delete;
  ~QuietArithmetic() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace krait::foam
