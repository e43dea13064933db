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
void apply_adjoint(const MatrixBase<T>& transpose, Vector<T>& x, Vector<T>& y) {
  take_conjugates(x);
  transpose.apply(x, y);
  take_conjugates(x);
  take_conjugates(y);
}

KRAIT_INSTANTIATE_FUNCTION(add_multiple)
KRAIT_INSTANTIATE_FUNCTION(extend_direction)
KRAIT_INSTANTIATE_FUNCTION(apply_adjoint)

}  // namespace krait::detail
