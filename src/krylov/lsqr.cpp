// LSQR (Paige and Saunders, 1982), which makes |b - A x| least for a matrix of any shape. B
// approximates the inverse of A' A, where A' is the conjugate transpose.

#include <cmath>

#include "krylov/short_recurrence.hpp"
#include "krylov/steps.hpp"
#include "krylov/types.hpp"

namespace krait::detail {
namespace {

/// The vectors u, p and v = B p are left at the lengths beta and alpha, which saves passes.
template <class T>
struct LsqrScalars {
  Real<T> alpha;
  Real<T> beta;
  Real<T> rho_bar;
  Real<T> phi_bar;  // |r|
  Real<T> size;     // the Frobenius norm of the bidiagonal matrix, which estimates |A|
  T step;           // of x along w
  T w_weight;       // of the old w in the next
};

template <class R>
KRAIT_HOST_DEVICE R inverse_or_zero(R length) {
  return length > 0 ? 1 / length : 0;
}

/// u = (A v) / alpha - (alpha / beta) u, and beta = |u|
template <class T>
void next_left_vector(const Vector<T>& product, Vector<T>& left, LsqrScalars<T>* s) {
  const T* av = reading(product);
  T* u = updating(left);
  summing_pass(
      left, {"VecAXPBY", 3, 3, {"VecNorm"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        const Real<T> scale = inverse_or_zero(s->alpha);
        const Real<T> kept = s->alpha * inverse_or_zero(s->beta);
        for (const Index i : rows) {
          u[i] = (scale * av[i]) - (kept * u[i]);
          sums.squares.add(u[i]);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) { s->beta = total.squares.root(); });
}

/// p = (A' u) / beta - (beta / alpha) p
template <class T>
void next_right_vector(const Vector<T>& product, Vector<T>& right, const LsqrScalars<T>* s) {
  const T* au = reading(product);
  T* p = updating(right);
  pass(right, {"VecAXPBY", 3, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> scale = inverse_or_zero(s->beta);
    const Real<T> kept = s->beta * inverse_or_zero(s->alpha);
    for (const Index i : rows) p[i] = kept == 0 ? scale * au[i] : (scale * au[i]) - (kept * p[i]);
  });
}

template <class T>
void begin_bidiagonal(const Vector<T>& residual, LsqrScalars<T>* s) {
  norm_then(residual, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    *s = LsqrScalars<T>();
    s->beta = s->phi_bar = total.squares.root();
  });
}

/// alpha = the root of (p, v), and the rotation that takes beta out of the bidiagonal matrix
template <class T>
void rotate(const Vector<T>& right, const Vector<T>& preconditioned, bool is_first,
            LsqrScalars<T>* s) {
  dot_then(right, preconditioned, [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
    if (!is_first) s->size = std::hypot(s->size, std::hypot(s->alpha, s->beta));
    s->alpha = std::sqrt(magnitude(total.dot));
    if (is_first) {
      s->rho_bar = s->alpha;
      return;
    }
    const Real<T> inverse_rho = inverse_or_zero(std::hypot(s->rho_bar, s->beta));
    const Real<T> cosine = s->rho_bar * inverse_rho;
    const Real<T> sine = s->beta * inverse_rho;
    s->step = cosine * s->phi_bar * inverse_rho;
    s->w_weight = -sine * s->alpha * inverse_rho;
    s->rho_bar = -cosine * s->alpha;
    s->phi_bar *= sine;
  });
}

/// w = v / alpha + w_weight w, and the tests of |r| and of |A' r|, which is |r| |rho_bar|
template <class T>
void extend_and_test(const Vector<T>& preconditioned, Vector<T>& direction, double tolerance,
                     const LsqrScalars<T>* s, const ConvergenceTest& test) {
  const T* v = reading(preconditioned);
  T* w = updating(direction);
  pass(direction, {"VecAXPBY", 3, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> scale = inverse_or_zero(s->alpha);
    const T kept = s->w_weight;
    for (const Index i : rows) w[i] = kept == T{} ? scale * v[i] : (scale * v[i]) + (kept * w[i]);
    if (!rows.leads()) return;
    if (!std::isfinite(s->rho_bar)) test.end(LinearReason::diverged_nanorinf);
    test.check(s->phi_bar, magnitude(s->rho_bar) <= tolerance * s->size,
               LinearReason::converged_rtol_normal);
  });
}

template <class T>
class Lsqr final : public ShortRecurrence<T, LsqrScalars<T>, 2> {
 public:
  // An iteration applies A, A' and B, moves 14 vectors more, and sums twice.
  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    if (!rows_) rows_ = std::make_unique<OnRows>(system.b.layout());
    auto& [p, w] = this->workspace();
    LsqrScalars<T>* s = this->scalars();
    const auto finish = [&](Vector<T>& right, Vector<T>& direction, bool is_first,
                            const ConvergenceTest& test) {
      Vector<T>& v = this->work();
      apply_adjoint(*system.transposed.matrix, rows_->u, v);
      next_right_vector(v, right, s);
      system.precondition(right, v);
      rotate(right, v, is_first, s);
      if (!is_first) add_multiple(system.x, 1, &s->step, direction, test);
      const double relative = test.tolerances.tests_norm ? test.tolerances.relative : 0;
      const double tolerance = least_squares_tolerance<T>(system.matrix.shape(), relative);
      extend_and_test(v, direction, tolerance, s, test);
      if (!test.is_left_open()) return;
      if (!is_first) system.true_residual(system.x, rows_->product);
      conclude_test(is_first ? rows_->u : rows_->product, test);
    };

    if (!system.starts_at_zero && stop.needs_reference())
      test_norm(system.b, stop.reference_test());
    system.first_true_residual(rows_->u);
    begin_bidiagonal(rows_->u, s);
    finish(p, w, true, stop.repeated_test());
    while (stop.keep_going()) {
      system.matrix.apply(this->work(), rows_->product);
      next_left_vector(rows_->product, rows_->u, s);
      finish(p, w, false, stop.next_test());
    }
  }

  bool solves_least_squares() const override { return true; }
  int vectors() const override { return 5; }

 private:
  struct OnRows {
    explicit OnRows(const RowLayout& rows)
        : u(work_vector<T>(rows)), product(work_vector<T>(rows)) {}

    Vector<T> u;
    Vector<T> product;
  };

  std::unique_ptr<OnRows> rows_;
};

}  // namespace

KRAIT_DEFINE_METHOD(lsqr, std::make_unique<Lsqr<T>>())

}  // namespace krait::detail
