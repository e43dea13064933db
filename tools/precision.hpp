#pragma once

#include <string>
#include <string_view>

#include <krait/krait.hpp>

[[noreturn]] inline void refuse(const std::string& why) {
  throw krait::Error(krait::Error::Kind::bad_input, why);
}

/// Returns work(T{}), for the scalar that has this letter in LAPACK.
template <class Work>
int with_precision(std::string_view letter, const Work& work) {
  if (letter == "s") return work(float{});
  if (letter == "d") return work(double{});
#if KRAIT_WITH_COMPLEX
  return letter == "c" ? work(krait::Complex<float>{}) : work(krait::Complex<double>{});
#else
  refuse("this Krait has no complex scalars: build it with -DKRAIT_COMPLEX=ON");
#endif
}
