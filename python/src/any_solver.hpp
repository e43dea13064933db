#pragma once

// What the bindings of the linear solver and of the eigensolver share.

#include <memory>
#include <string>
#include <utility>

#include "matrix.hpp"

namespace krait::python {

/// A LinearSolver or an EigenSolver for any scalar, with its session.
template <template <class> class Solver>
class AnySolver {
 public:
  /// The text of -ksp_view or -eps_view, or the same facts as JSON.
  std::string description(bool as_json) {
    std::string text;
    with_solver(
        0, [&](auto& solver) { text = as_json ? solver.describe().at("") : solver.description(); });
    return text;
  }

 protected:
  /// `make` is given the matrix with its scalar, and returns the solver.
  template <class Make>
  AnySolver(const AnyMatrix& matrix, const Make& make)
      : session_(matrix.session),
        typed_(std::visit([&](const auto& typed) { return Typed(make(typed)); }, matrix.typed)) {}

  const Context& context() const { return session_->context(); }

  template <class Work>
  void with_solver(Stream stream, const Work& work) {
    session_->run(stream, [&] { without_waiting(work); });
  }

  /// For work that needs no device.
  template <class Work>
  void without_waiting(const Work& work) {
    std::visit([&](auto& solver) -> void { work(solver); }, typed_);
  }

 private:
  using Typed = ForAnyScalar<Solver>;

  std::shared_ptr<Session> session_;  // first, since it must end last
  Typed typed_;
};

/// With `is_inverse` the matrix is the preconditioner, and otherwise what that is built from.
template <class T>
void precondition(LinearSolver<T>& solver, const AnyMatrix& matrix, bool is_inverse) {
  const auto& given = std::get<AnyMatrix::Of<T>>(matrix.typed);
  if (!is_inverse && given.stored == nullptr)
    detail::reject("the matrix to precondition from must be stored");
  is_inverse ? solver.set_preconditioner(given.map)
             : solver.set_preconditioner_matrix(*given.stored);
}

}  // namespace krait::python
