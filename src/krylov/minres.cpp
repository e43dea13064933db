// MINRES (Paige and Saunders, 1975), for A symmetric and B definite.
//
// Lanczos's vectors are v = z / beta, where z = B r and beta squared is (r, z). Rotations keep
// their tridiagonal matrix triangular, so that x needs only the last two directions w.

#include <cmath>
#include <utility>

#include "krylov/short_recurrence.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class R>
struct MinresScalars {
  R sign = 1;  // of B: a negative definite B is used as -B
  R alpha = 0;
  R beta = 0;
  R last_beta = 0;
  R residual_norm = 0;
  R cosine = -1;
  R sine = 0;

  // A column of the triangle, from the diagonal up, and the step along its w.
  R diagonal = 0;
  R above = 0;
  R two_above = 0;
  R length = 0;

  // The next column, after the rotations so far.
  R next_above = 0;
  R next_two_above = 0;

  KRAIT_HOST_DEVICE void rotate(const ConvergenceTest& test) {
    two_above = next_two_above;
    above = (cosine * next_above) + (sine * alpha);
    const R unrotated = (sine * next_above) - (cosine * alpha);
    next_two_above = sine * beta;
    next_above = -cosine * beta;
    diagonal = std::hypot(unrotated, beta);
    if (diagonal <= 4 * epsilon<R> * magnitude(above)) diagonal = 0;  // A is singular on this basis
    cosine = test.quotient(unrotated, diagonal);
    sine = test.quotient(beta, diagonal);
    length = cosine * residual_norm;
    residual_norm *= sine;
  }
};

/// beta squared = (r, z); then the first test, or the next rotation
template <class T>
void find_lanczos_beta(const Vector<T>& r, const Vector<T>& z, MinresScalars<Real<T>>* s,
                       const ConvergenceTest& test) {
  dot_and_norm_then(z, r, r, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    const Real<T> squared = real_part(total.dot);
    const Real<T> beta = std::sqrt(magnitude(squared));
    if (test.iteration <= 0) {
      *s = MinresScalars<Real<T>>{
          .sign = std::copysign(Real<T>{1}, squared), .beta = beta, .residual_norm = beta};
      // beta underflows long before r is zero, and must not pass for convergence then.
      test.check(beta != 0 ? beta : total.squares.root(), beta == 0);
      return;
    }
    if (s->sign * squared < 0) test.end(LinearReason::diverged_indefinite_pc);
    s->last_beta = s->beta;
    s->beta = beta;
    s->rotate(test);
  });
}

/// v = z / beta
template <class T>
void normalize(const Vector<T>& preconditioned, Vector<T>& lanczos,
               const MinresScalars<Real<T>>* s) {
  const T* z = reading(preconditioned);
  T* v = writing(lanczos);
  pass(lanczos, {"VecScale", 1, 2}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> scale = s->sign / s->beta;
    for (const Index i : rows) v[i] = scale * z[i];
  });
}

/// The Lanczos step: overwrites the older r with A v, less its projections on the last two r.
template <class T>
void lanczos_step(const Vector<T>& lanczos, const Vector<T>& product, const Vector<T>& residual,
                  Vector<T>& older, MinresScalars<Real<T>>* s) {
  const T* v = reading(lanczos);
  const T* av = reading(product);
  const T* r = reading(residual);
  T* next = updating(older);
  summing_pass(
      older, {"VecAYPX", 2, 4, {"VecDot"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        const Real<T> part = s->last_beta > 0 ? s->beta / s->last_beta : 0;
        for (const Index i : rows) {
          next[i] = av[i] - (part * next[i]);
          sums.dot += conjugate(v[i]) * next[i];
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) { s->alpha = real_part(total.dot); });
  pass(older, {"VecAXPY", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> part = s->alpha / s->beta;
    for (const Index i : rows) next[i] -= part * r[i];
  });
}

/// Overwrites the older w with the next direction, moves x along that direction, and tests.
template <class T>
void step(const Vector<T>& lanczos, const Vector<T>& direction, Vector<T>& older,
          Vector<T>& solution, const MinresScalars<Real<T>>* s, const ConvergenceTest& test) {
  const T* v = reading(lanczos);
  const T* w = reading(direction);
  T* next = updating(older);
  T* x = updating(solution);
  pass(solution, {"VecMAXPY", 7, 6}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    if (test.ended()) return;
    const MinresScalars<Real<T>> c = *s;
    const Real<T> scale = 1 / c.diagonal;
    for (const Index i : rows) {
      next[i] = (v[i] - (c.above * w[i]) - (c.two_above * next[i])) * scale;
      x[i] += c.length * next[i];
    }
  });
  once(device_of(solution.layout()), [=] KRAIT_HOST_DEVICE() { test.check(s->residual_norm); });
}

template <class T>
class Minres final : public ShortRecurrence<T, MinresScalars<Real<T>>, 6> {
 public:
  // An iteration moves the matrix and 19 vectors, beside the preconditioner, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, older_r, v, av, w, older_w] = this->workspace();
    auto* s = this->scalars();
    const auto precondition = [&](const Vector<T>& residual, const ConvergenceTest& test) {
      const Vector<T>& z = system.preconditioned(residual, this->work());
      find_lanczos_beta(residual, z, s, test);
      return &z;
    };

    if (!system.starts_at_zero && stop.needs_reference())
      precondition(system.b, stop.reference_test());
    system.first_true_residual(r);
    for (Vector<T>* unused : {&older_r, &w, &older_w}) unused->fill(T{});
    const Vector<T>* z = precondition(r, stop.repeated_test());
    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      normalize(*z, v, s);
      system.matrix.apply(v, av);
      lanczos_step(v, av, r, older_r, s);
      std::swap(r, older_r);
      z = precondition(r, test);
      step(v, w, older_w, system.x, s, test);
      std::swap(w, older_w);
    }
  }

  bool needs_definiteness() const override { return true; }
};

}  // namespace

KRAIT_DEFINE_METHOD(minres, std::make_unique<Minres<T>>())

}  // namespace krait::detail
