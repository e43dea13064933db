// Conjugate gradients (Hestenes and Stiefel, 1952), for A and B Hermitian and definite.
//
// Its coefficients, of type S, are then real. With a complex S, no product takes conjugates, which
// suits complex symmetric matrices (van der Vorst and Melissen, 1990).

#include <cmath>

#include "krylov/short_recurrence.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T, class S>
struct CgScalars {
  T new_curvature;
  S rho;        // (r, z)
  S curvature;  // (p, A p)
  S alpha;
  S beta;
};

/// One term of (x, y).
template <class S, class T>
KRAIT_HOST_DEVICE T term(T x, T y) {
  return x * (is_complex<S> ? y : conjugate(y));
}

template <class S, class T>
KRAIT_HOST_DEVICE S as_coefficient(T dot) {
  if constexpr (is_complex<S>) {
    return dot;
  } else {
    return real_part(dot);
  }
}

/// Whether a ratio of two such products shows that an operator is indefinite.
template <class S>
KRAIT_HOST_DEVICE bool changes_sign(S ratio) {
  return !is_complex<S> && real_part(ratio) < 0;
}

/// Given rho = (r, z) and the norm to test: beta = rho / the rho before, and the convergence test
template <class T, class S>
struct AfterRho {
  Norm norm;
  CgScalars<T, S>* s;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Sums<T>& total) const {
    const S rho = as_coefficient<S>(total.dot);
    s->beta = test.iteration > 0 ? rho / s->rho : S{};
    s->rho = rho;
    // rho underflows long before r is zero, and must not pass for convergence then.
    const bool is_zero = rho == S{};
    const bool natural = norm == Norm::natural && !is_zero;
    test.check(natural ? std::sqrt(magnitude(rho)) : total.squares.root(),
               is_zero || changes_sign(s->beta),
               is_zero ? LinearReason::diverged_breakdown : LinearReason::diverged_indefinite_pc);
  }
};

/// rho = (r, z), and the norm to test
template <class T, class S>
void find_rho(const Vector<T>& residual, const Vector<T>& preconditioned,
              const AfterRho<T, S>& then) {
  const T* r = reading(residual);
  const T* z = reading(preconditioned);
  const T* measured = then.norm == Norm::preconditioned ? z : r;
  summing_pass(
      residual, {"VecDot", 2, 2, {"VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        for (const Index i : rows) {
          sums.dot += term<S>(z[i], r[i]);
          sums.squares.add(measured[i]);
        }
        return sums;
      },
      then);
}

/// *dot = (p, q), without conjugates
template <class T>
void find_symmetric_curvature(const Vector<T>& direction, const Vector<T>& product, T* dot) {
  tdot_then(direction, product, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) { *dot = total.dot; });
}

/// p = z + beta p
template <class T, class S>
void update_direction(const Vector<T>& preconditioned, Vector<T>& direction,
                      const CgScalars<T, S>* s) {
  const T* z = reading(preconditioned);
  T* p = updating(direction);
  pass(direction, {"VecAYPX", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const S beta = s->beta;
    for (const Index i : rows) p[i] = beta == S{} ? z[i] : z[i] + (beta * p[i]);
  });
}

/// alpha = rho / (p, q). As in PETSc, the curvature may be negative as long as it always is.
template <class T, class S>
void find_step(Device& device, CgScalars<T, S>* s, const ConvergenceTest& test) {
  once(device, [=] KRAIT_HOST_DEVICE() {
    const S curvature = as_coefficient<S>(s->new_curvature);
    if (curvature == S{} || (test.iteration > 1 && changes_sign(curvature / s->curvature))) {
      test.end(is_complex<S> ? LinearReason::diverged_breakdown
                             : LinearReason::diverged_indefinite_mat);
    }
    s->curvature = curvature;
    s->alpha = test.quotient(s->rho, curvature);
  });
}

/// x += alpha p, r -= alpha q
template <class T, class S>
void step(const Vector<T>& direction, const Vector<T>& product, Vector<T>& solution,
          Vector<T>& residual, const CgScalars<T, S>* s, const ConvergenceTest& test) {
  const T* p = reading(direction);
  const T* q = reading(product);
  T* x = updating(solution);
  T* r = updating(residual);
  pass(solution, {"VecAXPY", 2, 6, {"VecAXPY"}}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    if (test.ended()) return;
    const S alpha = s->alpha;
    for (const Index i : rows) {
      x[i] += alpha * p[i];
      r[i] -= alpha * q[i];
    }
  });
}

/// The same, then z = D r and its measuring, all in one pass.
template <class T, class S>
void jacobi_step(const Vector<T>& direction, const Vector<T>& product, const Vector<T>& diagonal,
                 Vector<T>& solution, Vector<T>& residual, Vector<T>& preconditioned,
                 const AfterRho<T, S>& then) {
  const T* p = reading(direction);
  const T* q = reading(product);
  const T* d = reading(diagonal);
  T* x = updating(solution);
  T* r = updating(residual);
  T* z = writing(preconditioned);
  summing_pass(
      solution, {"VecAXPY", 2, 8, {"VecAXPY", "PCApply", "VecDot", "VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        if (then.test.ended()) return sums;
        const S alpha = then.s->alpha;
        for (const Index i : rows) {
          const T new_x = x[i] + (alpha * p[i]);
          const T new_r = r[i] - (alpha * q[i]);
          const T new_z = d[i] * new_r;
          x[i] = new_x;
          r[i] = new_r;
          z[i] = new_z;
          sums.dot += term<S>(new_z, new_r);
          sums.squares.add(then.norm == Norm::preconditioned ? new_z : new_r);
        }
        return sums;
      },
      then);
}

template <class T, class S>
class Cg final : public ShortRecurrence<T, CgScalars<T, S>, 3> {
 public:
  // An iteration moves the matrix and 13 vectors, Jacobi included, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, p, q] = this->workspace();
    CgScalars<T, S>* s = this->scalars();
    const auto precondition_and_test = [&](const Vector<T>& residual,
                                           const ConvergenceTest& test) -> auto& {
      const Vector<T>& z = system.preconditioned(residual, this->work());
      find_rho(residual, z, AfterRho<T, S>{system.norm, s, test});
      return z;
    };

    if (!system.starts_at_zero) precondition_and_test(system.b, stop.reference_test());
    system.first_true_residual(r);
    const Vector<T>& z = precondition_and_test(r, stop.repeated_test());
    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      update_direction(z, p, s);                  // p = z + beta p
      multiply(system.matrix, p, q, s);           // q = A p
      find_step(device_of(p.layout()), s, test);  // alpha = (r, z) / (p, q)
      if (const Vector<T>* diagonal = system.diagonal()) {
        jacobi_step(p, q, *diagonal, system.x, r, this->work(),
                    AfterRho<T, S>{system.norm, s, test});
      } else {
        step(p, q, system.x, r, s, test);  // x += alpha p, r -= alpha q
        precondition_and_test(r, test);    // z = B r, beta = (r, z) / the one before
      }
    }
  }

  PanelMethod<T> on_panels(const System<T>& /*system*/) const override {
    return is_complex<S> ? PanelMethod<T>() : cg_on_panel<T>;
  }

  bool needs_definiteness() const override { return true; }
  void describe(Section& section) const override {
section.say_if(is_complex<S>, "is_symmetric", "variant SYMMETRIC\n");
}

 private:
  static void multiply(const MatrixBase<T>& matrix, const Vector<T>& p, Vector<T>& q,
                       CgScalars<T, S>* s) {
    if constexpr (is_complex<S>) {
      matrix.apply(p, q);
      find_symmetric_curvature(p, q, &s->new_curvature);
    } else {
      matrix.apply_dot(p, q, &s->new_curvature);
    }
  }
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_cg(const Options& options, const MethodDefaults& /*defaults*/) {
  const std::string type = options.choice("-ksp_cg_type", "hermitian", "What a complex matrix is",
                                          {"hermitian", "symmetric"});
  if (type == "symmetric") return std::make_unique<Cg<T, T>>();
  return std::make_unique<Cg<T, Real<T>>>();
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_cg(const Options&, const MethodDefaults&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
