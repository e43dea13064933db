#include "precond/factory.hpp"

#include <utility>

#include "core/errors.hpp"
#include "core/option_layers.hpp"
#include "core/petsc_spellings.hpp"
#include "core/registry.hpp"
#include "precond/precision.hpp"
#include "precond/shell.hpp"
#include "precond/types.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

template <class T>
std::string default_type(const PreconditionerArguments<T>& arguments) {
  if (!arguments.defaults.type.empty()) return arguments.defaults.type;
  if (arguments.storage == Storage::none) return "none";
  if (arguments.storage == Storage::wide) return "jacobi";
  if (arguments.storage == Storage::dense) return "lu";
  return runtime_of(arguments.shape.rows).communicator->size() == 1 ? "ilu" : "bjacobi";
}

/// Null if the type is not registered for T.
template <class T>
PreconditionerPointer<T> make_registered(const std::string& type, const Shape& shape,
                                         const Options& options) {
  const auto* make = runtime_of(shape.rows).preconditioners->find<PreconditionerFactory<T>>(type);
  if (make == nullptr) return nullptr;
  std::shared_ptr<Preconditioner<T>> made = (*make)(shape, options);
  if (!made) reject("the factory of -{}pc_type {} returned null", options.prefix(), type);
  require_layout(made->shape().rows, shape.rows, fmt::format("the preconditioner {}", type));
  return guard(std::move(made));
}

template <class T>
PreconditionerPointer<T> make_named(const std::string& type,
                                    const PreconditionerArguments<T>& arguments) {
  const Shape& shape = arguments.shape;
  const Options& options = arguments.options;
  if (auto registered = make_registered<T>(type, shape, options)) return registered;
  if constexpr (is_single<T>) {  // more precision than was asked for does no harm
    if (auto wide = make_registered<OtherPrecision<T>>(type, shape, options)) {
      return in_other_precision<T>(std::move(wide));
    }
  }

#define KRAIT_TRY(name) \
  if (type == #name) return make_##name(arguments);
  KRAIT_FOR_EACH_PRECONDITIONER(KRAIT_TRY)
#undef KRAIT_TRY
  reject("-{}pc_type {} is not registered for {}, which this solver works in", options.prefix(),
         type, scalar_name<T>());
}

template <class T>
PreconditionerPointer<T> make_in_single(const std::string& type,
                                        const PreconditionerArguments<T>& arguments) {
  // A grid's equations are compiled for T alone, so `mg` gets none.
  const auto surroundings = std::make_shared<Surroundings<Single<T>>>();
  surroundings->fields = arguments.surroundings->fields;
  const PreconditionerArguments<Single<T>> in_single{.shape = arguments.shape,
                                                     .options = arguments.options,
                                                     .defaults = arguments.defaults,
                                                     .storage = arguments.storage,
                                                     .make_solver = arguments.make_single_solver,
                                                     .surroundings = surroundings};
  auto rounded =
      in_other_precision<T>(make_named(type, in_single), arguments.surroundings, surroundings);
  if (!rounded->traits().is_direct) return rounded;
  return with_fallback(std::move(rounded), make_named(type, arguments));
}

/// PETSc reaches three of Krait's types through hypre's name.
std::string read_hypre_type(const Options& options) {
  const std::string type =
      options.choice("-pc_hypre_type", "boomeramg", "For hypre's others, use -pc_type ilu or fsai",
                     {"boomeramg", "ams", "ads"});
  return type == "boomeramg" ? "hypre" : type;
}

std::vector<std::string_view> built_in_preconditioners() {
#define KRAIT_LIST(name) #name,
  return {KRAIT_FOR_EACH_PRECONDITIONER(KRAIT_LIST) "auto", "shell"};
#undef KRAIT_LIST
}

}  // namespace

template <class T>
PreconditionerChoice<T> choose_preconditioner(const PreconditionerArguments<T>& arguments,
                                              std::shared_ptr<Preconditioner<T>> shell) {
  const Options& options = arguments.options;
  const Registry& registered = *runtime_of(arguments.shape.rows).preconditioners;
  const int levels = read_dmmg_levels(options);
  const std::string usual = shell ? "shell" : default_type(arguments);
  std::string type = options.choice("-pc_type", levels > 1 ? "mg" : usual, "The preconditioner",
                                    registered.names_after(built_in_preconditioners()));
  if (type == "auto") type = arguments.defaults.type;  // which is what it has chosen
  if (type == "hypre") type = read_hypre_type(options);
  if (levels > 1 && type != "mg")
    reject("-dmmg_nlevels {} needs -pc_type mg, not {}", levels, type);
  const bool is_rounded =
      options.choice("-pc_precision", arguments.defaults.is_single ? "single" : "double",
                     "The preconditioner's highest precision", {"double", "single"}) == "single" &&
      !is_single<T>;

  // The program's call of set_preconditioner() came after its defaults, so only the user outranks
  // it.
  if (type == "shell" || (shell && !OptionLayers::is_from_user(options, "-pc_type"))) {
    if (is_rounded) {
      reject("-{}pc_precision single can't apply to the program's own preconditioner",
             options.prefix());
    }
    return {"shell",
            guard(shell ? std::move(shell) : missing_shell<T>(arguments.shape, options.prefix()))};
  }
  if constexpr (!is_single<T>) {
    if (is_rounded && type != "none") return {type, make_in_single(type, arguments)};
  }
  return {type, make_named(type, arguments)};
}

KRAIT_INSTANTIATE_FUNCTION(choose_preconditioner)

}  // namespace krait::detail
