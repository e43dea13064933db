#include "krylov/registered_method.hpp"

#include <utility>

#include "core/errors.hpp"
#include "core/registry.hpp"
#include "core/text.hpp"

namespace krait::detail {
namespace {

template <class T>
class HostIteration final : public KrylovIteration<T> {
 public:
  HostIteration(const System<T>& system, ConvergenceControl& stop)
      : system_(&system), stop_(&stop) {}
  HostIteration(const HostIteration&) = delete;
  HostIteration& operator=(const HostIteration&) = delete;

  const Matrix<T>& matrix() const override { return system_->matrix; }

  void precondition(const Vector<T>& r, Vector<T>& z) const override {
    require_operands(system_->matrix.shape(), r, z);
    system_->precondition(r, z);
  }

  bool keep_going(double residual_norm) override {
    if (has_ended_) return false;
    if (residual_norm < 0) reject("a method gave the convergence test a norm of {}", residual_norm);
    stop_->check(std::exchange(has_started_, true) ? stop_->next_test() : stop_->repeated_test(),
                 residual_norm);
    has_ended_ = !stop_->keep_going();
    return !has_ended_;
  }

  void fail(LinearReason reason) override {
    if (static_cast<int>(reason) >= 0) {
      reject("a method can't fail with {}: only its convergence test says that", to_string(reason));
    }
    if (std::exchange(has_ended_, true)) return;
    stop_->end(stop_->repeated_test(ConvergenceControl::Shown::never), reason);
  }

  bool has_ended() const { return has_ended_; }

 private:
  const System<T>* system_;
  ConvergenceControl* stop_;
  bool has_started_ = false;
  bool has_ended_ = false;
};

}  // namespace

template <class T>
RegisteredMethod<T>::RegisteredMethod(std::string name, const RowLayout& layout,
                                      const Options& options)
    : name_(std::move(name)) {
  const auto* make = runtime_of(layout).methods->find<MethodFactory<T>>(name_);
  if (make == nullptr) {
    reject("-{}ksp_type {} is not registered for {}, which this solver works in", options.prefix(),
           name_, scalar_name<T>());
  }
  method_ = (*make)(layout, options);
  if (!method_) reject("the factory of -{}ksp_type {} returned null", options.prefix(), name_);
}

template <class T>
void RegisteredMethod<T>::iterate(const System<T>& system, ConvergenceControl& stop) {
  if (!system.starts_at_zero && system.norm != Norm::none) {
    Vector<T> work = work_vector<T>(system.b.layout());
    stop.check(stop.reference_test(), system.tested_form_of(system.b, work).norm());
  }
  HostIteration<T> iteration(system, stop);
  x_ = std::make_unique<StandIn<T>>(system.x, updating(system.x));
  try {
    method_->solve(iteration, system.b, x_->vector());
  } catch (...) {
    x_.reset();  // the stand-in must not outlive x
    throw;
  }
  std::exchange(x_, nullptr)->write_back();
  if (iteration.has_ended()) return;
  reject("-ksp_type {} returned before keep_going() said so. To give up, call fail()", name_);
}

template <class T>
void RegisteredMethod<T>::add_pending(const System<T>& /*system*/, Vector<T>& x) {
  if (x_) x = x_->vector();  // the method may be keeping the iterate on the host
}

template <class T>
void RegisteredMethod<T>::describe(Section& section) const {
  section.say("{description}", method_->description());
}

#define KRAIT_INSTANTIATE(T) template class RegisteredMethod<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
