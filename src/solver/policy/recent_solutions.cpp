#include "solver/policy/recent_solutions.hpp"

#include <cmath>

#include "backend/event.hpp"

namespace krait::detail {

template <class T>
void RecentSolutions<T>::add(const Vector<T>& x) {
  // At length 1, a solution's weight stays in range however much the size of b changes.
  const Real<T> factor = 1 / x.norm();
  if (!std::isnormal(factor)) return;
  if (std::ssize(solutions_) == most_) {
    solutions_.erase(solutions_.begin(), solutions_.end() - (most_ / 2));
    triangle_.clear();
  }
  solutions_.emplace_back(x).scale(factor);
}

/// Gram-Schmidt runs twice, since one solution is much like the last. A solution that adds
/// nothing but rounding errors is dropped.
template <class T>
void RecentSolutions<T>::factor_next(const MatrixBase<T>& matrix) {
  const auto k = static_cast<int>(triangle_.size());
  Vector<T>& image = (*images_)[k];
  matrix.apply(solutions_[k], image);
  const double length = image.norm();
  const Buffer<T> parts(device_of(shape_.rows), std::size_t{2} * k);
  for (int pass = 0; pass < 2 && k > 0; ++pass) {
    images_->dot({0, k}, image, parts.data() + (pass * k));
    images_->subtract_from(image, {0, k}, parts.data() + (pass * k), nullptr);
  }
  const Real<T> rest = image.norm();
  if (!(rest > std::pow(epsilon<T>, 0.75) * length) || !std::isfinite(1 / rest)) {
    solutions_.erase(solutions_.begin() + k);
    return;
  }
  image.scale(1 / rest);
  std::vector<T> column = parts.to_host();
  for (int i = 0; i < k; ++i) column[i] += column[k + i];
  column.resize(k);
  column.push_back(rest);
  triangle_.push_back(std::move(column));
}

template <class T>
bool RecentSolutions<T>::improve_guess(const MatrixBase<T>& matrix, const Vector<T>& b,
                                       Vector<T>& x, bool from_zero) {
  if (solutions_.empty()) return false;
  const Event event(device_of(shape_.rows), "KSPGuessForm", Event::whole_scope);
  if (!images_) {
    runtime_of(shape_.rows).communicator->share_errors([&] {
      images_ = std::make_unique<Basis<T>>(shape_.rows, most_);
    });
  }
  if (has_changed(matrix, version_)) triangle_.clear();  // the solutions stay of use
  version_ = matrix.version();
  while (triangle_.size() < solutions_.size()) factor_next(matrix);
  const auto count = static_cast<int>(triangle_.size());
  if (count == 0) return false;

  Vector<T> residual = work_vector<T>(shape_.rows);
  if (!from_zero) matrix.apply_residual(b, x, residual);
  const Buffer<T> parts(device_of(shape_.rows), count);
  images_->dot({0, count}, from_zero ? b : residual, parts.data());
  std::vector<T> weights = parts.to_host();
  if (from_zero) x.fill(T{});
  for (int k = count - 1; k >= 0; --k) {
    const T weight = weights[k] / triangle_[k][k];
    for (int i = 0; i < k; ++i) weights[i] -= triangle_[k][i] * weight;
    x.axpy(weight, solutions_[k]);
  }
  return true;
}

KRAIT_INSTANTIATE_CLASS(RecentSolutions)

}  // namespace krait::detail
