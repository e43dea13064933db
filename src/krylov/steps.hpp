#pragma once

// Steps that several methods take, with their scalars on the device.

#include "krylov/convergence_test.hpp"
#include "krylov/system.hpp"

namespace krait::detail {

/// y += sign a x, unless the solve has ended.
template <class T>
void add_multiple(Vector<T>& y, int sign, const T* a, const Vector<T>& x,
                  const ConvergenceTest& test);

/// p = z + beta p. If beta is 0, p may hold anything.
template <class T>
void extend_direction(Vector<T>& p, const Vector<T>& z, const T* beta);

/// Tests r in the norm that CG's relatives are asked for. Sets z = B r only if that norm needs z.
template <class T>
void test_in_norm(const System<T>& system, const Vector<T>& r, Vector<T>& z,
                  const ConvergenceTest& test);

/// y = the conjugate transpose of A times x, given A's plain transpose. x is restored.
template <class T>
void apply_adjoint(const MatrixBase<T>& transpose, Vector<T>& x, Vector<T>& y);

}  // namespace krait::detail
