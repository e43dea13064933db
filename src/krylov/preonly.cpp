// x = B b

#include "krylov/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Preonly final : public Method<T> {
 public:
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    system.precondition(system.b, system.x);
    stop.end(stop.next_test(ConvergenceControl::Shown::never), LinearReason::converged_its);
  }

  bool sets_x_itself() const override { return true; }
  bool only_preconditions() const override { return true; }
};

}  // namespace

KRAIT_DEFINE_METHOD(preonly, std::make_unique<Preonly<T>>())

}  // namespace krait::detail
