#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "backend/buffer.hpp"
#include "core/scalar.hpp"
#include "krylov/convergence_test.hpp"

namespace krait::detail {

/// GMRES's small problem, min |beta e_0 - H y|, kept triangular by Givens rotations.
/// One thread works on it, mostly of the device.
template <class T>
struct LeastSquares {
  using R = Real<T>;

  struct Rotation {
    T cosine;
    R sine;
  };

  struct Cycle {
    int columns;  // that y has yet to take into x
    R first_norm;
    R norm;
  };

  T* triangle;  // packed by column
  Rotation* rotations;
  T* rhs;
  T* y;
  Cycle* cycle;
  R most_gain;  // a cycle ends, as if converged, at this part of its first residual

  /// Begins a cycle whose residual has norm `beta`.
  KRAIT_HOST_DEVICE void start(R beta, const ConvergenceTest& test) const {
    const bool drifted = test.iteration > 0 && cycle->columns > 0 && test.tolerances.tests_norm &&
                         std::isfinite(beta) &&
                         magnitude(beta - cycle->norm) > cycle->first_norm / 10;
    *cycle = Cycle{.columns = 0, .first_norm = beta, .norm = beta};
    rhs[0] = beta;
    if (drifted) {
      test.end(LinearReason::diverged_breakdown);  // the basis was no longer orthogonal
    } else {
      test.check(beta);
    }
  }

  /// Takes column j of H: h[0..j], then `below`. A column that can't be used is left out.
  KRAIT_HOST_DEVICE void add_column(int j, const T* h, R below, const ConvergenceTest& test) const {
    constexpr int batch = 8;
    T* r = column(j);
    T last = h[0];
    R largest = std::max(below, magnitude(last));
    for (int first = 0; first < j; first += batch) {
      // Loaded together, or one GPU thread would wait for memory at each rotation.
      std::array<Rotation, batch> turns{};
      std::array<T, batch> next{};
      for (int b = 0; b < batch; ++b) {
        turns[b] = rotations[std::min(first + b, j - 1)];
        next[b] = h[std::min(first + b + 1, j)];
      }
      for (int b = 0; b < batch; ++b) {
        if (first + b >= j) continue;
        const auto [c, s] = turns[b];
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
      cycle->columns = j + 1;
      cycle->norm = magnitude(rest);
      const bool is_spent =
          test.tolerances.tests_norm && magnitude(rest) < most_gain * cycle->first_norm;
      test.check(magnitude(rest), is_spent, LinearReason::converged_rtol);
    }
  }

  /// Sets y from the first `columns` columns.
  KRAIT_HOST_DEVICE void solve(int columns) const {
    for (int i = columns - 1; i >= 0; --i) {
      T rest = rhs[i];
      for (int j = columns - 1; j > i; --j) rest -= column(j)[i] * y[j];
      y[i] = rest / column(i)[i];
    }
  }

  /// The one that is k places further in a store of problems with that many columns.
  KRAIT_HOST_DEVICE LeastSquares neighbour(std::size_t k, std::size_t columns) const {
    return {triangle + (k * packed_size(columns)),
            rotations + (k * columns),
            rhs + (k * (columns + 1)),
            y + (k * columns),
            cycle + k,
            most_gain};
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

  /// The first. Its neighbour() gives the others.
  LeastSquares<T> first(Real<T> most_gain = 0) {
    return {.triangle = triangle_.data(),
            .rotations = rotations_.data(),
            .rhs = rhs_.data(),
            .y = y_.data(),
            .cycle = cycle_.data(),
            .most_gain = most_gain};
  }

 private:
  Array<T> triangle_;
  Array<typename LeastSquares<T>::Rotation> rotations_;
  Array<T> rhs_;
  Array<T> y_;
  Array<typename LeastSquares<T>::Cycle> cycle_;
};

}  // namespace krait::detail
