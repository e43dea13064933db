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

/// p = z + beta p
template <class T>
struct NewDirections {
  RhoTerms<T> from;
  PerColumn<Real<T>> beta;
  bool is_first;
  T* p;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    T& entry = p[panel_entry(row, j)];
    entry = is_first ? from.z(row, j) : from.z(row, j) + (beta[j] * entry);
  }
};

/// x += alpha p, r -= alpha q. It returns the new RhoTerms, which hold for a diagonal B.
template <class T>
struct TakeSteps {
  PerColumn<Real<T>> alpha;
  const T* p;
  const T* q;
  T* x;
  T* r;
  RhoTerms<T> terms;

  KRAIT_HOST_DEVICE std::array<T, 2> operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    const T new_x = x[i] + (alpha[j] * p[i]);
    const T new_r = r[i] - (alpha[j] * q[i]);
    const T new_z = terms.diagonal != nullptr ? terms.diagonal[row] * new_r : new_r;
    x[i] = new_x;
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
        sums_(r_.device(), 1) {}

  void solve() {
    if (!system_.starts_at_zero) {
      system_.true_residual(r_, true);
      precondition_and_test(ConvergenceTest::of_reference);
    }
    system_.true_residual(r_, system_.starts_at_zero);
    precondition_and_test(0);
    for (int iteration = 1; tests_.keep_going(); ++iteration) {
      update_directions(iteration);              // p = z + beta p
      system_.matrix.apply_to_panel(p_, q_);     // q = A p
      step(step_lengths(iteration), iteration);  // x += alpha p, r -= alpha q, z = B r
    }
  }

 private:
  using R = Real<T>;

  RhoTerms<T> terms() const {
    return {r_.data(), (system_.map ? z_ : r_).data(), system_.diagonal,
            system_.norm == Norm::preconditioned};
  }

  void update_directions(int iteration) {
    const Event event = p_.event("VecAYPX", 2, 3);
    for_each_in_panel(p_.device(), p_.rows(),
                      NewDirections<T>{terms(), beta_, iteration == 1, p_.data()});
  }

  /// 0 for a column that has ended.
  PerColumn<R> step_lengths(int iteration) {
    const PerColumn<T> dots = q_.dot(p_);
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

  void step(const PerColumn<R>& alpha, int iteration) {
    const TakeSteps<T> steps{alpha, p_.data(), q_.data(), system_.x.data(), r_.data(), terms()};
    {
      const Event event = r_.event("VecAXPY", 4, 6);
      system_.map ? for_each_in_panel(r_.device(), r_.rows(), steps) : sum(steps);
    }
    system_.map ? precondition_and_test(iteration) : test_sums(iteration);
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
      test.check(std::sqrt(natural ? std::abs(rho) : real_part(sums.squares[j])),
                 rho == 0 || beta_[j] < 0);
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
