#include "krylov/gram_schmidt.hpp"

#include <string>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "vector/layout.hpp"
#include "vector/reductions.hpp"

namespace krait::detail {
namespace {

template <class T>
void add_scalars(Device& device, T* sums, const T* terms, int count) {
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) sums[i] += terms[i];
  });
}

/// A second pass is needed only if the projection has a larger norm than the remainder.
template <class T>
void decide_on_refinement(Device& device, const T* coefficients, int count,
                          const SumOfSquares<Real<T>>* remainder, int* skips) {
  const int* stopped = device.skip_flag;
  const SkipWhen never(device, nullptr);
  once(device, [=] KRAIT_HOST_DEVICE() {
    *skips = 1;
    if (stopped != nullptr && *stopped != 0) return;
    SumOfSquares<Real<T>> projection;
    for (int i = 0; i < count; ++i) projection.add(coefficients[i]);
    if (remainder->root() < projection.root()) *skips = 0;
  });
}

}  // namespace

template <class T>
GramSchmidt<T>::GramSchmidt(const Options& options, bool refines) {
  const bool modified = options.flag("-ksp_gmres_modifiedgramschmidt", false,
                                     "Modified Gram-Schmidt: more stable, and slower");
  const bool classical = options.flag("-ksp_gmres_classicalgramschmidt", true,
                                      "Classical Gram-Schmidt, unless the modified is asked for");
  if (modified || !classical) {
    kind_ = Kind::modified;
    return;
  }
  const std::string refinement =
      options.choice("-ksp_gmres_cgs_refinement_type", refines ? "refine_always" : "refine_never",
                     "A second pass of classical Gram-Schmidt",
                     {"refine_never", "refine_ifneeded", "refine_always"});
  if (refinement == "refine_ifneeded") kind_ = Kind::refined_if_needed;
  if (refinement == "refine_always") kind_ = Kind::refined;
}

template <class T>
void GramSchmidt<T>::set_up(Device& device, int most_vectors) {
  device_ = &device;
  coefficients_ = Buffer<T>(device, most_vectors);
  corrections_ = Buffer<T>(device, most_vectors);
  remainder_ = Buffer<Squares>(device, 1);
  skips_refinement_ = Buffer<int>(device, 1);
}

template <class T>
std::string_view GramSchmidt<T>::name() const {
  if (kind_ == Kind::modified) return "modified Gram-Schmidt";
  if (kind_ == Kind::classical) return "classical Gram-Schmidt with no refinement";
  if (kind_ == Kind::refined) return "classical Gram-Schmidt with one step of refinement";
  return "classical Gram-Schmidt with one step of refinement when needed";
}

template <class T>
void GramSchmidt<T>::orthogonalize(Basis<T>& basis, int count) {
  const Event event(*device_, "KSPGMRESOrthog");
  Vector<T>& w = basis[count];
  T* coefficients = coefficients_.data();
  if (kind_ == Kind::modified) {
    for (int i = 0; i < count; ++i) {
      dot_on_device(w, basis[i], coefficients + i);
      basis.subtract_from(w, {i, 1}, coefficients + i, i == count - 1 ? remainder() : nullptr);
    }
    return;
  }
  const bool refined = kind_ == Kind::refined;
  basis.dot({0, count}, w, coefficients);
  basis.subtract_from(w, {0, count}, coefficients, refined ? nullptr : remainder());
  if (refined) refine(basis, count);
  if (kind_ == Kind::refined_if_needed) refine_if_needed(basis, count);
}

template <class T>
void GramSchmidt<T>::refine(Basis<T>& basis, int count) {
  basis.dot({0, count}, basis[count], corrections_.data());
  basis.subtract_from(basis[count], {0, count}, corrections_.data(), remainder());
  add_scalars(*device_, coefficients_.data(), corrections_.data(), count);
}

template <class T>
void GramSchmidt<T>::refine_if_needed(Basis<T>& basis, int count) {
  decide_on_refinement(*device_, coefficients(), count, remainder(), skips_refinement_.data());
  if (can_run_ahead(basis[0].layout())) {
    const SkipWhen unless_needed(*device_, skips_refinement_.data());
    refine(basis, count);
  } else if (fetch(*device_, skips_refinement_.data()) == 0) {
    refine(basis, count);
  }
}

KRAIT_INSTANTIATE_CLASS(GramSchmidt)

}  // namespace krait::detail
