#pragma once

// What goes into one linear solve, and what comes out.

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>

#include <krait/convergence.hpp>
#include <krait/vector.hpp>

#include "precond/update.hpp"

namespace krait::detail {

/// What follows when a method's test has passed while the true residual is far above the tolerance.
enum class Accuracy : std::uint8_t {
  checked,   // the solve goes on, or fails
  improved,  // the solve goes on, or warns
  warned,
  inexact,  // nothing, since the solve was meant to be loose
};

template <class T>
using IterateListener = std::function<void(int iteration, const Vector<T>& x)>;

/// What a caller, such as Newton's method, may ask of one solve beyond the solver's settings.
struct Requirements {
  Accuracy accuracy = Accuracy::checked;
  std::optional<double> relative_tolerance = {};
  Update depth = Update::set_up;  // any other outranks the solver's own settings
};

/// The iterations after which a solve gives up, so that something better can be tried.
struct Patience {
  int for_a_digit = 0;  // as in StoppingCriteria
  int in_all = std::numeric_limits<int>::max();
};

template <class T>
struct Request {
  const Vector<T>& b;
  Vector<T>& x;
  bool from_zero;  // if so, x may hold anything
  Accuracy accuracy;
  IterateListener<T> listener = {};
  Patience patience = {};
  int iterations_before = 0;  // which other solvers have taken, and which count on
};

/// How far a preconditioner takes in new values.
struct UpdateRule {
  std::optional<Update> depth = Update::set_up;  // empty for as far as pays
  int interval = 0;                              // afresh at every Nth change; 0 for never
};

/// What an update of the preconditioner has done.
struct Upkeep {
  Update depth;
  double work;
  bool has_coarse_levels;
};

struct Outcome : SolveResult {
  std::string note = {};  // why the solve went on after the method's own test had passed
  bool was_ended_by_program = false;
};

}  // namespace krait::detail
