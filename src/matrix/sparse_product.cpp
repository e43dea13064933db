// Row i of A B combines the rows of B that row i of A names. Its values are added one row of B
// after another, and so in a fixed order.

#include "matrix/sparse_product.hpp"

#include <memory>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/product_pattern.hpp"
#include "backend/team.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The rows of a node have the same columns, and so have their products. For each row, this is the
/// first of the alike rows just before it, or -1 if it is longer than `longest`.
Buffer<Index> find_models(const Pattern& left, Index longest) {
  constexpr Index longest_run = 48;  // a multiple of the usual sizes of a node
  Device& device = device_of(left.shape.rows);
  const RowPattern a = left.without_values();
  const Buffer<bool> repeated(device, a.rows);
  bool* repeats = repeated.data();
  for_each_in_teams(
      device, a.rows, left.mean_length() / 8, [=] KRAIT_HOST_DEVICE(Index i, Team team) {
        const Index length = a.ends[i] - a.begins[i];
        const Index* own = a.columns + a.begins[i];
        bool is_alike = i % longest_run != 0 && a.ends[i - 1] - a.begins[i - 1] == length;
        for (Index k = team.member; is_alike && k < length; k += team.size)
          is_alike = own[k] == own[k - length];
        is_alike = team.least(is_alike ? 1 : 0) == 1;
        if (team.member == 0) repeats[i] = is_alike;
      });
  Buffer<Index> models(device, a.rows);
  Index* model = models.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      Index first = i;
      while (repeats[first]) --first;
      model[i] = a.ends[i] - a.begins[i] > longest ? -1 : first;
    }
  });
  return models;
}

std::shared_ptr<Pattern> local_pattern(const Pattern& left, const StackedPattern& right,
                                       const RowLayout& columns, Index longest) {
  Device& device = device_of(left.shape.rows);
  const Buffer<Index> models = find_models(left, longest);
  const Index* model = models.data();
  const Buffer<Index> distinct =
      select(device, left.rows(), [=] KRAIT_HOST_DEVICE(Index i) { return model[i] == i; });
  const Buffer<Index> lengths(device, left.rows());
  ProductPattern job{.a = left.without_values(),
                     .b = right.rows(),
                     .width = columns.local_size() + static_cast<Index>(right.ghosts().size()),
                     .rows = distinct.data(),
                     .count = distinct.count(),
                     .lengths = lengths.data()};
  find_columns(device, job);

  const Index* length = lengths.data();
  const auto entries =
      reduce<GlobalIndex>(device, left.rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
        GlobalIndex total = 0;
        for (const Index i : rows) total += model[i] < 0 ? 0 : length[model[i]];
        return total;
      });
  require_entries_fit(entries);
  auto pattern = std::make_shared<Pattern>(Shape(left.shape.rows, columns),
                                           static_cast<Index>(entries), right.ghosts());
  Index* offsets = writing(pattern->offsets);
  Index* listed = writing(pattern->columns);
  scan_lengths(device, left.rows(), offsets,
               [=] KRAIT_HOST_DEVICE(Index i) { return model[i] < 0 ? 0 : length[model[i]]; });
  if (entries == 0) return pattern;
  job.offsets = offsets;
  job.columns = listed;
  find_columns(device, job);

  if (distinct.count() == left.rows()) return pattern;
  for_each_in_teams(device, left.rows(), pattern->mean_length() / 2,
                    [=] KRAIT_HOST_DEVICE(Index i, Team team) {
                      for (Index k = team.member; model[i] != i && k < offsets[i + 1] - offsets[i];
                           k += team.size)
                        listed[offsets[i] + k] = listed[offsets[model[i]] + k];
                    });
  return pattern;
}

std::shared_ptr<const Pattern> product_pattern(const Pattern& left, const StackedPattern& right,
                                               const RowLayout& columns, Index longest) {
  const Runtime& runtime = runtime_of(left.shape.rows);
  const Event event(*runtime.device, "MatMatMultSym", Event::whole_scope);
  std::shared_ptr<Pattern> pattern;
  runtime.communicator->share_errors(
      [&] { pattern = local_pattern(left, right, columns, longest); });
  pattern->complete();
  return pattern;
}

}  // namespace

template <class T>
SparseProduct<T>::SparseProduct(const Pattern& left, const Pattern& right, Index longest)
    : left_(&left),
      right_(right, left.ghosts),
      right_length_(right.mean_length()),
      pattern_(product_pattern(left, right_, right.shape.columns, longest)) {}

template <class T>
void SparseProduct<T>::multiply(const T* left, const T* right, T* product) {
  Device& device = device_of(left_->shape.rows);
  const Event event(device, "MatMatMultNum", Event::whole_scope);
  const SparseRows<T> a = left_->with_values(left);
  const SparseRows<T> b = right_.with_values(right);
  const SparseRows<T> c = pattern_->with_values<T>(product);
  for_each_in_teams(device, a.rows, 2 * right_length_, [=] KRAIT_HOST_DEVICE(Index i, Team team) {
    const Index first = c.begins[i];
    const Index last = c.ends[i];
    if (first == last) return;
    for (Index p = first + team.member; p < last; p += team.size) product[p] = T{};
    for (Index p = a.begins[i]; p < a.ends[i]; ++p) {
      const T weight = a.values[p];
      const Index end = b.ends[a.columns[p]];
      Index place = first;
      team.meet();
      for (Index q = b.begins[a.columns[p]] + team.member; q < end; q += team.size) {
        if (c.columns[place] != b.columns[q])
          place = lower_bound(c.columns, place, last, b.columns[q]);
        product[place++] += weight * b.values[q];
      }
    }
  });
}

template <class T>
GalerkinProduct<T>::GalerkinProduct(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                    const SparseMatrix<T>& p, Index longest)
    : r_(&r),
      a_(&a),
      p_(&p),
      ap_(a.pattern(), p.pattern(), longest),
      whole_(r.pattern(), *ap_.pattern()),
      matrix_(std::make_shared<SparseMatrix<T>>(whole_.pattern())) {}

template <class T>
void GalerkinProduct<T>::update(const SparseMatrix<T>& r) {
  const Event event(device_of(a_->shape().rows), "MatPtAP", Event::whole_scope);
  const Buffer<T> ap(device_of(a_->shape().rows), ap_.pattern()->entries());
  ap_.multiply(reading(a_->values()), reading(p_->values()), ap.data());
  whole_.multiply(reading(r.values()), ap.data(), writing(matrix_->values()));
}

#define KRAIT_INSTANTIATE(T)       \
  template class SparseProduct<T>; \
  template class GalerkinProduct<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
