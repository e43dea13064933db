#include "solver/verdict/residual_check.hpp"

#include <algorithm>
#include <array>

#include "solver/prepared/range.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

struct MeasureSums {
  NormSums plain;
  NormSums scaled;
  NormSums rows;
  Largest x;  // on several ranks the sum of their largest entries, which is a bound too

  KRAIT_HOST_DEVICE MeasureSums operator+(const MeasureSums& other) const {
    return {plain + other.plain, scaled + other.scaled, rows + other.rows, x + other.x};
  }
};

template <class T>
struct MeasureBody {
  NormKind kind;
  const T* v;
  const T* sizes;  // of the rows, or null
  const T* x;
  Index rows;
  Index columns;  // 0 without an x

  KRAIT_HOST_DEVICE MeasureSums operator()(IndexRange range) const {
    MeasureSums sums;
    for (const Index i : range) {
      if (i < columns) sums.x = sums.x + Largest{rough_magnitude(x[i])};
      if (i >= rows) continue;
      sums.plain.add(kind, v[i]);
      const double size = sizes != nullptr ? real_part(sizes[i]) : 0;
      if (size != 0) sums.scaled.add(kind, v[i], size);
      sums.rows.add(kind, size);
    }
    return sums;
  }
};

/// Posts what a pass has found, and at the opening of a solve passes the gate.
template <class T>
struct PostMeasured {
  Mailbox<Measured, 3>::Address address;
  Subject subject;
  Gate gate;
  bool refuses_zero;
  NormKind kind;
  double norm_of_ones;

  KRAIT_HOST_DEVICE void operator()(const MeasureSums& sums) const {
    const Measured found{{sums.plain.norm(kind), sums.scaled.norm(kind)},
                         sums.rows.norm(kind) * sums.x.value,
                         sums.plain.squares.root()};
    address.post(found);
    const double norm = found.norms.plain;
    if (subject == Subject::b)
      gate.pass(!is_extreme<T>(found.two_norm) && (norm != 0 || !refuses_zero), norm);
    if (subject == Subject::guess) {
      gate.pass(!is_extreme<T>(std::max(found.two_norm, 1.0)) &&
                    is_above_rounding(norm, found.bound_on_terms) &&
                    is_above_rounding(found.norms.scaled, norm_of_ones * sums.x.value),
                norm);
    }
  }

  /// |b| is at most |A| |x| + |r|, and its rough magnitudes are less than twice that.
  KRAIT_HOST_DEVICE static bool is_above_rounding(double residual, double bound_on_terms) {
    return residual >= margin_of_guess<T> * 3 * (bound_on_terms + residual);
  }
};

template <class T>
void find_residual(const MatrixBase<T>& matrix, const Vector<T>& b, const Vector<T>& x,
                   Vector<T>& residual) {
  if (is_single<T>) {
    matrix.apply_residual_in_double(b, x, residual);
  } else {
    matrix.apply_residual(b, x, residual);
  }
}

/// y = |y| + |b|
template <class T>
void add_magnitudes(const Vector<T>& right_side, Vector<T>& sum) {
  const T* b = reading(right_side);
  T* y = updating(sum);
  pass(sum, {"VecAXPY", 1, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) y[i] = rough_magnitude(y[i]) + rough_magnitude(b[i]);
  });
}

/// The largest magnitude of an entry, and the reciprocal of the smallest that is not 0.
template <class T>
std::array<double, 2> extremes_of(const Vector<T>& vector) {
  const Runtime& runtime = runtime_of(vector.layout());
  const Index n = vector.layout().local_size();
  const T* v = reading(vector);
  const Event event(*runtime.device, "VecMax", 0, bytes_of<T>(n));
  const auto own = reduce<Extremes>(*runtime.device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Extremes found;
    for (const Index i : rows) found.add(rough_magnitude(v[i]));
    return found;
  });
  std::array both{own.size.value, own.reciprocal.value};
  runtime.communicator->keep_largest(both);
  return both;
}

}  // namespace

template <class T>
void find_terms(const MatrixBase<T>& matrix, const Vector<T>& x, Vector<T>& terms) {
  if (matrix.storage() != Storage::none) {
    matrix.apply_magnitudes(&x, terms);
    return;
  }
  // With random factors in x, the terms of a row add up much as their rounding errors do.
  Vector<T> shaken = work_vector<T>(x.layout());
  fill_with_noise(shaken);
  shaken.pointwise_multiply(shaken, x);
  shaken.scale(T{8});
  matrix.apply(shaken, terms);
}

template <class T>
void ResidualCheck<T>::weigh_rows(const MatrixBase<T>& matrix) {
  if (matrix.storage() != Storage::none) {
    matrix.apply_magnitudes(nullptr, row_sizes_);
  } else {
    // One product with noise is 100 times too small in a row of 100, and three in a row of 10^6.
    constexpr int probes = 3;
    Vector<T> noise = work_vector<T>(matrix.shape().columns);
    row_sizes_.fill(T{});
    for (int seed = 0; seed < probes; ++seed) {
      fill_with_noise(noise, seed);
      matrix.apply(noise, magnitudes_);
      add_magnitudes(magnitudes_, row_sizes_);
    }
    row_sizes_.scale(T{probes});  // about the 1-norm of a row of a few entries
  }
  has_rows_ = true;
}

template <class T>
double ResidualCheck<T>::spread_of_rows() const {
  const auto [largest, reciprocal] = extremes_of(row_sizes_);
  return std::max(largest * reciprocal, 1.0);
}

template <class T>
void ResidualCheck<T>::queue(Subject subject, const Vector<T>& vector, const Vector<T>* x,
                             const Gate& gate, bool refuses_zero) const {
  const RowLayout& layout = vector.layout();
  const bool reads_x = x != nullptr && has_rows_;
  const MeasureBody<T> body{kind,
                            reading(vector),
                            has_rows_ ? reading(row_sizes_) : nullptr,
                            reads_x ? reading(*x) : nullptr,
                            layout.local_size(),
                            reads_x ? x->layout().local_size() : 0};
  const Event event(device_of(layout), "VecNorm", dot_flops<T>(body.rows),
                    bytes_of<T>(((has_rows_ ? 2.0 : 1.0) * body.rows) + body.columns));
  reduce_over_ranks_then<MeasureSums, double>(
      runtime_of(layout), std::max(body.rows, body.columns), body,
      PostMeasured<T>{mailbox_.open(static_cast<int>(subject)), subject, gate, refuses_zero, kind,
                      norm_of_ones(kind, layout.size())},
      kind == NormKind::max);
}

template <class T>
Measured ResidualCheck<T>::measure(const MatrixBase<T>& matrix, const Vector<T>& b,
                                   const Vector<T>& x, Vector<T>& residual) const {
  find_residual(matrix, b, x, residual);
  queue(Subject::other, residual, &x);
  return take(Subject::other);
}

template <class T>
ResidualNorms ResidualCheck<T>::norms_of(const Vector<T>& vector) const {
  queue(Subject::other, vector, nullptr);
  return take(Subject::other).norms;
}

template <class T>
void ResidualCheck<T>::queue_b(const Vector<T>& b, bool has_guess, const Gate& gate) const {
  queue(Subject::b, b, nullptr, gate, has_guess);
}

template <class T>
void ResidualCheck<T>::queue_guess(const MatrixBase<T>& matrix, const Vector<T>& b,
                                   const Vector<T>& x, Vector<T>& residual,
                                   const Gate& gate) const {
  find_residual(matrix, b, x, residual);
  queue(Subject::guess, residual, &x, gate);
}

template <class T>
ResidualNorms ResidualCheck<T>::terms_of(const MatrixBase<T>& matrix, const Vector<T>& b,
                                         const Vector<T>& x) {
  find_terms(matrix, x, magnitudes_);
  add_magnitudes(b, magnitudes_);
  return norms_of(magnitudes_);
}

template <class T>
void ResidualCheck<T>::drop_rounding(Vector<T>& residual) const {
  const T* magnitudes = reading(magnitudes_);
  T* r = updating(residual);
  const Real<T> part = 2 * epsilon<T>;
  pass(residual, {"VecFilter", 1, 3}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      if (rough_magnitude(r[i]) <= part * real_part(magnitudes[i])) r[i] = T{};
    }
  });
}

KRAIT_INSTANTIATE_CLASS(ResidualCheck)
KRAIT_INSTANTIATE_FUNCTION(find_terms)

}  // namespace krait::detail
