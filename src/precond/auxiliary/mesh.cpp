#include "precond/auxiliary/mesh.hpp"

#include <cmath>
#include <string_view>
#include <utility>

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "matrix/scaled_product.hpp"

namespace krait::detail {
namespace {

template <class T>
KRAIT_HOST_DEVICE Index count_nonzeros(const SparseRows<T>& a, Index row) {
  Index count = 0;
  for (Index p = a.begins[row]; p < a.ends[row]; ++p) count += a.values[p] != T{} ? 1 : 0;
  return count;
}

/// An edge has fewer than two entries where the vertices of a wall have been removed.
template <class T>
void require_gradient(const SparseMatrix<T>& gradient) {
  const RowLayout& edges = gradient.shape().rows;
  const SparseRows<T> g = gradient.rows();
  const Real<T> rounding = std::sqrt(epsilon<T>);
  const First bad = find_first(device_of(edges), g.rows, [=] KRAIT_HOST_DEVICE(Index edge) {
    T sum{};
    Real<T> size = 0;
    for (Index p = g.begins[edge]; p < g.ends[edge]; ++p) {
      sum += g.values[p];
      size += magnitude(g.values[p]);
    }
    const Index ends = count_nonzeros(g, edge);
    return ends > 2 || !std::isfinite(size) || (ends == 2 && magnitude(sum) > rounding * size);
  });
  runtime_of(edges).communicator->share_errors([&] {
    if (!bad.found()) return;
    reject(
        "row {} of the discrete gradient is not the difference of two vertices. Each row needs -1 "
        "and 1, as in edge elements of the lowest order",
        natural_row(edges, bad.index));
  });
}

/// Tries the product on one random potential.
template <class T>
void require_no_curl_of_gradient(const SparseMatrix<T>& curl, const SparseMatrix<T>& gradient) {
  const RowLayout& faces = curl.shape().rows;
  Vector<T> potential = work_vector<T>(gradient.shape().columns);
  Vector<T> field = work_vector<T>(gradient.shape().rows);
  Vector<T> terms = work_vector<T>(faces);
  Vector<T> sums = work_vector<T>(faces);
  fill_with_noise(potential);
  gradient.apply(potential, field);
  curl.apply(field, sums);
  gradient.apply_magnitudes(nullptr, field);
  curl.apply_magnitudes(&field, terms);
  const T* sum = reading(sums);
  const T* term = reading(terms);
  const Real<T> rounding = std::sqrt(epsilon<T>);
  const First bad =
      find_first(device_of(faces), faces.local_size(), [=] KRAIT_HOST_DEVICE(Index face) {
        return !(magnitude(sum[face]) <= rounding * real_part(term[face]));
      });
  runtime_of(faces).communicator->share_errors([&] {
    if (!bad.found()) return;
    reject(
        "the discrete curl times the gradient is not zero in row {}. Both must number and orient "
        "the edges in the same way",
        natural_row(faces, bad.index));
  });
}

/// `other` has a row for each of the same `items` as `layout` must have.
void require_same_items(const RowLayout& layout, std::string_view name, const RowLayout& other,
                        std::string_view other_name, std::string_view items) {
  if (layout.size() != other.size()) {
    reject("{} number {}, but {} number {}. Both must stand for the {}", name, layout.size(),
           other_name, other.size(), items);
  }
  if (layout != other) reject("{} must be split over the ranks as {} are", name, other_name);
}

template <class T>
void require_coordinates(const Vector<T>& coordinates, const RowLayout& vertices) {
  const RowLayout& layout = coordinates.layout();
  const int axes = layout.block_size();
  require_same_items(layout_beside(layout, layout.local_size() / axes, 1),
                     "the points of the coordinates", vertices, "the gradient's columns",
                     "vertices");
  if (!std::isfinite(coordinates.norm())) reject("the coordinates are not all finite");
}

template <class T>
Vector<T> axis_of(const Vector<T>& coordinates, int axis, const RowLayout& vertices) {
  const int axes = coordinates.layout().block_size();
  Vector<T> along = work_vector<T>(vertices);
  const T* all = reading(coordinates);
  T* own = writing(along);
  for_each(device_of(vertices), vertices.local_size(), [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index vertex : range) own[vertex] = all[(vertex * axes) + axis];
  });
  return along;
}

/// The mean over each row's nonzero entries. It is zero for a row with fewer than `fewest`.
template <class T>
std::shared_ptr<SparseMatrix<T>> means_over(const SparseMatrix<T>& incidence, Index fewest) {
  auto means = std::make_shared<SparseMatrix<T>>(incidence.shared_pattern());
  const SparseRows<T> a = incidence.rows();
  T* values = writing(means->values());
  for_each(device_of(incidence.shape().rows), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      const Index count = count_nonzeros(a, row);
      const Real<T> share = count < fewest ? 0 : 1 / static_cast<Real<T>>(count);
      for (Index p = a.begins[row]; p < a.ends[row]; ++p)
        values[p] = a.values[p] != T{} ? T{share} : T{};
    }
  });
  return means;
}

/// Clears the rows whose shares add up to less than 1: those of faces that have lost a vertex.
template <class T>
void clear_partial_means(SparseMatrix<T>& means) {
  constexpr Real<T> whole = 0.99;  // for faces of under 100 edges
  const RowPattern a = means.pattern().without_values();
  T* values = updating(means.values());
  for_each(device_of(means.shape().rows), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      Real<T> sum = 0;
      for (Index p = a.begins[row]; p < a.ends[row]; ++p) sum += real_part(values[p]);
      for (Index p = a.begins[row]; p < a.ends[row] && sum < whole; ++p) values[p] = T{};
    }
  });
}

template <class T>
Vector<T> image_of(const SparseMatrix<T>& map, const Vector<T>& x) {
  Vector<T> y = work_vector<T>(map.shape().rows);
  map.apply(x, y);
  return y;
}

/// Each row of `means` times a component of that row's extent. The extents are scaled to about 1,
/// so that the unit of length does not matter.
template <class T>
Interpolations<T> by_extents(const SparseMatrix<T>& means, std::vector<Vector<T>> extents,
                             const Vector<T>& coupled) {
  Vector<T> is_used = image_of(means, Vector<T>(means.shape().columns, T{1}));
  is_used.pointwise_multiply(is_used, coupled);
  Interpolations<T> maps;
  for (Vector<T>& extent : extents) {
    extent.pointwise_multiply(extent, is_used);
    if (const Real<T> norm = extent.norm(); norm > 0) extent.scale(T{is_used.norm() / norm});
    maps.push_back(with_row_weights(means, extent));
  }
  return maps;
}

}  // namespace

template <class T>
Elements elements_of(const MeshOperators<T>& mesh, const RowLayout& rows) {
  if (!mesh.gradient && !mesh.curl) return Elements::unknown;
  const bool has_edges = mesh.gradient && mesh.gradient->shape().rows.size() == rows.size();
  const Elements elements = mesh.curl && !has_edges ? Elements::faces : Elements::edges;
  require_mesh(mesh, rows, elements);
  return elements;
}

template <class T>
void require_mesh(const MeshOperators<T>& mesh, const RowLayout& rows, Elements elements) {
  const bool has_faces = elements == Elements::faces;
  const auto require = [&](bool is_given, std::string_view name, std::string_view call) {
    if (is_given) return;
    reject("{} elements need the mesh's {}: call {}(), or give krait-solve -{}",
           has_faces ? "face" : "edge", name, call, name);
  };
  require(mesh.gradient != nullptr, "gradient", "set_discrete_gradient");
  require(mesh.curl || !has_faces, "curl", "set_discrete_curl");
  require(mesh.coordinates != nullptr, "coordinates", "set_coordinates");

  const SparseMatrix<T>& gradient = mesh.gradient->as_sparse();
  const auto& [edges, vertices] = gradient.shape();
  if (has_faces) {
    const Shape& curl = mesh.curl->shape();
    require_same_items(curl.rows, "the curl's rows", rows, "the matrix's rows", "faces");
    require_same_items(curl.columns, "the curl's columns", edges, "the gradient's rows", "edges");
    if (mesh.coordinates->layout().block_size() != 3)
      reject("a discrete curl from edges to faces needs 3 coordinates for each vertex");
  } else {
    require_same_items(edges, "the gradient's rows", rows, "the matrix's rows", "edges");
  }
  require_coordinates(*mesh.coordinates, vertices);
  require_gradient(gradient);
  if (has_faces) require_no_curl_of_gradient(mesh.curl->as_sparse(), gradient);
}

template <class T>
Vector<T> coupled_rows(const SparseMatrix<T>& matrix) {
  Vector<T> flags = work_vector<T>(matrix.shape().rows);
  const SparseRows<T> a = matrix.rows();
  T* is_coupled = writing(flags);
  for_each(device_of(flags.layout()), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) is_coupled[row] = stands_alone(a, row, 1) ? T{} : T{1};
  });
  return flags;
}

template <class T>
std::shared_ptr<const SparseMatrix<T>> with_row_weights(const SparseMatrix<T>& matrix,
                                                        const Vector<T>& weights) {
  auto weighted = std::make_shared<SparseMatrix<T>>(matrix.shared_pattern());
  weighted->set_to_scaled(weights, matrix, Vector<T>(matrix.shape().columns, T{1}));
  return weighted;
}

/// An edge or a face that has lost a vertex has no known extent, and is left to the smoother.
template <class T>
Interpolations<T> nodal_interpolations(const MeshOperators<T>& mesh, Elements elements,
                                       const Vector<T>& coupled) {
  const SparseMatrix<T>& gradient = mesh.gradient->as_sparse();
  const auto on_edges = means_over(gradient, 2);
  std::vector<Vector<T>> positions;
  std::vector<Vector<T>> tangents;
  for (int axis = 0; axis < mesh.coordinates->layout().block_size(); ++axis) {
    positions.push_back(axis_of(*mesh.coordinates, axis, gradient.shape().columns));
    tangents.push_back(image_of(gradient, positions.back()));
  }
  if (elements == Elements::edges) return by_extents(*on_edges, std::move(tangents), coupled);

  // By Stokes's theorem, a face's area along x is the integral of y dz round its edges.
  const SparseMatrix<T>& curl = mesh.curl->as_sparse();
  std::vector<Vector<T>> areas;
  for (int axis = 0; axis < 3; ++axis) {
    Vector<T> integrals = image_of(*on_edges, positions[(axis + 1) % 3]);
    integrals.pointwise_multiply(integrals, tangents[(axis + 2) % 3]);
    areas.push_back(image_of(curl, integrals));
  }
  const auto round_faces = means_over(curl, 3);
  ScaledProduct<T> on_faces(*round_faces, *on_edges);
  on_faces.update();
  clear_partial_means(on_faces.matrix());
  return by_extents(on_faces.matrix(), std::move(areas), coupled);
}

KRAIT_INSTANTIATE_FUNCTION(elements_of)
KRAIT_INSTANTIATE_FUNCTION(require_mesh)
KRAIT_INSTANTIATE_FUNCTION(coupled_rows)
KRAIT_INSTANTIATE_FUNCTION(with_row_weights)
KRAIT_INSTANTIATE_FUNCTION(nodal_interpolations)

}  // namespace krait::detail
