// Restarted GMRES for a panel, with classical Gram-Schmidt. The columns restart together.

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "backend/panel_loops.hpp"
#include "krylov/least_squares.hpp"
#include "krylov/panel_methods.hpp"

namespace krait::detail {
namespace {

/// The panels of a basis that one pass takes.
template <class T>
struct SomePanels {
  static constexpr int most = 8;

  std::array<const T*, most> v;
  int count;

  KRAIT_HOST_DEVICE T at(int k, std::size_t i) const { return k < count ? v[k][i] : T{}; }
};

template <class T>
struct PartsAlong {
  SomePanels<T> basis;
  const T* w;

  KRAIT_HOST_DEVICE std::array<T, SomePanels<T>::most> operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    std::array<T, SomePanels<T>::most> terms{};
    for (int k = 0; k < SomePanels<T>::most; ++k) terms[k] = conjugate(basis.at(k, i)) * w[i];
    return terms;
  }
};

/// w -= V h. It returns the square of the new entry.
template <class T>
struct TakeAwayParts {
  SomePanels<T> basis;
  const T* h;
  T* w;

  KRAIT_HOST_DEVICE std::array<T, 1> operator()(Index row, int j) const {
    const std::size_t i = panel_entry(row, j);
    T rest = w[i];
    for (int k = 0; k < SomePanels<T>::most; ++k) {
      if (k < basis.count) rest -= h[panel_entry(k, j)] * basis.v[k][i];
    }
    w[i] = rest;
    return {squared_magnitude(rest)};
  }
};

template <class T>
class PanelGmres {
 public:
  PanelGmres(const PanelSystem<T>& system, PanelTests& tests, int restart)
      : system_(system),
        tests_(tests),
        restart_(restart),
        work_(system.b.another()),
        weights_(work_.device(), restart + SomePanels<T>::most + 1),
        small_(restart, panel_width) {}

  void solve() {
    if (!system_.starts_at_zero) start_cycle(ConvergenceTest::of_reference, true);
    for (int iteration = 0; tests_.keep_going();) {
      start_cycle(iteration, iteration == 0 && system_.starts_at_zero);
      int j = 0;
      while (j < restart_ && tests_.keep_going()) extend(++j, ++iteration);
      if (j > 0) add_correction(j);
    }
  }

 private:
  using R = Real<T>;

  LeastSquares<T> small(int column) { return small_.first().neighbour(column, restart_); }

  /// It takes memory only once an iteration gets that far.
  Panel<T>& v(int j) {
    if (std::cmp_equal(j, basis_.size())) basis_.push_back(work_.another());
    return basis_[j];
  }

  void start_cycle(int iteration, bool is_at_zero) {
    system_.true_residual(system_.has(Side::left) ? work_ : v(0), is_at_zero);
    if (system_.has(Side::left)) system_.precondition(work_, v(0));
    const PerColumn<T> squares = v(0).dot(v(0));
    PerColumn<R> factors{};
    in_cycle_ = {};
    tests_.each(iteration, [&](int column, const ConvergenceTest& test) {
      const R length = std::sqrt(real_part(squares[column]));
      small(column).start(length, test);
      in_cycle_[column] = !test.ended();
      if (!test.ended()) factors[column] = 1 / length;
    });
    v(0).scale(factors);
  }

  void extend(int j, int iteration) {
    if (system_.has(Side::left)) {
      system_.matrix.apply_to_panel(v(j - 1), work_);
      system_.precondition(work_, v(j));
    } else {
      if (system_.has(Side::right)) system_.precondition(v(j - 1), work_);
      system_.matrix.apply_to_panel(system_.has(Side::right) ? work_ : v(j - 1), v(j));
    }
    find_parts(v(j), j);
    take_away(v(j), j);

    std::vector<T> sums(panel_entry(j + 1, 0));
    work_.device().copy(Memory::host, sums.data(), weights_.data(), sums.size() * sizeof(T));
    PerColumn<R> factors{};
    std::vector<T> h(j);
    tests_.each(iteration, [&](int column, const ConvergenceTest& test) {
      for (int k = 0; k < j; ++k) h[k] = sums[panel_entry(k, column)];
      const R length = std::sqrt(real_part(sums[panel_entry(j, column)]));
      small(column).add_column(j - 1, h.data(), length, test);
      if (!test.ended() && length > 0) factors[column] = 1 / length;
    });
    v(j).scale(factors);
  }

  SomePanels<T> some(int first, int count) const {
    SomePanels<T> panels{{}, std::min(SomePanels<T>::most, count - first)};
    for (int k = 0; k < panels.count; ++k) panels.v[k] = basis_[first + k].data();
    return panels;
  }

  T* weights(int row) { return weights_.data() + panel_entry(row, 0); }

  /// Sets the first `count` rows of the weights.
  void find_parts(const Panel<T>& w, int count) {
    const Event event = w.event("VecMDot", 2.0 * count, count + 1);
    for (int first = 0; first < count; first += SomePanels<T>::most) {
      sum_columns(w.device(), w.rows(), PartsAlong<T>{some(first, count), w.data()},
                  weights(first));
    }
  }

  /// Leaves the squares of what remains in the next row of the weights.
  void take_away(Panel<T>& w, int count) {
    const Event event = w.event("VecMAXPY", 2.0 * count, count + 2);
    for (int first = 0; first < count; first += SomePanels<T>::most) {
      sum_columns(w.device(), w.rows(),
                  TakeAwayParts<T>{some(first, count), weights(first), w.data()}, weights(count));
    }
  }

  /// x += V y, or on the right side B V y
  void add_correction(int count) {
    std::vector<T> minus_y(panel_entry(count, 0));
    for (int column = 0; column < panel_width; ++column) {
      if (!in_cycle_[column]) continue;
      const LeastSquares<T> problem = small(column);
      problem.solve(problem.cycle->columns);
      for (int k = 0; k < problem.cycle->columns; ++k)
        minus_y[panel_entry(k, column)] = -problem.y[k];
    }
    work_.device().copy(Memory::device, weights(0), minus_y.data(), minus_y.size() * sizeof(T));
    if (!system_.has(Side::right)) {
      take_away(system_.x, count);
      return;
    }
    work_.gather({});
    take_away(work_, count);
    system_.precondition(work_, v(0));
    system_.x.add(v(0));
  }

  const PanelSystem<T>& system_;
  PanelTests& tests_;
  int restart_;
  std::deque<Panel<T>> basis_;
  Panel<T> work_;
  Panel<T> weights_;
  LeastSquaresStore<T, std::vector> small_;
  PerColumn<bool> in_cycle_{};
};

}  // namespace

template <class T>
void gmres_on_panel(const PanelSystem<T>& system, PanelTests& tests, int restart) {
  PanelGmres<T>(system, tests, restart).solve();
}

#define KRAIT_INSTANTIATE(T) template void gmres_on_panel(const PanelSystem<T>&, PanelTests&, int);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
