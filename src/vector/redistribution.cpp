#include "vector/redistribution.hpp"

#include "core/scalar.hpp"
#include "vector/local_numbers.hpp"

namespace krait::detail {

std::vector<GlobalIndex> ghosts_among(const RowLayout& layout, const Buffer<GlobalIndex>& rows) {
  if (layout.local_size() == layout.size()) return {};
  Device& device = device_of(layout);
  const OwnedRange own(layout);
  const GlobalIndex* row = rows.data();
  const Buffer<Index> remote = select(device, rows.count(), [=] KRAIT_HOST_DEVICE(Index i) {
    return row[i] >= 0 && !own.has(row[i]);
  });
  std::vector<GlobalIndex> ghosts = pick<GlobalIndex>(device, row, remote).to_host();
  sort_distinct(ghosts);
  return ghosts;
}

Buffer<Index> to_local(const RowLayout& layout, const std::vector<GlobalIndex>& ghosts,
                       const Buffer<GlobalIndex>& rows) {
  Device& device = device_of(layout);
  const Buffer<GlobalIndex> ghost_list(device, ghosts);
  const LocalNumbers numbers{OwnedRange(layout), ghost_list.data(), ghost_list.count()};
  Buffer<Index> local_rows(device, rows.size());
  const GlobalIndex* global = rows.data();
  Index* local = local_rows.data();
  for_each(device, rows.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range)
      local[i] = global[i] < 0 ? Redistribution::none : numbers(global[i]);
  });
  return local_rows;
}

Redistribution::Redistribution(const RowLayout& from, const Buffer<GlobalIndex>& wanted)
    : from_(from),
      ghosts_(ghosts_among(from, wanted)),
      local_rows_(to_local(from, ghosts_, wanted)),
      plan_(HaloPlan::for_ghosts(from, ghosts_)) {}

template <class T>
void Redistribution::apply(const T* from, T* to, bool adds) const {
  using SharedHalo = std::shared_ptr<Halo<T>>;
  if (halo_.type() != typeid(SharedHalo)) halo_ = std::make_shared<Halo<T>>(plan_);
  const T* ghosts = std::any_cast<SharedHalo&>(halo_)->exchange(from);
  const Index own = from_.local_size();
  const Index* rows = local_rows_.data();
  for_each(device_of(from_), local_rows_.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      if (rows[i] == none) continue;
      const T entry = rows[i] < own ? from[rows[i]] : ghosts[rows[i] - own];
      to[i] = adds ? to[i] + entry : entry;
    }
  });
}

#define KRAIT_INSTANTIATE(T) template void Redistribution::apply(const T*, T*, bool) const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)
KRAIT_INSTANTIATE(GlobalIndex)

}  // namespace krait::detail
