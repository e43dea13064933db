// Conjugate gradients for a panel. With a diagonal B, z = B r is never stored.

#include <cmath>

#include "backend/panel_loops.hpp"
#include "krylov/panel_methods.hpp"

namespace krait::detail {
namespace {

/// The terms of (r, z), and of the square of the norm to test.
template <class T>
struct RhoTerms {
  const T* r;
  const T* stored_z;  // r, if it has yet to be multiplied by the diagonal
  const T* diagonal;
  bool measures_z;

  KRAIT_HOST_DEVICE T z(Index row, int j) const {
    const T stored = stored_z[panel_entry(row, j)];
    return diagonal != nullptr ? diagonal[row] * stored : stored;
  }

  KRAIT_HOST_DEVICE std::array<T, 2> of(T r_entry, T z_entry) const {
    return {z_entry * conjugate(r_entry), squared_magnitude(measures_z ? z_entry : r_entry)};
  }

  KRAIT_HOST_DEVICE std::array<T, 2> operator()(Index row, int j) const {
    return of(r[panel_entry(row, j)], z(row, j));
  }
};

/// x += alpha p, p = z + beta p. One pass over p serves both.
template <class T>
struct NewDirections {
  RhoTerms<T> from;
  PerColumn<Real<T>> alpha;
  PerColumn<Real<T>> beta;
  T* x;
  T* p;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    const T new_x = x[i] + (alpha[j] * p[i]);
    const T new_p = from.z(row, j) + (beta[j] * p[i]);
    x[i] = new_x;
    p[i] = new_p;
  }
};

/// r -= alpha q. It returns the new RhoTerms, which hold for a diagonal B.
template <class T>
struct NewResiduals {
  PerColumn<Real<T>> alpha;
  const T* q;
  T* r;
  RhoTerms<T> terms;

  KRAIT_HOST_DEVICE std::array<T, 2> operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    const T new_r = r[i] - (alpha[j] * q[i]);
    const T new_z = terms.diagonal != nullptr ? terms.diagonal[row] * new_r : new_r;
    r[i] = new_r;
    return terms.of(new_r, new_z);
  }
};

template <class T>
class PanelCg {
 public:
  PanelCg(const PanelSystem<T>& system, PanelTests& tests)
      : system_(system),
        tests_(tests),
        r_(system.b.another()),
        p_(r_.another()),
        q_(r_.another()),
        z_(system.map ? r_.another() : Panel<T>()),
        sums_(r_.device(), 1),
        curvatures_(r_.device(), 1) {}

  void solve() {
    if (!system_.starts_at_zero) {
      system_.true_residual(r_, true);
      precondition_and_test(ConvergenceTest::of_reference);
    }
    system_.true_residual(r_, system_.starts_at_zero);
    precondition_and_test(0);
    p_.assign(system_.map ? z_ : r_, system_.diagonal);
    for (int iteration = 1; tests_.keep_going(); ++iteration) {
      const PerColumn<R> alpha = step_lengths(iteration);  // q = A p, alpha = (r, z) / (p, q)
      update_residuals(alpha, iteration);                  // r -= alpha q, z = B r
      update_directions(alpha);                            // x += alpha p, p = z + beta p
    }
  }

 private:
  using R = Real<T>;

  RhoTerms<T> terms() const {
    return {r_.data(), (system_.map ? z_ : r_).data(), system_.diagonal,
            system_.norm == Norm::preconditioned};
  }

  void update_directions(const PerColumn<R>& alpha) {
    const Event event = p_.event("VecAYPX", 4, 5);
    for_each_in_panel(p_.device(), p_.rows(),
                      NewDirections<T>{terms(), alpha, beta_, system_.x.data(), p_.data()});
  }

  /// 0 for a column that has ended.
  PerColumn<R> step_lengths(int iteration) {
    system_.matrix.apply_to_panel(p_, q_, {}, reinterpret_cast<T*>(curvatures_.data()));
    const PerColumn<T> dots = fetch(p_.device(), curvatures_.data());
    PerColumn<R> alpha{};
    tests_.each(iteration, [&](int j, const ConvergenceTest& test) {
      const R curvature = real_part(dots[j]);
      if (curvature == 0 || (iteration > 1 && curvature / curvature_[j] < 0))
        test.end(LinearReason::diverged_indefinite_mat);
      curvature_[j] = curvature;
      alpha[j] = test.quotient(rho_[j], curvature);
    });
    return alpha;
  }

  void update_residuals(const PerColumn<R>& alpha, int iteration) {
    const NewResiduals<T> steps{alpha, q_.data(), r_.data(), terms()};
    const bool sums_now = !system_.map || system_.norm == Norm::unpreconditioned;
    {
      const Event event = r_.event("VecAXPY", 2, 3);
      sums_now ? sum(steps) : for_each_in_panel(r_.device(), r_.rows(), steps);
    }
    if (!system_.map) {
      test_sums(iteration);
    } else if (!sums_now || !all_end_by_r(iteration)) {
      precondition_and_test(iteration);
    }
  }

  /// Ends all columns or none. The last iteration then has no need of z, unless the limit ends it:
  /// only z shows an indefinite B.
  bool all_end_by_r(int iteration) {
    if (iteration >= tests_.max_iterations()) return false;
    const Sums sums = fetch(r_.device(), sums_.data());
    PanelTests trial = tests_;
    trial.each(iteration, [&](int j, const ConvergenceTest& test) {
      test.check(std::sqrt(real_part(sums.squares[j])));
    });
    if (trial.keep_going()) return false;
    tests_ = trial;
    return true;
  }

  void precondition_and_test(int iteration) {
    if (system_.map) system_.precondition(r_, z_);
    const Event event = r_.event("VecDot", 4, 2);
    sum(terms());
    test_sums(iteration);
  }

  template <class Body>
  void sum(const Body& body) {
    sum_columns(r_.device(), r_.rows(), body, reinterpret_cast<T*>(sums_.data()));
  }

  void test_sums(int iteration) {
    const Sums sums = fetch(r_.device(), sums_.data());
    beta_ = {};
    tests_.each(iteration, [&](int j, const ConvergenceTest& test) {
      const R rho = real_part(sums.rho[j]);
      beta_[j] = iteration > 0 ? rho / rho_[j] : 0;
      rho_[j] = rho;
      const bool natural = system_.norm == Norm::natural && rho != 0;
      test.check(
          std::sqrt(natural ? std::abs(rho) : real_part(sums.squares[j])), rho == 0 || beta_[j] < 0,
          rho == 0 ? LinearReason::diverged_breakdown : LinearReason::diverged_indefinite_pc);
    });
  }

  struct Sums {
    PerColumn<T> rho;
    PerColumn<T> squares;
  };

  const PanelSystem<T>& system_;
  PanelTests& tests_;
  Panel<T> r_;
  Panel<T> p_;
  Panel<T> q_;
  Panel<T> z_;
  Buffer<Sums> sums_;
  Buffer<PerColumn<T>> curvatures_;
  PerColumn<R> rho_{};
  PerColumn<R> curvature_{};
  PerColumn<R> beta_{};
};

}  // namespace

template <class T>
void cg_on_panel(const PanelSystem<T>& system, PanelTests& tests) {
  PanelCg<T>(system, tests).solve();
}

#define KRAIT_INSTANTIATE(T) template void cg_on_panel(const PanelSystem<T>&, PanelTests&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
