// A program's own method, whose scalars are on the host, as a Method.

#include <utility>

#include <krait/krylov_method.hpp>

#include "core/errors.hpp"
#include "core/registry.hpp"
#include "krylov/types.hpp"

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

template <class T>
class RegisteredMethod final : public Method<T> {
 public:
  RegisteredMethod(std::string name, std::unique_ptr<KrylovMethod<T>> method)
      : name_(std::move(name)), method_(std::move(method)) {}

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    if (!system.starts_at_zero && stop.needs_reference() && system.norm != Norm::none) {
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

  void add_pending(const System<T>& /*system*/, Vector<T>& x) override {
    if (x_) x = x_->vector();  // the method may be keeping the iterate on the host
  }

  bool tests_any_norm() const override { return false; }
  bool is_asynchronous() const override { return false; }
  void describe(Section& section) const override {
    section.say("{description}", method_->description());
  }

 private:
  std::string name_;
  std::unique_ptr<KrylovMethod<T>> method_;
  std::unique_ptr<StandIn<T>> x_;  // during a solve
};

}  // namespace

template <class T>
std::pair<std::unique_ptr<Method<T>>, Norm> make_registered_method(const std::string& name,
                                                                   const RowLayout& layout,
                                                                   const Options& options) {
  const auto* make = runtime_of(layout).methods->find<MethodFactory<T>>(name);
  if (make == nullptr) {
    reject("-{}ksp_type {} is not registered for {}, which this solver works in", options.prefix(),
           name, scalar_name<T>());
  }
  std::unique_ptr<KrylovMethod<T>> method = (*make)(layout, options);
  if (!method) reject("the factory of -{}ksp_type {} returned null", options.prefix(), name);
  const Norm norm =
      method->tests_preconditioned_norm() ? Norm::preconditioned : Norm::unpreconditioned;
  return {std::make_unique<RegisteredMethod<T>>(name, std::move(method)), norm};
}

KRAIT_INSTANTIATE_FUNCTION(make_registered_method)

}  // namespace krait::detail
