// BiCGStab (van der Vorst, 1992). Here A stands for the preconditioned operator.

#include "krylov/short_recurrence.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
struct BcgsScalars {
  T rho;  // (r, the shadow residual)
  T alpha;
  T omega;
  T beta;
};

/// rho = (r, r), and the first test
template <class T>
void begin(const Vector<T>& residual, BcgsScalars<T>* s, const ConvergenceTest& test) {
  norm_then(residual, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    *s = BcgsScalars<T>{
        .rho = squared_magnitude(total.squares.root()), .alpha = 0, .omega = 0, .beta = 0};
    test.check(total.squares.root());
  });
}

/// p = r + beta (p - omega v)
template <class T>
void update_direction(const Vector<T>& residual, const Vector<T>& product, Vector<T>& direction,
                      const BcgsScalars<T>* s) {
  const T* r = reading(residual);
  const T* v = reading(product);
  T* p = updating(direction);
  pass(direction, {"VecAXPBYCZ", 4, 4}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const T beta = s->beta;
    const T omega = s->omega;
    for (const Index i : rows) p[i] = beta == T{} ? r[i] : r[i] + (beta * (p[i] - (omega * v[i])));
  });
}

/// alpha = rho / (v, the shadow residual), r -= alpha v
template <class T>
void half_step(const Vector<T>& product, const Vector<T>& shadow, Vector<T>& residual,
               BcgsScalars<T>* s, const ConvergenceTest& test) {
  dot_then(product, shadow, FindAlpha<T>{&s->alpha, &s->rho, test});
  const T* v = reading(product);
  T* r = updating(residual);
  pass(residual, {"VecAXPY", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const T alpha = s->alpha;
    for (const Index i : rows) r[i] -= alpha * v[i];
  });
}

/// omega = (r, t) / (t, t), or 0 if the half step has left no residual
template <class T>
void find_omega(const Vector<T>& residual, const Vector<T>& product, BcgsScalars<T>* s,
                const ConvergenceTest& test) {
  const T* r = reading(residual);
  const T* t = reading(product);
  summing_pass(
      residual, {"VecDotNorm2", 4, 2},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        for (const Index i : rows) {
          sums.dot += conjugate(t[i]) * r[i];
          sums.other_dot += conjugate(t[i]) * t[i];
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
        s->omega = total.other_dot == T{} ? T{} : test.quotient(total.dot, total.other_dot);
      });
}

/// x += alpha p + omega r, r -= omega t, the next rho and beta, and the convergence test
template <class T>
void step(const Vector<T>& direction, const Vector<T>& product, const Vector<T>& shadow,
          Vector<T>& solution, Vector<T>& residual, BcgsScalars<T>* s,
          const ConvergenceTest& test) {
  const T* p = reading(direction);
  const T* t = reading(product);
  const T* shadow_r = reading(shadow);
  T* x = updating(solution);
  T* r = updating(residual);
  summing_pass(
      solution, {"VecAXPBYCZ", 4, 7, {"VecAXPY", "VecDot", "VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        if (test.ended()) return sums;
        const T alpha = s->alpha;
        const T omega = s->omega;
        for (const Index i : rows) {
          add_if_finite(x[i], (alpha * p[i]) + (omega * r[i]));
          r[i] -= omega * t[i];
          sums.dot += conjugate(shadow_r[i]) * r[i];
          sums.squares.add(r[i]);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
        test.check(total.squares.root(), total.dot == T{} || s->omega == T{});
        if (test.ended()) return;
        s->beta = (total.dot / s->rho) * (s->alpha / s->omega);
        s->rho = total.dot;
      });
}

template <class T>
class Bcgs final : public RestartableRecurrence<T, BcgsScalars<T>, 5> {
 public:
  // An iteration applies A twice, moves 18 vectors more, and sums three times.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, shadow, p, v, t] = this->workspace();
    BcgsScalars<T>* s = this->scalars();
    Vector<T>& x = this->start(system, stop, r);
    shadow = r;
    begin(r, s, stop.repeated_test());
    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      update_direction(r, v, p, s);       // p = r + beta (p - omega v)
      system.apply(p, v, this->work());   // v = A p
      half_step(v, shadow, r, s, test);   // r -= alpha v
      system.apply(r, t, this->work());   // t = A r
      find_omega(r, t, s, test);          // omega = (r, t) / (t, t)
      step(p, t, shadow, x, r, s, test);  // x += alpha p + omega r, r -= omega t
    }
  }
};

}  // namespace

KRAIT_DEFINE_METHOD(bcgs, std::make_unique<Bcgs<T>>())

}  // namespace krait::detail
