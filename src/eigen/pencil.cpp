#include "eigen/pencil.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "krylov/subspace.hpp"
#include "matrix/survey.hpp"
#include "solver/prepared/panel_solve.hpp"

namespace krait::detail {
namespace {

/// What a few products with noise show of a matrix.
struct Probe {
  double norm = 0;
  double skewness = 0;  // about the Frobenius norm of A - A' over that of A
};

template <class T>
Probe probe(const MatrixBase<T>& matrix, const char* name) {
  Basis<T> v(matrix.shape().rows, 4);
  for (int j = 0; j < 2; ++j) {
    fill_with_noise(v[j], j);
    v[j].scale(1 / v[j].norm());
    matrix.apply(v[j], v[j + 2]);
  }
  double norm = v[2].norm();
  if (!std::isfinite(norm)) reject("{} has a NaN or an infinity", name);
  if (norm == 0) return {};
  const double rows = std::sqrt(static_cast<double>(matrix.shape().rows.size()));
  const double skewness = rows * magnitude(v[2].dot(v[1]) - v[0].dot(v[3])) / norm;
  Probe found{norm, skewness};
  for (int step = 0; step < 4 && std::isnormal(norm); ++step) {
    Vector<T>& x = v[2 + (step % 2)];
    x.scale(static_cast<Real<T>>(1 / norm));
    matrix.apply(x, v[3 - (step % 2)]);
    norm = v[3 - (step % 2)].norm();
    found.norm = std::max(found.norm, norm);
  }
  return found;
}

template <class T>
void apply_to_block(const MatrixBase<T>& matrix, Block<T> x, Block<T> y) {
  BlockMap<T> map{[&](const Vector<T>& from, Vector<T>& to) { matrix.apply(from, to); }};
  // In a shorter row, a panel saves less than it takes to gather and scatter the vectors.
  constexpr double long_row = 20;
  const SparseMatrix<T>* sparse = matrix.fusable();
  if (sparse != nullptr && runtime_of(x.layout()).communicator->size() == 1 &&
      sparse->pattern().mean_length() > long_row &&
      sparse->pattern().longest_row <= longest_panel_row)
    map.on_panel = [&](const Panel<T>& from, Panel<T>& to) { sparse->apply_to_panel(from, to); };
  map(x, y);
}

/// x -= along (measure' x)
template <class T>
void project_out(Block<T> along, Block<T> measure, Block<T> x) {
  multiply(along, -1 * gram_matrix(measure, x), x, 1);
}

}  // namespace

template <class T>
bool has_semidefinite_diagonal(const MatrixBase<T>& matrix) {
  if (!is_whole(matrix.storage())) return true;
  const DiagonalCounts counts = count_diagonal(matrix.as_sparse());
  return counts.negative == 0 && counts.zero == 0;
}

template <class T>
Pencil<T>::Pencil(MatrixPointer a, MatrixPointer b, std::optional<bool> is_hermitian,
                  std::span<const Vector<T>> deflated)
    : a_(std::move(a)),
      b_(std::move(b)),
      deflated_(static_cast<int>(deflated.size())),
      y_(layout(), deflated_),
      b_y_(layout(), deflated_) {
  follow_wrapped_values(*a_);
  if (b_) follow_wrapped_values(*b_);
  const Probe of_a = probe(*a_, "A");
  const Probe of_b = b_ ? probe(*b_, "B") : Probe{.norm = 1};
  norm_of_a_ = of_a.norm;
  norm_of_b_ = of_b.norm;
  if (norm_of_b_ == 0) reject("B is zero, so the problem has no finite eigenvalues");

  const double skewness = std::max(of_a.skewness, of_b.skewness);
  if (is_hermitian == true && skewness > std::cbrt(epsilon<T>))
    reject("the problem is said to be Hermitian, but {} is not",
           of_a.skewness == skewness ? "A" : "B");
  is_hermitian_ = is_hermitian.value_or(skewness <= std::pow(epsilon<T>, 0.7)) &&
                  (!b_ || has_semidefinite_diagonal(*b_));
  if (!deflated.empty()) set_deflated_space(deflated);
}

template <class T>
void Pencil<T>::set_deflated_space(std::span<const Vector<T>> vectors) {
  if (!is_hermitian_) reject("a deflation space needs a Hermitian problem with a semidefinite B");
  for (int j = 0; j < deflated_; ++j) y_[j] = vectors[j];
  Basis<T> spare(layout(), deflated_);
  for (int turn = 0; turn < 2; ++turn) {
    apply_b(block_of(y_, deflated_), constraints());
    const SmallMatrix weights =
        orthonormalizer(layout(), list_of(y_, deflated_), list_of(b_y_, deflated_));
    if (weights.width < deflated_)
      reject("the vectors of the deflation space must be finite and independent");
    combine(list_of(y_, deflated_), weights, y_, spare);
  }
  apply_b(block_of(y_, deflated_), constraints());
}

/// The median of a sample of the rows that are not zero.
template <class T>
double Pencil<T>::usual_size_of_a() const {
  if (!is_whole(a_->storage())) return norm_of_a_;
  if (usual_size_) return *usual_size_;
  Vector<T> sums = work_vector<T>(layout());
  a_->apply_magnitudes(nullptr, sums);
  const View<const T> sizes = sums.read();
  std::vector<double> sample;
  for (std::size_t i = 0; i < sizes.size(); i += (sizes.size() / 1000) | 1U) {
    if (sizes[i] != T{}) sample.push_back(real_part(sizes[i]));
  }
  std::ranges::sort(sample);
  const double usual = ranks().largest(sample.empty() ? 0 : sample[sample.size() / 2]);
  return usual_size_.emplace(usual > 0 ? std::min(usual, norm_of_a_) : norm_of_a_);
}

template <class T>
void Pencil<T>::apply_a(Block<T> x, Block<T> y) const {
  apply_to_block(*a_, x, y);
}

template <class T>
void Pencil<T>::apply_b(Block<T> x, Block<T> y) const {
  if (b_) apply_to_block(*b_, x, y);
  for (int j = 0; j < x.count && !b_; ++j) y[j] = x[j];
}

template <class T>
const Vector<T>& Pencil<T>::b_times(const Vector<T>& x, Vector<T>& work) const {
  if (!b_) return x;  // NOLINT(bugprone-return-const-ref-from-parameter)
  b_->apply(x, work);
  return work;
}

template <class T>
void Pencil<T>::deflate(Block<T> x) const {
  if (deflated_ > 0) project_out(block_of(y_, deflated_), constraints(), x);
}

template <class T>
void Pencil<T>::deflate_residuals(Block<T> r) const {
  if (deflated_ > 0) project_out(constraints(), block_of(y_, deflated_), r);
}

template <class T>
void Pencil<T>::fill_with_start(Vector<T>& x, int seed) const {
  fill_with_noise(x, seed);
  if (!is_whole(a_->storage()) || norm_of_a_ == 0) return;
  if (!row_weights_) {
    Vector<T> sums = work_vector<T>(layout());
    a_->apply_magnitudes(nullptr, sums);
    row_weights_.emplace(layout(), T{1}).axpy(static_cast<Real<T>>(1 / usual_size_of_a()), sums);
  }
  x.pointwise_divide(x, *row_weights_);
}

KRAIT_INSTANTIATE_FUNCTION(has_semidefinite_diagonal)
KRAIT_INSTANTIATE_CLASS(Pencil)

}  // namespace krait::detail
