#include "krylov/one_pass.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backend/arnoldi_step.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// Stores v as the first column, with a scale of 1.
template <class T, class Stored>
void store_first(const Vector<T>& v, Vector<Stored>& column, Real<T>* scale) {
  const T* from = reading(v);
  Stored* to = updating(column);
  const bool is_there = static_cast<const void*>(from) == to;
  const Index rows = is_there ? 0 : v.layout().local_size();
  for_each(device_of(v.layout()), rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) to[i] = static_cast<Stored>(from[i]);
    if (range.leads()) *scale = 1;
  });
}

/// Scales w and stores it as a column. w becomes exactly what was stored.
template <class T, class Stored>
void store_scaled(Vector<T>& w, Vector<Stored>& column, const Real<T>* scale) {
  T* wide = updating(w);
  Stored* stored = writing(column);
  pass(w, {"VecScale", 1, 2.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    const Real<T> factor = *scale;
    for (const Index i : rows) wide[i] = stored[i] = static_cast<Stored>(factor * wide[i]);
  });
}

/// |u| squared, and the 1-norm of the next w
template <class T>
void sum_sizes(const Vector<T>& column, const Vector<T>& next, T* squares, T* size) {
  const T* u = reading(column);
  const T* w = reading(next);
  summing_pass(
      next, {"VecNorm", 2, 2},
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        Sums<T> sums;
        for (const Index i : rows) {
          sums.dot += squared_magnitude(u[i]);
          sums.other_dot += magnitude(w[i]);
        }
        return sums;
      },
      [=] KRAIT_HOST_DEVICE(const Sums<T>& total) {
        *squares = total.dot;
        *size = total.other_dot;
      });
}

template <class T>
void divide_by_lengths(Device& device, T* y, const Real<T>* lengths, int count) {
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) y[i] /= lengths[i];
  });
}

}  // namespace

/// After step j: tests the completed column of H, and readies the next step.
template <class T, class Stored>
struct OnePassArnoldi<T, Stored>::AfterStep {
  using Step = ArnoldiStep<T, Stored>;

  Scalars scalars;
  int j;
  LeastSquares<T> problem;
  ConvergenceTest test;

  KRAIT_HOST_DEVICE T* h_after(int step) const { return scalars.h + ((step % 2) * scalars.cycle); }

  /// The arrays that operator() reads beside the sums, with their sizes in bytes.
  KRAIT_HOST_DEVICE std::array<std::pair<const void*, std::size_t>, 6> inputs() const {
    const std::size_t count = j;
    return {{{problem.rotations, count * sizeof(*problem.rotations)},
             {h_after(j + 1), count * sizeof(T)},
             {problem.rhs, count * sizeof(T)},
             {scalars.lengths, count * sizeof(Real<T>)},
             {scalars.scale, 1},
             {test.state, j > 0 ? sizeof(*test.state) : 0}}};
  }

  KRAIT_HOST_DEVICE void operator()(IndexRange columns) const {
    const bool is_last = j == scalars.cycle;
    const Real<T> length = is_last ? *scalars.scale * scalars.last_squares->root()
                                   : std::sqrt(real_part(scalars.sums[Step::squares_of_u]));
    for (const Index i : columns) {
      const Real<T> own_length = i == j ? length : scalars.lengths[i];
      const T part = scalars.sums[Step::dots + i] / own_length;
      scalars.weights[i] = part / own_length;
      h_after(j)[i] = part / length;
    }
    if (!columns.leads()) return;
    const Real<T> below = j > 0 ? length / *scalars.scale / scalars.lengths[j - 1] : 0;
    const Real<T> size = real_part(scalars.sums[Step::size_of_next_w]) / scalars.root_of_rows;
    scalars.lengths[j] = length;
    *scalars.scale = size > std::numeric_limits<Real<T>>::min() ? 1 / size : 1;
    if (j > 0) problem.add_column(j - 1, h_after(j - 1), below, test);
  }

  void run_alone(Device& device) const {
    const Event event(device, "KSPGMRESRotate");
    for_each(device, j < scalars.cycle ? j + 1 : 0, *this);
  }
};

template <class T>
bool steps_fuse(const System<T>& system, int cycle) {
  if (is_complex<T>) return false;
  const Runtime& runtime = runtime_of(system.b.layout());
  if (!system.applies_row_by_row() || runtime.communicator->size() > 1) return false;
  const auto slices = system.matrix.fusable()->product_form().narrow_slices();
  return slices && arnoldi_steps_fit(*runtime.device, *slices, cycle);
}

template <class T, class Stored>
OnePassArnoldi<T, Stored>::OnePassArnoldi(Basis<T, Stored>& basis, int cycle)
    : basis_(&basis),
      cycle_(cycle),
      w_{work_vector<T>(basis[0].layout()), work_vector<T>(basis[0].layout())},
      work_(work_vector<T>(basis[0].layout())) {
  Device& device = device_of(work_.layout());
  sums_ = Buffer<T>(device, ArnoldiStep<T, Stored>::dots + cycle);
  weights_ = Buffer<T>(device, cycle);
  h_ = Buffer<T>(device, 2 * cycle);
  lengths_ = Buffer<Real<T>>(device, cycle + 1);
  scale_ = Buffer<Real<T>>(device, 1);
  last_squares_ = Buffer<SumOfSquares<Real<T>>>(device, 1);
}

template <class T, class Stored>
auto OnePassArnoldi<T, Stored>::scalars() const -> Scalars {
  const auto rows = static_cast<Real<T>>(std::max<GlobalIndex>(work_.layout().size(), 1));
  return {.sums = sums_.data(),
          .weights = weights_.data(),
          .h = h_.data(),
          .lengths = lengths_.data(),
          .scale = scale_.data(),
          .last_squares = last_squares_.data(),
          .cycle = cycle_,
          .root_of_rows = std::sqrt(rows)};
}

template <class T, class Stored>
void OnePassArnoldi<T, Stored>::start(const System<T>& system, const Vector<T>& v) {
  fuses_ = steps_fuse(system, cycle_);
  store_first(v, (*basis_)[0], scale_.data());
  const AfterStep after{scalars(), 0, {}, {}};
  if (fuses_) {
    fused_step(system, v, after);
  } else {
    w_after(1) = v;
    unfused_step(system, after);
  }
}

template <class T, class Stored>
void OnePassArnoldi<T, Stored>::iterate(const System<T>& system, int j,
                                        const LeastSquares<T>& problem,
                                        const ConvergenceTest& test) {
  Device& device = device_of(work_.layout());
  const AfterStep after{scalars(), j, problem, test};
  if (j == cycle_) {  // only the last vector's length is needed
    const Event event(device, "KSPGMRESOrthog");
    basis_->subtract_from(w_after(j - 1), {0, j}, weights_.data(), last_squares_.data());
    after.run_alone(device);
  } else if (fuses_) {
    const Event event(device, "KSPGMRESOrthog");
    fused_step(system, w_after(j - 1), after);
  } else {
    basis_->subtract_from(w_after(j - 1), {0, j}, weights_.data(), nullptr);
    unfused_step(system, after);
  }
}

template <class T, class Stored>
void OnePassArnoldi<T, Stored>::fused_step(const System<T>& system, const Vector<T>& w,
                                           const AfterStep& after) {
  const int j = after.j;
  Device& device = device_of(w.layout());
  const Index n = w.layout().local_size();
  const SparseMatrix<T>& matrix = *system.matrix.fusable();
  const Vector<T>* diagonal = system.has(Side::left) ? system.diagonal() : nullptr;

  const double bytes = matrix.product_form().bytes() + ((j + 1) * bytes_of<Stored>(n)) +
                       ((diagonal != nullptr ? 3 : 2) * bytes_of<T>(n));
  const Event event(device, j > 0 ? "VecMAXPY" : "MatMult",
                    j > 0 ? 2.0 * j * n : matrix.product_flops(), bytes);
  Profiler& profiler = device.profiler();
  if (j > 0) {
    profiler.add_fused("VecNorm", dot_flops<T>(n));
    profiler.add_fused("VecScale", n);
    profiler.add_fused("MatMult", matrix.product_flops());
  }
  if (diagonal != nullptr) profiler.add_fused("PCApply", n);
  profiler.add_fused("VecMDot", (j + 1) * dot_flops<T>(n));
  profiler.add_fused("KSPGMRESRotate", 0);

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): steps_fuse() has found the slices
  const ArnoldiStep<T, Stored> step{.matrix = *matrix.product_form().narrow_slices(),
                                    .diagonal = diagonal != nullptr ? reading(*diagonal) : nullptr,
                                    .basis = basis_->columns({0, j}),
                                    .u = updating((*basis_)[j]),
                                    .w = reading(w),
                                    .weights = weights_.data(),
                                    .scale = scale_.data(),
                                    .next_w = writing(w_after(j)),
                                    .sums = sums_.data()};
  if constexpr (!is_complex<T>) run_then(device, step, after);
}

/// A step in separate kernels, for a w that is orthogonal to the basis already.
template <class T, class Stored>
void OnePassArnoldi<T, Stored>::unfused_step(const System<T>& system, const AfterStep& after) {
  using Step = ArnoldiStep<T, Stored>;
  const int j = after.j;
  Vector<T>& u = w_after(j + 1);
  T* sums = sums_.data();
  store_scaled(u, (*basis_)[j], scale_.data());
  system.apply(u, w_after(j), work_);
  basis_->dot({0, j + 1}, w_after(j), sums + Step::dots);
  sum_sizes(u, w_after(j), sums + Step::squares_of_u, sums + Step::size_of_next_w);
  after.run_alone(device_of(u.layout()));
}

template <class T, class Stored>
void OnePassArnoldi<T, Stored>::add_to(Vector<T>& x, int columns, T* y) const {
  divide_by_lengths(device_of(x.layout()), y, lengths_.data(), columns);
  basis_->add_to(x, {0, columns}, y);
}

#define KRAIT_INSTANTIATE(T, Stored) template class OnePassArnoldi<T, Stored>;
KRAIT_FOR_EACH_BASIS(KRAIT_INSTANTIATE)

KRAIT_INSTANTIATE_FUNCTION(steps_fuse)

}  // namespace krait::detail
