// A V- or W-cycle for a panel.

#include <memory>
#include <vector>

#include "precond/multigrid/cycle.hpp"
#include "vector/basis.hpp"

namespace krait::detail {
namespace {

template <class T>
class PanelCycle {
 public:
  PanelCycle(const CycleSettings& settings, std::span<Level<T>> levels,
             std::vector<PanelSmoother<T>> smoothers)
      : settings_(settings),
        levels_(levels),
        smoothers_(std::move(smoothers)),
        columns_(levels.back().b.layout(), 2 * panel_width) {
    for (const Level<T>& level : levels) {
      Panel<T> work(device_of(level.b.layout()), level.b.layout().local_size());
      const auto own = [&] { return panels_.empty() ? Panel<T>() : work.another(); };
      panels_.push_back({own(), own(), std::move(work)});
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as there are levels
  void run(std::size_t l, const Panel<T>& b, Panel<T>& x, bool from_zero) {
    const Level<T>& level = levels_[l];
    if (!level.below) {
      solve_each_column(*level.solver, b, x);
      return;
    }
    Panel<T>& work = panels_[l].work;
    Panels& coarse = panels_[l + 1];
    smoothers_[l](b, x, from_zero, work);
    level.matrix->apply_to_panel(x, work, {.scale = -1, .b = b.data()});
    level.below->restriction().apply_to_panel(work, coarse.b);
    run(l + 1, coarse.b, coarse.x, true);
    if (levels_[l + 1].below && settings_.shape == 'w') run(l + 1, coarse.b, coarse.x, false);
    level.below->interpolation().apply_to_panel(coarse.x, x, {.y_weight = 1});
    smoothers_[l](b, x, false, work);
  }

 private:
  struct Panels {
    Panel<T> b;
    Panel<T> x;
    Panel<T> work;
  };

  void solve_each_column(InnerSolver<T>& solver, const Panel<T>& b, Panel<T>& x) {
    PerColumn<T*> to{};
    for (int j = 0; j < panel_width; ++j) to[j] = writing(columns_[j]);
    b.scatter(to);
    PerColumn<const T*> from{};
    for (int j = 0; j < panel_width; ++j) {
      solver.solve(columns_[j], columns_[panel_width + j], true);
      from[j] = reading(columns_[panel_width + j]);
    }
    x.gather(from);
  }

  CycleSettings settings_;
  std::span<Level<T>> levels_;
  std::vector<PanelSmoother<T>> smoothers_;
  std::vector<Panels> panels_;
  Basis<T> columns_;  // of the coarsest b, and then of its x
};

}  // namespace

template <class T>
PanelMap<T> cycle_on_panels(const CycleSettings& settings, std::span<Level<T>> levels) {
  if (settings.type != CycleSettings::Type::multiplicative || settings.shape == 'k' ||
      !settings.smooths_before || settings.logs_levels || levels.size() < 2)
    return {};
  std::vector<PanelSmoother<T>> smoothers;
  for (const Level<T>& level : levels.first(levels.size() - 1)) {
    smoothers.push_back(level.solver->on_panels());
    if (!smoothers.back()) return {};
  }
  const auto cycle = std::make_shared<PanelCycle<T>>(settings, levels, std::move(smoothers));
  return [cycle, repeats = settings.repeats](const Panel<T>& b, Panel<T>& x) {
    for (int done = 0; done < repeats; ++done) cycle->run(0, b, x, done == 0);
  };
}

#define KRAIT_INSTANTIATE(T) \
  template PanelMap<T> cycle_on_panels(const CycleSettings&, std::span<Level<T>>);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
