#include "precond/multigrid/cycle.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/core.h>

namespace krait::detail {
namespace {

constexpr std::array<std::string_view, 4> cycle_types{"multiplicative", "additive", "full",
                                                      "kaskade"};

// NOLINTBEGIN(misc-no-recursion): as deep as there are levels
template <class T>
class Cycle {
 public:
  Cycle(const CycleSettings& settings, std::span<Level<T>> levels)
      : settings_(settings), levels_(levels) {}

  void multiplicative(std::size_t l, const Vector<T>& b, Vector<T>& x, bool from_zero) const {
    const Level<T>& level = levels_[l];
    if (!level.below || settings_.smooths_before) {
      smooth(l, b, x, from_zero);
      from_zero = false;
    }
    if (!level.below) return;

    restrict_residual(l, b, from_zero ? nullptr : &x);
    Level<T>& coarse = levels_[l + 1];
    if (coarse.below && settings_.shape == 'k') {
      take_two_krylov_steps(l + 1);
    } else {
      multiplicative(l + 1, coarse.b, coarse.x, true);
      if (coarse.below && settings_.shape == 'w') multiplicative(l + 1, coarse.b, coarse.x, false);
    }
    interpolate(l, x, from_zero);
    smooth(l, b, x, false);
  }

  /// The other types, which all take b down to every level first.
  void from_the_coarsest(std::size_t l, const Vector<T>& b, Vector<T>& x) const {
    const bool adds = settings_.type == CycleSettings::Type::additive;
    if (adds || !levels_[l].below) smooth(l, b, x, true);
    if (!levels_[l].below) return;

    restrict_residual(l, b, nullptr);
    from_the_coarsest(l + 1, levels_[l + 1].b, levels_[l + 1].x);
    interpolate(l, x, !adds);
    if (settings_.type == CycleSettings::Type::full) multiplicative(l, b, x, false);
    if (settings_.type == CycleSettings::Type::kaskade) smooth(l, b, x, false);
  }

 private:
  LevelEvent logged(const char* what, std::size_t l) const {
    return {settings_.logs_levels, levels_[l].b.layout(), what, levels_.size() - 1 - l};
  }

  void smooth(std::size_t l, const Vector<T>& b, Vector<T>& x, bool from_zero) const {
    const LevelEvent event = logged("MGSmooth", l);
    levels_[l].solver->solve(b, x, from_zero);
  }

  /// A null x stands for zero.
  void restrict_residual(std::size_t l, const Vector<T>& b, const Vector<T>* x) const {
    const LevelEvent event = logged("MGResid", l);
    Level<T>& level = levels_[l];
    if (x != nullptr) level.matrix->apply_residual(b, *x, level.work);
    level.below->restriction().apply(x != nullptr ? level.work : b, levels_[l + 1].b);
  }

  void interpolate(std::size_t l, Vector<T>& x, bool from_zero) const {
    const LevelEvent event = logged("MGInterp", l);
    levels_[l].below->interpolation().apply_with_epilogue(
        levels_[l + 1].x, {.y_weight = from_zero ? Real<T>{0} : 1}, x);
  }

  /// Combines two cycles so that the residual is orthogonal to both (Notay and Vassilevski, 2008).
  void take_two_krylov_steps(std::size_t l) const {
    auto& [matrix, below, solver, r, x, product, first, first_product] = levels_[l];
    multiplicative(l, r, first, true);
    matrix->apply(first, first_product);
    const T curvature = first_product.dot(first);
    const T length = r.dot(first) / curvature;
    if (!std::isfinite(magnitude(length))) {
      x = first;
      return;
    }
    r.axpy(-length, first_product);

    multiplicative(l, r, x, true);
    matrix->apply(x, product);
    const T overlap = product.dot(first) / curvature;
    const T own_curvature = product.dot(x);
    const T new_curvature = own_curvature - (overlap * first_product.dot(x));
    const bool is_new = magnitude(new_curvature) > 100 * epsilon<T> * magnitude(own_curvature);
    const T second_length = is_new ? r.dot(x) / new_curvature : T{};
    x.scale(second_length);
    x.axpy(length - (overlap * second_length), first);
  }

  CycleSettings settings_;
  std::span<Level<T>> levels_;
};
// NOLINTEND(misc-no-recursion)

CycleSettings::Type read_cycle_type(const Options& options) {
  const std::string name =
      options.choice("-pc_mg_type", cycle_types.front(), "How the levels work together",
                     {cycle_types.begin(), cycle_types.end()});
  return static_cast<CycleSettings::Type>(std::ranges::find(cycle_types, name) -
                                          cycle_types.begin());
}

}  // namespace

LevelEvent::LevelEvent(bool wanted, const RowLayout& layout, const char* what, std::size_t level,
                       Event::Timing timing) {
  if (wanted) event_.emplace(device_of(layout), fmt::format("{}_L{}", what, level).c_str(), timing);
}

CycleSettings::CycleSettings(const Options& options, const PreconditionerDefaults::Multigrid& defaults, bool has_presmoother)
    : type(read_cycle_type(options)),
      shape(options.choice("-pc_mg_cycle_type", {&defaults.cycle, 1}, "The shape of a cycle", {"v", "w", "k"})
                .front()),
      repeats(options.integer("-pc_mg_multiplicative_cycles", defaults.cycles, "The cycles in each application",
                              {.least = 1})),
      smooths_before(has_presmoother),
      logs_levels(options.flag("-pc_mg_log", false, "Give each level its rows in the profile")) {}

void CycleSettings::describe(Section& section) const {
section.say("cycles={cycle}", std::string(1, shape));
if (type != Type::multiplicative) section.say(", type is {combination}", cycle_types.at(static_cast<std::size_t>(type)));
}

template <class T>
void run_cycle(const CycleSettings& settings, std::span<Level<T>> levels, const Vector<T>& b,
               Vector<T>& x) {
  const Cycle<T> cycle(settings, levels);
  if (settings.type == CycleSettings::Type::multiplicative) {
    const int cycles = levels.size() > 1 ? settings.repeats : 1;
    for (int done = 0; done < cycles; ++done) cycle.multiplicative(0, b, x, done == 0);
  } else {
    cycle.from_the_coarsest(0, b, x);
  }
}

#define KRAIT_INSTANTIATE(T) \
  template void run_cycle(const CycleSettings&, std::span<Level<T>>, const Vector<T>&, Vector<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
