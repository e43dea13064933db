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

KRAIT_DEFINE_PRECONDITIONER(none, std::make_unique<Identity<T>>(arguments.shape))

}  // namespace krait::detail
