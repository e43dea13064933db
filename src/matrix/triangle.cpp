#include "matrix/triangle.hpp"

#include <cmath>

#include "backend/indices.hpp"
#include "backend/team.hpp"
#include "core/errors.hpp"
#include "core/scalar.hpp"
#include "vector/layout.hpp"

namespace krait::detail {
namespace {

/// The triangle that the mirror images of the entries lie in.
DiagonalSide missing_triangle(const Shape& shape, const Coordinates& given) {
  Device& device = device_of(shape.rows);
  Communicator& ranks = *runtime_of(shape.rows).communicator;
  const Indices rows = given.rows;
  const Indices columns = given.columns;
  const First above = find_first(device, given.count,
                                 [=] KRAIT_HOST_DEVICE(Index p) { return columns[p] > rows[p]; });
  const First below = find_first(device, given.count,
                                 [=] KRAIT_HOST_DEVICE(Index p) { return columns[p] < rows[p]; });
  const char* const rule = "with a symmetry, the entries must lie in one triangle";
  if (above.found() && below.found()) {
    reject("{}, but ({}, {}) is above the diagonal and ({}, {}) below", rule,
           fetch_index(device, rows, above.index), fetch_index(device, columns, above.index),
           fetch_index(device, rows, below.index), fetch_index(device, columns, below.index));
  }
  const bool is_upper = ranks.any(above.found());
  if (ranks.any(is_upper && below.found()))
    reject("{}, but one rank has some above the diagonal, and another below", rule);
  return is_upper ? DiagonalSide::lower : DiagonalSide::upper;
}

/// Makes positions among the given entries, their mirror images and the received entries into
/// positions among the inputs, which have no mirror images.
void drop_images(Device& device, const Buffer<Index>& positions, Index given,
                 const Buffer<Index>& originals) {
  Index* position = positions.data();
  const Index* original = originals.data();
  const Index images = originals.count();
  for_each(device, positions.count(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index i : range) {
      const Index p = position[i];
      if (p >= given) position[i] = p < given + images ? original[p - given] : p - images;
    }
  });
}

}  // namespace

Assembly assemble_triangle(const Shape& shape, const Coordinates& given, Symmetry symmetry) {
  require_square(shape, "a symmetry");
  const DiagonalSide missing = missing_triangle(shape, given);
  Device& device = device_of(shape.rows);
  const Indices rows = given.rows;
  const Indices columns = given.columns;
  const Index count = given.count;
  const Buffer<Index> originals =
      select(device, count, [=] KRAIT_HOST_DEVICE(Index p) { return rows[p] != columns[p]; });
  require_entries_fit(GlobalIndex{count} + originals.count());

  Coordinates whole;
  whole.count = count + originals.count();
  const Buffer<GlobalIndex> all_rows(device, whole.count);
  const Buffer<GlobalIndex> all_columns(device, whole.count);
  GlobalIndex* row = all_rows.data();
  GlobalIndex* column = all_columns.data();
  const Index* original = originals.data();
  for_each(device, whole.count, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index p : range) {
      row[p] = p < count ? rows[p] : columns[original[p - count]];
      column[p] = p < count ? columns[p] : rows[original[p - count]];
    }
  });
  whole.rows.data = row;
  whole.columns.data = column;

  Assembly assembly = assemble(shape, whole);
  ValueSources& sources = assembly.sources;
  if (sources.positions.size() == 0)
    sources.positions = counting(device, assembly.pattern->entries());
  drop_images(device, sources.positions, count, originals);
  drop_images(device, sources.routes->sent.on_device(), count, originals);
  sources.given = count;
  if (symmetry == Symmetry::hermitian) sources.conjugated = missing;
  return assembly;
}

template <class T>
void conjugate_triangle(const Pattern& pattern, DiagonalSide triangle, T* values) {
  if (!is_complex<T> || triangle == DiagonalSide::neither) return;
  const RowPattern a = pattern.without_values();
  const ColumnNumbers numbers = pattern.column_numbers();
  const GlobalIndex first_row = pattern.shape.rows.first_row();
  for_each_in_teams(device_of(pattern.shape.rows), a.rows, pattern.mean_length(),
                    [=] KRAIT_HOST_DEVICE(Index row, Team team) {
                      for (Index p = a.begins[row] + team.member; p < a.ends[row]; p += team.size) {
                        const GlobalIndex offset = numbers[a.columns[p]] - (first_row + row);
                        if (triangle == DiagonalSide::upper ? offset > 0 : offset < 0)
                          values[p] = conjugate(values[p]);
                      }
                    });
}

template <class T>
void require_real_diagonal(const Pattern& pattern, const T* values) {
  if (!is_complex<T>) return;
  const SparseRows<T> a = pattern.with_values(values);
  const ColumnNumbers numbers = pattern.column_numbers();
  const GlobalIndex first_row = pattern.shape.rows.first_row();
  const Real<T> slack =
      std::sqrt(epsilon<T>);  // the sums that made an entry may lose half its digits
  const First bad =
      find_first(device_of(pattern.shape.rows), a.rows, [=] KRAIT_HOST_DEVICE(Index row) {
        for (Index p = a.begins[row]; p < a.ends[row]; ++p) {
          if (numbers[a.columns[p]] == first_row + row) {
            return magnitude(imaginary_part(a.values[p])) >
                   slack * magnitude(real_part(a.values[p]));
          }
        }
        return false;
      });
  if (!bad.found()) return;
  reject(
      "a Hermitian matrix has a real diagonal, but that of row {} is complex. If the matrix equals "
      "its plain transpose, it is symmetric",
      first_row + bad.index);
}

KRAIT_INSTANTIATE_FUNCTION(conjugate_triangle)
KRAIT_INSTANTIATE_FUNCTION(require_real_diagonal)

}  // namespace krait::detail
