#include "vector/layout.hpp"

#include <utility>

#include "core/errors.hpp"

namespace krait {
namespace detail {
namespace {

GlobalIndex checked_size(GlobalIndex size) {
  if (size < 0) reject("a layout can't have {} rows", size);
  return size;
}

}  // namespace

RowLayout make_layout(LayoutState state) {
  for (int rank = 0; rank < state.partition.parts(); ++rank) {
    if (state.partition.size(rank) > max_local_count) {
      reject("rank {} would hold {} rows, and one rank holds at most {}. Use more ranks", rank,
             state.partition.size(rank), max_local_count);
    }
  }
  return Internals::make<RowLayout>(std::make_shared<const LayoutState>(std::move(state)));
}

void require_layout(const RowLayout& actual, const RowLayout& expected, std::string_view what) {
  if (actual == expected) return;
  if (&runtime_of(actual) != &runtime_of(expected)) reject("{} belongs to another context", what);
  if (actual.size() != expected.size()) {
    reject("{} has {} rows where {} are needed", what, actual.size(), expected.size());
  }
  reject("{} is split over the ranks in another way than is needed", what);
}

}  // namespace detail

using detail::state_of;

RowLayout::RowLayout(const Context& context, GlobalIndex size)
    : RowLayout(detail::make_layout(
          {.runtime = detail::Internals::pointer(context),
           .partition = detail::Partition::even(detail::checked_size(size), context.ranks())})) {}

RowLayout RowLayout::from_local_size(const Context& context, GlobalIndex local_size) {
  const auto sizes = state_of(context).communicator->gather_all(local_size);
  for (const GlobalIndex size : sizes) detail::checked_size(size);
  return detail::make_layout(
      {.runtime = detail::Internals::pointer(context), .partition = detail::Partition(sizes)});
}

GlobalIndex RowLayout::size() const { return state_of(*this).partition.total(); }

Index RowLayout::local_size() const {
  const detail::LayoutState& state = state_of(*this);
  return static_cast<Index>(state.partition.size(state.runtime->communicator->rank()));
}

GlobalIndex RowLayout::first_row() const {
  const detail::LayoutState& state = state_of(*this);
  return state.partition.first(state.runtime->communicator->rank());
}

bool RowLayout::operator==(const RowLayout& other) const {
  const detail::LayoutState& a = state_of(*this);
  const detail::LayoutState& b = state_of(other);
  return &a == &b || (a.runtime == b.runtime && a.partition == b.partition);
}

}  // namespace krait
