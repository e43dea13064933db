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

/// r = the shadow residual = `first`, rho = (r, r), and the first test. Clears x, unless it is
/// null.
template <class T>
void begin(const Vector<T>& first, Vector<T>& residual, Vector<T>& shadow, T* x, BcgsScalars<T>* s,
           const ConvergenceTest& test) {
  const T* from = reading(first);
  T* r = writing(residual);
  T* shadow_r = writing(shadow);
  summing_pass(
      first, {"VecNorm", 2, x != nullptr ? 4.0 : 3.0},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        for (const Index i : rows) {
          const T entry = from[i];
          r[i] = shadow_r[i] = entry;
          if (x != nullptr) x[i] = T{};
          sums.squares.add(entry);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
        *s = BcgsScalars<T>{
            .rho = squared_magnitude(total.squares.root()), .alpha = 0, .omega = 0, .beta = 0};
        test.check(total.squares.root());
      });
  conclude_test(residual, test);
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

/// x += alpha p + omega z, r -= omega t, the next rho and beta, and the convergence test
template <class T>
void step(const Vector<T>& direction, const Vector<T>& second_direction, const Vector<T>& product,
          const Vector<T>& shadow, Vector<T>& solution, Vector<T>& residual, BcgsScalars<T>* s,
          const ConvergenceTest& test) {
  const T* p = reading(direction);
  const T* z = reading(second_direction);
  const T* t = reading(product);
  const T* shadow_r = reading(shadow);
  T* x = updating(solution);
  T* r = updating(residual);
  summing_pass(
      solution, {"VecAXPBYCZ", 4, z == r ? 7.0 : 8.0, {"VecAXPY", "VecDot", "VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        if (test.ended()) return sums;
        const T alpha = s->alpha;
        const T omega = s->omega;
        for (const Index i : rows) {
          add_if_finite(x[i], (alpha * p[i]) + (omega * z[i]));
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
  conclude_test(residual, test);
}

template <class T>
class Bcgs final : public RestartableRecurrence<T, BcgsScalars<T>, 5> {
 public:
  // An iteration applies A twice, moves 18 vectors more, and sums three times.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, shadow, p, v, t] = this->workspace();
    BcgsScalars<T>* s = this->scalars();
    const Vector<T>& first = this->first_residual(system, stop, r);
    begin(first, r, shadow, system.starts_at_zero ? writing(system.x) : nullptr, s,
          stop.repeated_test());

    // On the right side x steps along the B p and B r of the products, so it needs no B of its own.
    const bool is_right = system.has(Side::right);
    Vector<T>& bp = is_right ? this->spare() : this->work();
    Vector<T>& br = this->work();
    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      update_direction(r, v, p, s);      // p = r + beta (p - omega v)
      system.apply(p, v, bp);            // v = A p
      half_step(v, shadow, r, s, test);  // r -= alpha v
      system.apply(r, t, br);            // t = A r
      find_omega(r, t, s, test);         // omega = (r, t) / (t, t)
      step(is_right ? bp : p, is_right ? br : r, t, shadow, system.x, r, s, test);
    }
  }

  void add_pending(const System<T>& /*system*/, Vector<T>& /*x*/) override {}
  bool sets_x_itself() const override { return true; }
};

}  // namespace

KRAIT_DEFINE_METHOD(bcgs, std::make_unique<Bcgs<T>>())

}  // namespace krait::detail
