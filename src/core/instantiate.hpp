#pragma once

// KRAIT_INSTANTIATE_FUNCTION(name) instantiates the function template `name<T>`, which must have no
// overloads, for each scalar of KRAIT_FOR_EACH_SCALAR.

#include "core/scalar.hpp"

#define KRAIT_INSTANTIATE_PAIR(name, T, U) \
  template decltype(name<T>) name<T>;      \
  template decltype(name<U>) name<U>;

#if KRAIT_WITH_COMPLEX
#define KRAIT_INSTANTIATE_FUNCTION(name)      \
  KRAIT_INSTANTIATE_PAIR(name, double, float) \
  KRAIT_INSTANTIATE_PAIR(name, Complex<double>, Complex<float>)
#else
#define KRAIT_INSTANTIATE_FUNCTION(name) KRAIT_INSTANTIATE_PAIR(name, double, float)
#endif
