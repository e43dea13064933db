#include "membrane.hpp"

// A Neumann series in I - D^-1 A, where D is A's diagonal, summed as steps of Jacobi's method.
template <class T>
class Neumann final : public krait::Preconditioner<T> {
 public:
  Neumann(const krait::Shape& shape, const krait::Options& options)
      : krait::Preconditioner<T>(shape), d_(shape.rows), r_(shape.rows) {
    degree_ = options.integer("-pc_neumann_degree", 2, "The polynomial's degree", {.least = 0});
  }

  void set_up(const krait::Matrix<T>& a) override {
    a_ = &a;
    d_ = a.diagonal();
  }

  void apply(const krait::Vector<T>& x, krait::Vector<T>& y) const override {
    y.pointwise_divide(x, d_);
    for (int k = 0; k < degree_; ++k) {  // y += D^-1 (x - A y)
      a_->residual(x, y, r_);
      r_.pointwise_divide(r_, d_);
      y.axpy(1, r_);
    }
  }

 private:
  int degree_;
  const krait::Matrix<T>* a_ = nullptr;
  krait::Vector<T> d_;
  mutable krait::Vector<T> r_;
};

int main(int argc, char** argv) {
  return krait::run_program(argc, argv, [](krait::Context& context) {
    context.register_preconditioner<Neumann>("neumann");  // for double and float
    return solve_membrane(context, "-ksp_type cg -pc_type neumann");
  });
}
