// x = B b

#include "krylov/method.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Preonly final : public Method<T> {
 public:
  void set_up(const RowLayout& /*layout*/) override {}

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    system.precondition(system.b, system.x);
    stop.end(stop.next_test(ConvergenceControl::Shown::never), LinearReason::converged_its);
  }

  bool only_preconditions() const override { return true; }
  int vectors() const override { return 0; }
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_preonly(const Options& /*options*/,
                                        const MethodDefaults& /*defaults*/) {
  return std::make_unique<Preonly<T>>();
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_preonly(const Options&, const MethodDefaults&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
