#include "vector/index_set.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "backend/event.hpp"
#include "core/errors.hpp"
#include "core/scalar.hpp"
#include "vector/vector.hpp"

namespace krait {
namespace detail {
namespace {

template <class I>
std::vector<GlobalIndex> widened(IndexSpan indices) {
  const auto* first = static_cast<const I*>(indices.data());
  return {first, first + indices.size()};
}

std::vector<GlobalIndex> checked_indices(const RowLayout& whole, IndexSpan given) {
  std::vector<GlobalIndex> indices;
  runtime_of(whole).communicator->share_errors([&] {
    if (given.size() > 0) device_of(whole).require_side(given.data(), Memory::host, "indices");
    indices = given.index_bytes() == sizeof(std::int32_t) ? widened<std::int32_t>(given)
                                                          : widened<std::int64_t>(given);
    for (const GlobalIndex index : indices) {
      if (index >= 0 && index < whole.size()) continue;
      reject("an index set lists row {}, but its layout has {} rows, from 0", index, whole.size());
    }
  });
  return indices;
}

template <class T>
void require_vectors_of(const IndexSetState& set, const Vector<T>& whole, const Vector<T>& part) {
  require_layout(whole.layout(), set.whole, "the whole vector");
  require_layout(part.layout(), set.part, "the vector of an index set's entries");
  if (overlap(whole, part))
    reject("the whole and the part must be two different vectors, which do not overlap");
}

}  // namespace

IndexSetState::IndexSetState(RowLayout whole_layout, std::vector<GlobalIndex> own_indices,
                             RowLayout part_layout)
    : whole(std::move(whole_layout)),
      indices(std::move(own_indices)),
      part(std::move(part_layout)) {}

IndexSetState::IndexSetState(RowLayout whole_layout, RowLayout part_layout,
                             const Buffer<GlobalIndex>& rows, Buffer<GlobalIndex> inverse)
    : whole(std::move(whole_layout)),
      part(std::move(part_layout)),
      inverse_(std::make_unique<LateBuffer<GlobalIndex>>(std::move(inverse))),
      gathering_(std::make_unique<Redistribution>(whole, rows)) {}

const LateBuffer<GlobalIndex>& IndexSetState::inverse() {
  if (inverse_) return *inverse_;
  struct Listed {
    GlobalIndex in_whole;
    GlobalIndex in_part;
  };
  Communicator& communicator = *runtime_of(whole).communicator;
  inverse_ = on_all_or_none(whole, [&] {
    ByRank<Listed> by_owner;
    for (GlobalIndex row = part.first_row(); const GlobalIndex index : indices) {
      by_owner[state_of(whole).partition.owner(index)].push_back({index, row++});
    }
    std::vector<GlobalIndex> rows(whole.local_size(), Redistribution::none);
    for (const auto& [rank, from_rank] : communicator.deliver(std::move(by_owner))) {
      for (const auto [in_whole, in_part] : from_rank) {
        if (std::exchange(rows[in_whole - whole.first_row()], in_part) < 0) continue;
        reject("an index set lists row {} twice, so it can't scatter or choose columns", in_whole);
      }
    }
    return std::make_unique<LateBuffer<GlobalIndex>>(device_of(whole), std::move(rows));
  });
  return *inverse_;
}

const Redistribution& IndexSetState::gathering() {
  if (!gathering_) {
    gathering_ = on_all_or_none(whole, [&] {
      return std::make_unique<Redistribution>(whole,
                                              Buffer<GlobalIndex>(device_of(whole), indices));
    });
  }
  return *gathering_;
}

const Redistribution& IndexSetState::scattering() {
  if (!scattering_) {
    scattering_ = on_all_or_none(
        whole, [&] { return std::make_unique<Redistribution>(part, inverse().on_device()); });
  }
  return *scattering_;
}

IndexSet joined_sets(const std::vector<IndexSet>& sets) {
  if (sets.size() == 1) return sets.front();
  std::vector<GlobalIndex> rows;
  std::vector<RowLayout> parts;
  for (const IndexSet& set : sets) {
    rows.insert(rows.end(), set.indices().begin(), set.indices().end());
    parts.push_back(set.layout());
  }
  return Internals::make<IndexSet>(std::make_shared<IndexSetState>(
      sets.front().whole_layout(), std::move(rows), joined_layout(std::move(parts))));
}

IndexSet rows_left_over(const RowLayout& whole, const std::vector<Field>& fields) {
  std::vector<GlobalIndex> rows(whole.local_size());
  std::iota(rows.begin(), rows.end(), whole.first_row());
  for (const Field& field : fields) {
    const std::vector<GlobalIndex> places = state_of(field.rows).inverse().to_host();
    std::erase_if(rows, [&](GlobalIndex row) { return places[row - whole.first_row()] >= 0; });
  }
  return {whole, rows};
}

}  // namespace detail

using detail::state_of;

IndexSet::IndexSet(const RowLayout& whole, IndexSpan indices, int block_size)
    : state_(detail::on_all_or_none(whole, [&] {
        std::vector<GlobalIndex> rows = detail::checked_indices(whole, indices);
        RowLayout part = detail::layout_beside(whole, std::ssize(rows), block_size);
        return std::make_shared<detail::IndexSetState>(whole, std::move(rows), std::move(part));
      })) {}

IndexSet IndexSet::stride(const RowLayout& whole, GlobalIndex first, GlobalIndex step) {
  if (first < 0 || step < 1) {
    detail::reject("a stride needs a first row from 0 and a step from 1, not {} and {}", first,
                   step);
  }
  std::vector<GlobalIndex> rows;
  for (GlobalIndex row = std::max(first, whole.first_row()); detail::owns(whole, row); ++row) {
    if ((row - first) % step == 0) rows.push_back(row);
  }
  return {whole, rows};
}

IndexSet IndexSet::of_block(const RowLayout& whole, int number) {
  const std::vector<RowLayout>& parts = state_of(whole).parts;
  if (number < 0 || number >= std::ssize(parts)) {
    detail::reject("the layout was made from {} blocks, and so has no block {}", parts.size(),
                   number);
  }
  std::vector<GlobalIndex> rows(parts[number].local_size());
  std::iota(rows.begin(), rows.end(),
            whole.first_row() + detail::start_of_part(
                                    whole, number, detail::runtime_of(whole).communicator->rank()));
  return IndexSet(std::make_shared<detail::IndexSetState>(whole, std::move(rows), parts[number]));
}

const RowLayout& IndexSet::whole_layout() const { return state_of(*this).whole; }
const RowLayout& IndexSet::layout() const { return state_of(*this).part; }
std::span<const GlobalIndex> IndexSet::indices() const { return state_of(*this).indices; }

template <class T>
void IndexSet::gather(const Vector<T>& whole, Vector<T>& part) const {
  detail::require_vectors_of(state_of(*this), whole, part);
  const detail::Redistribution& gathering = state_->gathering();
  const detail::Event event(detail::device_of(layout()), "VecGetSubVector");
  const T* from =
      detail::reading(whole);  // which may throw, and so comes before `part` is given up
  gathering.apply(from, detail::writing(part));
}

template <class T>
void IndexSet::scatter(const Vector<T>& part, Vector<T>& whole) const {
  detail::require_vectors_of(state_of(*this), whole, part);
  const detail::Redistribution& scattering = state_->scattering();
  const detail::Event event(detail::device_of(layout()), "VecISCopy");
  scattering.apply(detail::reading(part), detail::updating(whole));
}

#define KRAIT_INSTANTIATE(T)                                          \
  template void IndexSet::gather(const Vector<T>&, Vector<T>&) const; \
  template void IndexSet::scatter(const Vector<T>&, Vector<T>&) const;
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
