#include <cstdint>
#include <vector>

#include "bindings/c/handles.hpp"
#include "matrix/input.hpp"

namespace krait::detail::c {
namespace {

/// On the host, and counting from 0.
std::vector<GlobalIndex> from_zero(Device& device, IndexSpan given, Memory side, const char* what,
                                   GlobalIndex most) {
  std::vector<std::byte> bytes(given.size() * given.index_bytes());
  if (!bytes.empty()) device.require_side(given.data(), side, what);
  if (side == Memory::device) device.copy(Memory::host, bytes.data(), given.data(), bytes.size());
  const Indices from_one{side == Memory::device ? bytes.data() : given.data(),
                         given.index_bytes() == sizeof(GlobalIndex)};
  std::vector<GlobalIndex> shifted(given.size());
  for (Index i = 0; i < std::ssize(shifted); ++i) {
    if (from_one[i] < 1 || from_one[i] > most)
      reject("{}({}) is {}, but must be from 1 to {}", what, i + 1, from_one[i], most);
    shifted[i] = from_one[i] - 1;
  }
  return shifted;
}

}  // namespace
}  // namespace krait::detail::c

krait_status krait_matrix_from_one_based_csr(const krait_context* context, const krait_csr* csr,
                                             int64_t columns, krait_matrix** matrix) {
  using namespace krait;
  using namespace krait::detail;
  if (matrix != nullptr) *matrix = nullptr;
  krait_status status = KRAIT_OK;
  const krait_status of_shifting = c::run([&] {
    krait_csr shifted = c::required(csr, "CSR arrays");
    const Context& owner = c::required(context, "context").context;
    const RowLayout none(owner, 0);
    Device& device = device_of(none);
    Memory side = Memory::host;
    std::vector<GlobalIndex> offsets;
    std::vector<GlobalIndex> places;
    c::share_errors(none, [&] {
      side = c::side_of(shifted.memory);
      const RowLayout of_x =
          RowLayout::from_local_size(owner, columns < 0 ? shifted.rows : columns);
      if (shifted.rows < 0 || shifted.entries < 0) reject("a matrix can't have a negative size");
      offsets =
          c::from_zero(device, c::indices(shifted.offsets, shifted.rows + 1, shifted.index_type),
                       side, "offsets", shifted.entries + 1);
      places =
          c::from_zero(device, c::indices(shifted.columns, shifted.entries, shifted.index_type),
                       side, "columns", of_x.size());
    });
    const auto upload = [&](std::span<const GlobalIndex> all) {
      return side == Memory::device ? Buffer<GlobalIndex>(device, all) : Buffer<GlobalIndex>();
    };
    const Buffer<GlobalIndex> device_offsets = upload(offsets);
    const Buffer<GlobalIndex> device_places = upload(places);
    shifted.offsets = side == Memory::device ? device_offsets.data() : offsets.data();
    shifted.columns = side == Memory::device ? device_places.data() : places.data();
    shifted.index_type = KRAIT_INT64;
    status = columns < 0 ? krait_matrix_from_csr(context, &shifted, matrix)
                         : krait_matrix_from_rectangular_csr(context, &shifted, columns, matrix);
  });
  return of_shifting != KRAIT_OK ? of_shifting : status;
}

/// For the Fortran module alone, which checks the sizes of arrays itself. A rank that finds a fault
/// calls this in place of the C function that the other ranks call, and so makes that fail too.
/// One of the three handles says which ranks those are.
extern "C" KRAIT_API krait_status krait_fail_on_all_ranks(const krait_context* context,
                                                          const krait_matrix* matrix,
                                                          const krait_solver* solver,
                                                          const char* message) {
  using namespace krait::detail;
  return c::run([&] {
    const auto refuse = [&] { reject("{}", message); };
    const auto refuse_with = [&](const auto& map) -> void {
      c::share_errors(map->shape().rows, refuse);
    };
    if (context != nullptr) c::share_errors(krait::RowLayout(context->context, 0), refuse);
    if (matrix != nullptr)
      std::visit([&](const auto& a) -> void { refuse_with(a.map); }, matrix->typed);
    if (solver != nullptr) std::visit(refuse_with, solver->typed);
    refuse();
  });
}
