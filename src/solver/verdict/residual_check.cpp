#include "solver/verdict/residual_check.hpp"

#include <algorithm>
#include <array>

#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// In double, which holds the norm of any vector of floats.
struct BothSquares {
  SumOfSquares<double> plain;
  SumOfSquares<double> scaled;

  KRAIT_HOST_DEVICE BothSquares operator+(const BothSquares& other) const {
    return {plain + other.plain, scaled + other.scaled};
  }
};

template <class T>
KRAIT_HOST_DEVICE void add_square(SumOfSquares<double>& sum, T entry, double divisor) {
  sum.add(real_part(entry) / divisor);
  if (is_complex<T>) sum.add(imaginary_part(entry) / divisor);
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

/// A Sum that keeps the largest value, and the largest reciprocal.
struct Extremes {
  Largest value;
  Largest reciprocal;

  KRAIT_HOST_DEVICE Extremes operator+(const Extremes& other) const {
    return {value + other.value, reciprocal + other.reciprocal};
  }
};

/// The largest magnitude of an entry, and the reciprocal of the smallest that is not 0.
template <class T>
std::array<double, 2> extremes_of(const Vector<T>& vector) {
  const Runtime& runtime = runtime_of(vector.layout());
  const Index n = vector.layout().local_size();
  const T* v = reading(vector);
  const Event event(*runtime.device, "VecMax", 0, bytes_of<T>(n));
  const auto own = reduce<Extremes>(*runtime.device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Extremes found;
    for (const Index i : rows) {
      const double size = rough_magnitude(v[i]);
      if (size > 0) found = found + Extremes{{size}, {1 / size}};
    }
    return found;
  });
  std::array both{own.value.value, own.reciprocal.value};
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
  norm_of_rows_.reset();
}

template <class T>
double ResidualCheck<T>::bound_on_terms(const Vector<T>& x) {
  if (!norm_of_rows_) norm_of_rows_ = norms_of(row_sizes_).plain;
  return *norm_of_rows_ * extremes_of(x)[0];
}

template <class T>
double ResidualCheck<T>::spread_of_rows() const {
  const auto [largest, reciprocal] = extremes_of(row_sizes_);
  return std::max(largest * reciprocal, 1.0);
}

template <class T>
ResidualNorms ResidualCheck<T>::measure(const MatrixBase<T>& matrix, const Vector<T>& b,
                                        const Vector<T>& x, Vector<T>& residual) const {
  if (is_single<T>) {
    matrix.apply_residual_in_double(b, x, residual);
  } else {
    matrix.apply_residual(b, x, residual);
  }
  return norms_of(residual);
}

template <class T>
ResidualNorms ResidualCheck<T>::norms_of(const Vector<T>& vector) const {
  Runtime& runtime = runtime_of(vector.layout());
  Device& device = *runtime.device;
  const Index n = vector.layout().local_size();
  const T* v = reading(vector);
  const T* sizes = has_rows_ ? reading(row_sizes_) : nullptr;
  const Event event(device, "VecNorm", dot_flops<T>(n), bytes_of<T>((has_rows_ ? 2.0 : 1.0) * n));
  const Buffer<BothSquares> total(device, 1);
  reduce_then<BothSquares>(
      device, n,
      [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        BothSquares sums;
        for (const Index i : rows) {
          add_square(sums.plain, v[i], 1);
          if (sizes != nullptr && sizes[i] != T{})
            add_square(sums.scaled, v[i], real_part(sizes[i]));
        }
        return sums;
      },
      StoreIn<BothSquares>{total.data()});
  sum_reals_over_ranks(runtime, std::span(reinterpret_cast<double*>(total.data()),
                                          sizeof(BothSquares) / sizeof(double)));
  const BothSquares sums = fetch(device, total.data());
  return {.plain = sums.plain.root(), .scaled = sums.scaled.root()};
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
