#pragma once

#include <memory>
#include <string>

#include <krait/krylov_method.hpp>

#include "krylov/method.hpp"

namespace krait::detail {

/// A program's own method, whose scalars are on the host, as a Method.
template <class T>
class RegisteredMethod final : public Method<T> {
 public:
  /// Throws if the name is not registered for T.
  RegisteredMethod(std::string name, const RowLayout& layout, const Options& options);

  Norm norm() const {
    return method_->tests_preconditioned_norm() ? Norm::preconditioned : Norm::unpreconditioned;
  }

  void set_up(const RowLayout& /*layout*/) override {}
  void iterate(const System<T>& system, ConvergenceControl& stop) override;
  void add_pending(const System<T>& system, Vector<T>& x) override;
  bool is_asynchronous() const override { return false; }
  int vectors() const override { return 0; }
  void describe(Section& section) const override;

 private:
  std::string name_;
  std::unique_ptr<KrylovMethod<T>> method_;
  std::unique_ptr<StandIn<T>> x_;  // during a solve
};

}  // namespace krait::detail
