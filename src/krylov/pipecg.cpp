// Pipelined conjugate gradients (Ghysels and Vanroose, 2014). An iteration sums over the ranks
// once, while B and A are applied.

#include "krylov/cg.hpp"
#include "krylov/short_recurrence.hpp"
#include "krylov/steps.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
struct PipecgScalars : CgScalars<Real<T>> {
  Sums<T> sums;  // (r, u), (w, u) and the norm to test
};

/// Beside x, r and p, the pipeline updates u = B r, w = A u, s = A p, q = B s and z = A q.
template <class T>
struct Pipeline {
  T* x;
  T* r;
  T* s;
  T* u;
  T* p;
  T* w;
  T* z;
  T* q;
  const T* bw;
  const T* abw;

  KRAIT_HOST_DEVICE void advance(Index i, Real<T> alpha, Real<T> beta) const {
    const auto follow = [beta](T& old, T fresh) {
      return old = beta == 0 ? fresh : fresh + (beta * old);
    };
    add_if_finite(x[i], alpha * follow(p[i], u[i]));
    r[i] -= alpha * follow(s[i], w[i]);
    u[i] -= alpha * follow(q[i], bw[i]);
    w[i] -= alpha * follow(z[i], abw[i]);
  }
};

/// Takes a step if `moves` is set, and sums over this rank's rows.
template <class T>
void step_and_sum(const RowLayout& layout, const Pipeline<T>& v, bool moves, Norm norm,
                  PipecgScalars<T>* s) {
  const PassEvent<T> event(
      layout, {"VecAXPY", moves ? 16.0 : 0, moves ? 18.0 : 3, {"VecDot", "VecDot", "VecNorm"}});
  reduce_then<Sums<T>>(
      device_of(layout), layout.local_size(),
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        const Real<T> alpha = s->alpha;
        const Real<T> beta = s->beta;
        for (const Index i : rows) {
          if (moves) v.advance(i, alpha, beta);
          sums.dot += v.r[i] * conjugate(v.u[i]);
          sums.other_dot += v.w[i] * conjugate(v.u[i]);
          sums.squares.add(norm == Norm::preconditioned ? v.u[i] : v.r[i]);
        }
        return sums;
      },
      StoreIn<Sums<T>>{&s->sums});
}

/// The next alpha and beta, and the convergence test. The curvature is a difference, which rounding
/// can give the wrong sign. A wrong sign counts as a breakdown, which a restart may cure.
template <class T>
void test_pipelined(Device& device, bool is_first, Norm norm, PipecgScalars<T>* s,
                    const ConvergenceTest& test) {
  once(device, [=] KRAIT_HOST_DEVICE() {
    s->find_beta(real_part(s->sums.dot), is_first);
    const Real<T> curvature =
        real_part(s->sums.other_dot) - (is_first ? 0 : s->beta * s->rho / s->alpha);
    const Real<T> alpha = s->rho / curvature;
    test.check(
        tested_norm(norm, s->sums.dot, s->sums.squares.root()),
        alpha == 0 || !std::isfinite(alpha) || s->beta < 0 || (!is_first && alpha / s->alpha < 0));
    s->alpha = alpha;
  });
}

template <class T>
class Pipecg final : public RestartableRecurrence<T, PipecgScalars<T>, 8> {
 public:
  // An iteration moves the matrix and 18 vectors, and sums once.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    Runtime& runtime = runtime_of(system.b.layout());
    PipecgScalars<T>* s = this->scalars();
    const auto step = [&](bool moves, const ConvergenceTest& test) {
      auto& [r, as, u, p, w, z, q, bw] = this->workspace();
      step_and_sum<T>(r.layout(),
                      {updating(system.x), updating(r), updating(as), updating(u), updating(p),
                       updating(w), updating(z), updating(q), updating(bw), updating(this->work())},
                      moves, system.norm, s);
      sum_.start(runtime,
                 {reinterpret_cast<Real<T>*>(&s->sums), sizeof(Sums<T>) / sizeof(Real<T>)});
      system.precondition(w, bw);
      system.matrix.apply(bw, this->work());
      sum_.finish(runtime);
      test_pipelined(*runtime.device, !moves, system.norm, s, test);
      conclude_test(r, test);
    };

    auto& [r, as, u, p, w, z, q, bw] = this->workspace();
    if (!system.starts_at_zero && stop.needs_reference())
      test_in_norm(system, system.b, u, stop.reference_test());
    system.first_true_residual(r);
    system.precondition(r, u);
    system.matrix.apply(u, w);
    step(false, stop.repeated_test());
    while (stop.keep_going()) step(true, stop.next_test());
  }

  bool needs_definiteness() const override { return true; }

 private:
  OverlappedSum<Real<T>> sum_;
};

}  // namespace

KRAIT_DEFINE_METHOD(pipecg, std::make_unique<Pipecg<T>>())

}  // namespace krait::detail
