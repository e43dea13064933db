// BiCGStab(l) (Sleijpen and Fokkema, 1993): l steps of BiCG, each an iteration, and then the
// polynomial of degree l that leaves the least residual. A stands for the preconditioned operator.

#include "krylov/short_recurrence.hpp"
#include "krylov/steps.hpp"
#include "krylov/types.hpp"
#include "vector/basis.hpp"

namespace krait::detail {
namespace {

constexpr int highest_degree = 8;

template <class T>
struct BcgslScalars {
  T rho;
  T alpha;
  T minus_beta;
  T products[highest_degree + 1][highest_degree];  // NOLINT(*-c-arrays): (r_j, r_(i+1)) at [j][i]
  T gamma[highest_degree];                         // NOLINT(*-c-arrays): the weights of r_1 ... r_l
};

/// The first scalars, and the first convergence test
template <class T>
void begin_bicg(const Vector<T>& residual, BcgslScalars<T>* s, const ConvergenceTest& test) {
  norm_then(residual, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    s->rho = 1;
    s->alpha = 0;
    test.check(total.squares.root());
  });
  conclude_test(residual, test);
}

/// beta = alpha (r_j, the shadow residual) / the previous rho
template <class T>
void find_bicg_beta(const Vector<T>& residual, const Vector<T>& shadow, BcgslScalars<T>* s,
                    const ConvergenceTest& test) {
  dot_then(residual, shadow, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    s->minus_beta = -s->alpha * test.quotient(total.dot, s->rho);
    s->rho = total.dot;
  });
}

/// Solves the normal equations for gamma. A linearly dependent r_j gets gamma = 0.
template <class T>
KRAIT_HOST_DEVICE void solve_for_polynomial(BcgslScalars<T>& s, int degree) {
  auto& right = s.products[0];
  const auto entry = [&](int i, int j) -> T& { return s.products[j + 1][i]; };
  for (int k = 0; k < degree; ++k) s.gamma[k] = entry(k, k);
  for (int k = 0; k < degree; ++k) {
    if (real_part(entry(k, k)) <= 10 * epsilon<T> * real_part(s.gamma[k])) entry(k, k) = 0;
    for (int i = k + 1; i < degree && entry(k, k) != T{}; ++i) {
      const T multiplier = entry(i, k) / entry(k, k);
      for (int j = k + 1; j < degree; ++j) entry(i, j) -= multiplier * entry(k, j);
      right[i] -= multiplier * right[k];
    }
  }
  for (int k = degree - 1; k >= 0; --k) {
    for (int j = k + 1; j < degree; ++j) right[k] -= entry(k, j) * s.gamma[j];
    s.gamma[k] = entry(k, k) == T{} ? T{} : right[k] / entry(k, k);
  }
  s.rho *= -s.gamma[degree - 1];
}

template <class T>
void find_polynomial(const Basis<T>& r, int degree, BcgslScalars<T>* s) {
  for (int j = 0; j <= degree; ++j) r.dot({1, degree}, r[j], s->products[j]);
  once(device_of(r[0].layout()), [=] KRAIT_HOST_DEVICE() { solve_for_polynomial(*s, degree); });
}

template <class T>
class Bcgsl final : public RestartableRecurrence<T, BcgslScalars<T>, 1> {
 public:
  explicit Bcgsl(const Options& options)
      : degree_(options.integer("-ksp_bcgsl_ell", 2, "The degree of the stabilising polynomial",
                                {.least = 1, .most = highest_degree})) {}

  void set_up(const RowLayout& layout) override {
    RestartableRecurrence<T, BcgslScalars<T>, 1>::set_up(layout);
    r_ = std::make_unique<Basis<T>>(layout, degree_ + 1);
    u_ = std::make_unique<Basis<T>>(layout, degree_ + 1);
  }

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [shadow] = this->workspace();
    Basis<T>& r = *r_;  // r_j = A^j r
    Basis<T>& u = *u_;  // u_j = A^j u
    BcgslScalars<T>* s = this->scalars();
    Vector<T>& x = this->start(system, stop, r[0]);
    shadow = r[0];
    begin_bicg(r[0], s, stop.repeated_test());
    for (int j = 0; stop.keep_going(); j = (j + 1) % degree_) {
      const ConvergenceTest test = stop.next_test();
      find_bicg_beta(r[j], shadow, s, test);
      for (int i = 0; i <= j; ++i) extend_direction(u[i], r[i], &s->minus_beta);
      system.apply(u[j], u[j + 1], this->work());
      dot_then(u[j + 1], shadow, FindAlpha<T>{&s->alpha, &s->rho, test});
      add_multiple(x, 1, &s->alpha, u[0], test);
      for (int i = 0; i <= j; ++i) add_multiple(r[i], -1, &s->alpha, u[i + 1], test);
      system.apply(r[j], r[j + 1], this->work());

      if (j + 1 == degree_) {
        find_polynomial(r, degree_, s);
        for (int i = 0; i < degree_; ++i) add_multiple(x, 1, s->gamma + i, r[i], test);
        u.subtract_from(u[0], {1, degree_}, s->gamma, nullptr);
        r.subtract_from(r[0], {1, degree_}, s->gamma, nullptr);
      }
      test_norm(r[0], test);
    }
  }

  int vectors() const override { return (2 * degree_) + 4; }
  void describe(Section& section) const override { section.say("Ell = {ell}\n", degree_); }

 private:
  int degree_;
  std::unique_ptr<Basis<T>> r_;
  std::unique_ptr<Basis<T>> u_;
};

}  // namespace

KRAIT_DEFINE_METHOD(bcgsl, std::make_unique<Bcgsl<T>>(options))

}  // namespace krait::detail
