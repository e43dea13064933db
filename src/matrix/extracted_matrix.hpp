#pragma once

#include <limits>
#include <memory>
#include <utility>

#include "matrix/sparse_matrix.hpp"

namespace krait::detail {

/// A pattern, and where in another matrix's values each of its entries lies.
struct Extraction {
  static constexpr Index zero = -1;

  std::shared_ptr<const Pattern> pattern;
  Buffer<Index> sources;
};

/// A matrix that is a part of another, or that one in another order.
template <class T>
class ExtractedMatrix {
 public:
  explicit ExtractedMatrix(Extraction picking)
      : matrix_(std::make_shared<SparseMatrix<T>>(std::move(picking.pattern))),
        sources_(std::move(picking.sources)) {}

  const SparseMatrix<T>& matrix() const { return *matrix_; }

  /// Takes the values. The sources run through `count` of `values`, and then on through `more`.
  void load(const T* values, Index count = std::numeric_limits<Index>::max(),
            const T* more = nullptr);

 private:
  std::shared_ptr<SparseMatrix<T>> matrix_;
  Buffer<Index> sources_;
};

}  // namespace krait::detail
