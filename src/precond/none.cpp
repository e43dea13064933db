#include "precond/types.hpp"

namespace krait::detail {
namespace {

template <class T>
class Identity final : public Preconditioner<T> {
 public:
  explicit Identity(const Shape& shape) : Preconditioner<T>(shape) {}

  void set_up(const Matrix<T>& /*matrix*/) override {}
  void apply(const Vector<T>& x, Vector<T>& y) const override { y = x; }

  PreconditionerTraits traits() const override {
    return {.is_asynchronous = true, .needs_matrix = false, .is_identity = true};
  }
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_none(const PreconditionerArguments<T>& arguments) {
  return std::make_unique<Identity<T>>(arguments.shape);
}

#define KRAIT_INSTANTIATE(T) \
  template PreconditionerPointer<T> make_none(const PreconditionerArguments<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
