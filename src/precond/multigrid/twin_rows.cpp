// A row's signature is a word in which each of its columns flips one hashed bit. The signatures of
// two rows then differ in about as many bits as their columns do, or in half of all bits.

#include "precond/multigrid/twin_rows.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backend/set_up_work.hpp"
#include "backend/team.hpp"
#include "precond/multigrid/marks.hpp"
#include "precond/multigrid/row_sample.hpp"
#include "precond/multigrid/strength.hpp"

namespace krait::detail {
namespace {

KRAIT_HOST_DEVICE GlobalIndex signature_of(const RowPattern& a, ColumnNumbers numbers, Index row) {
  std::uint64_t bits = 0;
  for (Index p = a.begins[row]; p < a.ends[row]; ++p)
    bits ^= std::uint64_t{1} << (scramble(numbers[a.columns[p]]) >> 58U);
  return static_cast<GlobalIndex>(bits);
}

/// The columns in which twins may differ, because zeros were dropped. Neighbouring nodes of a mesh
/// differ in at least a third, and unrelated signatures come within 8 bits once in 3e9.
KRAIT_HOST_DEVICE int leeway_of(Index length) { return std::min(length / 4, 8); }

/// std::popcount is not device code.
KRAIT_HOST_DEVICE int differing_bits(GlobalIndex one, GlobalIndex other) {
  std::uint64_t bits = static_cast<std::uint64_t>(one) ^ static_cast<std::uint64_t>(other);
  bits -= (bits >> 1U) & 0x5555555555555555U;
  bits = (bits & 0x3333333333333333U) + ((bits >> 2U) & 0x3333333333333333U);
  return static_cast<int>((((bits + (bits >> 4U)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U) >>
                          56U);
}

/// Another rank's row is not at hand, and may be a twin.
struct MayHaveTwin {
  RowPattern a;
  ColumnNumbers numbers;

  KRAIT_HOST_DEVICE bool operator()(Index row) const {
    constexpr Index longest = 1024;  // the work is the square of the length
    const Index length = a.ends[row] - a.begins[row];
    if (length > longest) return false;
    const GlobalIndex own = signature_of(a, numbers, row);
    for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
      const Index other = a.columns[p];
      if (other >= a.rows) return true;
      const Index excess = a.ends[other] - a.begins[other] - length;
      if (other != row && std::max(excess, -excess) <= leeway_of(length) &&
          differing_bits(own, signature_of(a, numbers, other)) <= leeway_of(length))
        return true;
    }
    return false;
  }
};

struct CompareSignatures {
  RowPattern a;
  ColumnNumbers numbers;
  ByColumn<GlobalIndex> signatures;
  Index* count;
  Index* earlier;
  Index* leader;

  KRAIT_HOST_DEVICE void operator()(Index row, Team team) const {
    const int leeway = leeway_of(a.ends[row] - a.begins[row]);
    const GlobalIndex own = signatures[row];
    Index others = 0;
    Index before = 0;
    Index best = row;
    for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size) {
      const Index other = a.columns[p];
      if (differing_bits(own, signatures[other]) > leeway || other == row) continue;
      ++others;
      if (numbers[other] < numbers[row]) ++before;
      if (priority_of(numbers[other]) > priority_of(numbers[best])) best = other;
    }
    const GlobalIndex priority = priority_of(numbers[best]);
    best = team.most(team.most(priority) == priority ? best : 0);
    others = team.sum(others);
    before = team.sum(before);
    if (team.member > 0) return;
    count[row] = others + 1;
    earlier[row] = before;
    leader[row] = best;
  }
};

/// Returns how many of this rank's rows are still in no group.
Index follow_leaders(Device& device, const Buffer<Index>& leaders, ByColumn<GlobalIndex> before,
                     GlobalIndex* after) {
  const Index* leader = leaders.data();
  return reduce<Index>(device, leaders.count(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    Index left = 0;
    for (const Index row : rows) {
      after[row] = before[leader[row]];
      if (after[row] == unmarked) ++left;
    }
    return left;
  });
}

}  // namespace

bool may_have_twins(const Pattern& pattern) {
  return fraction_of_sample(pattern.shape.rows, 32,
                            MayHaveTwin{pattern.without_values(), pattern.column_numbers()}) > 0.25;
}

Twins find_twins(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  count_work(device, SetUpStep::strength, pattern.entries());
  const RowPattern a = pattern.without_values();
  const ColumnNumbers numbers = pattern.column_numbers();
  const Buffer<GlobalIndex> signatures(device, a.rows);
  GlobalIndex* signature = signatures.data();
  for_each(device, a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) signature[row] = signature_of(a, numbers, row);
  });

  ColumnLookup<GlobalIndex> lookup(pattern);
  Twins twins{.count = Buffer<Index>(device, a.rows),
              .earlier = Buffer<Index>(device, a.rows),
              .leader = Buffer<Index>(device, a.rows)};
  for_each_in_teams(device, a.rows, members_for_rows(pattern),
                    CompareSignatures{a, numbers, lookup.of(signature), twins.count.data(),
                                      twins.earlier.data(), twins.leader.data()});
  return twins;
}

TwinGroups group_twins(const Pattern& pattern, const Twins& twins) {
  const Runtime& runtime = runtime_of(pattern.shape.rows);
  Device& device = *runtime.device;
  Buffer<GlobalIndex> groups(device, pattern.rows());
  Buffer<GlobalIndex> spare(device, pattern.rows());
  const Index* leader = twins.leader.data();
  GlobalIndex* leads = groups.data();
  for_each(device, pattern.rows(), [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) leads[row] = leader[row] == row ? 1 : 0;
  });
  std::vector<GlobalIndex> counts = number_marked(pattern.shape.rows, 1, leads);

  // A leader may follow another. The priorities rise along such a chain, so it has an end.
  ColumnLookup<GlobalIndex> lookup(pattern);
  for (bool has_more = true; has_more; std::swap(groups, spare)) {
    has_more = runtime.communicator->any(
        follow_leaders(device, twins.leader, lookup.of(groups.data()), spare.data()) > 0);
  }
  return {.counts = std::move(counts), .of_row = std::move(groups)};
}

}  // namespace krait::detail
