// The kernels of GMRES for a panel, with classical Gram-Schmidt. The columns restart together.

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>
#include <vector>

#include "backend/panel_loops.hpp"
#include "backend/team.hpp"
#include "krylov/gmres.hpp"
#include "krylov/least_squares.hpp"

namespace krait::detail {
namespace {

/// The panels of a basis that one pass takes.
template <class T>
struct BasisBlock {
  static constexpr int most = 8;

  std::array<const T*, most> v;
  int count;

  KRAIT_HOST_DEVICE T at(int k, std::size_t i) const { return k < count ? v[k][i] : T{}; }
};

template <class T>
struct BlockDots {
  BasisBlock<T> basis;
  const T* w;

  KRAIT_HOST_DEVICE std::array<T, BasisBlock<T>::most> operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    std::array<T, BasisBlock<T>::most> terms{};
    for (int k = 0; k < BasisBlock<T>::most; ++k) terms[k] = conjugate(basis.at(k, i)) * w[i];
    return terms;
  }
};

/// w -= V h. Returns the square of the new entry.
template <class T>
struct SubtractBlock {
  BasisBlock<T> basis;
  const T* h;
  T* w;

  KRAIT_HOST_DEVICE std::array<T, 1> operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    T rest = w[i];
    for (int k = 0; k < BasisBlock<T>::most; ++k) {
      if (k < basis.count) rest -= h[panel_entry(k, j)] * basis.v[k][i];
    }
    w[i] = rest;
    return {squared_magnitude(rest)};
  }
};

template <class T>
class GmresOnPanel {
 public:
  using Test = PanelTests::Test;

  GmresOnPanel(const Panel<T>& b, int cycle)
      : cycle_(cycle),
        work_(b.another()),
        coefficients_(b.device(), cycle + BasisBlock<T>::most + 1),
        least_squares_(cycle, panel_width) {}

  int cycle() const { return cycle_; }
  int columns() const { return columns_; }  // of the largest H in this cycle
  bool is_flexible() const { return false; }
  Panel<T>& work() { return work_; }
  Panel<T>& correction() { return v(0); }
  void before_cycle(int /*finished*/) { columns_ = 0; }

  void start_cycle(const PanelSystem<T>& system, bool x_is_zero, const Test& test) {
    Panel<T>& r = system.has(Side::left) ? work_ : v(0);
    x_is_zero ? r.assign(system.b) : system.true_residual(system.x, r);
    if (system.has(Side::left)) system.precondition(r, v(0));
    in_cycle_ = {};
    normalize_and_test(0, v(0).dot(v(0)).data(), test);
  }

  void run_cycle(const PanelSystem<T>& system, PanelTests& tests) {
    arnoldi_cycle(*this, system, tests);
  }

  void extend(const PanelSystem<T>& system, int j) {
    columns_ = j;
    system.apply(v(j - 1), v(j), work_);
  }

  void orthogonalize(int j) {
    project(v(j), j);
    subtract_basis(v(j), j, coefficients(0));
  }

  void normalize_and_rotate(int j, const Test& test) {
    std::vector<T> sums(panel_entry(j + 1, 0));
    work_.device().copy(Memory::host, sums.data(), coefficients(0), sums.size() * sizeof(T));
    normalize_and_test(j, sums.data(), test);
  }

  /// Returns -y, on the device, so that Gram-Schmidt's kernel can add V y.
  T* solve_least_squares(int count) {
    std::vector<T> minus_y(panel_entry(count, 0));
    for (int column = 0; column < panel_width; ++column) {
      if (!in_cycle_[column]) continue;
      const LeastSquares<T> problem = least_squares(column);
      problem.solve(problem.cycle->columns, Team{});
      for (int k = 0; k < problem.cycle->columns; ++k)
        minus_y[panel_entry(k, column)] = -problem.y[k];
    }
    work_.device().copy(Memory::device, coefficients(0), minus_y.data(),
                        minus_y.size() * sizeof(T));
    return coefficients(0);
  }

  void add_directions(const PanelSystem<T>& /*system*/, Panel<T>& x, int count, const T* minus_y) {
    subtract_basis(x, count, minus_y);
  }

 private:
  using R = Real<T>;

  LeastSquares<T> least_squares(int column) {
    return least_squares_.first().neighbour(column, cycle_);
  }

  /// A basis panel is allocated only once an iteration needs it.
  Panel<T>& v(int j) {
    if (std::cmp_equal(j, basis_.size())) basis_.push_back(work_.another());
    return basis_[j];
  }

  /// As Restarted::normalize_and_test(). `sums` has j rows of h, and then |v_j| squared. A column
  /// whose solve has ended is set to 0.
  void normalize_and_test(int j, const T* sums, const Test& test) {
    PerColumn<R> factors{};
    std::vector<T> h(j);
    test.each([&](int column, const ConvergenceTest& own) {
      for (int k = 0; k < j; ++k) h[k] = sums[panel_entry(k, column)];
      const R length = std::sqrt(real_part(sums[panel_entry(j, column)]));
      const LeastSquares<T> problem = least_squares(column);
      j == 0 ? problem.start(length, own) : problem.add_column(j - 1, h.data(), length, own);
      in_cycle_[column] = true;
      if (!own.ended() && length > 0) factors[column] = 1 / length;
    });
    v(j).scale(factors);
  }

  BasisBlock<T> block(int first, int count) const {
    BasisBlock<T> panels{{}, std::min(BasisBlock<T>::most, count - first)};
    for (int k = 0; k < panels.count; ++k) panels.v[k] = basis_[first + k].data();
    return panels;
  }

  T* coefficients(int row) { return coefficients_.data() + panel_entry(row, 0); }

  /// h = V' w, in the first `count` rows of the coefficients.
  void project(const Panel<T>& w, int count) {
    const Event event = w.event("VecMDot", 2.0 * count, count + 1);
    for (int first = 0; first < count; first += BasisBlock<T>::most) {
      sum_columns(w.device(), w.rows(), BlockDots<T>{block(first, count), w.data()},
                  coefficients(first));
    }
  }

  /// w -= V h, with |w| squared in row `count` of the coefficients.
  void subtract_basis(Panel<T>& w, int count, const T* h) {
    const Event event = w.event("VecMAXPY", 2.0 * count, count + 2);
    for (int first = 0; first < count; first += BasisBlock<T>::most) {
      sum_columns(w.device(), w.rows(),
                  SubtractBlock<T>{block(first, count), h + panel_entry(first, 0), w.data()},
                  coefficients(count));
    }
  }

  int cycle_;
  int columns_ = 0;
  std::deque<Panel<T>> basis_;
  Panel<T> work_;
  Panel<T> coefficients_;
  LeastSquaresStore<T, std::vector> least_squares_;
  PerColumn<bool> in_cycle_{};
};

}  // namespace

template <class T>
void gmres_on_panel(const PanelSystem<T>& system, PanelTests& tests, int cycle) {
  GmresOnPanel<T> kernels(system.b, cycle);
  restarted_gmres(kernels, system, tests);
  if (kernels.columns() > 0) add_correction(kernels, system, kernels.columns(), system.x);
}

KRAIT_INSTANTIATE_FUNCTION(gmres_on_panel)

}  // namespace krait::detail
