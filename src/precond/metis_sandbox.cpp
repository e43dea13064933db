#include "precond/metis_sandbox.hpp"

#if KRAIT_WITH_METIS
#include <dlfcn.h>
#include <metis.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "core/loaded_file.hpp"

// A function of GKlib, METIS's support code, which from METIS 5.2 on may be a library of its own.
extern "C" [[gnu::weak, gnu::visibility("default")]] int gk_sigtrap();

namespace krait::detail {
namespace {

thread_local MetisSandbox* open_sandbox = nullptr;

/// Looked up by name: if METIS is linked into Krait, a direct call would reach the stand-in again.
template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

struct MetisSandbox::StandIns {
  static int rand() {
    static auto* const outside = original<int()>("rand");
    if (open_sandbox == nullptr) return outside();
    std::int32_t number = 0;
    random_r(&open_sandbox->generator_, &number);
    return number;
  }

  static void srand(unsigned seed) {
    if (open_sandbox == nullptr) {
      original<void(unsigned)>("srand")(seed);
    } else {
      srandom_r(seed, &open_sandbox->generator_);
    }
  }

  /// Strict C has System V's signal(), under another name.
  template <bool IsSystemV>
  static sighandler_t signal(int number, sighandler_t handler) {
    if (open_sandbox != nullptr) return std::exchange(open_sandbox->handlers_[number], handler);
    return original<sighandler_t(int, sighandler_t)>(IsSystemV ? "__sysv_signal" : "signal")(
        number, handler);
  }

  static int raise(int number) {
    if (open_sandbox == nullptr || open_sandbox->handlers_[number] == SIG_DFL)
      return original<int(int)>("raise")(number);
    open_sandbox->handlers_[number](number);
    return 0;
  }

  static void* named(std::string_view name) {
    if (name == "rand") return reinterpret_cast<void*>(rand);
    if (name == "srand") return reinterpret_cast<void*>(srand);
    if (name == "signal") return reinterpret_cast<void*>(signal<false>);
    if (name == "__sysv_signal") return reinterpret_cast<void*>(signal<true>);
    if (name == "raise") return reinterpret_cast<void*>(raise);
    return nullptr;
  }
};

/// METIS is bound each time, since a second copy of Krait in the process has stand-ins of its own.
MetisSandbox::MetisSandbox() {
  for (const void* const function :
       {reinterpret_cast<void*>(METIS_NodeND), reinterpret_cast<void*>(gk_sigtrap)}) {
    if (function != nullptr) LoadedFile(function).rebind(StandIns::named);
  }
  initstate_r(1, generator_state_.data(), generator_state_.size(), &generator_);
  open_sandbox = this;
}

MetisSandbox::~MetisSandbox() { open_sandbox = nullptr; }

}  // namespace krait::detail
#endif
