#include <utility>

#include "membrane.hpp"

// Conjugate residuals (Stiefel, 1955), for a symmetric A and a positive definite B.
template <class T>
class ConjugateResiduals final : public krait::KrylovMethod<T> {
 public:
  ConjugateResiduals(const krait::Shape& shape, const krait::Options& /*options*/)
      : z_(shape.rows), az_(shape.rows), p_(shape.rows), ap_(shape.rows), q_(shape.rows) {}

  bool tests_preconditioned_norm() const override { return true; }

  void solve(krait::KrylovIteration<T>& iteration, const krait::Vector<T>& b,
             krait::Vector<T>& x) override {
    const krait::Matrix<T>& a = iteration.matrix();
    a.residual(b, x, q_);
    iteration.precondition(q_, z_);  // z = B (b - A x)
    p_.fill(0);
    ap_.fill(0);
    for (T rho = 1; iteration.keep_going(z_.norm());) {
      a.apply(z_, az_);
      const T before = std::exchange(rho, z_.dot(az_));
      p_.aypx(rho / before, z_);    // p = z + beta p
      ap_.aypx(rho / before, az_);  // and so A p, with no second product
      iteration.precondition(ap_, q_);
      const T curvature = ap_.dot(q_);
      if (rho == 0 || curvature == 0) {
        iteration.fail(krait::LinearReason::diverged_breakdown);
        return;
      }
      x.axpy(rho / curvature, p_);
      z_.axpy(-rho / curvature, q_);
    }
  }

 private:
  krait::Vector<T> z_, az_, p_, ap_, q_;
};

int main(int argc, char** argv) {
  return krait::run_program(argc, argv, [](krait::Context& context) {
    context.register_method<ConjugateResiduals>("cr");  // for double and float
    return solve_membrane(context, "-ksp_type cr -pc_type jacobi");
  });
}
