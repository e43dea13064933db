// The Krylov-Schur method (Stewart, 2002), from a block of vectors (Zhou and Saad, 2008).
//
// It keeps Op V = V H + F R, with orthonormal V and F, where F is the block that Op has yet to
// multiply. A restart keeps the part of H's Schur form that has the wanted eigenvalues. The inner
// product is the plain one for any problem, so that B may be singular or indefinite.

#include <algorithm>
#include <cmath>

#include "eigen/methods.hpp"

namespace krait::detail {
namespace {

/// Two vectors show whether an eigenvalue is multiple. A solve with factors takes little longer for
/// four.
int krylov_block_size(const EigenSettings& settings, bool has_factors) {
  return settings.krylov_block > 0 ? settings.krylov_block
                                   : std::min(settings.wanted, has_factors ? 4 : 2);
}

/// Of V. A restart must have room for a conjugate and for one more block.
int krylov_dimension(const EigenSettings& settings, int block) {
  const int least = settings.wanted + 3 + block;
  return std::max(least, settings.basis_size > 0 ? settings.basis_size
                                                 : (2 * settings.wanted) + 16 + (4 * block));
}

template <class T>
class KrylovSchur {
 public:
  /// `tolerance` is that of the operator's residuals, relative to its eigenvalues.
  KrylovSchur(const EigenTask<T>& task, double tolerance)
      : task_(task),
        pencil_(task.pencil),
        transformation_(task.transformation),
        tolerance_(tolerance),
        block_(krylov_block_size(task.settings, task.transformation.has_factors())),
        most_(krylov_dimension(task.settings, block_)),
        v_(pencil_.layout(), most_ + block_),
        spare_(pencil_.layout(), most_ + block_),
        h_(most_ + block_, most_) {}

  EigenResult<T> run(int iterations_before) {
    const int wanted = task_.settings.wanted;
    const int limit = task_.settings.max_iterations;
    start_block(task_.initial_space);
    for (int iteration = iterations_before + 1;; ++iteration) {
      // Solves cost more than looks at H do, so with those it does not wait for a full basis.
      do {
        expand();
      } while (has_room() &&
               !(transformation_.kind() == Kind::sinvert && order_ > wanted && has_enough()));
      const bool is_done = has_enough();
      report(iteration);
      const bool may_lack_copies = is_done && has_full_cluster();
      if ((is_done && !may_lack_copies) || iteration >= limit ||
          !transformation_.failure().empty()) {
        EigenResult<T> result = extract();
        result.iterations = iteration;
        if (!is_done || may_lack_copies) {
          result.reason =
              iteration >= limit ? EigenReason::diverged_its : EigenReason::diverged_breakdown;
        }
        return result;
      }
      may_lack_copies
          ? lock_and_start_afresh()
          : truncate(order_ - std::max(block_, (order_ - std::min(converged_, wanted)) / 2) - 1);
    }
  }

  /// The operator's largest eigenvalue over the least wanted one that stands out from rounding.
  double range() const {
    double least = largest_;
    for (int i = 0; i < std::min(task_.settings.wanted, order_); ++i) {
      if (is_finite(i)) least = std::min(least, abs(form_.value(i)));
    }
    return largest_ / least;
  }

  double largest() const { return largest_; }

 private:
  using Kind = Transformation<T>::Kind;

  bool has_room() const { return order_ + block_ <= most_ && transformation_.failure().empty(); }

  /// A singular B gives the operator zero eigenvalues, which stand for infinite ones.
  bool is_finite(int i) const { return is_finite_value(form_.value(i)); }
  bool is_finite_value(Eigenvalue theta) const {
    return transformation_.kind() != Kind::sinvert || abs(theta) > 100 * epsilon<T> * largest_;
  }

  void fill_afresh(Vector<T>& v) {
    transformation_.kind() == Kind::sinvert ? pencil_.fill_with_start(v, seed_++)
                                            : fill_with_noise(v, seed_++);
  }

  /// Sets F to the sums of the given vectors, and some noise lest they lack a wanted eigenvector.
  void start_block(std::span<const Vector<T>> given) {
    for (int j = 0; j < block_; ++j) {
      Vector<T>& v = v_[order_ + j];
      fill_afresh(v);
      if (std::cmp_less(j, given.size())) v.scale(static_cast<Real<T>>(1e-3) / v.norm());
      for (std::size_t k = j; k < given.size(); k += block_) {
        if (const Real<T> length = given[k].norm(); length > 0) v.axpy(1 / length, given[k]);
      }
      orthonormalize(order_ + j);
    }
  }

  /// Makes vector j orthogonal to those before it, and of length 1. Returns its parts along all of
  /// them. Where nothing but rounding is left, the span is invariant, and noise goes on from there.
  std::vector<Eigenvalue> orthonormalize(int j) {
    const Event event(pencil_.device(), "BVOrthogonalize", Event::whole_scope);
    std::vector<Eigenvalue> parts = gram_schmidt(j);
    for (Eigenvalue length = parts[j]; length == 0; length = gram_schmidt(j)[j]) fill_afresh(v_[j]);
    return parts;
  }

  /// The last part is 0 if it has found no new direction.
  std::vector<Eigenvalue> gram_schmidt(int j) {
    constexpr int most_passes = 3;
    const Block<T> w = block_of(v_, 1, j);
    std::vector<Eigenvalue> parts(j + 1);
    const Buffer<T> dots(pencil_.device(), j);
    pencil_.deflate(w);
    double length = w[0].norm();
    if (!std::isfinite(length))
      reject("the eigensolver met a NaN or an infinity in a product or a solve");
    for (int pass = 0; pass < most_passes && length > 0; ++pass) {
      if (j > 0) {
        v_.dot({0, j}, w[0], dots.data());
        v_.subtract_from(w[0], {0, j}, dots.data(), nullptr);
      }
      pencil_.deflate(w);
      std::ranges::transform(dots.to_host(), parts, parts.begin(),
                             [](T dot, Eigenvalue part) { return part + Eigenvalue(dot); });
      const double before = std::exchange(length, w[0].norm());
      if (length < 0.7 * before || !std::isnormal(static_cast<Real<T>>(length)))
        continue;  // as Daniel, Gragg, Kaufman and Stewart (1976) test
      w[0].scale(static_cast<Real<T>>(1 / length));
      parts[j] = length;
      break;
    }
    return parts;
  }

  /// Adds F to V, and makes the next F.
  void expand() {
    is_analysed_ = false;
    transformation_.apply(block_of(v_, block_, order_), block_of(v_, block_, order_ + block_));
    if (!transformation_.failure().empty()) return;
    for (int j = order_; j < order_ + block_; ++j)
      std::ranges::copy(orthonormalize(j + block_), &h_(0, j));
    order_ += block_;
  }

  /// Sorts H's Schur form, and counts its leading vectors that have converged.
  void analyse() {
    if (std::exchange(is_analysed_, true)) return;
    const Event event(pencil_.device(), "DSSolve", Event::whole_scope);
    const auto key = [&](Eigenvalue theta) {
      return is_finite_value(theta) ? task_.settings.key(transformation_.value_of(theta))
                                    : std::numeric_limits<double>::infinity();
    };
    for (int j = 0; j < order_; ++j) largest_ = std::max(largest_, h_.length_of_column(j));
    form_ = sorted_schur_form(pencil_.ranks(), h_.block(0, 0, order_, order_), !is_complex<T>, key,
                              order_);
    residuals_ = h_.block(order_, 0, block_, order_) * form_.q;
    converged_ = 0;
    for (int next = 0; next < order_ && has_converged(next); next = form_.whole_blocks(next + 1))
      converged_ = form_.whole_blocks(next + 1);
  }

  double residual_of(int i) const {
    const int other = form_.whole_blocks(i + 1) - 1;
    return std::max(residuals_.length_of_column(i), residuals_.length_of_column(other));
  }

  /// Under shift-invert, the problem's residual is the operator's times the distance to the shift.
  /// Beside the norms of a stiff problem, that leaves much room. Only a Hermitian problem's
  /// eigenvalues are accurate enough to use it.
  double tolerance_for(Eigenvalue theta) const {
    const EigenSettings& settings = task_.settings;
    if (transformation_.kind() != Kind::sinvert || !pencil_.is_hermitian() ||
        settings.criterion != Criterion::norm || settings.tolerance == 0)
      return tolerance_;
    return tolerance_ * std::clamp(pencil_.scale() * abs(theta) / 2, 1.0,
                                   std::max(1.0, 0.25 / std::sqrt(settings.tolerance)));
  }

  bool has_converged(int i) const {
    const double rounding = epsilon<T> * largest_;
    return residual_of(i) <= std::max(tolerance_for(form_.value(i)) * abs(form_.value(i)),
                                      is_finite(i) ? rounding : 100 * rounding);
  }

  /// After a fresh start, the best of the other eigenvalues must be known well enough to tell that
  /// it is not wanted.
  bool has_enough() {
    analyse();
    const int wanted = form_.whole_blocks(task_.settings.wanted);
    if (converged_ < wanted) return false;
    if (locked_.empty() || converged_ > wanted) return true;
    return order_ > wanted &&
           residual_of(wanted) <= 1e-3 * abs(form_.value(wanted) - form_.value(wanted - 1));
  }

  /// A Krylov space holds only as many copies of an eigenvalue as it had vectors to start from.
  /// Returns whether the last start may so have missed a copy that is wanted.
  bool has_full_cluster() const {
    const std::vector<Eigenvalue> values = leading_values(task_.settings.wanted);
    return std::ranges::any_of(values, [&](Eigenvalue theta) {
      const auto is_near = [&](Eigenvalue other) {
        return abs(other - theta) <=
               std::max(std::max(std::sqrt(tolerance_), 100 * tolerance_for(theta)) * abs(theta),
                        1e3 * epsilon<T> * largest_);
      };
      const bool is_last =
          abs(values.back() - theta) <= std::max(tolerance_ * abs(theta), epsilon<T> * largest_);
      return !is_last &&
             std::ranges::count_if(values, is_near) - std::ranges::count_if(locked_, is_near) >=
                 block_;
    });
  }

  std::vector<Eigenvalue> leading_values(int count) const {
    std::vector<Eigenvalue> values(count);
    for (int i = 0; i < count; ++i) values[i] = form_.value(i);
    return values;
  }

  /// Keeps about `count` Schur vectors, and F.
  void truncate(int count) {
    const int kept = form_.whole_blocks(std::max(count, 1));
    multiply(block_of(v_, order_), form_.q.block(0, 0, order_, kept), block_of(spare_, kept));
    for (int j = 0; j < block_; ++j) spare_[kept + j] = v_[order_ + j];
    std::swap(v_, spare_);
    h_ = SmallMatrix(h_.height, h_.width);
    h_.set_block(0, 0, form_.t.block(0, 0, kept, kept));
    h_.set_block(kept, 0, residuals_.block(0, 0, block_, kept));
    order_ = kept;
  }

  /// Takes the converged vectors to be exact, which frees F for new noise.
  void lock_and_start_afresh() {
    locked_ = leading_values(task_.settings.wanted);
    truncate(task_.settings.wanted);
    h_.set_block(order_, 0, SmallMatrix(block_, order_));
    start_block({});
  }

  void report(int iteration) const {
    if (!task_.monitor) return;
    std::vector<Eigenvalue> values = leading_values(order_);
    std::vector<double> errors;
    for (int i = 0; i < order_; ++i) {
      errors.push_back(residual_of(i) / std::max(abs(values[i]), epsilon<T> * largest_));
      values[i] = transformation_.value_of(values[i]);
    }
    task_.monitor(iteration, std::min(converged_, task_.settings.wanted), values, errors);
  }

  /// Under shift-invert, the vectors get one more solve for nothing, as Op V Q = V Q T + F R Q.
  /// That damps their rough errors, which A would magnify, and any part in B's null space.
  EigenResult<T> extract() {
    int count = std::min(converged_, form_.whole_blocks(task_.settings.wanted));
    while (count > 0 && !is_finite(count - 1)) --count;
    const SmallMatrix t = form_.t.block(0, 0, count, count);
    SmallMatrix weights(order_ + block_, count);
    weights.set_block(0, 0, form_.q.block(0, 0, order_, count));
    if (transformation_.kind() == Kind::sinvert) {
      weights.set_block(order_, 0,
                        divided_by(pencil_.ranks(), residuals_.block(0, 0, block_, count), t));
    }
    const Block<T> span = block_of(spare_, count);
    multiply(block_of(v_, order_ + block_), weights, span);

    const PairTest<T> test(pencil_, task_.settings);
    if (pencil_.is_hermitian()) return test.confirm_within(span);
    SmallPairs pairs = general_pairs(pencil_.ranks(), t, SmallMatrix::identity(count), epsilon<T>);
    for (Eigenvalue& value : pairs.values) value = transformation_.value_of(value);
    if (!is_complex<T> && transformation_.kind() == Kind::sinvert) pairs.swap_conjugates();
    return test.confirm(span, std::move(pairs), false);
  }

  const EigenTask<T>& task_;
  const Pencil<T>& pencil_;
  Transformation<T>& transformation_;
  double tolerance_;
  int block_;
  int most_;

  Basis<T> v_;  // and then F
  Basis<T> spare_;
  SmallMatrix h_;  // above R
  int order_ = 0;  // of H
  int seed_ = 0;
  std::vector<Eigenvalue> locked_;  // the operator's eigenvalues at the last fresh start

  bool is_analysed_ = false;  // whether the rest is of the present H
  SchurForm form_{{0, 0}, {0, 0}};
  SmallMatrix residuals_{0, 0};  // R Q
  int converged_ = 0;
  double largest_ = 0;  // about the operator's norm
};

}  // namespace

int krylov_schur_basis_size(const EigenSettings& settings) {
  const int block = krylov_block_size(settings, true);
  return krylov_dimension(settings, block) + block;
}

/// The operator's residuals are not the problem's, so a pair may fail its test. A shift next to an
/// eigenvalue drowns the others in rounding, and then moves away. Otherwise the tolerance tightens.
template <class T>
EigenResult<T> krylov_schur(const EigenTask<T>& task) {
  constexpr int most_attempts = 4;
  Transformation<T>& transformation = task.transformation;
  double tolerance = std::max<double>(task.settings.tolerance / 4, epsilon<T>);
  EigenResult<T> best{.iterations = task.iterations_before};
  for (int attempt = 1;; ++attempt) {
    KrylovSchur<T> method(task, tolerance);
    EigenResult<T> result = method.run(best.iterations);
    if (result.pairs.size() < best.pairs.size()) result.pairs = std::move(best.pairs);
    best = std::move(result);
    if (best.reason != EigenReason::diverged_breakdown || attempt == most_attempts ||
        !transformation.failure().empty())
      return best;

    const bool may_move =
        transformation.kind() == Transformation<T>::Kind::sinvert && !transformation.is_fixed();
    const double distance = 1 / method.largest();
    const double least_distance = std::sqrt(epsilon<T>) * task.pencil.scale();
    if (may_move && (method.range() > 1 / std::sqrt(std::sqrt(epsilon<T>)) ||
                     distance < least_distance / 100)) {
      transformation.invert_near(transformation.shift() -
                                 std::max(least_distance, 0.01 * method.range() * distance));
    } else if (tolerance > epsilon<T>) {
      tolerance = std::max<double>(1e-4 * tolerance, epsilon<T>);
    } else {
      return best;
    }
  }
}

KRAIT_INSTANTIATE_FUNCTION(krylov_schur)

}  // namespace krait::detail
