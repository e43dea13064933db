#include "matrix/subdomain.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "vector/local_numbers.hpp"

namespace krait::detail {
namespace {

Index count_rows_before(const RowLayout& whole, const std::vector<GlobalIndex>& remote) {
  return static_cast<Index>(std::ranges::lower_bound(remote, whole.first_row()) - remote.begin());
}

/// This rank's rows and the remote ones, in rising order.
Buffer<GlobalIndex> merged_rows(const RowLayout& whole, const std::vector<GlobalIndex>& remote) {
  Device& device = device_of(whole);
  const OwnedRange own(whole);
  const Index before = count_rows_before(whole, remote);
  const Buffer<GlobalIndex> remote_rows(device, remote);
  Buffer<GlobalIndex> rows(device, own.count + remote.size());
  const GlobalIndex* others = remote_rows.data();
  GlobalIndex* all = rows.data();
  for_each(device, rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      const GlobalIndex if_own = own.first + (i - before);
      all[i] = own.has(if_own) ? if_own : others[i < before ? i : i - own.count];
    }
  });
  return rows;
}

RowLayout subdomain_layout(const RowLayout& whole, const std::vector<GlobalIndex>& remote) {
  const Index own = whole.local_size();
  const Index before = count_rows_before(whole, remote);
  return layout_alone(whole, own + static_cast<Index>(remote.size()), [=](Index row) {
    if (row >= before && row < before + own) return natural_row(whole, row - before);
    return remote[row < before ? row : row - own];
  });
}

/// The subdomain's number for each column of `stacked`, or -1.
Buffer<Index> subdomain_columns(const RowLayout& whole, const StackedPattern& stacked,
                                const std::vector<GlobalIndex>& remote) {
  const Index own = whole.local_size();
  const Index before = count_rows_before(whole, remote);
  std::vector<Index> of_ghosts;
  for (const GlobalIndex ghost : stacked.ghosts()) {
    const auto k = static_cast<Index>(std::ranges::lower_bound(remote, ghost) - remote.begin());
    const Index row = k < before ? k : k + own;
    of_ghosts.push_back(k < std::ssize(remote) && remote[k] == ghost ? row : -1);
  }
  Device& device = device_of(whole);
  Buffer<Index> columns(device, own + of_ghosts.size());
  Index* column = columns.data();
  for_each(device, own, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) column[i] = before + i;
  });
  device.copy(Memory::device, column + own, of_ghosts.data(), of_ghosts.size() * sizeof(Index));
  return columns;
}

Extraction extract_subdomain(const Pattern& whole, const RemoteRows& remote, const Index* rows,
                             const RowLayout& layout) {
  const StackedPattern stacked(whole, remote);
  const Buffer<Index> columns = subdomain_columns(whole.shape.rows, stacked, remote.rows);
  return extract(stacked, {.shape = layout, .old_rows = rows, .new_columns = columns.data()});
}

}  // namespace

RemoteRows fetch_the_rest(const Pattern& pattern, bool wants) {
  const RowLayout& layout = pattern.shape.rows;
  if (!wants) return fetch_rows(pattern, {});
  std::vector<GlobalIndex> rows(layout.size() - layout.local_size());
  const auto later = rows.begin() + layout.first_row();
  std::iota(rows.begin(), later, 0);
  std::iota(later, rows.end(), layout.first_row() + layout.local_size());
  return fetch_rows(pattern, std::move(rows));
}

template <class T>
Subdomain<T>::Subdomain(const Pattern& whole, const RemoteRows& remote,
                        const std::optional<RowLayout>& earlier)
    : first_own_row_(count_rows_before(whole.shape.rows, remote.rows)),
      rows_(whole.shape.rows, merged_rows(whole.shape.rows, remote.rows)),
      part_(extract_subdomain(
          whole, remote, rows_.local_rows().data(),
          earlier ? *earlier : subdomain_layout(whole.shape.rows, remote.rows))) {}

template <class T>
void Subdomain<T>::keep_own(const Vector<T>& part, Vector<T>& whole) const {
  const T* from = reading(part) + first_own_row_;
  T* to = writing(whole);
  for_each(device_of(whole.layout()), whole.layout().local_size(),
           [=] KRAIT_HOST_DEVICE(IndexRange rows) {
             for (const Index i : rows) to[i] = from[i];
           });
}

KRAIT_INSTANTIATE_CLASS(Subdomain)

}  // namespace krait::detail
