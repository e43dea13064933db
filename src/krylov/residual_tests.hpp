#pragma once

// The passes that test the norm of a residual, in the kind that -ksp_residual_norm asks for.
//
// A method's own passes sum only 2-norms, and hand them to ConvergenceTest::check(). For another
// kind check() leaves the test open, and the method calls conclude_test() with its residual.

#include "krylov/convergence_test.hpp"
#include "vector/passes.hpp"

namespace krait::detail {

template <class Entry>
struct SumMagnitudes {
  Entry entry;

  KRAIT_HOST_DEVICE Magnitudes operator()(IndexRange rows) const {
    Magnitudes sums;
    for (const Index i : rows) sums.add(magnitude(entry(i)));
    return sums;
  }
};

struct ConcludeTest {
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Magnitudes& total) const {
    test.conclude(total.norm(test.tolerances.norm_kind));
  }
};

/// Concludes a test that is_left_open(), in a pass in which `entry(i)` gives row i of the residual.
template <class T, class Entry>
void conclude_test_by(const Vector<T>& rows, const Cost& cost, const Entry& entry,
                      const ConvergenceTest& test) {
  const PassEvent<T> event(rows.layout(), cost);
  reduce_over_ranks_then<Magnitudes, double>(runtime_of(rows.layout()), rows.layout().local_size(),
                                             SumMagnitudes<Entry>{entry}, ConcludeTest{test},
                                             test.tolerances.norm_kind == NormKind::max);
}

template <class T>
struct StoredEntry {
  const T* entries;

  KRAIT_HOST_DEVICE T operator()(Index i) const { return entries[i]; }
};

/// Follows each kernel that calls check(). Does nothing if the 2-norm is tested.
template <class T>
void conclude_test(const Vector<T>& residual, const ConvergenceTest& test) {
  if (test.is_left_open())
    conclude_test_by(residual, {"VecNorm", 1, 1}, StoredEntry<T>{reading(residual)}, test);
}

template <class T>
struct TestNorm {
  ConvergenceTest test;

  KRAIT_HOST_DEVICE void operator()(const Sums<T>& total) const {
    test.check(total.squares.root());
  }
};

/// The whole test of a residual, in one pass.
template <class T>
void test_norm(const Vector<T>& residual, const ConvergenceTest& test) {
  test.is_left_open() ? conclude_test(residual, test) : norm_then(residual, TestNorm<T>{test});
}

}  // namespace krait::detail
