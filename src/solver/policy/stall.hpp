#pragma once

// What -pc_type auto weighs when a solver has stalled. Work is as Device::work counts it.

#include "solver/policy/forecast.hpp"

namespace krait::detail {

/// What one attempt has done.
struct Gain {
  int iterations;
  double digits;  // from the peak of the residual
  double work;
};

struct Pace {
  /// Of a solver that has just failed to gain a digit in `patience` iterations.
  static Pace at_stall(const Gain& gain, int patience);

  double iterations_a_digit;
  double work_a_digit;
};

struct Stall {
  Pace pace;
  double digits_left;
  int iterations_left;
  double spent;  // on all attempts so far
  Prices prices;

  /// Whether a solver at the `known` pace would finish for less than a direct solve.
  bool is_won_at(const Pace& known) const;

  /// Whether to risk a first digit by `another` solver, where one at the `known` pace and a direct
  /// solve are both at hand.
  bool is_worth_trying(const Forecast& another, const Pace& known) const;

  bool is_below_factors(double work) const;

  /// The patience with which a solver that has stalled at the `known` pace goes on.
  static int patience_at(const Pace& known);
};

}  // namespace krait::detail
