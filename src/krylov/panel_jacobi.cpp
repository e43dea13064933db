#include <utility>

#include "krylov/panel_methods.hpp"

namespace krait::detail {

template <class T>
PanelSmoother<T> jacobi_steps_on_panels(const SparseMatrix<T>& matrix, const Vector<T>& diagonal,
                                        std::vector<StepWeights> steps) {
  return [&matrix, &diagonal, steps = std::move(steps)](const Panel<T>& b, Panel<T>& x,
                                                        bool from_zero, Panel<T>& before) {
    const T* d = reading(diagonal);
    if (from_zero) x.assign(b, d, static_cast<Real<T>>(steps.front().take));
    for (std::size_t k = from_zero ? 1 : 0; k < steps.size(); ++k) {
      matrix.apply_to_panel(x, before, jacobi_epilogue(steps[k], d, b.data(), k == 1 && from_zero));
      std::swap(x, before);
    }
  };
}

#define KRAIT_INSTANTIATE(T)                                                                 \
  template PanelSmoother<T> jacobi_steps_on_panels(const SparseMatrix<T>&, const Vector<T>&, \
                                                   std::vector<StepWeights>);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
