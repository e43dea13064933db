#include "solver/handover/gathered_layout.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "grid/grid.hpp"
#include "vector/halo.hpp"

// NOLINTBEGIN(misc-no-recursion): a joined layout's parts may be joined

namespace krait::detail {
namespace {

bool is_grid(const RowLayout& layout) { return state_of(layout).grid_size[0] > 0; }

/// The places of this rank's points in its owner's box. They lie outside, unless the boxes nest.
std::vector<GlobalIndex> places_in_box(const RowLayout& layout) {
  const LayoutState& state = state_of(layout);
  const Communicator& ranks = *state.runtime->communicator;
  const Communicator::Place& owner = state.runtime->group->place();
  const Patch patch =
      Decomposition(state.grid_size, ranks.size(), state.grid_boxes).patch(ranks.rank());
  const Decomposition gathered(state.grid_size, owner.size);
  const BoxNumbering number = gathered.numbering();
  const GlobalIndex first = gathered.partition(1).first(owner.rank);
  std::vector<GlobalIndex> places(patch.points());
  for (Index point = 0; point < patch.points(); ++point) {
    const GridPoint p = patch.point(point);
    places[point] = number({p.i, p.j, p.k}) - first;
  }
  return places;
}

/// Whether this rank's points lie in its owner's box, and that box has its group's `rows`.
bool suits_owners_box(const RowLayout& layout, GlobalIndex rows) {
  const Communicator::Place& owner = runtime_of(layout).group->place();
  const GlobalIndex points =
      Decomposition(state_of(layout).grid_size, owner.size).partition(1).size(owner.rank);
  const auto is_inside = [&](GlobalIndex point) { return point >= 0 && point < points; };
  return points * layout.block_size() == rows &&
         std::ranges::all_of(places_in_box(layout), is_inside);
}

/// Where this rank's rows lie among those of its group.
std::vector<Index> places_of(const RowLayout& layout) {
  Communicator& members = runtime_of(layout).group->members();
  std::vector<Index> places;
  places.reserve(layout.local_size());
  if (is_gathered_in_order(layout)) {
    places.resize(layout.local_size());
    std::iota(places.begin(), places.end(), members.total_before(layout.local_size()));
  } else if (is_grid(layout)) {
    const int fields = layout.block_size();
    for (const GlobalIndex point : places_in_box(layout)) {
      for (int field = 0; field < fields; ++field)
        places.push_back(static_cast<Index>((point * fields) + field));
    }
  }
  for (Index start = 0; const RowLayout& part : state_of(layout).parts) {
    for (const Index place : places_of(part)) places.push_back(start + place);
    start += static_cast<Index>(members.total(part.local_size()));
  }
  return places;
}

/// Only the owners call it.
RowLayout layout_for(const std::shared_ptr<Runtime>& owners, const RowLayout& spread) {
  const LayoutState& state = state_of(spread);
  if (is_grid(spread))
    return grid_layout(owners, state.grid_size, state.block_size, owners->communicator->size());
  std::vector<RowLayout> parts;
  parts.reserve(state.parts.size());
  for (const RowLayout& part : state.parts) parts.push_back(layout_for(owners, part));
  GlobalIndex rows = 0;
  for (const GlobalIndex member : state.runtime->group->ranks())
    rows += state.partition.size(static_cast<int>(member));
  return make_layout({.runtime = owners,
                      .partition = Partition(owners->communicator->gather_all(rows)),
                      .block_size = state.block_size,
                      .parts = std::move(parts)});
}

/// The layout, with messages that name each row as the program does.
RowLayout with_names(const RowLayout& layout, std::shared_ptr<const Buffer<GlobalIndex>> names,
                     const Buffer<Index>& places) {
  LayoutState state = state_of(layout);
  state.natural_row = [device = state.runtime->device, names = std::move(names),
                       order = places.to_host()](Index row) {
    const auto share = order.empty() ? row : std::ranges::find(order, row) - order.begin();
    return fetch(*device, names->data() + share);
  };
  return make_layout(std::move(state));
}

/// to[places[k]] = from[k], or else to[k] = from[places[k]].
template <class T>
void permute(Device& device, Index count, const Index* places, bool scatters, const T* from,
             T* to) {
  for_each(device, count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index k : range) to[scatters ? places[k] : k] = from[scatters ? k : places[k]];
  });
}

}  // namespace

bool is_gathered_in_order(const RowLayout& layout) {
  return !is_grid(layout) && state_of(layout).parts.empty();
}

bool GatheredLayout::is_possible(const RowLayout& spread) {
  const Runtime& runtime = runtime_of(spread);
  const GlobalIndex rows = runtime.group->members().total(spread.local_size());
  const bool has_boxes = is_grid(spread) && runtime.group->place().size > 1;
  return !runtime.communicator->any(rows > max_local_count ||
                                    (has_boxes && !suits_owners_box(spread, rows))) &&
         std::ranges::all_of(state_of(spread).parts, is_possible);
}

GatheredLayout::GatheredLayout(const RowLayout& spread, const std::shared_ptr<Runtime>& owners,
                               std::size_t scalar_bytes)
    : spread_(spread),
      group_(runtime_of(spread).group.get()),
      shares_(group_->shares(spread.local_size())),
      own_places_(places_of(spread)) {
  Device& device = device_of(spread);
  group_->on_owner([&] {
    layout_ = layout_for(owners, spread);
    places_ = Buffer<Index>(device, is_gathered_in_order(spread) ? 0 : shares_.total());
    room_ = Buffer<std::byte>(device, places_.size() * scalar_bytes);
  });
  first_ = group_->members().from_first(owners ? layout().first_row() : 0);
  if (!is_gathered_in_order(spread)) group_->gather(shares_, own_places_.data(), places_.data());
  if (is_grid(spread)) return;

  std::vector<GlobalIndex> own_names(spread.local_size());
  bool is_renamed = false;
  for (Index row = 0; row < spread.local_size(); ++row) {
    own_names[row] = natural_row(spread, row);
    is_renamed = is_renamed || own_names[row] != first_ + own_places_[row];
  }
  if (!runtime_of(spread).communicator->any(is_renamed)) return;
  const auto names = std::make_shared<Buffer<GlobalIndex>>();
  group_->on_owner([&] {
    *names = Buffer<GlobalIndex>(device, shares_.total());
    layout_ = with_names(layout(), names, places_);
  });
  group_->gather(shares_, own_names.data(), names->data());
}

std::vector<GlobalIndex> GatheredLayout::numbers_of(std::span<const GlobalIndex> rows) const {
  ByRank<GlobalIndex> answers;
  for (const auto& [rank, wanted] : ask_owners(spread_, rows)) {
    for (const Index row : wanted) answers[rank].push_back(first_ + own_places_[row]);
  }
  answers = runtime_of(spread_).communicator->deliver(std::move(answers));
  std::map<int, std::size_t> taken;
  std::vector<GlobalIndex> numbers;
  numbers.reserve(rows.size());
  for (const GlobalIndex row : rows) {
    const int rank = state_of(spread_).partition.owner(row);
    numbers.push_back(answers[rank][taken[rank]++]);
  }
  return numbers;
}

template <class T>
void GatheredLayout::gather(const T* own, T* whole) const {
  Device& device = device_of(spread_);
  const Event event(device, "VecToOwner", Event::whole_scope);
  T* room = reinterpret_cast<T*>(room_.data());
  group_->gather(shares_, own, room != nullptr ? room : whole);
  if (room != nullptr) permute(device, places_.count(), places(), true, room, whole);
}

template <class T>
void GatheredLayout::scatter(const T* whole, T* own) const {
  Device& device = device_of(spread_);
  const SkipWhen never(device, nullptr);
  const Event event(device, "VecFromOwner", Event::whole_scope);
  T* room = reinterpret_cast<T*>(room_.data());
  if (room != nullptr) permute(device, places_.count(), places(), false, whole, room);
  group_->scatter(shares_, room != nullptr ? room : whole, own);
}

#define KRAIT_INSTANTIATE(T)                                \
  template void GatheredLayout::gather(const T*, T*) const; \
  template void GatheredLayout::scatter(const T*, T*) const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail

// NOLINTEND(misc-no-recursion)
