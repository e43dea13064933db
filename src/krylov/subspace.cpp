#include "krylov/subspace.hpp"

#include <algorithm>
#include <array>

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

KRAIT_INSTANTIATE_FUNCTION(queue_inner_products)

}  // namespace krait::detail
