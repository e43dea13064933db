#pragma once

// What the seeded property tests share. KRAIT_RANDOM_SOLVES sets the number of cases of each, and
// KRAIT_RANDOM_SEED that of the first.

#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "support/full.hpp"

namespace krait::test {

template <class Item>
Item one_of(Random& random, const std::vector<Item>& items) {
  return items[random.below(static_cast<int>(items.size()))];
}

struct RandomSystem {
  Full a;
  Full b;
  bool has_null_space;  // the constants, on both sides, which the solver is told
};

/// Of kind 0 it takes the constants to zero, of kind 2 it is Hermitian, and of kind 3 singular.
Full random_operator(Random& random, int kind, bool is_complex);

/// Scales rows, columns or both over some decades, or gives a few rows a penalty.
void scale_at_random(Random& random, Full& a);

template <class T>
Full rounded(Full full) {
  for (Number& entry : full.entries) entry = Complex<double>(narrowed<T>(entry));
  return full;
}

template <class T>
RandomSystem random_system(Random& random) {
  const int kind = random.below(6);
  Full a = random_operator(random, kind, is_complex<T>);
  const bool has_null_space = kind == 0 && random.below(2) == 0;
  if (!has_null_space) scale_at_random(random, a);
  Full b = Full::random(random, a.height, 1, is_complex<T>);
  if (random.below(3) > 0) b = a * b;
  b = one_of<double>(random, {1, 1, 1, 1e-18, 1e12}) * b;
  return {.a = rounded<T>(a), .b = rounded<T>(b), .has_null_space = has_null_space};
}

template <class T>
double random_tolerance(Random& random) {
  return epsilon<T> > 1e-10 ? one_of<double>(random, {1e-2, 1e-4, 1e-5})
                            : one_of<double>(random, {1e-3, 1e-5, 1e-8, 1e-12});
}

/// Expects what docs/convergence.md promises of a converged solve, from a residual in long double.
void expect_solved(const RandomSystem& system, const FullySolved& solved, double tolerance,
                   double epsilon);

/// How often each reason came up.
struct Endings {
  double converged_part() const;

  std::map<std::string, int> counts;
};

/// Calls run_case(T{}, number) with a random scalar T for each case. It returns a reason's name.
template <class RunCase>
Endings run_cases(const Context& context, int usual_count, const RunCase& run_case) {
  const int first = number_in_environment("KRAIT_RANDOM_SEED", 0);
  const int count = number_in_environment("KRAIT_RANDOM_SOLVES", usual_count);
  Endings endings;
  for (int number = first; number < first + count; ++number) {
    const int scalar = Random(-number).below(KRAIT_WITH_COMPLEX != 0 ? 4 : 2);
    int place = 0;
    for_each_scalar([&](auto zero) {
      if (place++ == scalar) ++endings.counts[run_case(zero, number)];
    });
  }
  if (context.rank() == 0) std::cout << testing::PrintToString(endings.counts) << '\n';
  return endings;
}

}  // namespace krait::test
