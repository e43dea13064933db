// SPDX-License-Identifier: GPL-3.0-or-later

#pragma once

#include <set>
#include <string>

#include <krait/context.hpp>
#include <krait/csr_matrix.hpp>
#include <krait/linear_solver.hpp>

#include "couplings.hpp"
#include "equation.hpp"
#include "value_watch.hpp"

namespace krait::foam {

/// Krait's copy of an equation's matrix, and its solver, from one solve to the next.
class System {
 public:
  /// All ranks must call each function together.
  System(const Context& context, const Equation& equation, const std::string& solver_options);

  /// Whether the equation still has the cells and the faces that this system was made for.
  bool fits(const Equation& equation) const;

  /// Takes in what has changed: nothing, the values, or also the cells that patches couple.
  void follow(const Equation& equation);

  const RowLayout& layout() const { return layout_; }
  const CsrMatrix<double>& matrix() const { return matrix_; }
  LinearSolver<double>& solver() { return solver_; }

 private:
  CsrMatrix<double> assemble(const Equation& equation) const;
  void verify_once(const Equation& equation);

  RowLayout layout_;
  Foam::labelList numbers_;  // the global number of each cell
  unsigned face_hash_;
  Couplings couplings_;
  std::set<Foam::direction> verified_components_;
  ValueWatch watch_;
  CsrMatrix<double> matrix_;
  LinearSolver<double> solver_;
};

}  // namespace krait::foam
