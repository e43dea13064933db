#include "dense/copies.hpp"

#include "backend/event.hpp"
#include "backend/for_each.hpp"

namespace krait::detail {
namespace {

template <class T>
struct CopyEntries {
  DenseBlock<const T> from;
  DenseBlock<T> to;
  Taken taken;

  KRAIT_HOST_DEVICE T entry(Index i, Index j) const {
    if (taken.ones_on_diagonal && i == j) return T{1};
    if (i >= from.rows || j >= from.columns || i - j > taken.below || j - i > taken.above) {
      return T{};
    }
    return taken.conjugated ? conjugate(from(i, j)) : from(i, j);
  }

  KRAIT_HOST_DEVICE void operator()(IndexRange entries) const {
    for (const Index p : entries) to(p % to.rows, p / to.rows) = entry(p % to.rows, p / to.rows);
  }
};

}  // namespace

template <class T>
void copy_block(Device& device, std::type_identity_t<DenseBlock<const T>> from, DenseBlock<T> to,
                Taken taken) {
  const Index entries = to.rows * to.columns;
  const Event event(device, from.is_empty() ? "MatZeroEntries" : "MatCopy", 0,
                    bytes_of<T>((from.is_empty() ? 1.0 : 2.0) * entries));
  const BesideBlas quiet(device, entries);
  for_each(device, entries, CopyEntries<T>{from, to, taken});
}

KRAIT_INSTANTIATE_FUNCTION(copy_block)

}  // namespace krait::detail
