// Index sets of a rank's own rows, which are made on the device.

#include <memory>
#include <utility>

#include "backend/indices.hpp"
#include "vector/index_set.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

IndexSet own_subset(const RowLayout& whole, const Buffer<Index>& rows, const RowLayout& part) {
  Device& device = device_of(whole);
  const Buffer<GlobalIndex> global_rows(device, rows.size());
  Buffer<GlobalIndex> inverse(device, whole.local_size());
  const Index* own = rows.data();
  GlobalIndex* in_whole = global_rows.data();
  GlobalIndex* in_part = inverse.data();
  const GlobalIndex first_of_whole = whole.first_row();
  const GlobalIndex first_of_part = part.first_row();
  for_each(device, inverse.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) in_part[i] = Redistribution::none;
  });
  for_each(device, rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      in_whole[i] = first_of_whole + own[i];
      in_part[own[i]] = first_of_part + i;
    }
  });
  return Internals::make<IndexSet>(
      std::make_shared<IndexSetState>(whole, part, global_rows, std::move(inverse)));
}

IndexSet own_subset(const RowLayout& whole, const Buffer<Index>& rows) {
  const Runtime& runtime = runtime_of(whole);
  const RowLayout plain = layout_beside(whole, rows.count(), 1);
  const int node = whole.block_size();
  const auto share = static_cast<int>(plain.size() * node / std::max<GlobalIndex>(whole.size(), 1));
  if (share <= 1) return own_subset(whole, rows, plain);
  const Index* own = rows.data();
  const First stray = find_first(*runtime.device, rows.count(), [=] KRAIT_HOST_DEVICE(Index i) {
    return own[i] / node != i / share;
  });
  const bool is_uneven = runtime.communicator->any(stray.found() || rows.count() % share != 0);
  return own_subset(whole, rows, is_uneven ? plain : layout_beside(whole, rows.count(), share));
}

IndexSet subset_of_fields(const RowLayout& whole, int block_size, const std::vector<int>& fields) {
  Device& device = device_of(whole);
  const Buffer<int> listed(device, fields);
  const int* field = listed.data();
  const int count = listed.count();
  const Buffer<Index> rows(device, whole.local_size() / block_size * count);
  Index* row = rows.data();
  for_each(device, rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) row[i] = (i / count * block_size) + field[i % count];
  });
  return own_subset(whole, rows, layout_beside(whole, rows.count(), count));
}

IndexSet all_rows(const RowLayout& whole) {
  return own_subset(whole, counting(device_of(whole), whole.local_size()), whole);
}

}  // namespace krait::detail
