#include "eigen/units.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "eigen/probe.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

template <class T>
std::vector<double> magnitudes_of(const Vector<T>& vector) {
  const View<const T> entries = vector.read();
  std::vector<double> sizes(entries.size());
  std::ranges::transform(entries, sizes.begin(), [](T entry) { return magnitude(entry); });
  return sizes;
}

double largest_on_ranks(Communicator& ranks, const std::vector<double>& sizes) {
  double largest = 0;
  for (const double size : sizes) largest = std::max(largest, size);  // which drops a NaN
  return ranks.largest(largest);
}

/// The infinity norm of D A D.
template <class T>
double scaled_norm(const MatrixBase<T>& a, const Vector<T>& d) {
  Vector<T> sums = work_vector<T>(d.layout());
  a.apply_magnitudes(&d, sums);
  sums.pointwise_multiply(sums, d);
  return largest_on_ranks(*runtime_of(d.layout()).communicator, magnitudes_of(sums));
}

}  // namespace

/// Only a row that is small in both matrices has another unit. One that is small in B alone has
/// little mass, and one that is large in A alone has a penalty.
template <class T>
std::optional<Vector<T>> find_units(const MatrixBase<T>& a, const MatrixBase<T>& b) {
  const RowLayout& layout = a.shape().rows;
  Communicator& ranks = *runtime_of(layout).communicator;
  const std::vector<double> of_a = magnitudes_of(a.handle().diagonal());
  const std::vector<double> of_b = magnitudes_of(b.handle().diagonal());
  std::vector<double> quotients;
  for (std::size_t i = 0; i < of_a.size(); ++i) {
    if (std::isnormal(of_a[i] / of_b[i])) quotients.push_back(of_a[i] / of_b[i]);
  }
  const double usual_value = median_on_ranks(ranks, std::move(quotients));
  const double heaviest = largest_on_ranks(ranks, of_b);

  std::vector<double> smallness(of_a.size(), 1);
  for (std::size_t i = 0; i < of_a.size(); ++i) {
    const double ratio = heaviest / (of_b[i] + (usual_value > 0 ? of_a[i] / usual_value : 0));
    if (std::isnormal(ratio)) smallness[i] = std::max(ratio, 1.0);
  }
  if (largest_on_ranks(ranks, smallness) < std::pow(epsilon<T>, -0.25)) return std::nullopt;

  Vector<T> units = work_vector<T>(layout);
  std::ranges::transform(smallness, units.write().data(), [](double ratio) {
    return std::ldexp(Real<T>{1}, std::ilogb(ratio) / 2);
  });
  // A constraint's tiny diagonal says nothing of the rest of its row.
  const double expected = std::max(usual_value * heaviest, scaled_norm(a, Vector<T>(layout, T{1})));
  if (scaled_norm(a, units) > 1e3 * expected) return std::nullopt;
  return units;
}

KRAIT_INSTANTIATE_FUNCTION(find_units)

}  // namespace krait::detail
