// The kernels of conjugate gradients for a vector. The scalars stay on the device.

#include "krylov/cg.hpp"

#include <utility>

#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class S, class T>
KRAIT_HOST_DEVICE S as_coefficient(T dot) {
  if constexpr (is_complex<S>) {
    return dot;
  } else {
    return real_part(dot);
  }
}

/// Hands an iteration's sums to the scalars: (p, q), then (r, z) if z is known, and the norm to
/// test.
template <class T, class S>
struct ResidualTest {
  Norm norm;
  bool has_z;
  CgState<T, S>* s;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Sums<T>& total) const {
    if (test.iteration > 0)
      s->scalars.find_alpha(as_coefficient<S>(s->sums.dot), test.iteration == 1, test);
    if (has_z) {
      s->scalars.test_residual(as_coefficient<S>(total.dot), norm, total.squares.root(), test);
    } else {
      test.check(total.squares.root());
    }
  }
};

/// x += alpha p, r -= alpha q, and z = D r. Returns the sums for B = D, or with no D for the
/// identity. Each thread finds alpha, which saves a launch, and ResidualTest then records alpha.
template <class T, class S>
struct CgStep {
  ResidualTest<T, S> then;
  bool x_is_zero;  // whatever it holds
  const T* p;
  const T* q;
  const T* old_r;
  T* r;
  T* x;
  const T* d = nullptr;
  T* z = nullptr;

  KRAIT_HOST_DEVICE Sums<T> operator()(IndexRange rows) const {
    Sums<T> sums;
    if (then.test.ended()) return sums;
    const S curvature = as_coefficient<S>(then.s->sums.dot);
    if (!then.s->scalars.can_step(curvature, then.test.iteration == 1)) {
      stay(rows);
      return sums;
    }
    const S alpha = then.s->scalars.rho / curvature;
    const bool tests_z = then.norm == Norm::preconditioned;
    for (const Index i : rows) {
      const T new_x = (x_is_zero ? T{} : x[i]) + (alpha * p[i]);
      const T new_r = old_r[i] - (alpha * q[i]);
      const T new_z = d != nullptr ? d[i] * new_r : new_r;
      x[i] = new_x;
      r[i] = new_r;
      if (d != nullptr) z[i] = new_z;
      sums.template add_row<!is_complex<S>>(new_z, new_r, tests_z ? new_z : new_r);
    }
    return sums;
  }

  KRAIT_HOST_DEVICE void stay(IndexRange rows) const {
    for (const Index i : rows) {
      r[i] = old_r[i];
      if (x_is_zero) x[i] = T{};
    }
  }
};

/// An iteration moves the matrix and 13 vectors, Jacobi included, and sums twice. It sums three
/// times if it tests r before it applies B.
template <class T, class S>
struct CgOnVector {
  const System<T>& system;
  Vector<T>& r;
  Vector<T>& direction;  // p
  Vector<T>& product;    // q
  Vector<T>& work;       // z, unless B is the identity
  CgState<T, S>* state;
  const Vector<T>* residual = nullptr;  // r, or before the first step perhaps b

  bool fuses_preconditioner() const {
    return !system.has(system.side) || system.diagonal() != nullptr;
  }

  const Vector<T>& first_residual() { return *(residual = &system.first_true_residual_in(r)); }

  void test_residual(const Vector<T>& tested, const ConvergenceTest& test) const {
    test_norm(tested, test);
  }

  void precondition_and_test(const Vector<T>& of, const ConvergenceTest& test) const {
    const Vector<T>& z = system.preconditioned(of, work);
    dot_and_norm_then<!is_complex<S>>(z, of, system.norm == Norm::preconditioned ? z : of,
                                      ResidualTest<T, S>{system.norm, true, state, test});
    conclude_test(of, test);
  }

  void precondition(const ConvergenceTest& test) const {
    CgScalars<S>* s = &state->scalars;
    system.precondition(*residual, work);
    summing_pass(work, {"VecDot", 2, 2},
                 DotBody<T, !is_complex<S>>{reading(work), reading(*residual)},
                 [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
                   s->test_rho(as_coefficient<S>(total.dot), test);
                 });
  }

  void update_direction(const ConvergenceTest& /*test*/) const {
    const CgScalars<S>* s = &state->scalars;
    const T* z = reading(system.has(system.side) ? work : *residual);
    T* p = updating(direction);
    pass(direction, {"VecAYPX", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      const S beta = s->beta;
      for (const Index i : rows) p[i] = beta == S{} ? z[i] : z[i] + (beta * p[i]);
    });
  }

  void find_step_length(const ConvergenceTest& /*test*/) const {
    if constexpr (is_complex<S>) {
      system.matrix.apply(direction, product);
      tdot_then(direction, product, StoreIn<Sums<T>>{&state->sums});
    } else {
      system.matrix.apply_dot(direction, product, &state->sums.dot);
    }
  }

  CgStep<T, S> next_step(const ConvergenceTest& test) {
    const bool x_is_zero = system.starts_at_zero && test.iteration == 1;
    const T* old_r = reading(*std::exchange(residual, &r));
    return {ResidualTest<T, S>{system.norm, fuses_preconditioner(), state, test},
            x_is_zero,
            reading(direction),
            reading(product),
            old_r,
            writing(r),
            x_is_zero ? writing(system.x) : updating(system.x)};
  }

  void step(const ConvergenceTest& test) {
    pass(r, {"VecAXPY", 2, 6, {"VecAXPY"}}, next_step(test));
  }

  void step_and_test(const ConvergenceTest& test) {
    CgStep<T, S> body = next_step(test);
    if (system.has(system.side) && system.diagonal() != nullptr) {
      body.d = reading(*system.diagonal());
      body.z = writing(work);
      summing_pass(r, {"VecAXPY", 2, 8, {"VecAXPY", "PCApply", "VecDot", "VecNorm"}}, body,
                   body.then);
    } else if (body.then.has_z) {
      summing_pass(r, {"VecAXPY", 2, 6, {"VecAXPY", "VecDot", "VecNorm"}}, body, body.then);
    } else {
      summing_pass(r, {"VecAXPY", 2, 6, {"VecAXPY", "VecNorm"}}, body, body.then);
    }
    conclude_test(r, test);
  }
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_cg(const Options& options, const MethodDefaults& defaults) {
  if (is_symmetric_cg(options, defaults)) return std::make_unique<Cg<T, T, CgOnVector>>();
  return std::make_unique<Cg<T, Real<T>, CgOnVector>>();
}

KRAIT_INSTANTIATE_FUNCTION(make_cg)

}  // namespace krait::detail
