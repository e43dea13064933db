#pragma once

#include "backend/for_each.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

template <class Predicate>
struct CountInSample {
  Predicate holds;
  GlobalIndex first;
  Index own;
  GlobalIndex all;

  KRAIT_HOST_DEVICE Index operator()(IndexRange draws) const {
    Index count = 0;
    for (const Index draw : draws) {
      const GlobalIndex row = (static_cast<GlobalIndex>(scramble(draw) >> 16U) % all) - first;
      if (row >= 0 && row < own && holds(static_cast<Index>(row))) ++count;
    }
    return count;
  }
};

/// The fraction of `draws` rows for which `holds`. The rows are the same on any number of ranks,
/// all of which must call it.
template <class Predicate>
double fraction_of_sample(const RowLayout& rows, Index draws, const Predicate& holds) {
  const auto own = reduce<Index>(
      device_of(rows), draws,
      CountInSample<Predicate>{holds, rows.first_row(), rows.local_size(), rows.size()});
  return static_cast<double>(runtime_of(rows).communicator->total(own)) / draws;
}

}  // namespace krait::detail
