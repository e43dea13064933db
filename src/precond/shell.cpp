#include "precond/shell.hpp"

#include <utility>

#include "core/errors.hpp"
#include "matrix/shell_matrix.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

template <class T>
class Shell final : public Preconditioner<T> {
 public:
  explicit Shell(std::shared_ptr<const Operator<T>> inverse)
      : Preconditioner<T>(inverse->shape()), inverse_(std::move(inverse)) {}

  void set_up(const Matrix<T>& /*matrix*/) override {}
  void apply(const Vector<T>& x, Vector<T>& y) const override { inverse_->apply(x, y); }
  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override {
    inverse_->apply_transpose(x, y);
  }

  PreconditionerTraits traits() const override {
    return {.needs_matrix = false, .warning = Internals::nested_solver_warning(*inverse_)};
  }

 private:
  std::shared_ptr<const Operator<T>> inverse_;
};

template <class T>
class TransposedShell final : public Preconditioner<T> {
 public:
  explicit TransposedShell(std::shared_ptr<Preconditioner<T>> given)
      : Preconditioner<T>(given->shape()), given_(std::move(given)) {}

  void set_up(const Matrix<T>& /*matrix*/) override {}
  void apply(const Vector<T>& x, Vector<T>& y) const override { given_->apply_transpose(x, y); }

  PreconditionerTraits traits() const override {
    return {.needs_matrix = false, .warning = given_->traits().warning};
  }

 private:
  std::shared_ptr<Preconditioner<T>> given_;
};

template <class T>
class Guarded final : public Preconditioner<T> {
 public:
  explicit Guarded(std::shared_ptr<Preconditioner<T>> given)
      : Preconditioner<T>(given->shape()), given_(std::move(given)) {}

  void set_up(const Matrix<T>& matrix) override {
    const Communicator::Unchecked in_program(*runtime_of(this->shape().rows).communicator);
    given_->set_up(matrix);
  }

  void reuse() override { given_->reuse(); }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    apply_guarded<T>(*given_, false, "PCApply", x, y);
  }

  const Vector<T>* as_diagonal() const override {
    const Vector<T>* diagonal = given_->as_diagonal();
    if (diagonal != nullptr) {
      require_layout(diagonal->layout(), this->shape().rows, "a preconditioner's diagonal");
    }
    return diagonal;
  }

  PreconditionerTraits traits() const override { return given_->traits(); }
  void describe(Section& section) const override {
    const std::string lines = given_->description();
    section.say(lines.empty() || lines.ends_with('\n') ? "{description}" : "{description}\n",
                lines);
  }

 private:
  std::shared_ptr<Preconditioner<T>> given_;
};

}  // namespace

template <class T>
std::shared_ptr<Preconditioner<T>> as_preconditioner(std::shared_ptr<const Operator<T>> inverse) {
  if (!inverse) reject("a solver was given a null pointer for an operator");
  if (const MatrixBase<T>* stored = Internals::matrix_base(*inverse)) {
    inverse = stored->shared_from_this();  // the program may move from its handle
  }
  return std::make_shared<Shell<T>>(std::move(inverse));
}

template <class T>
std::shared_ptr<Preconditioner<T>> missing_shell(const Shape& shape, const std::string& prefix) {
  return as_preconditioner(make_operator<T>(shape, [prefix](const Vector<T>&, Vector<T>&) {
    reject("-{}pc_type shell needs the program to call set_preconditioner()", prefix);
  }));
}

template <class T>
std::shared_ptr<Preconditioner<T>> transpose_of(std::shared_ptr<Preconditioner<T>> given) {
  return std::make_shared<TransposedShell<T>>(std::move(given));
}

template <class T>
PreconditionerPointer<T> guard(std::shared_ptr<Preconditioner<T>> given) {
  return std::make_unique<Guarded<T>>(std::move(given));
}

KRAIT_INSTANTIATE_FUNCTION(as_preconditioner)
KRAIT_INSTANTIATE_FUNCTION(missing_shell)
KRAIT_INSTANTIATE_FUNCTION(transpose_of)
KRAIT_INSTANTIATE_FUNCTION(guard)

}  // namespace krait::detail
