// Row i of A B is a merge of the rows of B that row i of A names. They are sorted, so its columns
// come out sorted and its sums in a fixed order, with no hash table and no atomics.

#include "matrix/sparse_product.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/team.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

constexpr Index no_column = std::numeric_limits<Index>::max();
constexpr Index heads_on_stack = 32;

/// How far a merge has come in one row of B.
struct Head {
  Index column;
  Index place;
  Index end;
};

template <class T>
struct Merge {
  SparseRows<T> a;
  SparseRows<T> b;
  Head* spare_heads;  // one for each entry of A, if a member's share of a row outgrows its stack

  /// Has one member call found(k, column, value) for the k-th entry of the row, and returns how
  /// many there are.
  template <bool WithValues, class Found>
  KRAIT_HOST_DEVICE Index row(Index i, Team team, const Found& found) const {
    const Index share = (a.ends[i] - a.begins[i] + team.size - 1) / team.size;
    const Index first = std::min(a.begins[i] + (team.member * share), a.ends[i]);
    const Index count = std::min(share, a.ends[i] - first);
    std::array<Head, heads_on_stack> stack;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    Head* heads = share <= heads_on_stack ? stack.data() : spare_heads + first;

    Index next = no_column;
    for (Index h = 0; h < count; ++h) {
      const Index k = a.columns[first + h];
      heads[h] = head_at(b.begins[k], b.ends[k]);
      next = std::min(next, heads[h].column);
    }
    Index length = 0;
    for (Index column = team.least(next); column != no_column; column = team.least(next)) {
      T sum{};
      next = no_column;
      for (Index h = 0; h < count; ++h) {
        Head& head = heads[h];
        if (head.column == column) {
          if constexpr (WithValues) sum += a.values[first + h] * b.values[head.place];
          head = head_at(head.place + 1, head.end);
        }
        next = std::min(next, head.column);
      }
      if constexpr (WithValues) sum = team.sum(sum);
      if (team.member == 0) found(length, column, sum);
      ++length;
    }
    return length;
  }

  KRAIT_HOST_DEVICE Head head_at(Index place, Index end) const {
    return {place < end ? b.columns[place] : no_column, place, end};
  }
};

bool has_long_rows(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const Index longest = heads_on_stack * team_size(device, pattern.mean_length());
  const Index* offsets = reading(pattern.offsets);
  const auto is_long = [=]
      KRAIT_HOST_DEVICE(Index row) { return offsets[row + 1] - offsets[row] > longest; };
  return find_first(device, pattern.rows(), is_long).found();
}

/// Returns their total, which may be more than an Index holds.
template <class T>
GlobalIndex count_entries(const Pattern& left, const Merge<T>& merge, Index* lengths) {
  Device& device = device_of(left.shape.rows);
  for_each_in_teams(
      device, left.rows(), left.mean_length(), [=] KRAIT_HOST_DEVICE(Index i, Team team) {
        const Index length = merge.template row<false>(i, team, [](Index, Index, T) {});
        if (team.member == 0) lengths[i] = length;
      });
  return reduce<GlobalIndex>(device, left.rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    GlobalIndex total = 0;
    for (const Index i : rows) total += lengths[i];
    return total;
  });
}

template <class T>
void list_columns(const Pattern& left, const Merge<T>& merge, const Index* lengths,
                  Pattern& product) {
  Device& device = device_of(left.shape.rows);
  Index* offsets = writing(product.offsets);
  Index* columns = writing(product.columns);
  lay_out(device, left.rows(), offsets, [=] KRAIT_HOST_DEVICE(Index i) { return lengths[i]; });
  for_each_in_teams(
      device, left.rows(), left.mean_length(), [=] KRAIT_HOST_DEVICE(Index i, Team team) {
        Index* of_row = columns + offsets[i];
        merge.template row<false>(i, team, [&](Index k, Index column, T) { of_row[k] = column; });
      });
}

}  // namespace

template <class T>
SparseProduct<T>::SparseProduct(const Pattern& left, const Pattern& right)
    : left_(&left), right_(right, left.ghosts), has_long_rows_(has_long_rows(left)) {
  const Runtime& runtime = runtime_of(left.shape.rows);
  Device& device = *runtime.device;
  const Event event(device, "MatMatMultSym", Event::whole_scope);
  std::shared_ptr<Pattern> pattern;
  runtime.communicator->share_errors([&] {
    const Buffer<Head> spare_heads(device, has_long_rows_ ? left.entries() : 0);
    const Buffer<Index> lengths(device, left.rows());
    const Merge<T> merge{left.with_values<T>(nullptr), right_.without_values(), spare_heads.data()};
    const GlobalIndex entries = count_entries(left, merge, lengths.data());
    require_entries_fit(entries);
    pattern = std::make_shared<Pattern>(Shape(left.shape.rows, right.shape.columns),
                                        static_cast<Index>(entries), right_.ghosts());
    list_columns(left, merge, lengths.data(), *pattern);
  });
  pattern->complete();
  pattern_ = std::move(pattern);
}

template <class T>
void SparseProduct<T>::multiply(const T* left, const T* right, T* product) {
  Device& device = device_of(left_->shape.rows);
  const Event event(device, "MatMatMultNum", Event::whole_scope);
  const Buffer<Head> spare_heads(device, has_long_rows_ ? left_->entries() : 0);
  const Merge<T> merge{left_->with_values(left), right_.with_values(right), spare_heads.data()};
  const Index* offsets = reading(pattern_->offsets);
  for_each_in_teams(
      device, left_->rows(), left_->mean_length(), [=] KRAIT_HOST_DEVICE(Index i, Team team) {
        T* of_row = product + offsets[i];
        merge.template row<true>(i, team, [&](Index k, Index, T value) { of_row[k] = value; });
      });
}

template <class T>
GalerkinProduct<T>::GalerkinProduct(const SparseMatrix<T>& r, const SparseMatrix<T>& a,
                                    const SparseMatrix<T>& p)
    : r_(&r),
      a_(&a),
      p_(&p),
      ap_(a.pattern(), p.pattern()),
      whole_(r.pattern(), *ap_.pattern()),
      matrix_(std::make_shared<SparseMatrix<T>>(whole_.pattern())) {}

template <class T>
void GalerkinProduct<T>::update() {
  const Event event(device_of(a_->shape().rows), "MatPtAP", Event::whole_scope);
  const Buffer<T> ap(device_of(a_->shape().rows), ap_.pattern()->entries());
  ap_.multiply(reading(a_->values()), reading(p_->values()), ap.data());
  whole_.multiply(reading(r_->values()), ap.data(), writing(matrix_->values()));
}

#define KRAIT_INSTANTIATE(T)       \
  template class SparseProduct<T>; \
  template class GalerkinProduct<T>;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
