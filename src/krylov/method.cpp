#include "krylov/method.hpp"

namespace krait::detail {

template <class T>
std::unique_ptr<Method<T>> make_method(const Options& options, const Tolerances& tolerances) {
  const std::string type =
      options.choice("-ksp_type", "gmres", "The Krylov method", {"gmres", "pgmres", "preonly"});
  if (type == "pgmres") return make_pgmres<T>(options, tolerances);
  if (type == "preonly") return make_preonly<T>();
  return make_gmres<T>(options, tolerances);
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_method(const Options&, const Tolerances&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
