#include "krylov/s_step.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/team.hpp"
#include "krylov/gmres.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

constexpr int width = BlockDots::width;
using BlockRow = std::array<double, width>;

// Within these limits, a cycle's step was within 1e-8 of the plain process's on 60 matrices of many
// kinds. It was off by more on six whose spectra thin out over decades, all with a spread
// above 4.8.
constexpr double fastest_reduction = 0.01;
constexpr double most_cancellation = 30;
constexpr double most_spread = 4;
constexpr double most_cancellation_in_block = 1e4;

/// H's diagonal and subdiagonal follow from the triangle, by undoing two rotations.
struct ReviewCycle {
  LeastSquares<double> problem;
  int cycle;
  const int* has_ended;  // null for no
  int* has_failed;
  bool has_run_blocks;
  Mailbox<SStepArnoldi::Review, 1>::Address address;

  KRAIT_HOST_DEVICE void operator()(Index /*only*/, Team team) const {
    double trace = 0;
    double logarithms = 0;
    double cancellation = 0;
    Extremes subdiagonal;
    for (int j = 1 + team.member; j < cycle && !has_run_blocks; j += team.size) {
      const double* r = problem.column(j);
      const auto [cosine, sine] = problem.rotations[j];
      const auto [cosine_before, sine_before] = problem.rotations[j - 1];
      double squares = 0;
      for (int i = 0; i <= j; ++i) squares += r[i] * r[i];
      trace += (sine_before * r[j - 1]) + (cosine_before * cosine * r[j]);
      subdiagonal.add(sine * r[j]);
      logarithms += std::log(sine * r[j]);
      cancellation = std::max(cancellation, std::sqrt(squares) / (sine * r[j]));
    }
    const double shift = team.sum(trace) / (cycle - 1);
    const SStepArnoldi::Review review{
        has_ended != nullptr && *has_ended != 0 ? 1.0 : 0.0,
        std::abs(problem.cycle->norm / problem.cycle->first_norm),
        team.most(cancellation),
        team.most(subdiagonal.size.value) * team.most(subdiagonal.reciprocal.value),
        std::exp(team.sum(logarithms) / (cycle - 1)),
        std::max(shift, 0.0),
        std::max(-shift, 0.0)};
    if (team.member != 0) return;
    address.post(review);
    if (!has_run_blocks) *has_failed = 0;
  }
};

/// From C = V' W and W' W, finds W = V C + Q R, where R' R = W' W - C' C. Sets the weights that
/// give Q, and the block's columns of S and H.
struct FactorBlock {
  int first;  // of W, in the basis
  int count;
  int stride;  // of the columns of S and H
  double shift;
  double scale;
  const double* dots;
  double* weights;
  double* h;
  double* s;
  int* has_failed;

  using Triangle = std::array<BlockRow, width>;

  KRAIT_HOST_DEVICE double dot(int row, int k) const { return dots[(row * width) + k]; }

  /// A short block is filled up with the identity.
  KRAIT_HOST_DEVICE Triangle gram_of_remainders(Team team) const {
    Triangle gram{};
    for (int i = team.member; i < first; i += team.size) {
      for (int a = 0; a < width; ++a) {
        for (int b = a; b < width; ++b) gram[a][b] += dot(i, a) * dot(i, b);
      }
    }
    for (int a = 0; a < width; ++a) {
      for (int b = a; b < width; ++b) {
        const double projected = team.sum(gram[a][b]);
        gram[a][b] = b < count ? dot(first + a, b) - projected : static_cast<double>(a == b);
      }
    }
    return gram;
  }

  /// Cholesky's method, in place. Returns false if a vector nearly depends on those before it.
  KRAIT_HOST_DEVICE bool factor(Triangle& r, BlockRow& inverse_diagonal) const {
    constexpr double least = 1 / (most_cancellation_in_block * most_cancellation_in_block);
    bool is_sound = true;
    for (int a = 0; a < width; ++a) {
      is_sound = is_sound && (a >= count || r[a][a] > least * dot(first + a, a));
      inverse_diagonal[a] = 1 / std::sqrt(r[a][a]);
      for (int b = a; b < width; ++b) r[a][b] *= inverse_diagonal[a];
      for (int b = a + 1; b < width; ++b) {
        for (int c = b; c < width; ++c) r[b][c] -= r[a][b] * r[a][c];
      }
    }
    return is_sound;
  }

  KRAIT_HOST_DEVICE void operator()(Index /*only*/, Team team) const {
    Triangle r = gram_of_remainders(team);
    BlockRow inverse_diagonal{};
    if (!factor(r, inverse_diagonal) && team.member == 0) *has_failed = 1;
    for (int i = team.member; i < first + count; i += team.size) set_row(i, r, inverse_diagonal);
  }

  KRAIT_HOST_DEVICE void set_row(int i, const Triangle& r, const BlockRow& inverse_diagonal) const {
    BlockRow parts{};  // of each w, along basis vector i
    BlockRow weight{};
    for (int k = 0; k < width; ++k) {
      parts[k] = i < first ? dot(i, k) : 0;
      for (int a = 0; a <= k; ++a) parts[k] += i == first + a ? r[a][k] : 0;
      weight[k] = i < first ? -parts[k] : static_cast<double>(i == first + k);
      for (int a = 0; a < k; ++a) weight[k] -= weight[a] * r[a][k];
      weights[(i * width) + k] = weight[k] *= inverse_diagonal[k];
      if (k >= count) continue;
      const double multiplied = k == 0 ? static_cast<double>(i == first - 1) : parts[k - 1];
      s[((first - 1 + k) * stride) + i] = multiplied;
      h[(k * stride) + i] = (scale * parts[k]) + (shift * multiplied);
    }
  }
};

struct TestColumns {
  int first;  // of H
  int count;
  const double* h;
  int stride;
  const int* has_failed;
  LeastSquares<double> problem;
  std::array<ConvergenceTest, width> tests;

  KRAIT_HOST_DEVICE void operator()() const {
    for (int k = 0; k < count && !tests[k].ended(); ++k) {
      const int j = first + k;
      const double* column = h + (k * stride);
      *has_failed != 0 ? tests[k].end(LinearReason::diverged_breakdown)
                       : problem.add_column(j, column, column[j + 1], tests[k]);
    }
  }
};

struct MultiplyTriangle {
  const double* s;
  int stride;
  int columns;
  const double* y;
  double* product;

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    double sum = 0;
    for (int j = row + team.member; j < columns; j += team.size)
      sum += s[(j * stride) + row] * y[j];
    sum = team.sum(sum);
    if (team.member == 0) product[row] = sum;
  }
};

}  // namespace

bool SStepArnoldi::suits(const System<double>& system, int cycle) {
  return system.applies_row_by_row() && cycle >= 2 * width && cycle < BlockDots::most_columns;
}

SStepArnoldi::SStepArnoldi(Basis<double>& basis, int cycle)
    : basis_(&basis), cycle_(cycle), reviews_(device()) {
  const std::size_t rows = cycle + 1;
  for (Buffer<double>* block : {&dots_, &weights_, &h_})
    *block = Buffer<double>(device(), rows * width);
  s_ = Buffer<double>(device(), rows * cycle);
  s_times_y_ = Buffer<double>(device(), cycle);
  has_failed_ = Buffer<int>(device(), 1);
}

void SStepArnoldi::review(int finished, const LeastSquares<double>& problem) {
  if (finished == 0) is_running_ = false;
  awaits_review_ = finished > 0;
  if (!awaits_review_) return;
  const Event event(device(), "KSPGMRESRotate");
  const ReviewCycle look{problem,     cycle_,          device().skip_flag, has_failed_.data(),
                         is_running_, reviews_.open(0)};
  const SkipWhen never(device(), nullptr);
  for_each_in_teams(device(), 1, cycle_, look);
}

bool SStepArnoldi::takes_next_cycle() {
  if (!std::exchange(awaits_review_, false)) return false;
  const Event event(device(), "KSPConvergedPoll");
  const Review last = reviews_.take(0);
  // The correction that x has yet to take is in the form of the cycle that ended the solve.
  if (last.has_ended != 0) return is_running_;

  const bool is_slow = last.reduction >= fastest_reduction;
  if (is_running_) {
    is_running_ = is_slow;
  } else if (is_slow && last.cancellation <= most_cancellation && last.spread <= most_spread &&
             std::isnormal(last.scale * last.scale)) {
    is_running_ = true;
    shift_ = last.shift_up - last.shift_down;
    scale_ = last.scale;
  }
  return is_running_;
}

void SStepArnoldi::run_cycle(const System<double>& system, const LeastSquares<double>& problem,
                             ConvergenceControl& stop) {
  Basis<double>& v = *basis_;
  const Epilogue<double> shifted{
      .scale = 1 / scale_,
      .diagonal = system.has(Side::left) ? reading(*system.diagonal()) : nullptr,
      .x_weight = -shift_ / scale_};
  // A host that waits for each test may have to show each iterate.
  const int at_once = stop.runs_ahead() ? width : 1;
  for (int j = 0, count = 0; j < cycle_ && stop.keep_going(at_once);) {
    const int place = j % width;
    if (place == 0) {
      count = std::min(width, cycle_ - j);
      for (int k = j; k < j + count; ++k) {
        const Event event(device(), "MatMult");
        system.matrix.fusable()->apply_with_epilogue(v[k], shifted, v[k + 1]);
        if (shifted.diagonal != nullptr) device().profiler().add_fused("PCApply", 0);
      }
      orthonormalize(j + 1, count);
    }
    TestColumns test{j,          std::min(at_once, count), h_.data() + (place * (cycle_ + 1)),
                     cycle_ + 1, has_failed_.data(),       problem,
                     {}};
    for (int k = 0; k < test.count; ++k) test.tests[k] = arnoldi_test(stop, ++j, cycle_);
    const Event event(device(), "KSPGMRESRotate");
    device().profiler().count_as(test.count);
    once(device(), test);
  }
}

/// The profile counts the calls and the flops of as many plain iterations.
void SStepArnoldi::orthonormalize(int first, int count) {
  Runtime& runtime = runtime_of((*basis_)[0].layout());
  Profiler& profiler = device().profiler();
  const Columns<double> columns = basis_->columns({0, first + count});
  const Index n = columns.rows;
  const double products = count * (first + ((count - 1) / 2.0));
  const Event event(device(), "KSPGMRESOrthog");
  profiler.count_as(count);
  {
    const Event dots(device(), "VecMDot", products * dot_flops<double>(n),
                     columns.count * bytes_of<double>(n));
    profiler.count_as(count);
    for (int k = 0; k < count; ++k) profiler.add_fused("VecNorm", dot_flops<double>(n));
    run(device(), BlockDots{.columns = columns, .count = count, .dots = dots_.data()});
    sum_over_ranks(runtime, dots_.data(), columns.count * width);
  }
  for_each_in_teams(device(), 1, Team::largest,
                    FactorBlock{first, count, cycle_ + 1, shift_, scale_, dots_.data(),
                                weights_.data(), h_.data(), s_.data(), has_failed_.data()});
  const Event update(device(), "VecMAXPY", 2 * products * n,
                     (columns.count + count) * bytes_of<double>(n));
  profiler.count_as(count);
  for (int k = 0; k < count; ++k) {
    profiler.add_fused("VecScale", n);
    updating((*basis_)[first + k]);
  }
  run(device(), BlockCombination{columns, updating((*basis_)[first]), count, weights_.data(),
                                 has_failed_.data()});
}

void SStepArnoldi::add_to(Vector<double>& x, int columns, const double* y) const {
  for_each_in_teams(device(), columns, columns,
                    MultiplyTriangle{s_.data(), cycle_ + 1, columns, y, s_times_y_.data()});
  basis_->add_to(x, {0, columns}, s_times_y_.data());
}

}  // namespace krait::detail
