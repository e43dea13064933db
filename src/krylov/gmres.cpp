// Restarted GMRES (Saad and Schultz, 1986).

#include "krylov/gmres.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "backend/for_each.hpp"
#include "krylov/gram_schmidt.hpp"
#include "krylov/least_squares.hpp"
#include "vector/reductions.hpp"

namespace krait::detail {
namespace {

/// Scales basis vector j to length 1. In the same kernel, one thread takes its column of H into
/// the small problem, or starts that afresh if j is 0, and tests the residual.
template <class T>
void normalize_and_test(Basis<T>& basis, int j, const GramSchmidt<T>& gram_schmidt,
                        const LeastSquares<T>& problem, const Judge& judge) {
  const auto* remainder = gram_schmidt.remainder();
  const T* h = gram_schmidt.parts();
  T* v = updating(basis[j]);
  Device& device = device_of(basis[j].layout());
  const Index n = basis[j].layout().local_size();
  const Event event(device, "VecScale", n, bytes_of<T>(2.0 * n));
  for_each(
      device, n, KRAIT_LAMBDA(IndexRange rows) {
        const Real<T> norm = remainder->root();
        const Real<T> scale = norm > 0 ? 1 / norm : 0;
        for (const Index i : rows) v[i] *= scale;
        if (rows.leads() && j == 0) problem.start(norm, judge);
        if (rows.leads() && j > 0) problem.add_column(j - 1, h, norm, judge);
      });
}

template <class T>
void solve_small_problem(Device& device, const LeastSquares<T>& problem, int columns) {
  once(device, KRAIT_LAMBDA() { problem.solve(columns); });
}

template <class T>
class Gmres final : public Method<T> {
 public:
  Gmres(const Options& options, const Tolerances& tolerances)
      : restart_(options.integer("-ksp_gmres_restart", 30, "Iterations between GMRES's restarts",
                                 {.least = 1, .most = 1'000'000})),
        cycle_(std::clamp(tolerances.max_iterations, 1, restart_)),
        kind_(read_gram_schmidt_kind(options)) {}

  void set_up(const RowLayout& layout) override {
    Device& device = device_of(layout);
    space_ = std::make_unique<Workspace>(Workspace{.basis = {layout, cycle_ + 1},
                                                   .gram_schmidt = {device, kind_, cycle_},
                                                   .small = {device, cycle_},
                                                   .work = work_vector<T>(layout),
                                                   .step = work_vector<T>(layout)});
  }

  // Iteration j moves the matrix and 2 j + 9 vectors, with no preconditioner.
  void iterate(const System<T>& system, StopTest& stop) override {
    auto& [v, gram_schmidt, small, work, step] = *space_;
    if (!system.starts_at_zero) {
      system.residual_at_zero(v[0]);
      norm_on_device(v[0], gram_schmidt.remainder());
      stop.set_reference(gram_schmidt.remainder());
    }
    for (bool at_zero = system.starts_at_zero;; at_zero = false) {
      // v_0 = r / |r|
      at_zero ? system.residual_at_zero(v[0]) : system.residual(v[0], work);
      norm_on_device(v[0], gram_schmidt.remainder());
      normalize_and_test(v, 0, gram_schmidt, small.on_device(), stop.judge_again());

      // v_j = B A v_(j-1), less its parts along the others, over its length
      for (int j = 1; j <= cycle_ && stop.keep_going(); ++j) {
        system.apply(v[j - 1], v[j], work);
        gram_schmidt.orthogonalize(v, j);
        const auto shown = j < cycle_ ? StopTest::Shown::always : StopTest::Shown::if_last;
        normalize_and_test(v, j, gram_schmidt, small.on_device(), stop.judge_iteration(shown));
      }
      if (!stop.keep_going()) return;
      add_correction(system, cycle_, system.x);
    }
  }

  void add_pending(const System<T>& system, Vector<T>& x) override {
    const int columns = fetch(device_of(x.layout()), &space_->small.on_device().cycle->columns);
    if (columns > 0) add_correction(system, columns, x);
  }

  int vectors() const override { return cycle_ + 3; }

  std::string view() const override {
    return fmt::format("type: gmres\n  restart={}, using {}\n", restart_, describe(kind_));
  }

 private:
  struct Workspace {
    Basis<T> basis;
    GramSchmidt<T> gram_schmidt;
    LeastSquaresStore<T> small;
    Vector<T> work;
    Vector<T> step;
  };

  /// x += V y, or B V y on the right side
  void add_correction(const System<T>& system, int columns, Vector<T>& x) {
    auto& [v, gram_schmidt, small, work, step] = *space_;
    const LeastSquares<T> problem = small.on_device();
    solve_small_problem(device_of(x.layout()), problem, columns);
    if (!system.has(Side::right)) {
      v.add_to(x, {0, columns}, problem.y);
      return;
    }
    work.fill(T{});
    v.add_to(work, {0, columns}, problem.y);
    system.precondition(work, step);
    x.axpy(T{1}, step);
  }

  int restart_;
  int cycle_;  // the restart, unless the solve must end sooner
  GramSchmidtKind kind_;
  std::unique_ptr<Workspace> space_;
};

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_gmres(const Options& options, const Tolerances& tolerances) {
  return std::make_unique<Gmres<T>>(options, tolerances);
}

#define KRAIT_INSTANTIATE(T) \
  template std::unique_ptr<Method<T>> make_gmres(const Options&, const Tolerances&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
