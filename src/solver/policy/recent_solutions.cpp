#include "solver/policy/recent_solutions.hpp"

#include <algorithm>
#include <cmath>

#include "krylov/subspace.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// The last of some vectors is what Gram-Schmidt has left of a new solution. Givens rotations make
/// the solution's direction the first vector, and the others stay orthonormal and in order of age.
template <class T>
struct RotateToFront {
  using R = Real<T>;

  T* vectors;
  std::size_t stride;
  int last;
  const T* parts;
  const SumOfSquares<R>* remainder;

  KRAIT_HOST_DEVICE T part(int j) const { return parts[j] + parts[last + j]; }

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    R tail = remainder->root();
    R whole = tail;
    for (int j = 0; j < last; ++j) whole = std::hypot(whole, magnitude(part(j)));

    // A remainder that is only rounding, or is not finite, becomes a vector of zeros.
    const R scale = 1 / tail;
    const bool is_new = tail > 10 * epsilon<T> * whole && std::isfinite(scale);
    T* newest = vectors + (last * stride);
    for (const Index i : rows) newest[i] = is_new ? scale * newest[i] : T{};
    if (!is_new) tail = 0;

    for (int j = last - 1; j >= 0 && std::isfinite(whole); --j) {
      const R both = std::hypot(magnitude(part(j)), tail);
      if (both == 0) continue;
      const T cosine = part(j) / both;
      const R sine = tail / both;
      T* u = vectors + (j * stride);
      T* v = u + stride;
      for (const Index i : rows) {
        const T old_u = u[i];
        u[i] = (cosine * old_u) + (sine * v[i]);
        v[i] = (sine * old_u) - (conjugate(cosine) * v[i]);
      }
      tail = both;
    }
  }
};

/// Finds the y that minimises |r - W y|, from the Gram matrix of W and r. The matrix gives way to
/// its Cholesky factor, in which a column of W that is left out has a row of zeros.
template <class T>
struct FitResidual {
  using D = Double<T>;

  /// The normal equations lose epsilon over the square of this, so half the digits are left. A
  /// direction that A shrinks this much more than the latest solution may be in A's null space.
  static constexpr double least_sine = 1e-4;

  D* gram;
  int count;
  T* weights;
  double* residuals;

  KRAIT_HOST_DEVICE D& at(int i, int j) const { return gram[i + (j * (count + 1))]; }

  /// Turns column j above the diagonal into the factor's, and returns the pivot.
  KRAIT_HOST_DEVICE double eliminate(int j) const {
    double pivot = real_part(at(j, j));
    for (int i = 0; i < j; ++i) {
      D entry = at(i, j);
      for (int k = 0; k < i; ++k) entry -= conjugate(at(k, i)) * at(k, j);
      entry = at(i, i) == D{} ? D{} : entry / real_part(at(i, i));
      at(i, j) = entry;
      pivot -= squared_magnitude(entry);
    }
    return pivot;
  }

  KRAIT_HOST_DEVICE void operator()() const {
    const double latest = real_part(at(0, 0));
    for (int j = 0; j < count; ++j) {
      const double least = least_sine * least_sine * std::max(real_part(at(j, j)), latest);
      const double pivot = eliminate(j);
      at(j, j) = pivot > least ? std::sqrt(pivot) : 0;
    }
    eliminate(count);
    double left = real_part(at(count, count));
    for (int j = 0; j <= count; ++j) {
      residuals[j] = std::sqrt(std::max(left, 0.0));
      if (j < count) left -= squared_magnitude(at(j, count));
    }

    double size = 0;  // which bounds each entry of X y
    for (int j = count - 1; j >= 0; --j) {
      const D weight = at(j, j) == D{} ? D{} : at(j, count) / real_part(at(j, j));
      for (int i = 0; i < j && weight != D{}; ++i) at(i, count) -= at(i, j) * weight;
      weights[j] = static_cast<T>(weight);
      size += magnitude(weight);
    }
    if (std::isfinite(static_cast<Real<T>>(size))) return;
    for (int j = 0; j < count; ++j) weights[j] = T{};
  }
};

template <class T>
struct AddCombination {
  Columns<T> columns;
  const T* weights;
  T* x;
  bool from_zero;

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    for (const Index i : rows) {
      T sum = from_zero ? T{} : x[i];
      for (int j = 0; j < columns.count; ++j) sum += weights[j] * columns[j][i];
      x[i] = sum;
    }
  }
};

}  // namespace

template <class T>
RecentSolutions<T>::RecentSolutions(const Shape& shape, int capacity)
    : shape_(shape),
      solutions_(shape.columns, capacity),
      images_(shape.rows, capacity),
      residual_(work_vector<T>(shape.rows)),
      parts_(device_of(shape.rows), std::size_t{2} * capacity),
      remainder_(device_of(shape.rows), 1),
      gram_(device_of(shape.rows), std::size_t{1} * (capacity + 1) * (capacity + 1)),
      residuals_(device_of(shape.rows), capacity + 1) {}

template <class T>
void RecentSolutions<T>::add(const Vector<T>& x, int most) {
  settled_ = std::min({settled_, count_, most - 1});
  solutions_[settled_] = x;
  count_ = settled_ + 1;
}

/// Gram-Schmidt runs twice, since one solution is much like the last. With new values each vector
/// costs a product, and otherwise only the new one does.
template <class T>
void RecentSolutions<T>::update_bases(const MatrixBase<T>& matrix) {
  const bool has_new_values = has_changed(matrix, version_);
  version_ = matrix.version();
  if (const int last = settled_; last < count_) {
    Vector<T>& newest = solutions_[last];
    if (last == 0) norm_on_device(newest, remainder_.data());
    for (int turn = 0; turn < 2 && last > 0; ++turn) {
      T* parts = parts_.data() + (turn * last);
      solutions_.dot({0, last}, newest, parts);
      solutions_.subtract_from(newest, {0, last}, parts, turn == 1 ? remainder_.data() : nullptr);
    }
    const auto rotate = [&](Basis<T>& basis) {
      pass(basis[0], {"VecMAXPY", 6.0 * last, (4.0 * last) + 2},
           RotateToFront<T>{updating(basis[0]), basis.columns({0, count_}).stride, last,
                            parts_.data(), remainder_.data()});
    };
    if (!has_new_values) {
      matrix.apply(newest, images_[last]);
      rotate(images_);
    }
    rotate(solutions_);
  }
  for (int j = 0; j < count_ && has_new_values; ++j) matrix.apply(solutions_[j], images_[j]);
  settled_ = count_;
}

template <class T>
void RecentSolutions<T>::improve_guess(const MatrixBase<T>& matrix, const Vector<T>& b,
                                       Vector<T>& x, bool from_zero) {
  Device& device = device_of(shape_.rows);
  const Event event(device, "KSPGuessForm");
  update_bases(matrix);
  if (!from_zero) matrix.apply_residual(b, x, residual_);
  VectorList<T> columns = list_of(images_, count_);
  columns.push_back(reading(from_zero ? b : residual_));
  queue_inner_products(shape_.rows, columns, columns, true, gram_.data());
  once(device, FitResidual<T>{gram_.data(), count_, parts_.data(), residuals_.data()});
  pass(x, {"VecMAXPY", 2.0 * count_, count_ + (from_zero ? 1.0 : 2.0)},
       AddCombination<T>{solutions_.columns({0, count_}), parts_.data(),
                         from_zero ? writing(x) : updating(x), from_zero});
}

KRAIT_INSTANTIATE_CLASS(RecentSolutions)

}  // namespace krait::detail
