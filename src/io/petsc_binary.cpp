#include <krait/io.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "backend/event.hpp"
#include "core/output_file.hpp"
#include "core/scalar.hpp"
#include "vector/layout.hpp"

namespace krait {
namespace detail {
namespace {

constexpr std::uint64_t vector_class_id = 1211214;

// The first rank writes this many entries at a time, so it never holds the whole vector.
constexpr GlobalIndex window = 1 << 18;

void store_big_endian(char* to, std::uint64_t value, std::size_t bytes) {
  for (std::size_t i = bytes; i-- > 0; value >>= 8U) to[i] = static_cast<char>(value & 0xffU);
}

std::string vector_header(GlobalIndex size) {
  const std::size_t bytes = size > std::numeric_limits<std::int32_t>::max() ? 8 : 4;
  std::string header(2 * bytes, '\0');
  store_big_endian(header.data(), vector_class_id, bytes);
  store_big_endian(header.data() + bytes, size, bytes);
  return header;
}

struct Entry {
  GlobalIndex place;
  double value;
};

}  // namespace
}  // namespace detail

template <class T>
void write_petsc_binary(const std::filesystem::path& path, const Vector<T>& vector) {
  using namespace detail;
  const RowLayout& layout = vector.layout();
  Communicator& communicator = *runtime_of(layout).communicator;
  const Event event(device_of(layout), "VecView", Event::whole_scope);
  const auto place = [&](Index i) { return natural_row(layout, i); };
  const View<const T> values = vector.read(Memory::host);

  std::optional<OutputFile> file;
  communicator.share_errors([&] {
    if (communicator.rank() == 0) file.emplace(path).write(vector_header(layout.size()));
  });
  Index next = 0;
  for (GlobalIndex first = 0; first < layout.size(); first += window) {
    const GlobalIndex last = std::min(first + window, layout.size());
    std::vector<Entry> own;
    for (; next < layout.local_size() && place(next) < last; ++next) {
      own.push_back({.place = place(next) - first, .value = values[next]});
    }
    const auto by_rank = communicator.gather(std::move(own));
    if (!file) continue;

    std::string bytes((last - first) * sizeof(double), '\0');
    for (const std::vector<Entry>& entries : by_rank) {
      for (const Entry& entry : entries) {
        store_big_endian(&bytes[entry.place * sizeof(double)],
                         std::bit_cast<std::uint64_t>(entry.value), sizeof(double));
      }
    }
    file->write(bytes);
  }
  communicator.share_errors([&] {
    if (file) file->commit();
  });
}

#define KRAIT_INSTANTIATE(T) \
  template void write_petsc_binary(const std::filesystem::path&, const Vector<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
