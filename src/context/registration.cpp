// The members of Context that add types to -pc_type and -ksp_type.

#include <string>
#include <utility>

#include <krait/krylov_method.hpp>
#include <krait/preconditioner.hpp>

#include "backend/runtime.hpp"
#include "core/errors.hpp"
#include "core/registry.hpp"
#include "core/scalar.hpp"

namespace krait {
namespace {

template <class Factory>
void add_type(detail::Registry& registry, std::string_view option, std::string_view name,
              Factory make) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789_";
  if (name.empty() || name.find_first_not_of(allowed) != std::string_view::npos) {
    detail::reject("'{}' can't be a {}: use lower-case letters, digits and underscores", name,
                   option);
  }

  if (!make) detail::reject("{} {} needs a function that makes it", option, name);
  registry.add(std::string(name), std::move(make));
}

}  // namespace

template <class T>
void Context::register_preconditioner(std::string_view name, PreconditionerFactory<T> make) {
  if (name == "shell") detail::reject("-pc_type shell is kept for set_preconditioner()");
  add_type(*state_->preconditioners, "-pc_type", name, std::move(make));
}

template <class T>
void Context::register_method(std::string_view name, MethodFactory<T> make) {
  add_type(*state_->methods, "-ksp_type", name, std::move(make));
}

#define KRAIT_INSTANTIATE(T)                                                                     \
  template void Context::register_preconditioner<T>(std::string_view, PreconditionerFactory<T>); \
  template void Context::register_method<T>(std::string_view, MethodFactory<T>);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
