#pragma once

// Krylov methods for one small system, which a team of threads runs from start to end.

#include <cstdint>

#include "batch/small_system.hpp"
#include "krylov/cg.hpp"
#include "krylov/least_squares.hpp"

namespace krait::detail {

enum class SmallMethod : std::uint8_t { cg, bcgs, gmres };

/// Solves A d = r from d = 0, for an r of norm 1, and overwrites r. The preconditioner is the
/// diagonal B, on the right, so the test sees the plain residual. Each member of the team has its
/// own copy of the test.
template <class T>
struct SmallRun {
  /// The first of the system's vectors that the method may use.
  static constexpr int first_vector = 4;

  KRAIT_HOST_DEVICE static int vectors(SmallMethod method, int restart) {
    return first_vector + (method == SmallMethod::gmres ? restart + 2 : 5);
  }

  const SmallSystem<T>& system;
  const T* diagonal;
  T* r;
  T* d;
  ConvergenceTest& test;

  KRAIT_HOST_DEVICE T* own(int k) const { return system.vector(first_vector + k); }

  KRAIT_HOST_DEVICE void cg() const {
    T* p = own(0);
    T* q = own(1);
    CgScalars<Real<T>> s{};
    for (bool is_first = true; !test.ended(); is_first = false) {
      ++test.iteration;
      s.find_beta(
          system.sum([&](Index i) { return real_part(diagonal[i]) * squared_magnitude(r[i]); }),
          is_first);
      if (s.has_broken_down()) test.end(s.breakdown_reason());
      system.each([&](Index i) { p[i] = (diagonal[i] * r[i]) + (is_first ? T{} : s.beta * p[i]); });
      system.multiply(p, q);
      s.find_alpha(real_part(system.dot(p, q)), is_first, test);
      if (!test.ended()) step(T{s.alpha}, p, q);
      test.check(system.norm(r));
    }
  }

  KRAIT_HOST_DEVICE void bcgs() const {
    T* shadow = own(0);
    T* p = own(1);
    T* v = own(2);
    T* z = own(3);
    T* t = own(4);
    system.each([&](Index i) { shadow[i] = p[i] = r[i]; });
    for (T rho = system.dot(shadow, r); !test.ended();) {
      ++test.iteration;
      apply(p, z, v);
      const T alpha = test.quotient(rho, system.dot(shadow, v));
      if (test.ended()) return;
      step(alpha, z, v);
      apply(r, z, t);
      const Real<T> length = system.norm(t);
      const T omega = length > 0 ? system.dot(t, r) / length / length : T{};
      step(omega, z, t);
      test.check(system.norm(r));
      if (test.ended()) return;
      const T new_rho = system.dot(shadow, r);
      const T beta = test.quotient(new_rho, rho) * test.quotient(alpha, omega);
      rho = new_rho;
      system.each([&](Index i) { p[i] = r[i] + (beta * (p[i] - (omega * v[i]))); });
    }
  }

  /// The team's leader rotates the columns of H in `small`. `h` has room for one column.
  KRAIT_HOST_DEVICE void gmres(const LeastSquares<T>& small, T* h, int restart) const {
    T* z = own(restart + 1);
    by_leader([&] { small.cycle->columns = 0; });
    system.each([&](Index i) { own(0)[i] = r[i]; });
    while (!test.ended()) {
      const Real<T> beta = normalize(own(0));
      by_leader([&] { small.start(beta, test); });
      for (int j = 1; j <= restart && !test.ended(); ++j) {
        ++test.iteration;
        apply(own(j - 1), z, own(j));
        orthogonalize(j, h);
        const Real<T> below = normalize(own(j));
        by_leader([&] { small.add_column(j - 1, h, below, test); });
      }
      small.solve(small.cycle->columns, system.team);
      system.each([&](Index i) {
        T total{};
        for (int j = 0; j < small.cycle->columns; ++j) total += small.y[j] * own(j)[i];
        d[i] += diagonal[i] * total;
      });
      system.multiply(d, z);
      system.each([&](Index i) { own(0)[i] = r[i] - z[i]; });
    }
  }

 private:
  /// z = B x, y = A z
  KRAIT_HOST_DEVICE void apply(const T* x, T* z, T* y) const {
    system.each([&](Index i) { z[i] = diagonal[i] * x[i]; });
    system.multiply(z, y);
  }

  /// d += length z, r -= length A z
  KRAIT_HOST_DEVICE void step(T length, const T* z, const T* product) const {
    system.each([&](Index i) {
      d[i] += length * z[i];
      r[i] -= length * product[i];
    });
  }

  /// By modified Gram-Schmidt.
  KRAIT_HOST_DEVICE void orthogonalize(int j, T* h) const {
    for (int k = 0; k < j; ++k) {
      const T part = system.dot(own(k), own(j));
      system.each([&](Index i) { own(j)[i] -= part * own(k)[i]; });
      if (system.team.member == 0) h[k] = part;
    }
  }

  KRAIT_HOST_DEVICE Real<T> normalize(T* x) const {
    const Real<T> length = system.norm(x);
    const Real<T> factor = length > 0 ? 1 / length : 0;
    system.each([&](Index i) { x[i] *= factor; });
    return length;
  }

  /// Runs `work` in the team's leader, and tells the other members whether the solve ended, and
  /// why.
  template <class Work>
  KRAIT_HOST_DEVICE void by_leader(const Work& work) const {
    const bool leads = system.team.member == 0;
    if (leads) work();
    system.team.meet();
    const int reason = system.team.sum(leads && test.ended() ? test.result->reason : 0);
    test.state->stopped = reason != 0 ? 1 : 0;
    test.result->reason = reason;
  }
};

}  // namespace krait::detail
