#include "backend/indices.hpp"
#include "precond/types.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

/// A diagonal entry that is zero or not stored counts as 1, as in PETSc.
template <class T>
void invert_diagonal(Device& device, const SparseRows<T>& block, T* inverse) {
  for_each(device, block.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const T diagonal = diagonal_of(block, row);
      inverse[row] = diagonal == T{} ? T{1} : T{1} / diagonal;
    }
  });
}

template <class T>
class Jacobi final : public Preconditioner<T> {
 public:
  explicit Jacobi(const Shape& shape)
      : Preconditioner<T>(shape), inverse_(work_vector<T>(shape.rows)) {}

  void set_up(const Matrix<T>& matrix) override {
    invert_diagonal(device_of(inverse_.layout()), sparse_of(matrix).local_block(),
                    writing(inverse_));
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override { y.pointwise_multiply(x, inverse_); }

  PreconditionerTraits traits() const override { return {.is_asynchronous = true}; }
  const Vector<T>* as_diagonal() const override { return &inverse_; }

 private:
  Vector<T> inverse_;
};

}  // namespace

template <class T>
PreconditionerPointer<T> make_jacobi(const PreconditionerArguments<T>& arguments) {
  return std::make_unique<Jacobi<T>>(arguments.shape);
}

#define KRAIT_INSTANTIATE(T) \
  template PreconditionerPointer<T> make_jacobi(const PreconditionerArguments<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
