// Conjugate gradients (Hestenes and Stiefel, 1952), for A and B symmetric and definite.

#include <cmath>

#include "krylov/short_recurrence.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
struct CgScalars {
  T new_curvature;
  Real<T> rho;        // (r, z)
  Real<T> curvature;  // (p, A p)
  Real<T> alpha;
  Real<T> beta;
};

/// Given rho = (r, z) and the norm to test: beta = rho / the rho before, and the convergence test
template <class T>
struct AfterRho {
  Norm norm;
  CgScalars<T>* s;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Sums<T>& total) const {
    const Real<T> rho = real_part(total.dot);
    s->beta = test.iteration > 0 ? rho / s->rho : 0;
    s->rho = rho;
    // rho underflows long before r is zero, and must not pass for convergence then.
    const bool natural = norm == Norm::natural && rho != 0;
    test.check(natural ? std::sqrt(magnitude(rho)) : total.squares.root(), rho == 0 || s->beta < 0,
               rho == 0 ? LinearReason::diverged_breakdown : LinearReason::diverged_indefinite_pc);
  }
};

/// p = z + beta p
template <class T>
void update_direction(const Vector<T>& preconditioned, Vector<T>& direction,
                      const CgScalars<T>* s) {
  const T* z = reading(preconditioned);
  T* p = updating(direction);
  pass(direction, {"VecAYPX", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> beta = s->beta;
    for (const Index i : rows) p[i] = beta == 0 ? z[i] : z[i] + (beta * p[i]);
  });
}

/// alpha = rho / (p, q). As in PETSc, the curvature may be negative as long as it always is.
template <class T>
void find_step(Device& device, CgScalars<T>* s, const ConvergenceTest& test) {
  once(device, [=] KRAIT_HOST_DEVICE() {
    const Real<T> curvature = real_part(s->new_curvature);
    if (curvature == 0 || (test.iteration > 1 && curvature / s->curvature < 0)) {
      test.end(LinearReason::diverged_indefinite_mat);
    }
    s->curvature = curvature;
    s->alpha = test.quotient(s->rho, curvature);
  });
}

/// x += alpha p, r -= alpha q
template <class T>
void step(const Vector<T>& direction, const Vector<T>& product, Vector<T>& solution,
          Vector<T>& residual, const CgScalars<T>* s, const ConvergenceTest& test) {
  const T* p = reading(direction);
  const T* q = reading(product);
  T* x = updating(solution);
  T* r = updating(residual);
  pass(solution, {"VecAXPY", 2, 6, {"VecAXPY"}}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    if (test.ended()) return;
    const Real<T> alpha = s->alpha;
    for (const Index i : rows) {
      x[i] += alpha * p[i];
      r[i] -= alpha * q[i];
    }
  });
}

/// The same, then z = D r and its measuring, all in one pass.
template <class T>
void jacobi_step(const Vector<T>& direction, const Vector<T>& product, const Vector<T>& diagonal,
                 Vector<T>& solution, Vector<T>& residual, Vector<T>& preconditioned,
                 const AfterRho<T>& then) {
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
        const Real<T> alpha = then.s->alpha;
        for (const Index i : rows) {
          const T new_x = x[i] + (alpha * p[i]);
          const T new_r = r[i] - (alpha * q[i]);
          const T new_z = d[i] * new_r;
          x[i] = new_x;
          r[i] = new_r;
          z[i] = new_z;
          sums.dot += new_z * conjugate(new_r);
          sums.squares.add(then.norm == Norm::preconditioned ? new_z : new_r);
        }
        return sums;
      },
      then);
}

template <class T>
class Cg final : public ShortRecurrence<T, CgScalars<T>, 3> {
 public:
  // An iteration moves the matrix and 13 vectors, Jacobi included, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, p, q] = this->workspace();
    CgScalars<T>* s = this->scalars();
    const auto precondition_and_test = [&](const Vector<T>& residual,
                                           const ConvergenceTest& test) -> auto& {
      const Vector<T>& z = system.preconditioned(residual, this->work());
      dot_and_norm_then(z, residual, system.norm == Norm::preconditioned ? z : residual,
                        AfterRho<T>{system.norm, s, test});
      return z;
    };

    if (!system.starts_at_zero) precondition_and_test(system.b, stop.reference_test());
    system.first_true_residual(r);
    const Vector<T>& z = precondition_and_test(r, stop.repeated_test());
    while (stop.keep_going()) {
      const ConvergenceTest test = stop.next_test();
      update_direction(z, p, s);                         // p = z + beta p
      system.matrix.apply_dot(p, q, &s->new_curvature);  // q = A p
      find_step(device_of(p.layout()), s, test);         // alpha = (r, z) / (p, q)
      if (const Vector<T>* diagonal = system.diagonal()) {
        jacobi_step(p, q, *diagonal, system.x, r, this->work(), {system.norm, s, test});
      } else {
        step(p, q, system.x, r, s, test);  // x += alpha p, r -= alpha q
        precondition_and_test(r, test);    // z = B r, beta = (r, z) / the one before
      }
    }
  }

  std::string view() const override { return "type: cg\n"; }
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_cg(const Options& /*options*/,
                                   const StoppingCriteria& /*tolerances*/) {
  return std::make_unique<Cg<T>>();
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_cg(const Options&, const StoppingCriteria&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
