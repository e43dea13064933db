#pragma once

// The eigensolvers. Each returns only pairs that PairTest has confirmed. All ranks must call each
// function together.

#include <span>

#include "core/errors.hpp"
#include "eigen/transformation.hpp"
#include "eigen/verdict.hpp"

namespace krait::detail {

/// All that a method works with.
template <class T>
struct EigenTask {
  const Pencil<T>& pencil;
  const EigenSettings& settings;
  Transformation<T>& transformation;
  std::span<const Vector<T>> initial_space;
  EigenSolver<T>::Monitor monitor;
  int iterations_before = 0;  // which other methods have taken, and which count on
};

/// The vectors that each method holds at once. The space must have room for more.
int lobpcg_basis_size(const EigenSettings& settings);
int krylov_schur_basis_size(const EigenSettings& settings);

/// For the lowest eigenvalues of a Hermitian problem, or for its highest. It gives up once the
/// residuals have not fallen tenfold in `patience` iterations.
template <class T>
EigenResult<T> lobpcg(const EigenTask<T>& task, int patience);

/// Iterates with the transformation as it has been set up.
template <class T>
EigenResult<T> krylov_schur(const EigenTask<T>& task);

/// Makes both matrices dense.
template <class T>
EigenResult<T> solve_densely(const EigenTask<T>& task);

}  // namespace krait::detail
