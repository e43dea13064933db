#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "backend/buffer.hpp"
#include "core/scalar.hpp"
#include "krylov/convergence_test.hpp"

namespace krait::detail {

/// GMRES's least-squares problem, min |beta e_0 - H y|, kept triangular by Givens rotations.
/// A vector, each column of a panel and each system of a batch has one.
template <class T>
struct LeastSquares {
  using R = Real<T>;

  struct Rotation {
    T cosine;
    R sine;
  };

  struct Cycle {
    int columns;  // of H, whose correction x has yet to take
    R first_norm;
    R norm;
  };

  T* triangle;  // packed by column
  Rotation* rotations;
  T* rhs;
  T* y;
  Cycle* cycle;
  R attainable_reduction;  // a cycle ends, as if converged, at this times its first norm

  /// Begins a cycle whose residual has norm `beta`.
  KRAIT_HOST_DEVICE void start(R beta, const ConvergenceTest& test) const {
    const bool drifted = test.iteration > 0 && cycle->columns > 0 && test.tolerances.tests_norm &&
                         std::isfinite(beta) &&
                         magnitude(beta - cycle->norm) > cycle->first_norm / 10;
    *cycle = Cycle{.columns = 0, .first_norm = beta, .norm = beta};
    test.state->columns = 0;
    rhs[0] = beta;
    if (drifted) {
      test.end(LinearReason::diverged_breakdown);  // the basis was no longer orthogonal
    } else {
      test.check(beta);
    }
  }

  /// Takes column j of H: h[0..j], then the subdiagonal `below`. A singular or non-finite column
  /// ends the solve, and is left out.
  KRAIT_HOST_DEVICE void add_column(int j, const T* h, R below, const ConvergenceTest& test) const {
    constexpr int batch = 8;
    T* r = column(j);
    T last = h[0];
    R largest = std::max(below, magnitude(last));
    for (int first = 0; first < j; first += batch) {
      // Loaded together, or one GPU thread would wait for memory at each rotation.
      std::array<Rotation, batch> loaded{};
      std::array<T, batch> next{};
      for (int b = 0; b < batch; ++b) {
        loaded[b] = rotations[std::min(first + b, j - 1)];
        next[b] = h[std::min(first + b + 1, j)];
      }
      for (int b = 0; b < batch; ++b) {
        if (first + b >= j) continue;
        const auto [c, s] = loaded[b];
        largest = std::max(largest, magnitude(next[b]));
        r[first + b] = (conjugate(c) * last) + (s * next[b]);
        last = (c * next[b]) - (s * last);
      }
    }
    const R diagonal = std::hypot(magnitude(last), below);
    if (!std::isfinite(diagonal)) {
      test.check(diagonal);
    } else if (diagonal <= 4 * epsilon<T> * largest) {
      test.end(LinearReason::diverged_breakdown);  // the matrix is singular on this basis
    } else {
      const Rotation rotation{.cosine = last / diagonal, .sine = below / diagonal};
      const T rest = -rotation.sine * rhs[j];
      rotations[j] = rotation;
      r[j] = diagonal;
      rhs[j] *= conjugate(rotation.cosine);
      rhs[j + 1] = rest;
      cycle->columns = test.state->columns = j + 1;
      cycle->norm = magnitude(rest);
      const bool has_attained =
          test.tolerances.tests_norm && magnitude(rest) < attainable_reduction * cycle->first_norm;
      test.check(magnitude(rest), has_attained, LinearReason::converged_rtol);
    }
  }

  /// Sets y by back substitution in the first `columns` columns. A team shares the work, since one
  /// GPU thread would wait for each entry in turn. A member has one row of each diagonal block.
  template <class Team>
  KRAIT_HOST_DEVICE void solve(int columns, Team team) const {
    for (int end = columns; end > 0; end -= team.size) {
      const int first = std::max(end - team.size, 0);
      const int i = std::min(first + team.member, end - 1);
      T rest = rhs[i];
      for (int j = columns - 1; j >= end; --j) rest -= column(j)[i] * y[j];
      T next = column(end - 1)[i];
      for (int j = end - 1; j >= first; --j) {
        const T entry = next;
        if (i < j) next = column(j - 1)[i];
        const T y_j = team.value_of(j - first, rest / entry);
        if (i <= j) rest = i == j ? y_j : rest - (entry * y_j);
      }
      y[i] = rest;
      team.meet();
    }
  }

  /// The problem k places further in a store whose problems have `columns` columns.
  KRAIT_HOST_DEVICE LeastSquares neighbour(std::size_t k, std::size_t columns) const {
    return {triangle + (k * packed_size(columns)),
            rotations + (k * columns),
            rhs + (k * (columns + 1)),
            y + (k * columns),
            cycle + k,
            attainable_reduction};
  }

  KRAIT_HOST_DEVICE static std::size_t packed_size(std::size_t columns) {
    return columns * (columns + 1) / 2;
  }
  KRAIT_HOST_DEVICE T* column(int j) const { return triangle + packed_size(j); }
};

/// The memory of `count` LeastSquares, in Buffers on a device or in vectors on the host.
template <class T, template <class...> class Array = Buffer>
class LeastSquaresStore {
 public:
  template <class... OnDevice>
  LeastSquaresStore(std::size_t columns, std::size_t count, OnDevice&... device)
      : triangle_(device..., count * LeastSquares<T>::packed_size(columns)),
        rotations_(device..., count * columns),
        rhs_(device..., count * (columns + 1)),
        y_(device..., count * columns),
        cycle_(device..., count) {}

  /// The first problem, whose neighbour() gives the others.
  LeastSquares<T> first(Real<T> attainable_reduction = 0) {
    return {.triangle = triangle_.data(),
            .rotations = rotations_.data(),
            .rhs = rhs_.data(),
            .y = y_.data(),
            .cycle = cycle_.data(),
            .attainable_reduction = attainable_reduction};
  }

 private:
  Array<T> triangle_;
  Array<typename LeastSquares<T>::Rotation> rotations_;
  Array<T> rhs_;
  Array<T> y_;
  Array<typename LeastSquares<T>::Cycle> cycle_;
};

}  // namespace krait::detail
