#include "solver/handover/gathered_matrix.hpp"

#include <utility>

#include "backend/event.hpp"
#include "backend/for_each.hpp"

namespace krait::detail {
namespace {

/// The members' arrays, one after another on the owner's device.
template <class T>
struct Joined {
  Joined(RankGroup& group, Device& device, std::span<const T> own)
      : shares(group.shares(std::ssize(own))) {
    group.on_owner([&] { entries = Buffer<T>(device, shares.total()); });
    group.gather(shares, own.data(), entries.data());
  }

  const T* of(int member) const { return entries.data() + shares.first(member); }

  Partition shares;
  Buffer<T> entries;
};

/// The gathered numbers of one member's own rows or columns, on the owner's device.
struct Numbers {
  Numbers(const GatheredLayout& gathered, int member)
      : first(gathered.layout().first_row()),
        start(static_cast<Index>(gathered.shares().first(member))),
        count(static_cast<Index>(gathered.shares().size(member))),
        places(gathered.places()) {}

  KRAIT_HOST_DEVICE GlobalIndex operator[](Index k) const {
    return first + (places != nullptr ? places[start + k] : start + k);
  }

  GlobalIndex first;
  Index start;
  Index count;
  const Index* places;
};

/// A member's pattern as it stores it, on the owner's device.
struct MembersRows {
  Numbers rows;
  Numbers own_columns;
  const Index* offsets;
  const Index* columns;
  const GlobalIndex* ghosts;
};

void write_coordinates(Device& device, const MembersRows& member, GlobalIndex* rows,
                       GlobalIndex* columns) {
  for_each(device, member.rows.count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    const Index own = member.own_columns.count;
    for (const Index row : range) {
      for (Index p = member.offsets[row]; p < member.offsets[row + 1]; ++p) {
        const Index column = member.columns[p];
        rows[p] = member.rows[row];
        columns[p] = column < own ? member.own_columns[column] : member.ghosts[column - own];
      }
    }
  });
}

/// A preconditioner's matrix may have another block size than the solver's layouts.
RowLayout with_block_size(const RowLayout& layout, int block_size) {
  LayoutState state = state_of(layout);
  state.block_size = block_size;
  return make_layout(std::move(state));
}

/// Empty but on the owner. Its inputs are the members' stored values, one member after another.
Assembly gather_pattern(const Pattern& own, const GatheredLayout& rows,
                        const GatheredLayout& columns) {
  const Runtime& runtime = runtime_of(own.shape.rows);
  RankGroup& group = *runtime.group;
  Device& device = *runtime.device;
  std::vector<GlobalIndex> own_ghosts;
  runtime.communicator->share_errors([&] {
    own.offsets.read(Memory::host);
    own.columns.read(Memory::host);
    own_ghosts = columns.numbers_of(own.ghosts);
  });
  const Joined<Index> offsets(group, device, own.offsets.read(Memory::host));
  const Joined<Index> stored(group, device, own.columns.read(Memory::host));
  const Joined<GlobalIndex> ghosts(group, device, own_ghosts);

  Assembly assembly;
  group.on_owner([&] {
    const Buffer<GlobalIndex> all_rows(device, stored.entries.size());
    const Buffer<GlobalIndex> all_columns(device, stored.entries.size());
    for (int member = 0; member < group.members().size(); ++member) {
      const GlobalIndex first = stored.shares.first(member);
      write_coordinates(device,
                        {{rows, member},
                         {columns, member},
                         offsets.of(member),
                         stored.of(member),
                         ghosts.of(member)},
                        all_rows.data() + first, all_columns.data() + first);
    }
    Coordinates entries;
    entries.count = all_rows.count();
    entries.rows.data = all_rows.data();
    entries.columns.data = all_columns.data();
    assembly = assemble({with_block_size(rows.layout(), own.shape.rows.block_size()),
                         with_block_size(columns.layout(), own.shape.columns.block_size())},
                        entries);
  });
  return assembly;
}

}  // namespace

template <class T>
bool GatheredMatrix<T>::is_possible(const MatrixBase<T>& source) {
  if (source.storage() != Storage::sparse) return false;
  const Pattern& pattern = source.as_sparse().pattern();
  const Runtime& runtime = runtime_of(pattern.shape.rows);
  return pattern.total_entries <= max_local_count ||
         !runtime.communicator->any(runtime.group->members().total(pattern.entries()) >
                                    max_local_count);
}

template <class T>
GatheredMatrix<T>::GatheredMatrix(std::shared_ptr<const MatrixBase<T>> source,
                                  const GatheredLayout& rows, const GatheredLayout& columns)
    : source_(std::move(source)),
      columns_(&columns),
      group_(runtime_of(source_->shape().rows).group.get()),
      shares_(group_->shares(source_->as_sparse().pattern().entries())) {
  Device& device = device_of(source_->shape().rows);
  const Event event(device, "MatToOwner", Event::whole_scope);
  Assembly assembly = gather_pattern(source_->as_sparse().pattern(), rows, columns);
  group_->on_owner([&] {
    values_ = Buffer<T>(device, shares_.total());
    on_owner_ =
        std::make_shared<SparseMatrix<T>>(std::move(assembly.pattern), std::move(assembly.sources));
  });
}

template <class T>
void GatheredMatrix<T>::refresh() {
  const Runtime& runtime = runtime_of(source_->shape().rows);
  bool is_stale = false;
  runtime.communicator->share_errors([&] {
    follow_wrapped_values(*source_);
    is_stale = has_changed(*source_, version_);
    if (is_stale) source_->values().read(Memory::host);
  });
  if (!is_stale) return;

  const Event event(*runtime.device, "MatToOwner", Event::whole_scope);
  group_->gather(shares_, source_->values().read(Memory::host).data(), values_.data());
  group_->on_owner(
      [&] { on_owner_->set_values({values_.data(), values_.size()}, Memory::device); });
  if (source_->near_null_space() != modes_) refresh_near_null_space();
  version_ = source_->version();
}

template <class T>
void GatheredMatrix<T>::refresh_near_null_space() {
  const std::shared_ptr<const NearNullSpace<T>>& modes = source_->near_null_space();
  const int count = modes ? modes->count : 0;
  const RowLayout& spread = source_->shape().columns;
  const std::vector<T> own =
      on_all_or_none(spread, [&] { return modes ? modes->entries.to_host() : std::vector<T>(); });
  const GlobalIndex rows = group_->is_owner() ? columns_->shares().total() : 0;
  Buffer<T> whole;
  group_->on_owner([&] { whole = Buffer<T>(device_of(spread), count * rows); });
  for (GlobalIndex j = 0; j < count; ++j)
    columns_->gather(own.data() + (j * spread.local_size()), whole.data() + (j * rows));
  if (on_owner_) {
    on_owner_->set_near_null_space(
        modes ? std::make_shared<NearNullSpace<T>>(NearNullSpace<T>{count, std::move(whole)})
              : nullptr);
  }
  modes_ = modes;
}

KRAIT_INSTANTIATE_CLASS(GatheredMatrix)

}  // namespace krait::detail
