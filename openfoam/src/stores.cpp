// SPDX-License-Identifier: GPL-3.0-or-later

#include "stores.hpp"

#include <map>
#include <memory>
#include <stdexcept>

#include <MeshObject.H>
#include <Time.H>
#include <openfoam_mpi.H>

#include <krait/mpi.hpp>

#include "quiet_arithmetic.hpp"

namespace krait::foam {
namespace {

/// A map that a registry owns. A mesh keeps it when it moves, and drops it when its cells change.
template <class Key, class Value>
class Store : public Foam::MoveableMeshObject<Foam::lduMesh> {
 public:
  static std::map<Key, Value>& in(const Foam::objectRegistry& registry, const Foam::word& name) {
    auto* store = registry.getObjectPtr<Store>(name);
    return (store != nullptr ? *store : regIOobject::store(new Store(name, registry))).map_;
  }

  ~Store() override {
    const QuietArithmetic quiet;  // a context prints its profile as it ends
    map_.clear();
  }

  bool movePoints() override { return true; }
  bool writeData(Foam::Ostream& /*file*/) const override { return true; }

 private:
  Store(const Foam::word& name, const Foam::objectRegistry& registry)
      : MoveableMeshObject(name, registry) {}

  std::map<Key, Value> map_;
};

Context context_on(label communicator, const std::string& options) {
  if (!Foam::UPstream::parRun()) return Context(options);
  return make_context(
      Foam::PstreamUtils::Cast::to_mpi(Foam::UPstream::Communicator::lookup(communicator)),
      options);
}

const Foam::objectRegistry& registry_of(const Equation& equation) {
  if (!equation.mesh().hasDb())
    throw std::runtime_error("Krait can't serve on GAMG's coarse levels");
  return equation.mesh().thisDb();
}

/// U for Ux.
std::string whole_field(const Equation& equation) {
  Foam::word name = equation.field;
  while (!registry_of(equation).contains(name)) {
    if (name.find_last_of("xyz") + 1 != name.size() || name.empty()) return equation.field;
    name.pop_back();
  }
  return name;
}

struct KeptSystem {
  std::unique_ptr<System> system;
  label last_step = 0;
};

}  // namespace

const Context& context_for(const Equation& equation, const Controls& controls) {
  using Contexts = Store<std::pair<label, std::string>, std::unique_ptr<Context>>;
  auto& contexts = Contexts::in(registry_of(equation).time(), "kraitContexts");
  auto& context = contexts[{equation.communicator(), controls.options}];
  if (context) return *context;

  // NOLINTNEXTLINE(modernize-make-unique): a Context can't be moved
  context.reset(new Context(context_on(equation.communicator(), controls.options)));
  require_own_test(context->options().unused());  // also those of KRAIT_OPTIONS and of files
  Foam::Info << "Krait " << std::string(version()).c_str() << " solves on the "
             << (context->uses_cuda() ? "GPU" : "CPU") << Foam::endl;
  return *context;
}

FoundSystem system_for(const Equation& equation, const Controls& controls) {
  const Foam::objectRegistry& registry = registry_of(equation);
  auto& systems = Store<std::string, KeptSystem>::in(registry, "krait:" + whole_field(equation));
  KeptSystem& kept = systems[controls.defaults + " " + controls.options];
  const label step = kept.last_step = registry.time().timeIndex();
  if (kept.system && kept.system->fits(equation)) {
    kept.system->follow(equation);
    return {*kept.system, false};
  }

  // Frees what an edit of fvSolution has left behind.
  std::erase_if(systems, [&](const auto& other) { return other.second.last_step < step - 1; });
  kept.system.reset();
  kept.system =
      std::make_unique<System>(context_for(equation, controls), equation, controls.defaults);
  return {*kept.system, true};
}

}  // namespace krait::foam
