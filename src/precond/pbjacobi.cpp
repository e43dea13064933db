// Point-block Jacobi: the inverses of the small blocks on the diagonal.

#include "precond/pbjacobi.hpp"

#include <optional>
#include <string>

#include "backend/indices.hpp"
#include "core/errors.hpp"
#include "matrix/small_block.hpp"
#include "precond/types.hpp"
#include "vector/passes.hpp"

namespace krait::detail {
namespace {

/// Returns the first row of a block that is singular, as users number it.
template <class T>
std::optional<GlobalIndex> invert_diagonal_blocks(const SparseMatrix<T>& matrix, int size,
                                                  T* inverses) {
  const RowLayout& layout = matrix.shape().rows;
  const SparseRows<T> local = matrix.local_block();
  const Buffer<Index> pivots(device_of(layout), local.rows);
  Index* pivot_rows = pivots.data();
  const First singular =
      find_first(device_of(layout), local.rows / size, [=] KRAIT_HOST_DEVICE(Index number) {
        const SmallBlock<T> block{inverses + (static_cast<std::size_t>(number) * size * size),
                                  size};
        block.load(local, number * size, number * size);
        return !block.invert(pivot_rows + (number * size));
      });
  return singular.found() ? std::optional(natural_row(layout, singular.index * size))
                          : std::nullopt;
}

template <class T>
class PointBlockJacobi final : public Preconditioner<T> {
 public:
  PointBlockJacobi(const Shape& shape, const Options& options)
      : Preconditioner<T>(shape),
        given_size_(read_block_size(options)),
        prefix_(options.prefix()) {}

  void set_up(const Matrix<T>& given) override {
    const RowLayout& layout = given.shape().rows;
    Device& device = device_of(layout);
    size_ = given_size_ > 0 ? given_size_ : state_of(layout).block_size;
    require_whole_blocks(state_of(layout).partition, size_);
    const auto matrix = base_of(given).with_diagonal_blocks(size_);
    runtime_of(layout).communicator->share_errors([&] {
      const std::size_t entries = static_cast<std::size_t>(layout.local_size()) * size_;
      if (inverses_.size() != entries) inverses_ = Buffer<T>(device, entries);
      const auto singular = invert_diagonal_blocks(*matrix, size_, inverses_.data());
      if (!singular) return;
      fail(Error::Kind::zero_pivot,
           "pbjacobi met a zero pivot: the {0} x {0} block on the diagonal from row {1} is "
           "singular. Check -mat_block_size, or use -{2}pc_type jacobi",
           size_, *singular, prefix_);
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    multiply_blocks(inverses_.data(), size_, x, y);
  }

  PreconditionerTraits traits() const override { return {.is_asynchronous = true}; }

  void describe(Section& section) const override {
    section.say("point-block size {block_size}\n", size_);
  }

 private:
  int given_size_;
  int size_ = 0;
  std::string prefix_;
  Buffer<T> inverses_;
};

}  // namespace

template <class T>
void multiply_blocks(const T* blocks, int size, const Vector<T>& input, Vector<T>& output) {
  const T* x = reading(input);
  T* y = writing(output);
  pass(output, {"VecBlockMult", (2.0 * size) - 1, size + 2.0},
       [=] KRAIT_HOST_DEVICE(IndexRange rows) {
         for (const Index row : rows) {
           const T* entries = blocks + (static_cast<std::size_t>(row) * size);
           const T* part = x + (row - (row % size));
           T sum{};
           for (int j = 0; j < size; ++j) sum += entries[j] * part[j];
           y[row] = sum;
         }
       });
}

KRAIT_INSTANTIATE_FUNCTION(multiply_blocks)
KRAIT_DEFINE_PRECONDITIONER(pbjacobi, std::make_unique<PointBlockJacobi<T>>(arguments.shape,
                                                                            arguments.options))

}  // namespace krait::detail
