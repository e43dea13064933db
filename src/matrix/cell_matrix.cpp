#include "matrix/cell_matrix.hpp"

#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "vector/layout.hpp"

namespace krait::detail {

template <class T>
CellMatrix<T>::CellMatrix(const SparseMatrix<T>& matrix, int size)
    : given_(matrix.shared()), size_(size) {
  require_whole_blocks(state_of(matrix.shape().rows).partition, size);
  if (!has_whole_blocks(matrix.pattern(), size))
    copy_.emplace(matrix.pattern(), matrix.shape().rows, size);
  cells_ = BlockPattern({size, size}, device(), whole().pattern().without_values());
}

template <class T>
void CellMatrix<T>::update() {
  if (copy_) copy_->load(*given_);
}

template <class T>
std::shared_ptr<const Pattern> CellMatrix<T>::pattern_of_cells(const RowLayout& layout) const {
  const Pattern& fine = whole().pattern();
  std::vector<GlobalIndex> ghosts;
  for (std::size_t first = 0; first < fine.ghosts.size(); first += size_)
    ghosts.push_back(fine.ghosts[first] / size_);
  auto pattern = std::make_shared<Pattern>(Shape(layout), blocks(), std::move(ghosts));
  condense_blocks({size_, size_}, device(), fine.without_values(), writing(pattern->offsets),
                  writing(pattern->columns));
  pattern->complete();
  return pattern;
}

CellInversion::CellInversion(const RowLayout& layout, int size)
    : layout_(layout), size_(size), pivot_rows_(device_of(layout), layout.local_size()) {}

void CellInversion::require_regular(const char* preconditioner) const {
  const Index* pivot_rows = pivot_rows_.data();
  const int size = size_;
  const First singular =
      find_first(device_of(layout_), pivot_rows_.count() / size,
                 [=] KRAIT_HOST_DEVICE(Index cell) { return pivot_rows[cell * size] < 0; });
  runtime_of(layout_).communicator->share_errors([&] {
    if (!singular.found()) return;
    fail(Error::Kind::zero_pivot,
         "{0} met a zero pivot: the {1} x {1} block from row {2} is singular", preconditioner, size,
         natural_row(layout_, singular.index * size));
  });
}

KRAIT_INSTANTIATE_CLASS(CellMatrix)

}  // namespace krait::detail
