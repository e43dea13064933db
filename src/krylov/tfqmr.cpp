// Transpose-free QMR (Freund, 1993). Here A stands for the preconditioned operator.
//
// An iteration is one of conjugate gradients squared, whose residual is r, and two half steps that
// smooth x. The norm tested is a bound on the norm of x's residual, as in PETSc.

#include <array>
#include <cmath>

#include "krylov/short_recurrence.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
struct TfqmrScalars {
  using R = Real<T>;

  /// d = (u or q) + keep d, x += length d
  struct HalfStep {
    T keep;
    T length;
  };

  T rho;  // (r, the shadow residual)
  T alpha;
  T beta;
  R r_norm;
  R tau;
  R theta;
  std::array<HalfStep, 2> halves;

  KRAIT_HOST_DEVICE HalfStep next_half(R weight, T last_length) {
    const T keep = theta * theta * last_length / alpha;
    theta = tau > 0 ? weight / tau : 0;
    const R cosine = 1 / std::hypot(R{1}, theta);
    tau *= theta * cosine;
    return {.keep = keep, .length = cosine * cosine * alpha};
  }
};

template <class T>
void begin(const Vector<T>& residual, TfqmrScalars<T>* s, const ConvergenceTest& test) {
  norm_then(residual, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    *s = {};
    s->tau = s->r_norm = total.squares.root();
    s->rho = squared_magnitude(s->tau);
    test.check(s->tau);
  });
  conclude_test(residual, test);
}

/// alpha = rho / (v, the shadow residual), q = u - alpha v, and v = u + q
template <class T>
void find_alpha_and_q(const Vector<T>& shadow, const Vector<T>& first, Vector<T>& second,
                      Vector<T>& product, TfqmrScalars<T>* s, const ConvergenceTest& test) {
  dot_then(product, shadow, FindAlpha<T>{&s->alpha, &s->rho, test});
  const T* u = reading(first);
  T* q = writing(second);
  T* v = updating(product);
  pass(first, {"VecWAXPY", 2, 4, {"VecWAXPY"}}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const T alpha = s->alpha;
    for (const Index i : rows) {
      q[i] = u[i] - (alpha * v[i]);
      v[i] = u[i] + q[i];
    }
  });
}

/// r -= alpha t, and the scalars of both half steps
template <class T>
void reduce_residual(const Vector<T>& product, const Vector<T>& shadow, Vector<T>& residual,
                     TfqmrScalars<T>* s, const ConvergenceTest& test) {
  const T* t = reading(product);
  const T* shadow_r = reading(shadow);
  T* r = updating(residual);
  summing_pass(
      residual, {"VecAXPY", 2, 4, {"VecDot", "VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        const T alpha = s->alpha;
        for (const Index i : rows) {
          r[i] -= alpha * t[i];
          sums.dot += conjugate(shadow_r[i]) * r[i];
          sums.squares.add(r[i]);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
        const Real<T> norm = total.squares.root();
        s->beta = test.quotient(total.dot, s->rho);
        if (test.ended()) return;
        s->halves[0] = s->next_half(std::sqrt(norm) * std::sqrt(s->r_norm), s->halves[1].length);
        s->halves[1] = s->next_half(norm, s->halves[0].length);
        s->r_norm = norm;
        s->rho = total.dot;
      });
}

/// Both half steps; then u = r + beta q, p = u + beta (q + beta p), and the convergence test
template <class T>
void step(const Vector<T>& residual, const Vector<T>& second, Vector<T>& first,
          Vector<T>& direction, Vector<T>& smoothed, Vector<T>& solution, const TfqmrScalars<T>* s,
          const ConvergenceTest& test) {
  const T* r = reading(residual);
  const T* q = reading(second);
  T* u = updating(first);
  T* p = updating(direction);
  T* d = updating(smoothed);
  T* x = updating(solution);
  pass(solution, {"VecMAXPY", 14, 10}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    if (test.ended()) return;
    const auto [one, two] = s->halves;
    const T beta = s->beta;
    for (const Index i : rows) {
      const T halfway = u[i] + (one.keep * d[i]);
      d[i] = q[i] + (two.keep * halfway);
      add_if_finite(x[i], (one.length * halfway) + (two.length * d[i]));
      u[i] = r[i] + (beta * q[i]);
      p[i] = u[i] + (beta * (q[i] + (beta * p[i])));
    }
  });
  once(device_of(solution.layout()), [=] KRAIT_HOST_DEVICE() {
    test.check(std::sqrt((2.0 * test.iteration) + 1) * s->tau, s->rho == T{});
  });
}

template <class T>
class Tfqmr final : public RestartableRecurrence<T, TfqmrScalars<T>, 8> {
 public:
  // An iteration applies A twice, moves 20 vectors more, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, shadow, u, q, p, v, t, d] = this->workspace();
    TfqmrScalars<T>* s = this->scalars();
    Vector<T>& x = this->start(system, stop, r);
    shadow = u = p = r;
    d.fill(T{});
    begin(r, s, stop.repeated_test());
    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      system.apply(p, v, this->work());            // v = A p
      find_alpha_and_q(shadow, u, q, v, s, test);  // q = u - alpha v
      system.apply(v, t, this->work());            // t = A (u + q)
      reduce_residual(t, shadow, r, s, test);      // r -= alpha t
      step(r, q, u, p, d, x, s, test);
      if (!test.is_left_open()) continue;

      // The recurrence lacks x's residual. The shadow residual is the first one.
      if (system.has(Side::right)) {
        system.apply(x, t, this->work());
        t.aypx(T{-1}, shadow);
      } else {
        system.true_residual(x, t);
      }
      conclude_test(t, test);
    }
  }
};

}  // namespace

KRAIT_DEFINE_METHOD(tfqmr, std::make_unique<Tfqmr<T>>())

}  // namespace krait::detail
