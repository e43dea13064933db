// The locally optimal block preconditioned conjugate gradient method (Knyazev, 2001).
//
// Each iteration takes the best vectors X within the span of the last ones, the last steps P and
// the preconditioned residuals W. The basis [X P W] is kept orthonormal (Duersch, Shao, Yang and
// Gu, 2018), here in the plain inner product, so that B may be singular.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eigen/methods.hpp"

namespace krait::detail {
namespace {

/// The last wanted pair converges at a rate that its gap to the first eigenvalue outside the block
/// sets, so the block has some guard vectors too.
int lobpcg_block_size(const EigenSettings& settings) {
  return settings.lobpcg_block > 0 ? settings.lobpcg_block
                                   : settings.wanted + std::max(2, settings.wanted / 5);
}

template <class T>
class Lobpcg {
 public:
  explicit Lobpcg(const EigenTask<T>& task)
      : task_(task),
        pencil_(task.pencil),
        test_(task.pencil, task.settings),
        sign_(task.settings.which == Which::largest_real ? -1 : 1),
        size_(lobpcg_block_size(task.settings)),
        s_(pencil_.layout(), 3 * size_),
        a_s_(pencil_.layout(), 3 * size_),
        b_s_(pencil_.layout(), pencil_.b() ? 3 * size_ : 0),
        spare_(pencil_.layout(), 3 * size_) {}

  EigenResult<T> run(int patience) {
    constexpr int most_restarts = 3;
    const int limit = task_.settings.max_iterations;
    const bool may_be_singular = pencil_.constraints().count > 0;
    sign_ > 0 ? task_.transformation.precondition_at(may_be_singular ? -least_room() : 0)
              : task_.transformation.precondition_by_program();
    int fresh = start();
    double milestone = std::numeric_limits<double>::infinity();
    int due = patience;
    for (int iteration = task_.iterations_before + 1, restarts = 0;; ++iteration) {
      fresh = orthonormalize_new(fresh);
      take_best_vectors(fresh);
      if (first_values_.empty()) first_values_ = ritz_.values;
      const double excess = test_residuals(iteration);
      if (excess < milestone / 10) {
        milestone = excess;
        due = iteration + patience;
      }
      const bool gives_up = iteration >= std::min(limit, due);
      if (excess > 1 && !gives_up && fresh > 0) {
        follow_lowest_value();
        fresh = precondition_residuals();
        continue;
      }
      const bool lacks_guards = has_used_up_guards();
      if (lacks_guards && !gives_up) {
        fresh = start_from(task_.settings.wanted);
        first_values_.clear();
        milestone = std::numeric_limits<double>::infinity();
        continue;
      }
      EigenResult<T> result = confirm();
      result.iterations = iteration;
      const bool may_have_skipped = is_warm() && (excess > 1 || lacks_guards);
      if (gives_up && (!result.converged() || may_have_skipped))
        result.reason = EigenReason::diverged_its;
      if (result.converged() || gives_up || restarts++ == most_restarts) return result;
      strictness_ *= 3;  // the products with A and B are only updated, and so have drifted
      fresh = start_from(found());
    }
  }

 private:
  int found() const { return ritz_.vectors.width; }
  Block<T> x_span() { return block_of(s_, found()); }
  Basis<T>& b_s() { return pencil_.b() ? b_s_ : s_; }

  /// Fills the block up with noise, after `count` new vectors. Returns how many are new then.
  int fill_up(int count, int wanted) {
    for (; count < wanted; ++count) pencil_.fill_with_start(s_[held_ + count], seed_++);
    return count;
  }

  /// Given vectors may be exact, and yet not the lowest. Only guards that start as noise can tell.
  int start() {
    const int given = std::min(static_cast<int>(task_.initial_space.size()), task_.settings.wanted);
    for (int j = 0; j < given; ++j) s_[j] = task_.initial_space[j];
    return start_from(given);
  }

  /// Keeps the first `count` vectors of the basis, and nothing else.
  int start_from(int count) {
    held_ = 0;
    active_.clear();
    return fill_up(count, size_);
  }

  bool is_warm() const { return !task_.initial_space.empty() && size_ > task_.settings.wanted; }

  /// Whether guards have found lower eigenvalues, and pushed a starting vector into their place.
  /// More such eigenvalues may then be left.
  bool has_used_up_guards() const {
    const int wanted = task_.settings.wanted;
    if (!is_warm() || found() <= wanted || std::ssize(first_values_) < wanted) return false;
    const auto fall = [&](int from, int to) {
      return sign_ * (first_values_[from] - ritz_.values[to]).real();
    };
    const double noise =
        least_room() + (10 * std::sqrt(epsilon<T>) * abs(first_values_[wanted - 1]));
    bool has_fallen = false;
    for (int j = 0; j < wanted; ++j) has_fallen = has_fallen || fall(j, j) > noise;
    return has_fallen && fall(wanted - 1, wanted) > -noise;
  }

  /// Makes the `count` vectors after the held ones orthonormal, and orthogonal to those. Returns
  /// how many were independent. One pass leaves an error of epsilon over the least eigenvalue of
  /// the remainders' Gram matrix (Stathopoulos and Wu, 2002).
  int orthonormalize_new(int count) {
    constexpr int most_passes = 4;
    const Buffer<SumOfSquares<Real<T>>> length(pencil_.device(), 1);
    for (int j = 0; j < count; ++j) normalize(s_[held_ + j], length.data());
    for (int pass = 0; pass < most_passes && count > 0; ++pass) {
      const Block<T> w = block_of(s_, count, held_);
      pencil_.deflate(w);
      const SmallMatrix parts = gram_matrix(block_of(s_, held_), w);
      multiply(block_of(s_, held_), -1 * parts, w, 1);
      const SmallMatrix gram = gram_matrix(w, w);
      double least = 1;
      const SmallMatrix weights = orthonormalizer_of(gram, least);
      multiply(w, weights, block_of(spare_, count));
      count = weights.width;
      for (int j = 0; j < count; ++j) s_[held_ + j] = spare_[j];
      if (least > 1e-2) break;
    }
    return count;
  }

  /// For vectors that had length 1 before their projection. Sets `least` to about the square of the
  /// shortest combination that it keeps.
  SmallMatrix orthonormalizer_of(const SmallMatrix& gram, double& least) const {
    constexpr double rounding = 10 * epsilon<T>;
    const int count = gram.width;
    SmallMatrix scaling(count, count);
    double shortest = 1;
    for (int j = 0; j < count; ++j) {
      const double square = gram(j, j).real();
      if (!(square > rounding * rounding) && std::isfinite(square)) continue;
      scaling(j, j) = 1 / std::sqrt(square);
      shortest = std::min(shortest, square);
    }
    // The reciprocals of the scaled matrix's eigenvalues, with vectors that it makes orthonormal.
    const auto pairs = definite_pairs(pencil_.ranks(), SmallMatrix::identity(count),
                                      scaling * gram * scaling, count, rounding);
    if (!pairs || pairs->values.empty()) return {count, 0};
    least = std::sqrt(shortest) / pairs->values.back().real();
    return scaling * pairs->vectors;
  }

  /// Adds the columns for the new vectors to a Gram matrix. They suffice, since it is Hermitian.
  void extend(SmallMatrix& gram, const SmallMatrix& columns) const {
    SmallMatrix whole(columns.height, columns.height);
    whole.set_block(0, 0, gram.block(0, 0, held_, held_));
    whole.set_block(held_, 0, columns.adjoint());
    whole.set_block(0, held_, columns);
    gram = std::move(whole);
  }

  /// Rayleigh-Ritz. Leaves in the basis the span of the new X, and then that of the steps P.
  void take_best_vectors(int fresh) {
    const int order = held_ + fresh;
    const Block<T> all = block_of(s_, order);
    const Block<T> w = block_of(s_, fresh, held_);
    pencil_.apply_a(w, block_of(a_s_, fresh, held_));
    extend(gram_a_, sign_ * gram_matrix(all, block_of(a_s_, fresh, held_)));
    if (pencil_.b()) {
      pencil_.apply_b(w, block_of(b_s_, fresh, held_));
      extend(gram_b_, gram_matrix(all, block_of(b_s_, fresh, held_)));
    } else {
      gram_b_ = SmallMatrix::identity(order);
    }

    const SmallMatrix next = solve_small_problem(order);
    for (Basis<T>* basis : {&s_, &a_s_, &b_s_}) {
      if (basis == &b_s_ && !pencil_.b()) continue;
      multiply(block_of(*basis, order), next, block_of(spare_, next.width));
      std::swap(*basis, spare_);
    }
    held_ = next.width;
  }

  /// Returns the weights that give the next basis.
  SmallMatrix solve_small_problem(int order) {
    const Event event(pencil_.device(), "DSSolve", Event::whole_scope);
    const std::optional<SmallPairs> pairs =
        definite_pairs(pencil_.ranks(), gram_a_, gram_b_, size_, epsilon<T>);
    if (!pairs) {
      reject(
          "LOBPCG needs a semidefinite B, on whose null space A is definite. Ask for the "
          "eigenvalues near an -eps_target with -st_type sinvert");
    }
    const int old_count = held_ > 0 ? found() : 0;
    const int count = std::min(size_, pairs->vectors.width);
    const SmallMatrix x = pairs->vectors.block(0, 0, order, count);
    std::erase_if(active_, [&](int j) { return j >= count; });
    active_.resize(std::min<std::size_t>(active_.size(), order - count));
    SmallMatrix steps = x.columns(active_);
    steps.set_block(0, 0, SmallMatrix(old_count, steps.width));
    SmallMatrix both = x;
    both.append(steps);
    SmallMatrix next = orthonormal_columns(pencil_.ranks(), both, both.width);

    const SmallMatrix adjoint = next.adjoint();
    gram_a_ = adjoint * (gram_a_ * next);
    if (pencil_.b()) gram_b_ = adjoint * (gram_b_ * next);
    ritz_.vectors = (adjoint * x).block(0, 0, count, count);
    ritz_.values.resize(count);
    for (int j = 0; j < count; ++j) ritz_.values[j] = sign_ * pairs->values[j].real();
    return next;
  }

  /// Leaves the residuals in the spare basis, and lists those that fail. Returns the largest excess
  /// of a wanted pair.
  double test_residuals(int iteration) {
    const Block<T> r = block_of(spare_, found());
    SmallMatrix scaled = ritz_.vectors;
    for (int j = 0; j < found(); ++j) {
      for (int i = 0; i < found(); ++i) scaled(i, j) *= -ritz_.values[j];
    }
    multiply(block_of(a_s_, found()), ritz_.vectors, r);
    multiply(block_of(b_s(), found()), scaled, r, 1);
    pencil_.deflate_residuals(r);

    const int wanted = task_.settings.wanted;
    std::vector<double> errors = lengths_of(r);
    // A singular B may have left the first block short, which more noise can mend.
    const bool is_short = found() < wanted && iteration == task_.iterations_before + 1;
    double worst = is_short ? 2 : 0;
    active_.clear();
    for (int j = 0; j < found(); ++j) {
      const double length = ritz_.vectors.length_of_column(j);
      const typename PairTest<T>::Lengths lengths{errors[j], length, 1 / length};  // as x' B x = 1
      const double excess =
          strictness_ * test_.excess(ritz_.values[j], lengths, [&]() -> const Vector<T>& {
            multiply(x_span(), ritz_.vectors.columns({j}), block_of(spare_, 1, size_));
            return spare_[size_];
          });
      if (excess > 1) active_.push_back(j);
      if (j < wanted) worst = std::max(worst, excess);
      if (j == wanted)
        worst = std::max(worst, std::min(excess, errors[j] * length / guards_room()));
      errors[j] = test_.error(ritz_.values[j], lengths);
    }
    const int converged = std::min(active_.empty() ? found() : active_.front(), wanted);
    if (task_.monitor) task_.monitor(iteration, converged, ritz_.values, errors);
    return worst;
  }

  /// Until the first guard's eigenvalue is known to within this, a lower one may have been missed.
  /// After a warm start nothing else would find that.
  double guards_room() const {
    const Eigenvalue value = ritz_.values[task_.settings.wanted];
    const double gap = abs(value - ritz_.values[task_.settings.wanted - 1]);
    return is_warm() ? std::min(abs(value) / 5, gap / 300) : abs(value) / 5;
  }

  /// The preconditioner must be for a definite matrix, so its shift stays below the spectrum. That
  /// of a free body would magnify rounding errors beyond all else.
  void follow_lowest_value() {
    Transformation<T>& transformation = task_.transformation;
    if (sign_ < 0 || transformation.is_fixed() || found() == 0) return;
    const double lowest = ritz_.values.front().real();
    const double room = lowest - transformation.shift().real();
    if (room < least_room() / 10)
      transformation.precondition_at(lowest - std::max(std::abs(lowest) / 2, least_room()));
  }

  /// Between the shift and the spectrum. It is far above rounding, and below the lowest eigenvalue
  /// of any part that is not free.
  double least_room() const { return std::pow(epsilon<T>, 2.0 / 3) * pencil_.scale(); }

  int precondition_residuals() {
    const auto count = static_cast<int>(active_.size());
    for (int j = 0; j < count; ++j) spare_[j] = spare_[active_[j]];
    task_.transformation.apply(block_of(spare_, count), block_of(s_, count, held_));
    return fill_up(count, count + size_ - found());
  }

  /// Only the lowest pairs are converged, whatever the user's key says of the guards.
  EigenResult<T> confirm() {
    const int count = std::min(task_.settings.wanted, found());
    return test_.confirm(x_span(),
                         {{ritz_.values.begin(), ritz_.values.begin() + count},
                          ritz_.vectors.block(0, 0, found(), count)},
                         true);
  }

  const EigenTask<T>& task_;
  const Pencil<T>& pencil_;
  PairTest<T> test_;
  double sign_;  // of A, so that the wanted eigenvalues are the lowest
  int size_;     // of the block

  Basis<T> s_;  // which spans X, then P, then W
  Basis<T> a_s_;
  Basis<T> b_s_;  // empty if B is the identity
  Basis<T> spare_;
  int held_ = 0;  // the vectors before W
  SmallMatrix gram_a_{0, 0};
  SmallMatrix gram_b_{0, 0};
  SmallPairs ritz_{{}, {0, 0}};           // with X's weights for the first vectors of the basis
  std::vector<int> active_;               // the pairs that have yet to pass
  std::vector<Eigenvalue> first_values_;  // since the guards were noise
  double strictness_ = 1;
  int seed_ = 0;
};

}  // namespace

int lobpcg_basis_size(const EigenSettings& settings) { return 3 * lobpcg_block_size(settings); }

template <class T>
EigenResult<T> lobpcg(const EigenTask<T>& task, int patience) {
  return Lobpcg<T>(task).run(patience);
}

KRAIT_INSTANTIATE_FUNCTION(lobpcg)

}  // namespace krait::detail
