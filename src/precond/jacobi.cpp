#include "backend/indices.hpp"
#include "precond/factory.hpp"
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
  void set_up(const SparseMatrix<T>& matrix) override {
    const RowLayout& layout = matrix.shape().rows;
    if (!inverse_) inverse_ = std::make_unique<Vector<T>>(work_vector<T>(layout));
    invert_diagonal(device_of(layout), matrix.local_block(), writing(*inverse_));
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    pointwise_multiply(y, x, *inverse_);
  }

  const Vector<T>* as_diagonal() const override { return inverse_.get(); }
  std::string view() const override { return "type: jacobi\n"; }

 private:
  std::unique_ptr<Vector<T>> inverse_;
};

}  // namespace

template <class T>
std::unique_ptr<Preconditioner<T>> make_jacobi() {
  return std::make_unique<Jacobi<T>>();
}

#define KRAIT_INSTANTIATE(T) template std::unique_ptr<Preconditioner<T>> make_jacobi();
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
