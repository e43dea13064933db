#pragma once

#include <span>

#include <krait/options.hpp>

namespace krait::detail {

/// How well each Newton step's linear system is worth solving: Eisenstat and Walker's second
/// choice (1996), which follows how fast |F| is falling.
class Forcing {
 public:
  explicit Forcing(const Options& options);

  /// The next relative tolerance, given |F| at each iterate so far. Call it for each step in turn.
  double next(std::span<const double> norms);

 private:
  double first_;
  double loosest_;
  double factor_;
  double power_;
  double threshold_;
  double last_ = 0;
};

}  // namespace krait::detail
