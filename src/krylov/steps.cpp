#include "krylov/steps.hpp"

#include "krylov/short_recurrence.hpp"

namespace krait::detail {

template <class T>
void add_multiple(Vector<T>& y, int sign, const T* a, const Vector<T>& x,
                  const ConvergenceTest& test) {
  const T* from = reading(x);
  T* to = updating(y);
  pass(y, {"VecAXPY", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    if (test.ended()) return;
    const T factor = sign < 0 ? -*a : *a;
    for (const Index i : rows) add_if_finite(to[i], factor * from[i]);
  });
}

template <class T>
void extend_direction(Vector<T>& p, const Vector<T>& z, const T* beta) {
  const T* from = reading(z);
  T* to = updating(p);
  pass(p, {"VecAYPX", 2, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const T kept = *beta;
    for (const Index i : rows) to[i] = kept == T{} ? from[i] : from[i] + (kept * to[i]);
  });
}

template <class T>
void test_in_norm(const System<T>& system, const Vector<T>& r, Vector<T>& z,
                  const ConvergenceTest& test) {
  if (!system.tests_preconditioned()) {
    test_norm(r, test);
    return;
  }
  const Norm norm = system.norm;
  system.precondition(r, z);
  dot_and_norm_then(r, z, norm == Norm::preconditioned ? z : r,
                    [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
                      test.check(tested_norm(norm, total.dot, total.squares.root()));
                    });
}

template <class T>
void apply_adjoint(const MatrixBase<T>& transpose, Vector<T>& x, Vector<T>& y) {
  take_conjugates(x);
  transpose.apply(x, y);
  take_conjugates(x);
  take_conjugates(y);
}

KRAIT_INSTANTIATE_FUNCTION(add_multiple)
KRAIT_INSTANTIATE_FUNCTION(extend_direction)
KRAIT_INSTANTIATE_FUNCTION(test_in_norm)
KRAIT_INSTANTIATE_FUNCTION(apply_adjoint)

}  // namespace krait::detail
