#include "eigen/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace krait::detail {
namespace {

/// 0 / 0 counts as 0.
double ratio(double size, double allowed) { return size == 0 ? 0 : size / allowed; }

/// A step of inverse iteration on the `count` lowest pairs. LAPACK leaves errors of epsilon in each
/// entry of a vector, which a penalty in A would magnify.
SmallPairs refined(Communicator& ranks, const SmallMatrix& a, const SmallMatrix& b,
                   SmallPairs pairs, int count) {
  const double lowest = pairs.values.front().real();
  const double shift = lowest - std::max(std::abs(lowest), pairs.values[count - 1].real() - lowest);
  pairs.values.resize(count);
  pairs.vectors = divided_by(ranks, (b * pairs.vectors.block(0, 0, a.height, count)).adjoint(),
                             shifted(a, shift, b))
                      .adjoint();
  for (int j = 0; j < count; ++j)
    pairs.vectors.set_block(0, j, (pairs.values[j] - shift) * pairs.vectors.columns({j}));
  return pairs;
}

}  // namespace

template <class T>
double PairTest<T>::error(Eigenvalue value, Lengths lengths) const {
  if (settings_->criterion == Criterion::absolute) return lengths.residual;
  const double size = settings_->criterion == Criterion::relative
                          ? abs(value)
                          : pencil_->norm_of_a() + (abs(value) * pencil_->norm_of_b());
  return ratio(lengths.residual, size * lengths.x);
}

/// A stiff problem's lowest eigenvalues can be below the tolerance times |A|, where the test
/// against the norms says nothing of them. So the residual must also be small beside the
/// eigenvalue, or else be mere rounding. A Hermitian problem's eigenvalue is off by only the
/// residual's square.
template <class T>
double PairTest<T>::excess_at(double tolerance, Eigenvalue value, Lengths lengths,
                              const std::function<const Vector<T>&()>& x) const {
  const double rounding = std::pow(epsilon<T>, 0.8);
  const double of_error = error(value, lengths) / tolerance;
  if (settings_->criterion != Criterion::norm) return of_error;

  double allowed = std::sqrt(tolerance) * abs(value) * lengths.b_x;
  double floor = rounding * pencil_->norm_of_a() * lengths.x;
  if (allowed < lengths.residual && lengths.residual <= floor &&
      is_whole(pencil_->a()->storage())) {
    Vector<T> terms = work_vector<T>(pencil_->layout());
    pencil_->balanced_a().apply_magnitudes(&x(), terms);
    floor = rounding * std::max<double>(terms.norm(), pencil_->usual_size_of_a() * lengths.x);
  }
  allowed = std::max(allowed, floor);
  const double of_value = ratio(lengths.residual, allowed);
  return of_value > of_error ? of_value : of_error;  // which keeps a NaN
}

template <class T>
double PairTest<T>::excess(Eigenvalue value, Lengths lengths,
                           const std::function<const Vector<T>&()>& x) const {
  return excess_at(settings_->tolerance > 0 ? settings_->tolerance : std::pow(epsilon<T>, 0.85),
                   value, lengths, x);
}

/// x has the vector, and then its imaginary part if that is apart.
template <class T>
void PairTest<T>::judge(Eigenvalue value, Block<T> x, bool normalizes,
                        EigenResult<T>& result) const {
  const auto length_of = [](Block<T> parts) {
    const std::vector<double> each = lengths_of(parts);
    return each.size() == 2 ? std::hypot(each[0], each[1]) : each[0];
  };
  const auto normalize_if_asked = [&] {
    if (!normalizes) return;
    const auto factor = static_cast<Real<T>>(1 / length_of(x));
    for (int j = 0; j < x.count; ++j) x[j].scale(factor);
  };
  normalize_if_asked();
  Basis<T> products(x.layout(), 2 * x.count);
  const Block<T> r = block_of(products, x.count);
  const Block<T> b_x = block_of(products, x.count, x.count);
  pencil_->apply_a(x, r);
  pencil_->apply_b(x, b_x);
  for (int j = 0; j < x.count; ++j) r[j].axpy(narrowed<T>(-value), b_x[j]);
  if (x.count == 2) {
    r[0].axpy(narrowed<T>(value.imag()), b_x[1]);
    r[1].axpy(narrowed<T>(-value.imag()), b_x[0]);
  }
  pencil_->deflate_residuals(r);
  const Lengths lengths{length_of(r), length_of(x), length_of(b_x)};
  const double tolerance =
      settings_->tolerance > 0 ? settings_->tolerance : default_tolerance(epsilon<T>);
  const bool passes = lengths.x > 0 && excess_at(tolerance, value, lengths,
                                                 [&]() -> const Vector<T>& { return x[0]; }) <= 1;
  for (int j = 0; j < x.count; ++j) pencil_->multiply_by_units(x[j]);
  normalize_if_asked();
  EigenPair<T> pair{.value = value, .vector = x[0], .error = error(value, lengths)};
  if (x.count == 2) pair.imaginary_part = x[1];
  (passes ? result.pairs : result.approximations).push_back(std::move(pair));
}

template <class T>
EigenResult<T> PairTest<T>::confirm(Block<T> basis, SmallPairs pairs, bool is_hermitian) const {
  const Event event(pencil_->device(), "EPSVerify", Event::whole_scope);
  pairs.sort([&](Eigenvalue value) { return settings_->key(value); });
  const auto is_split = [](Eigenvalue value) { return !is_complex<T> && value.imag() != 0; };
  const auto all = static_cast<int>(pairs.values.size());
  int count = std::min(settings_->wanted, all);
  if (std::count_if(pairs.values.begin(), pairs.values.begin() + count, is_split) % 2 != 0)
    count = std::min(count + 1, all);

  // A real basis makes the real part of a vector, and then its imaginary part.
  SmallMatrix weights(basis.count, 0);
  for (int j = 0; j < count; ++j) {
    const SmallMatrix column = pairs.vectors.columns({j});
    weights.append(column);
    if (is_split(pairs.values[j])) weights.append(Eigenvalue(0, -1) * column);
  }
  Basis<T> vectors(basis.layout(), std::max(weights.width, 1));
  multiply(basis, weights, block_of(vectors, weights.width));

  EigenResult<T> result;
  for (int j = 0, first = 0; j < count; ++j) {
    const Block<T> x = block_of(vectors, is_split(pairs.values[j]) ? 2 : 1, first);
    first += x.count;
    judge(pairs.values[j], x, !is_hermitian, result);
  }
  const bool has_all = count >= settings_->wanted && std::ssize(result.pairs) == count;
  result.reason = has_all ? EigenReason::converged_tol : EigenReason::diverged_breakdown;
  return result;
}

template <class T>
EigenResult<T> PairTest<T>::confirm_within(Block<T> basis) const {
  if (basis.count == 0) return {.reason = EigenReason::diverged_breakdown};
  Basis<T> storage(basis.layout(), basis.count);
  const Block<T> products = block_of(storage, basis.count);
  pencil_->apply_a(basis, products);
  const SmallMatrix a = gram_matrix(basis, products);
  pencil_->apply_b(basis, products);
  const SmallMatrix b = gram_matrix(basis, products);

  std::optional<SmallPairs> definite;
  std::optional<Event> event(std::in_place, pencil_->device(), "DSSolve", Event::whole_scope);
  const bool wants_lowest = settings_->which == Which::smallest_real ||
                            (settings_->wants_nearest() && settings_->target.real() <= 0);
  const bool wants_huge = settings_->wants_largest() ||
                          abs(settings_->target) > std::pow(epsilon<T>, -0.5) * pencil_->scale();
  if (pencil_->is_hermitian() && wants_huge)
    definite = pairs_for_definite_b(pencil_->ranks(), a, b, epsilon<T>);
  if (pencil_->is_hermitian() && !definite) {
    definite = definite_pairs(pencil_->ranks(), a, b,
                              wants_lowest ? settings_->wanted : basis.count, epsilon<T>);
  }
  SmallPairs pairs = definite ? *definite : general_pairs(pencil_->ranks(), a, b, epsilon<T>);
  event.reset();
  EigenResult<T> result = confirm(basis, pairs, definite.has_value());
  const bool are_lowest = definite && std::ssize(pairs.values) >= settings_->wanted &&
                          (settings_->which == Which::smallest_real ||
                           (wants_lowest && pairs.values.front().real() >= 0));
  if (result.converged() || !are_lowest) return result;
  EigenResult<T> again =
      confirm(basis, refined(pencil_->ranks(), a, b, pairs, settings_->wanted), true);
  return again.converged() ? std::move(again) : std::move(result);
}

KRAIT_INSTANTIATE_CLASS(PairTest)

}  // namespace krait::detail
