#include "krylov/subspace.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "vector/passes.hpp"

namespace krait::detail {
namespace {

constexpr int tile_width = 4;  // whose 16 sums fit a GPU thread's registers, even if complex

/// Up to tile_width vectors of a list. The last one fills any places left over.
template <class T>
struct VectorTile {
  VectorTile(const VectorList<T>& list, int from)
      : first(from), count(std::min(tile_width, static_cast<int>(list.size()) - from)) {
    for (int j = 0; j < tile_width; ++j) vectors[j] = list[first + std::min(j, count - 1)];
  }

  int first;
  int count;
  std::array<const T*, tile_width> vectors{};
};

template <class D>
struct TileSums {
  std::array<std::array<D, tile_width>, tile_width> of{};

  KRAIT_HOST_DEVICE TileSums operator+(TileSums other) const {
    for (int j = 0; j < tile_width; ++j) {
      for (int k = 0; k < tile_width; ++k) other.of[j][k] += of[j][k];
    }
    return other;
  }
};

/// Both the body and the end of a reduction.
template <class T>
struct TileProducts {
  using D = Double<T>;

  VectorTile<T> left;
  VectorTile<T> right;
  D* products;
  int height;
  bool is_mirrored;

  KRAIT_HOST_DEVICE TileSums<D> operator()(IndexRange rows) const {
    TileSums<D> sums;
    for (const Index i : rows) {
      for (int j = 0; j < tile_width; ++j) {
        const D factor = conjugate(left.vectors[j][i]);
        for (int k = 0; k < tile_width; ++k) sums.of[j][k] += factor * D{right.vectors[k][i]};
      }
    }
    return sums;
  }

  KRAIT_HOST_DEVICE void operator()(const TileSums<D>& total) const {
    for (int j = 0; j < left.count; ++j) {
      for (int k = 0; k < right.count; ++k) {
        const int row = left.first + j;
        const int column = right.first + k;
        products[row + (column * height)] = total.of[j][k];
        if (is_mirrored) products[column + (row * height)] = conjugate(total.of[j][k]);
      }
    }
  }
};

/// Up to tile_width combinations, in one pass over the vectors.
template <class T>
struct TileCombinations {
  const T* const* vectors;
  int length;
  const T* weights;                    // tile_width for each vector
  std::array<T*, tile_width> results;  // null for a place left over

  KRAIT_HOST_DEVICE void operator()(IndexRange rows) const {
    for (const Index i : rows) {
      std::array<T, tile_width> sums{};
      for (int j = 0; j < length; ++j) {
        const T entry = vectors[j][i];
        for (int k = 0; k < tile_width; ++k) sums[k] += weights[(j * tile_width) + k] * entry;
      }
      for (int k = 0; k < tile_width; ++k) {
        if (results[k] != nullptr) results[k][i] = sums[k];
      }
    }
  }
};

}  // namespace

template <class T>
void queue_inner_products(const RowLayout& layout, const VectorList<T>& left,
                          const VectorList<T>& right, bool is_hermitian, Double<T>* products) {
  const auto height = static_cast<int>(left.size());
  const auto width = static_cast<int>(right.size());
  for (int row = 0; row < height; row += tile_width) {
    for (int column = is_hermitian ? row : 0; column < width; column += tile_width) {
      const TileProducts<T> tile{
          {left, row}, {right, column}, products, height, is_hermitian && row != column};
      const bool is_square = tile.left.vectors == tile.right.vectors;
      const PassEvent<T> event(layout, {"VecMDot", 2.0 * tile.left.count * tile.right.count,
                                        tile.left.count + (is_square ? 0.0 : tile.right.count)});
      reduce_then<TileSums<Double<T>>>(device_of(layout), layout.local_size(), tile, tile);
    }
  }
  sum_over_ranks(runtime_of(layout), products, height * width);
}

template <class T>
SmallMatrix inner_products(const RowLayout& layout, const VectorList<T>& left,
                           const VectorList<T>& right, bool is_hermitian) {
  SmallMatrix matrix(static_cast<int>(left.size()), static_cast<int>(right.size()));
  if (matrix.entries.empty()) return matrix;
  const Buffer<Double<T>> products(device_of(layout), matrix.entries.size());
  queue_inner_products(layout, left, right, is_hermitian, products.data());
  const std::vector<Double<T>> on_host = products.to_host();
  matrix.entries.assign(on_host.begin(), on_host.end());
  return matrix;
}

/// The result is off by epsilon over the square of the least sine, which leaves half the digits.
template <class T>
SmallMatrix orthonormalizer(const RowLayout& layout, const VectorList<T>& left,
                            const VectorList<T>& right) {
  const SmallMatrix gram = inner_products(layout, left, right, true);
  return orthonormalize(SmallMatrix::identity(gram.width), gram, std::pow(epsilon<T>, 0.25)).t;
}

template <class T>
void combine(const VectorList<T>& list, const SmallMatrix& weights, Basis<T>& to, Basis<T>& spare) {
  if (weights.width == 0) return;
  Device& device = device_of(to[0].layout());
  const Buffer<const T*> vectors(device, std::span(list));
  for (int first = 0; first < weights.width; first += tile_width) {
    const int count = std::min(tile_width, weights.width - first);
    std::vector<T> on_host(list.size() * tile_width);
    std::array<T*, tile_width> results{};
    for (int k = 0; k < count; ++k) {
      results[k] = writing(spare[first + k]);
      for (int j = 0; j < weights.height; ++j)
        on_host[(j * tile_width) + k] = narrowed<T>(weights(j, first + k));
    }
    const Buffer<T> tile(device, std::span<const T>(on_host));
    pass(to[0], {"VecMAXPY", 2.0 * count * weights.height, 1.0 * (count + weights.height)},
         TileCombinations<T>{vectors.data(), weights.height, tile.data(), results});
  }
  for (int j = 0; j < weights.width; ++j) to[j] = spare[j];
}

KRAIT_INSTANTIATE_FUNCTION(queue_inner_products)
KRAIT_INSTANTIATE_FUNCTION(inner_products)
KRAIT_INSTANTIATE_FUNCTION(orthonormalizer)
KRAIT_INSTANTIATE_FUNCTION(combine)

}  // namespace krait::detail
