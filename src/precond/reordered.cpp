// A preconditioner of the local block in another order. A matching is one such wrapper, and an
// ordering of rows and columns alike is a second within it.

#include "precond/reordered.hpp"

#include <utility>
#include <vector>

#include "backend/indices.hpp"
#include "backend/set_up_work.hpp"
#include "matrix/submatrix.hpp"
#include "precond/graph_orderings.hpp"
#include "vector/passes.hpp"
#include "vector/vector.hpp"

namespace krait::detail {
namespace {

using SharedOrder = std::shared_ptr<const Buffer<Index>>;

/// Each order has the old row, or column, of each new one.
Extraction reorder(const Pattern& pattern, const SharedOrder& rows, const Buffer<Index>& columns) {
  const RowLayout& layout = pattern.shape.rows;
  Device& device = device_of(layout);
  const Index n = pattern.rows();
  const Index* old_column = columns.data();
  const Buffer<Index> inverse(device, n);
  Index* new_column = inverse.data();
  for_each(device, n, [=] KRAIT_HOST_DEVICE(IndexRange range) {
    for (const Index j : range) new_column[old_column[j]] = j;
  });

  const auto users_row = [layout, rows](Index row) {
    return natural_row(layout, fetch(device_of(layout), rows->data() + row));
  };
  RowPattern local_block = pattern.without_values();
  local_block.ends = pattern.local_ends();
  return extract(local_block, {.shape = layout_alone(layout, n, users_row),
                               .old_rows = rows->data(),
                               .new_columns = new_column});
}

/// `factors` go by the old rows, and may be null.
template <class T>
void permute(const Vector<T>& input, const Index* order, bool back, const double* factors,
             Vector<T>& output) {
  const T* x = reading(input);
  T* y = writing(output);
  pass(output, {"VecPermute", 0, 2.5}, [=] KRAIT_HOST_DEVICE(IndexRange rows) {
    for (const Index i : rows) {
      const T entry = x[back ? i : order[i]];
      y[back ? order[i] : i] =
          factors != nullptr ? static_cast<Real<T>>(factors[order[i]]) * entry : entry;
    }
  });
}

/// The local block in its new order, with the vectors of a solve.
template <class T>
struct Sorted {
  /// Rows and columns alike.
  Sorted(const Pattern& pattern, Buffer<Index> order)
      : rows(std::make_shared<Buffer<Index>>(std::move(order))),
        columns(rows),
        block(reorder(pattern, rows, *columns)) {}

  Sorted(const Pattern& pattern, const Matching& matching)
      : rows(std::make_shared<Buffer<Index>>(device_of(pattern.shape.rows), matching.rows)),
        columns(std::make_shared<Buffer<Index>>(
            counting(device_of(pattern.shape.rows), pattern.rows()))),
        row_factors(device_of(pattern.shape.rows), matching.row_factors),
        column_factors(device_of(pattern.shape.rows), matching.column_factors),
        block(reorder(pattern, rows, *columns)) {}

  void load(const SparseMatrix<T>& matrix) {
    block.load(matrix);
    if (row_factors.size() == 0) return;
    const RowPattern a = block.matrix().pattern().without_values();
    const Index* old_row = rows->data();
    const double* left = row_factors.data();
    const double* right = column_factors.data();
    T* values = updating(block.shared()->values());
    for_each(device_of(x.layout()), a.rows, [=] KRAIT_HOST_DEVICE(IndexRange range) {
      for (const Index row : range) {
        for (Index p = a.begins[row]; p < a.ends[row]; ++p)
          values[p] *= static_cast<Real<T>>(left[old_row[row]] * right[a.columns[p]]);
      }
    });
  }

  SharedOrder rows;
  SharedOrder columns;
  Buffer<double> row_factors;  // both empty if there are none
  Buffer<double> column_factors;
  Submatrix<T> block;
  Vector<T> x = work_vector<T>(block.matrix().shape().rows);
  Vector<T> y = work_vector<T>(x.layout());
};

constexpr std::string_view by_matching = "large entries on the diagonal";

template <class T>
std::unique_ptr<Sorted<T>> sort_block(const SparseMatrix<T>& matrix, const std::string& name) {
  const Pattern& pattern = matrix.pattern();
  Device& device = device_of(pattern.shape.rows);
  const Event event(device, name == by_matching ? "MatGetMatching" : "MatGetOrdering",
                    Event::whole_scope);
  const bool reduces_fill = name == "nd" || name == "amd";
  count_work(device, reduces_fill ? SetUpStep::sparse_analysis : SetUpStep::host_graph,
             pattern.entries());
  if (name == "multicolor") return std::make_unique<Sorted<T>>(pattern, order_by_color(pattern));
  if (name != by_matching)
    return std::make_unique<Sorted<T>>(pattern, Buffer<Index>(device, order_graph(pattern, name)));

  std::vector<double> sizes;
  sizes.reserve(pattern.entries());
  for (const T value : matrix.values().read(Memory::host)) sizes.push_back(magnitude(value));
  return std::make_unique<Sorted<T>>(pattern, match_largest_product(pattern, sizes));
}

template <class T>
class Reordered final : public Preconditioner<T> {
 public:
  Reordered(const Shape& shape, Options options, std::string name, PreconditionerFactory<T> make)
      : Preconditioner<T>(shape),
        options_(std::move(options)),
        name_(std::move(name)),
        make_(std::move(make)),
        inner_(make_(empty_layout(shape.rows), options_)) {}

  void set_up(const Matrix<T>& matrix) override { update(matrix, Update::set_up); }

  void update(const Matrix<T>& given, Update depth) override {
    const SparseMatrix<T>& matrix = sparse_of(given);
    runtime_of(matrix.shape().rows).communicator->share_errors([&] {
      // Only a matching depends on the values.
      if (!sorted_ || (name_ == by_matching && depth >= Update::set_up)) {
        auto sorted = sort_block(matrix, name_);
        inner_ = make_(sorted->x.layout(), options_);
        sorted_ = std::move(sorted);
        depth = Update::set_up;
      }
      sorted_->load(matrix);
      inner_->update(sorted_->block.matrix(), depth);
    });
  }

  void apply(const Vector<T>& x, Vector<T>& y) const override {
    permute(x, sorted_->rows->data(), false, sorted_->row_factors.data(), sorted_->x);
    inner_->apply(sorted_->x, sorted_->y);
    permute(sorted_->y, sorted_->columns->data(), true, sorted_->column_factors.data(), y);
  }

  PreconditionerTraits traits() const override {
    PreconditionerTraits traits = inner_->traits();
    ++traits.matrix_copies;
    return traits;
  }

  void describe(Section& section) const override {
    inner_->describe(section);
    section.say(name_ == by_matching ? "matrix ordering: {row_ordering}\n"
                                     : "matrix ordering: {ordering}\n",
                name_);
  }

 private:
  Options options_;
  std::string name_;
  PreconditionerFactory<T> make_;
  PreconditionerPointer<T> inner_;
  std::unique_ptr<Sorted<T>> sorted_;
};

template <class T>
PreconditionerFactory<T> reordered(std::string name, PreconditionerFactory<T> make) {
  return
      [name = std::move(name), make = std::move(make)](const Shape& shape, const Options& options) {
        return std::make_unique<Reordered<T>>(shape, options, name, make);
      };
}

}  // namespace

std::string read_ordering(const Options& options, std::string_view option) {
  std::string name = options.choice(
      option, "natural", "multicolor takes more iterations, and on a GPU far less time for each",
      {"natural", "multicolor", "rcm", "nd", "amd"});
  require_ordering_is_built(name);
  return name;
}

template <class T>
PreconditionerPointer<T> with_ordering(const PreconditionerArguments<T>& arguments,
                                       const Ordering& ordering,
                                       const PreconditionerFactory<T>& make) {
  const PreconditionerFactory<T> ordered =
      ordering.name == "natural" ? make : reordered<T>(ordering.name, make);
  return (ordering.matches ? reordered<T>(std::string(by_matching), ordered) : ordered)(
      arguments.shape, arguments.options);
}

KRAIT_INSTANTIATE_FUNCTION(with_ordering)

}  // namespace krait::detail
