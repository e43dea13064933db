#include <krait/operator.hpp>

#include "core/errors.hpp"
#include "core/scalar.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace {

template <class T>
class FunctionOperator final : public Operator<T> {
 public:
  using Function = Operator<T>::Function;

  FunctionOperator(const Shape& shape, Function forward, Function transposed)
      : Operator<T>(shape), forward_(std::move(forward)), transposed_(std::move(transposed)) {
    if (!forward_) detail::reject("an operator needs a function to apply");
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    detail::require_operands(this->shape(), x, y);
    forward_(x, y);
  }

  void apply_transpose(const Vector<T>& x, Vector<T>& y) const override {
    detail::require_operands({this->shape().columns, this->shape().rows}, x, y);
    transposed_ ? transposed_(x, y) : Operator<T>::apply_transpose(x, y);
  }

 private:
  Function forward_;
  Function transposed_;
};

}  // namespace

template <class T>
void Operator<T>::apply_transpose(const Vector<T>& /*x*/, Vector<T>& /*y*/) const {
  detail::reject("this operator has no transpose: give it an apply_transpose()");
}

template <class T>
std::shared_ptr<const Operator<T>> make_operator(const Shape& shape,
                                                 typename Operator<T>::Function apply,
                                                 typename Operator<T>::Function apply_transpose) {
  return std::make_shared<FunctionOperator<T>>(shape, std::move(apply), std::move(apply_transpose));
}

KRAIT_INSTANTIATE_CLASS(Operator)
KRAIT_INSTANTIATE_FUNCTION(make_operator)

}  // namespace krait
