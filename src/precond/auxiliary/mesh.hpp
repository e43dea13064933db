#pragma once

// The maps between a mesh's vertices, edges and faces, for elements of the lowest order. All ranks
// must call each function together.

#include <cstdint>
#include <memory>
#include <vector>

#include "precond/arguments.hpp"

namespace krait::detail {

/// Where a system's unknowns lie.
enum class Elements : std::uint8_t { unknown, edges, faces };

/// What the mesh's operators say of a system with these rows. Throws unless they suit each other
/// and the system. With neither a gradient nor a curl, the elements are unknown.
template <class T>
Elements elements_of(const MeshOperators<T>& mesh, const RowLayout& rows);

/// Throws unless the mesh has all that these elements need, and its operators are sound.
template <class T>
void require_mesh(const MeshOperators<T>& mesh, const RowLayout& rows, Elements elements);

/// Maps into a system's unknowns, which all have one pattern.
template <class T>
using Interpolations = std::vector<std::shared_ptr<const SparseMatrix<T>>>;

/// 1 for each row that has an entry beside its diagonal, and 0 for the others, such as a wall's.
template <class T>
Vector<T> coupled_rows(const SparseMatrix<T>& matrix);

/// A copy of a matrix, with each row times its weight.
template <class T>
std::shared_ptr<const SparseMatrix<T>> with_row_weights(const SparseMatrix<T>& matrix,
                                                        const Vector<T>& weights);

/// For each axis, from that component of a field at the vertices to the field's integrals along the
/// edges, or through the faces. Only the `coupled` rows get any. The edges' have the gradient's
/// pattern.
template <class T>
Interpolations<T> nodal_interpolations(const MeshOperators<T>& mesh, Elements elements,
                                       const Vector<T>& coupled);

}  // namespace krait::detail
