// Flexible conjugate gradients (Notay, 2000). Each direction is made conjugate to several earlier
// ones, so B may change from one iteration to the next.

#include <algorithm>

#include "krylov/short_recurrence.hpp"
#include "krylov/steps.hpp"
#include "krylov/types.hpp"
#include "vector/basis.hpp"

namespace krait::detail {
namespace {

template <class T>
struct FcgScalars {
  Real<T> curvature;  // (p, A p)
  T alpha;
};

/// alpha = (r, p) / (q, p). The curvature may be negative as long as its sign never changes.
template <class T>
void find_fcg_alpha(const Vector<T>& direction, const Vector<T>& product, const Vector<T>& residual,
                    FcgScalars<T>* s, const ConvergenceTest& test) {
  const T* p = reading(direction);
  const T* q = reading(product);
  const T* r = reading(residual);
  summing_pass(
      residual, {"VecDot", 2, 3, {"VecDot"}},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        for (const Index i : rows) {
          sums.dot += r[i] * conjugate(p[i]);
          sums.other_dot += q[i] * conjugate(p[i]);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
        const Real<T> curvature = real_part(total.other_dot);
        if (test.iteration > 1 && curvature / s->curvature < 0)
          test.end(LinearReason::diverged_indefinite_mat);
        s->curvature = curvature;
        s->alpha = test.quotient(total.dot, T{curvature});
      });
}

/// x += alpha p, r -= alpha q. Keeps p, and q / (p, q), whose dot product with a later z is the
/// multiple of p to subtract from z.
template <class T>
void step_and_keep(const Vector<T>& direction, const Vector<T>& product, Vector<T>& solution,
                   Vector<T>& residual, Vector<T>& kept_direction, Vector<T>& kept_product,
                   const FcgScalars<T>* s, const ConvergenceTest& test) {
  const T* p = reading(direction);
  const T* q = reading(product);
  T* x = updating(solution);
  T* r = updating(residual);
  T* kept_p = writing(kept_direction);
  T* kept_q = writing(kept_product);
  pass(residual, {"VecAXPY", 3, 8, {"VecAXPY"}}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    if (test.ended()) return;
    const T alpha = s->alpha;
    const Real<T> scale = 1 / s->curvature;
    for (const Index i : rows) {
      add_if_finite(x[i], alpha * p[i]);
      add_if_finite(r[i], -alpha * q[i]);
      kept_p[i] = p[i];
      kept_q[i] = scale * q[i];
    }
  });
}

template <class T>
class Fcg final : public ShortRecurrence<T, FcgScalars<T>, 2> {
 public:
  Fcg(const Options& options, const MethodDefaults& defaults)
      : most_(options.integer("-ksp_fcg_mmax", 30, "The most directions that are kept",
                              {.least = 1, .most = 1'000'000})),
        kept_(std::clamp(defaults.tolerances.max_iterations, 1, most_)),
        truncation_(
            options.choice("-ksp_fcg_truncation_type", "notay",
                           "standard keeps the latest; notay drops all but one when it is full",
                           {"notay", "standard"})) {}

  void set_up(const RowLayout& layout) override {
    ShortRecurrence<T, FcgScalars<T>, 2>::set_up(layout);
    directions_ = std::make_unique<Basis<T>>(layout, kept_);
    products_ = std::make_unique<Basis<T>>(layout, kept_);
    coefficients_ = Buffer<T>(device_of(layout), kept_);
  }

  void iterate(const System<T>& system, ConvergenceControl& stop) override {
    auto& [r, p] = this->workspace();
    Vector<T>& q = this->work();
    FcgScalars<T>* s = this->scalars();
    if (!system.starts_at_zero && stop.needs_reference())
      test_in_norm(system, system.b, p, stop.reference_test());
    system.first_true_residual(r);
    test_in_norm(system, r, p, stop.repeated_test());

    for (int i = 0; stop.keep_going(); ++i) {
      const ConvergenceTest test = stop.next_test();
      if (!system.tests_preconditioned()) system.precondition(r, p);
      if (i > 0) {
        const int count = truncation_ == "notay" ? ((i - 1) % kept_) + 1 : std::min(i, kept_);
        products_->dot({0, count}, p, coefficients_.data());
        directions_->subtract_from(p, {0, count}, coefficients_.data(), nullptr);
      }
      system.matrix.apply(p, q);
      find_fcg_alpha(p, q, r, s, test);
      step_and_keep(p, q, system.x, r, (*directions_)[i % kept_], (*products_)[i % kept_], s, test);
      test_in_norm(system, r, p, test);
    }
  }

  int vectors() const override { return (2 * kept_) + 3; }

  bool needs_definiteness() const override { return true; }
  void describe(Section& section) const override {
    section.say("m_max={m_max}, {truncation} truncation\n", most_, truncation_);
  }

 private:
  int most_;
  int kept_;  // most_, or the limit of iterations if that is less
  std::string truncation_;
  std::unique_ptr<Basis<T>> directions_;
  std::unique_ptr<Basis<T>> products_;
  Buffer<T> coefficients_;
};

}  // namespace

KRAIT_DEFINE_METHOD(fcg, std::make_unique<Fcg<T>>(options, defaults))

}  // namespace krait::detail
