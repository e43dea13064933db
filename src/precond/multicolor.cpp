// A preconditioner for the local block with its rows sorted by colour. Rows of one colour don't
// depend on each other, so a triangular solve takes a step a colour, not hundreds.

#include "precond/multicolor.hpp"

#include <cstdint>
#include <string>
#include <utility>

#include "backend/indices.hpp"
#include "backend/sweep.hpp"
#include "matrix/submatrix.hpp"

#include "vector/passes.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

constexpr int color_bits = 6;
constexpr std::uint64_t last_color = (1U << color_bits) - 1;

/// Gives each block of rows the first colour that no earlier block in its columns has. A clash,
/// from running out of colours or from an unsymmetric pattern, costs only a longer sweep.
Buffer<std::uint64_t> color_rows(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const int size = state_of(pattern.shape.rows).block_size;
  const Index n = pattern.rows();
  const Buffer<Index> lower_ends(device, n);
  const Buffer<std::uint64_t> taken_colors(device, n);
  Buffer<std::uint64_t> row_colors(device, n);
  const Index* begins = reading(pattern.offsets);
  const Index* columns = reading(pattern.columns);
  Index* ends = lower_ends.data();
  std::uint64_t* taken = taken_colors.data();  // by the neighbours of a block's rows up to this one
  std::uint64_t* colors = row_colors.data();
  for_each(device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) {
      ends[row] = lower_bound(columns, begins[row], begins[row + 1], row - (row % size));
    }
  });

  const SweepOrder by_blocks{.node_rows = size};
  sweep(device, Triangle{n, begins, ends, columns}, by_blocks,
        [=] KRAIT_HOST_DEVICE(Index row, Team team) {
          if (team.member != 0) return;
          taken[row] = row % size == 0 ? 0 : taken[row - 1];
          for (Index p = begins[row]; p < ends[row]; ++p)
            taken[row] |= std::uint64_t{1} << colors[columns[p]];
          if (row % size < size - 1) return;
          std::uint64_t color = 0;
          while (color < last_color && ((taken[row] >> color) & 1U) != 0) ++color;
          for (int r = 0; r < size; ++r) colors[row - r] = color;
        });
  return row_colors;
}

/// The old row of each new one.
Buffer<Index> order_by_color(const Pattern& pattern) {
  Device& device = device_of(pattern.shape.rows);
  const Buffer<std::uint64_t> colors = color_rows(pattern);
  Buffer<Index> order = counting(device, pattern.rows());
  run(device, SortByKey{.keys = colors.data(),
                        .positions = order.data(),
                        .count = order.count(),
                        .key_bits = color_bits});
  return order;
}

Extraction reorder(const Pattern& pattern, const std::shared_ptr<Buffer<Index>>& order) {
  const RowLayout& layout = pattern.shape.rows;
  Device& device = device_of(layout);
  const Index n = pattern.rows();
  const Index* old_row = order->data();
  const Buffer<Index> inverse(device, n);
  Index* new_row = inverse.data();
  for_each(device, n, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index row : rows) new_row[old_row[row]] = row;
  });

  const auto users_row = [layout, order](Index row) {
    return natural_row(layout, fetch(device_of(layout), order->data() + row));
  };
  RowPattern local_block = pattern.without_values();
  local_block.ends = pattern.local_ends();
  return extract(
      local_block,
      {.shape = layout_alone(layout, n, users_row), .old_rows = old_row, .new_columns = new_row});
}

template <class T>
void permute(const Vector<T>& input, const Index* order, bool back, Vector<T>& output) {
  const T* x = reading(input);
  T* y = writing(output);
  pass(output, {"VecPermute", 0, 2.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) y[back ? order[i] : i] = x[back ? i : order[i]];
  });
}

template <class T>
class Multicolor final : public Preconditioner<T> {
 public:
  Multicolor(const PreconditionerArguments<T>& arguments, PreconditionerFactory<T> make)
      : Preconditioner<T>(arguments.shape),
        options_(arguments.options),
        make_(std::move(make)),
        inner_(make_(empty_layout(arguments.shape.rows), options_)) {}

  void set_up(const Matrix<T>& given) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    runtime_of(matrix.shape().rows).communicator->share_errors([&] {
      if (!sorted_) {
        const Event event(device_of(matrix.shape().rows), "MatGetOrdering", Event::whole_scope);
        sorted_ = std::make_unique<Sorted>(matrix.pattern());
        inner_ = make_(sorted_->x.layout(), options_);
      }
      sorted_->block.load(matrix);
      inner_->set_up(sorted_->block.matrix());
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    permute(x, sorted_->order->data(), false, sorted_->x);
    inner_->apply(sorted_->x, sorted_->y);
    permute(sorted_->y, sorted_->order->data(), true, y);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits traits = inner_->traits();
    ++traits.matrix_copies;
    return traits;
  }

  std::string description() const override {
    return inner_->description() + "matrix ordering: multicolor\n";
  }

 private:
  struct Sorted {
    explicit Sorted(const Pattern& pattern)
        : order(std::make_shared<Buffer<Index>>(order_by_color(pattern))),
          block(reorder(pattern, order)),
          x(work_vector<T>(block.matrix().shape().rows)),
          y(work_vector<T>(x.layout())) {}

    std::shared_ptr<Buffer<Index>> order;
    Submatrix<T> block;
    Vector<T> x;
    Vector<T> y;
  };

  Options options_;
  PreconditionerFactory<T> make_;
  PreconditionerPointer<T> inner_;
  std::unique_ptr<Sorted> sorted_;
};

}  // namespace

template <class T>
PreconditionerPointer<T> with_ordering(const PreconditionerArguments<T>& arguments,
                                       std::string_view option,
                                       const PreconditionerFactory<T>& make) {
  const std::string ordering = arguments.options.choice(
      option, "natural", "multicolor takes more iterations, and on a GPU far less time for each",
      {"natural", "multicolor"});
  if (ordering == "natural") return make(arguments.shape, arguments.options);
  return std::make_unique<Multicolor<T>>(arguments, make);
}

#define KRAIT_INSTANTIATE(T)                       \
  template PreconditionerPointer<T> with_ordering( \
      const PreconditionerArguments<T>&, std::string_view, const PreconditionerFactory<T>&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait::detail
