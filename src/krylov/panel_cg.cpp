// The kernels of conjugate gradients for a panel. With a diagonal B, z = B r is never stored.

#include <cmath>

#include "backend/panel_loops.hpp"
#include "krylov/cg.hpp"

namespace krait::detail {
namespace {

/// The terms of (r, z), and of the square of the norm to test.
template <class T>
struct RhoTerms {
  const T* r;
  const T* stored_z;  // z, or r if B is a diagonal or the identity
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
struct UpdateXAndP {
  RhoTerms<T> terms;
  PerColumn<Real<T>> alpha;
  PerColumn<Real<T>> beta;
  T* x;
  T* p;

  KRAIT_HOST_DEVICE void operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    const T new_x = x[i] + (alpha[j] * p[i]);
    const T new_p = terms.z(row, j) + (beta[j] * p[i]);
    x[i] = new_x;
    p[i] = new_p;
  }
};

/// r -= alpha q. Returns the RhoTerms of the new r, which hold for a diagonal B.
template <class T>
struct UpdateResidual {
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

/// A column whose solve has ended has alpha = beta = 0.
template <class T>
class CgOnPanel {
 public:
  using Test = PanelTests::Test;

  explicit CgOnPanel(const PanelSystem<T>& system)
      : r(system.b.another()),
        system_(system),
        p_(r.another()),
        q_(r.another()),
        z_(system.panel_preconditioner == nullptr ? Panel<T>() : r.another()),
        sums_(r.device(), 1),
        curvatures_(r.device(), 1) {}

  Panel<T> r;

  bool fuses_preconditioner() const { return system_.panel_preconditioner == nullptr; }

  const Panel<T>& first_residual() {
    system_.first_true_residual(r);
    return r;
  }

  void test_residual(const Panel<T>& tested, const Test& test) const {
    test_squares(tested.dot(tested), test);
  }

  void precondition_and_test(const Panel<T>& of, const Test& test) {
    if (&of != &r) r.assign(of);
    precondition_and_sum();
    test_sums(test);
  }

  void precondition(const Test& test) {
    precondition_and_sum();
    find_betas(test, [](CgScalars<R>& scalars, R rho, R /*two_norm*/, const ConvergenceTest& own) {
      scalars.test_rho(rho, own);
    });
  }

  void update_direction(const Test& test) {
    test.iteration == 1 ? p_.assign(stored_z(), terms().diagonal) : update_x_and_p();
  }

  /// x takes each step one pass late, together with p. So a solve must end with this call too.
  void update_x_and_p() {
    const Event event = p_.event("VecAYPX", 4, 5);
    for_each_in_panel(p_.device(), p_.rows(),
                      UpdateXAndP<T>{terms(), alpha_, beta_, system_.x.data(), p_.data()});
  }

  void find_step_length(const Test& test) {
    system_.matrix.fusable()->apply_to_panel(p_, q_, {}, reinterpret_cast<T*>(curvatures_.data()));
    const PerColumn<T> curvatures = fetch(p_.device(), curvatures_.data());
    alpha_ = {};
    test.each([&](int j, const ConvergenceTest& own) {
      scalars_[j].find_alpha(real_part(curvatures[j]), own.iteration == 1, own);
      alpha_[j] = scalars_[j].alpha;
    });
  }

  void step(const Test& /*test*/) {
    const Event event = r.event("VecAXPY", 2, 3);
    const UpdateResidual<T> update{alpha_, q_.data(), r.data(), terms()};
    const bool sums = fuses_preconditioner() || !system_.tests_preconditioned();
    sums ? sum(update) : for_each_in_panel(r.device(), r.rows(), update);
  }

  void step_and_test(const Test& test) {
    step(test);
    fuses_preconditioner() ? test_sums(test)
                           : test_squares(fetch(r.device(), sums_.data()).squares, test);
  }

 private:
  using R = Real<T>;

  struct ColumnSums {
    PerColumn<T> rho;
    PerColumn<T> squares;
  };

  const Panel<T>& stored_z() const { return fuses_preconditioner() ? r : z_; }

  RhoTerms<T> terms() const {
    const Vector<T>* diagonal = system_.diagonal();
    return {r.data(), stored_z().data(), diagonal != nullptr ? reading(*diagonal) : nullptr,
            system_.norm == Norm::preconditioned};
  }

  template <class Body>
  void sum(const Body& body) {
    sum_columns(r.device(), r.rows(), body, reinterpret_cast<T*>(sums_.data()));
  }

  void precondition_and_sum() {
    if (!fuses_preconditioner()) system_.precondition(r, z_);
    const Event event = r.event("VecDot", 4, 2);
    sum(terms());
  }

  /// Hands the sums of each column that goes on to `find`, which sets the column's beta.
  template <class Find>
  void find_betas(const Test& test, const Find& find) {
    const ColumnSums sums = fetch(r.device(), sums_.data());
    beta_ = {};
    test.each([&](int j, const ConvergenceTest& own) {
      find(scalars_[j], real_part(sums.rho[j]), std::sqrt(real_part(sums.squares[j])), own);
      beta_[j] = scalars_[j].beta;
    });
  }

  void test_sums(const Test& test) {
    find_betas(test, [&](CgScalars<R>& scalars, R rho, R two_norm, const ConvergenceTest& own) {
      scalars.test_residual(rho, system_.norm, two_norm, own);
    });
  }

  static void test_squares(const PerColumn<T>& squares, const Test& test) {
    test.each(
        [&](int j, const ConvergenceTest& own) { own.check(std::sqrt(real_part(squares[j]))); });
  }

  const PanelSystem<T>& system_;
  Panel<T> p_;
  Panel<T> q_;
  Panel<T> z_;
  Buffer<ColumnSums> sums_;
  Buffer<PerColumn<T>> curvatures_;
  PerColumn<CgScalars<R>> scalars_{};
  PerColumn<R> alpha_{};
  PerColumn<R> beta_{};
};

}  // namespace

template <class T>
void cg_on_panel(const PanelSystem<T>& system, PanelTests& tests) {
  CgOnPanel<T> kernels(system);
  conjugate_gradients(kernels, system, tests);
  if (tests.iteration() > 0) kernels.update_x_and_p();
}

KRAIT_INSTANTIATE_FUNCTION(cg_on_panel)

}  // namespace krait::detail
