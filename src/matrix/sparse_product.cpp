// Row i of A B combines the rows of B that row i of A names. Its pattern is a merge of theirs, and
// so comes out sorted. Its values are added one row of B after another, and so in a fixed order.

#include "matrix/sparse_product.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "backend/event.hpp"
#include "backend/indices.hpp"
#include "backend/team.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

constexpr Index no_column = std::numeric_limits<Index>::max();

/// A member of a team merges this many rows of B in its registers, and is given about half as many.
constexpr Index few_heads = 4;

double merging_members(const Pattern& left) { return left.mean_length() / (0.5 * few_heads); }

/// How far a merge has come in one row of B.
struct Head {
  Index column = no_column;
  Index place = 0;
  Index end = 0;
};

struct Merge {
  RowPattern a;
  RowPattern b;
  Index longest;      // a longer row of A is left out
  Head* spare_heads;  // for a member with more than a few: one for each entry of A

  /// Returns the length of row i, and stores its columns unless `columns` is null.
  KRAIT_HOST_DEVICE Index row(Index i, Team team, Index* columns) const {
    if (a.ends[i] - a.begins[i] > longest) return 0;
    const Index share = (a.ends[i] - a.begins[i] + team.size - 1) / team.size;
    const Index first = std::min(a.begins[i] + (team.member * share), a.ends[i]);
    const Index count = std::min(share, a.ends[i] - first);
    if (share > few_heads) {
      Head* heads = spare_heads + first;
      Index distinct = 0;
      for (Index p = first; p < first + count; ++p) {
        const Head head = first_head(p);
        if (distinct == 0 || !are_alike(head, heads[distinct - 1])) heads[distinct++] = head;
      }
      return merge(std::span(heads, distinct), team, columns);
    }
    std::array<Head, few_heads> heads;
    for (Index h = 0; h < few_heads; ++h) heads[h] = h < count ? first_head(first + h) : Head{};
    return merge(std::span(heads), team, columns);
  }

  template <class Heads>
  KRAIT_HOST_DEVICE Index merge(Heads heads, Team team, Index* columns) const {
    Index column = -1;
    for (Index length = 0;; ++length) {
      Index next = no_column;
      for (Head& head : heads) {
        if (head.column == column) head = head_at(head.place + 1, head.end);
        next = std::min(next, head.column);
      }
      column = team.least(next);
      if (column == no_column) return length;
      if (columns != nullptr && team.member == 0) columns[length] = column;
    }
  }

  /// The rows of one node have the same columns, so one can stand for all.
  KRAIT_HOST_DEVICE bool are_alike(Head one, Head other) const {
    if (one.column != other.column || one.end - one.place != other.end - other.place) return false;
    for (Index k = 1; k < one.end - one.place; ++k) {
      if (b.columns[one.place + k] != b.columns[other.place + k]) return false;
    }
    return true;
  }

  KRAIT_HOST_DEVICE Head first_head(Index p) const {
    return head_at(b.begins[a.columns[p]], b.ends[a.columns[p]]);
  }

  KRAIT_HOST_DEVICE Head head_at(Index place, Index end) const {
    return {place < end ? b.columns[place] : no_column, place, end};
  }
};

/// A merge takes a step for each of its heads and columns, which only a team can afford if there
/// are many. A CPU thread instead ticks the columns off. Returns as Merge::row() does.
Index tick_off_row(const Merge& job, Index i, std::vector<Index>& last_seen_in, Index* columns) {
  if (job.a.ends[i] - job.a.begins[i] > job.longest) return 0;
  Index length = 0;
  for (Index p = job.a.begins[i]; p < job.a.ends[i]; ++p) {
    const Index k = job.a.columns[p];
    for (const Index column :
         std::span(job.b.columns + job.b.begins[k], job.b.columns + job.b.ends[k])) {
      if (std::exchange(last_seen_in[column], i) == i) continue;
      if (columns != nullptr) columns[length] = column;
      ++length;
    }
  }
  if (columns != nullptr) std::sort(columns, columns + length);
  return length;
}

template <class Visit>
void with_ticks(Device& device, Index count, Index width, const Visit& visit) {
  constexpr int work_of_a_row = 100;
  const auto body = [&](int /*part*/, IndexRange rows) {
    std::vector<Index> last_seen_in(width, -1);
    for (const Index i : rows) visit(i, last_seen_in);
  };
  as_cpu(device).in_parallel(count, body, work_of_a_row);
}

bool merges(const Pattern& left) {
  return device_of(left.shape.rows).is_cuda() || left.mean_length() < 6;
}

bool needs_spare_heads(const Pattern& left) {
  Device& device = device_of(left.shape.rows);
  const Index longest = few_heads * team_size(device, merging_members(left));
  const Index* offsets = reading(left.offsets);
  const auto is_long = [=]
      KRAIT_HOST_DEVICE(Index row) { return offsets[row + 1] - offsets[row] > longest; };
  return find_first(device, left.rows(), is_long).found();
}

/// Returns their total, which may be more than an Index holds.
GlobalIndex count_entries(const Pattern& left, const Merge& merge, Index width, Index* lengths) {
  Device& device = device_of(left.shape.rows);
  if (merges(left)) {
    for_each_in_teams(device, left.rows(), merging_members(left),
                      [=] KRAIT_HOST_DEVICE(Index i, Team team) {
                        const Index length = merge.row(i, team, nullptr);
                        if (team.member == 0) lengths[i] = length;
                      });
  } else {
    with_ticks(device, left.rows(), width, [&](Index i, std::vector<Index>& ticks) {
      lengths[i] = tick_off_row(merge, i, ticks, nullptr);
    });
  }
  return reduce<GlobalIndex>(device, left.rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    GlobalIndex total = 0;
    for (const Index i : rows) total += lengths[i];
    return total;
  });
}

void list_columns(const Pattern& left, const Merge& merge, Index width, const Index* lengths,
                  Pattern& product) {
  Device& device = device_of(left.shape.rows);
  Index* offsets = writing(product.offsets);
  Index* columns = writing(product.columns);
  scan_lengths(device, left.rows(), offsets, [=] KRAIT_HOST_DEVICE(Index i) { return lengths[i]; });
  if (!merges(left)) {
    with_ticks(device, left.rows(), width, [&](Index i, std::vector<Index>& ticks) {
      tick_off_row(merge, i, ticks, columns + offsets[i]);
    });
    return;
  }
  for_each_in_teams(
      device, left.rows(), merging_members(left),
      [=] KRAIT_HOST_DEVICE(Index i, Team team) { merge.row(i, team, columns + offsets[i]); });
}

std::shared_ptr<const Pattern> product_pattern(const Pattern& left, const StackedPattern& right,
                                               const RowLayout& columns, Index longest) {
  const Runtime& runtime = runtime_of(left.shape.rows);
  Device& device = *runtime.device;
  const Event event(device, "MatMatMultSym", Event::whole_scope);
  std::shared_ptr<Pattern> pattern;
  runtime.communicator->share_errors([&] {
    const Buffer<Head> spare_heads(device,
                                   merges(left) && needs_spare_heads(left) ? left.entries() : 0);
    const Buffer<Index> lengths(device, left.rows());
    const Merge merge{left.without_values(), right.rows(), longest, spare_heads.data()};
    const Index width = columns.local_size() + static_cast<Index>(right.ghosts().size());
    const GlobalIndex entries = count_entries(left, merge, width, lengths.data());
    require_entries_fit(entries);
    pattern = std::make_shared<Pattern>(Shape(left.shape.rows, columns),
                                        static_cast<Index>(entries), right.ghosts());
    list_columns(left, merge, width, lengths.data(), *pattern);
  });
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
