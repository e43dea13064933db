#include "backend/checksum.hpp"

#include <algorithm>
#include <cstring>

#include "backend/event.hpp"
#include "backend/for_each.hpp"
#include "core/scalar.hpp"

namespace krait::detail {
namespace {

/// A Sum whose order does not matter. Each step is one to one, so no change of a single real goes
/// unseen. Integer sums alone would lose two changes of sign, so high bits are folded down.
struct BitHash {
  std::uint64_t sum = 0;

  template <class R>
  KRAIT_HOST_DEVICE void add(R real, std::uint64_t place) {
    std::uint64_t bits = 0;
    memcpy(&bits, &real, sizeof(R));
    const std::uint64_t mixed = scramble((bits ^ (bits >> 32U)) + scramble(place));
    sum += mixed ^ (mixed >> 32U);
  }

  KRAIT_HOST_DEVICE BitHash operator+(BitHash other) const { return {sum + other.sum}; }
};

struct StoreHash {
  std::uint64_t* result;
  bool adds;

  KRAIT_HOST_DEVICE void operator()(const BitHash& hash) const {
    *result = hash.sum + (adds ? *result : 0);
  }
};

}  // namespace

template <class T>
void queue_checksum(Device& device, std::span<const T> entries, std::uint64_t* result) {
  constexpr std::size_t longest = std::size_t{1} << 30U;  // that an Index can number
  const Event event(device, "VecChecksum", 0, bytes_of<T>(entries.size()));
  for (std::size_t first = 0; first == 0 || first < entries.size(); first += longest) {
    const T* x = entries.data() + first;
    const auto count = static_cast<Index>(std::min(longest, entries.size() - first));
    const auto hash_of = [=] KRAIT_HOST_DEVICE(IndexRange range) {
      BitHash hash;
      for (const Index i : range) {
        const std::uint64_t place = 2 * (first + i);
        hash.add(real_part(x[i]), place);
        if (is_complex<T>) hash.add(imaginary_part(x[i]), place + 1);
      }
      return hash;
    };
    reduce_then<BitHash>(device, count, hash_of, StoreHash{result, first > 0});
  }
}

template <class T>
std::uint64_t checksum(Device& device, std::span<const T> entries) {
  const Buffer<std::uint64_t> result(device, 1);
  queue_checksum(device, entries, result.data());
  return fetch(device, result.data());
}

#define KRAIT_INSTANTIATE(T) template std::uint64_t checksum(Device&, std::span<const T>);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)
KRAIT_INSTANTIATE_FUNCTION(queue_checksum)

}  // namespace krait::detail
