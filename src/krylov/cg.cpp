// The kernels of conjugate gradients for a vector. The scalars stay on the device.

#include "krylov/cg.hpp"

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

/// Hands (r, z) and the norm to test to the scalars.
template <class T, class S>
struct ResidualTest {
  Norm norm;
  CgScalars<S>* s;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Sums<T>& total) const {
    s->test_residual(as_coefficient<S>(total.dot), norm, total.squares.root(), test);
  }
};

/// An iteration moves the matrix and 13 vectors, Jacobi included, and sums twice.
template <class T, class S>
struct CgOnVector {
  const System<T>& system;
  Vector<T>& r;
  Vector<T>& direction;  // p
  Vector<T>& product;    // q
  Vector<T>& work;       // z, unless B is the identity
  CgState<T, S>* state;

  bool fuses_preconditioner() const { return system.diagonal() != nullptr; }
  void test_reference(const ConvergenceTest& test) const { test_residual(system.b, test); }
  void precondition_and_test(const ConvergenceTest& test) const { test_residual(r, test); }

  void test_residual(const Vector<T>& residual, const ConvergenceTest& test) const {
    const Vector<T>& z = system.preconditioned(residual, work);
    const Vector<T>& tested = system.norm == Norm::preconditioned ? z : residual;
    dot_and_norm_then<!is_complex<S>>(z, residual, tested,
                                      ResidualTest<T, S>{system.norm, &state->scalars, test});
  }

  void update_direction(const ConvergenceTest& /*test*/) const {
    const CgScalars<S>* s = &state->scalars;
    const T* z = reading(system.has(system.side) ? work : r);
    T* p = updating(direction);
    pass(direction, {"VecAYPX", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      const S beta = s->beta;
      for (const Index i : rows) p[i] = beta == S{} ? z[i] : z[i] + (beta * p[i]);
    });
  }

  void find_step_length(const ConvergenceTest& test) const {
    CgState<T, S>* s = state;
    if constexpr (is_complex<S>) {
      system.matrix.apply(direction, product);
      tdot_then(direction, product, StoreIn<Sums<T>>{&s->sums});
    } else {
      system.matrix.apply_dot(direction, product, &s->sums.dot);
    }
    once(device_of(r.layout()), [=] KRAIT_HOST_DEVICE() {
      s->scalars.find_alpha(as_coefficient<S>(s->sums.dot), test.iteration == 1, test);
    });
  }

  void step(const ConvergenceTest& test) const {
    const CgScalars<S>* s = &state->scalars;
    const T* p = reading(direction);
    const T* q = reading(product);
    T* x = updating(system.x);
    T* residual = updating(r);
    pass(r, {"VecAXPY", 2, 6, {"VecAXPY"}}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
      if (test.ended()) return;
      const S alpha = s->alpha;
      for (const Index i : rows) {
        x[i] += alpha * p[i];
        residual[i] -= alpha * q[i];
      }
    });
  }

  void fused_step(const ConvergenceTest& test) const {
    const ResidualTest<T, S> then{system.norm, &state->scalars, test};
    const T* p = reading(direction);
    const T* q = reading(product);
    const T* d = reading(*system.diagonal());
    T* x = updating(system.x);
    T* residual = updating(r);
    T* z = writing(work);
    summing_pass(
        r, {"VecAXPY", 2, 8, {"VecAXPY", "PCApply", "VecDot", "VecNorm"}},
        [=] KRAIT_HOST_DEVICE(IndexRange rows) {
          Sums<T> sums;
          if (then.test.ended()) return sums;
          const S alpha = then.s->alpha;
          for (const Index i : rows) {
            const T new_x = x[i] + (alpha * p[i]);
            const T new_r = residual[i] - (alpha * q[i]);
            const T new_z = d[i] * new_r;
            x[i] = new_x;
            residual[i] = new_r;
            z[i] = new_z;
            sums.template add_row<!is_complex<S>>(
                new_z, new_r, then.norm == Norm::preconditioned ? new_z : new_r);
          }
          return sums;
        },
        then);
  }
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_cg(const Options& options, const MethodDefaults& /*defaults*/) {
  const std::string type = options.choice("-ksp_cg_type", "hermitian", "What a complex matrix is",
                                          {"hermitian", "symmetric"});
  if (type == "symmetric") return std::make_unique<Cg<T, T, CgOnVector>>();
  return std::make_unique<Cg<T, Real<T>, CgOnVector>>();
}

KRAIT_INSTANTIATE_FUNCTION(make_cg)

}  // namespace krait::detail
