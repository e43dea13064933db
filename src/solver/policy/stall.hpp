#pragma once

// What -pc_type auto weighs when a solver has stalled. Work is as Device::work counts it.

#include <functional>

#include "matrix/matrix_base.hpp"

namespace krait::detail {

/// What one attempt has done. A digit is a tenfold fall of the residual.
struct Gain {
  int iterations;
  double digits;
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
  std::function<double()> direct_work;  // takes products on all ranks, and is seldom needed

  /// Whether a solver at the `known` pace would finish for less than a direct solve.
  bool is_won_at(const Pace& known) const;

  /// The patience with which a solver that has stalled at the `known` pace goes on.
  static int patience_at(const Pace& known);
};

/// To factor the matrix. It is 0 unless that is square and sparse. All ranks must call it.
template <class T>
double predict_direct_work(const MatrixBase<T>& matrix);

}  // namespace krait::detail
