#include "krylov/method.hpp"

#include "krylov/gmres.hpp"

namespace krait::detail {

template <class T>
std::unique_ptr<Method<T>> make_method(const Options& options, const Tolerances& tolerances) {
  options.choice("-ksp_type", "gmres", "The Krylov method", {"gmres"});
  return make_gmres<T>(options, tolerances);
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_method(const Options&, const Tolerances&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
