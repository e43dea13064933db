#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>
#include <utility>

#include <krait/io.hpp>

#include "backend/event.hpp"
#include "core/scalar.hpp"
#include "io/input.hpp"
#include "vector/layout.hpp"

namespace krait {
namespace detail {
namespace {

constexpr GlobalIndex most_vectors = 10'000;

/// Keeps the `room` that a header claims in proportion to what the file really holds.
void require_filled(const InputFile& file, const Declared& declared, double room) {
  if (room <= 1e7 + (10 * declared.entries)) return;
  file.fail(
      "the header declares {} x {} with only {:.0f} entries, so nearly all of it would be empty",
      declared.height, declared.width, declared.entries);
}

void require_within_limits(const InputFile& file, const Declared& declared, int ranks) {
  const double most = static_cast<double>(max_local_count) * ranks;
  const auto side = static_cast<double>(std::max(declared.height, declared.width));
  if (declared.entries > most || side > most) {
    file.fail(
        "the header declares {} x {} with {:.0f} entries, and {} rank{} can hold at most {:.0f} of "
        "each",
        declared.height, declared.width, declared.entries, ranks, ranks == 1 ? "" : "s", most);
  }
  require_filled(file, declared, side);
}

template <class T>
void require_scalar_holds(const InputFile& file, const Declared& declared) {
  if (is_complex<T> || !declared.is_complex) return;
  file.fail("the values are complex: {}", how_to_read_complex);
}

/// Where a row of the file lies on this rank of a layout with its own numbering, or -1.
Index renumbered_row(const RowLayout& layout, GlobalIndex row) {
  const auto rows = std::views::iota(0, layout.local_size());
  const auto found = std::ranges::lower_bound(rows, row, {}, state_of(layout).natural_row);
  return found != rows.end() && natural_row(layout, *found) == row ? *found : -1;
}

/// Rounding a matrix or a vector to zero, or to infinity, would make it another problem.
template <class T>
void require_in_range(const NamedInput& input, Communicator& ranks, const Entries& entries,
                      bool by_column) {
  if (!is_single<T>) return;
  std::vector<double> largest(by_column ? entries.declared.width : 1);
  for (std::size_t p = 0; p < entries.values.size(); ++p) {
    const double size =
        std::max(std::abs(entries.values[p]),
                 entries.declared.is_complex ? std::abs(entries.imaginary_parts[p]) : 0);
    double& so_far = largest[by_column ? entries.columns[p] : 0];
    if (std::isfinite(size)) so_far = std::max(so_far, size);
  }
  ranks.keep_largest(largest);
  for (const double size : largest) {
    const bool is_large = size > std::numeric_limits<float>::max();
    if (!is_large && (size == 0 || size >= std::numeric_limits<float>::min())) continue;
    fail(Error::Kind::file,
         "{}: the largest entry of the {} is {:.3g}, which is too {} for single precision. Use "
         "double precision, or scale it",
         input.name(), by_column ? "vector" : "matrix", size, is_large ? "large" : "small");
  }
}

Wanted own_rows(const RowLayout& layout, bool zeros) {
  const Index n = layout.local_size();
  if (n == 0) return {};
  return {.first_row = natural_row(layout, 0),
          .end_row = natural_row(layout, n - 1) + 1,
          .zeros = zeros};
}

template <class T>
Entries read_vector_entries(const RowLayout& layout, const InputFile& file, Reader& reader) {
  bool is_a_row = false;
  Entries entries = reader.vectors([&](const Declared& declared) {
    require_scalar_holds<T>(file, declared);
    is_a_row = declared.height == 1 && declared.width == layout.size() && layout.size() > 1;
    if (is_a_row) return all_entries;
    if (declared.height != layout.size())
      file.fail("it has {} rows where {} are needed", declared.height, layout.size());
    if (declared.width > most_vectors) file.fail("it has more than {} vectors", most_vectors);
    const double values =
        static_cast<double>(declared.height) * static_cast<double>(declared.width);
    if (!declared.is_dense && declared.width > 1) require_filled(file, declared, values);
    return own_rows(layout, true);
  });
  if (is_a_row) {
    std::swap(entries.rows, entries.columns);
    std::swap(entries.declared.height, entries.declared.width);
  }
  return entries;
}

template <class T>
std::vector<Vector<T>> as_vectors(const RowLayout& layout, const Entries& entries) {
  std::vector<Vector<T>> vectors;
  runtime_of(layout).communicator->share_errors([&] {
    vectors.resize(entries.declared.width, Vector<T>(layout));
    for (Vector<T>& vector : vectors) std::ranges::fill(vector.write(), T{});
  });
  const bool is_renumbered = static_cast<bool>(state_of(layout).natural_row);
  const GlobalIndex first_row = layout.first_row();
  for (std::size_t p = 0; p < entries.values.size();) {
    const GlobalIndex column = entries.columns[p];
    const View<T> own = vectors[column].update();  // one view for each run of a column's entries
    for (; p < entries.values.size() && entries.columns[p] == column; ++p) {
      const GlobalIndex row =
          is_renumbered ? renumbered_row(layout, entries.rows[p]) : entries.rows[p] - first_row;
      if (row < 0 || std::cmp_greater_equal(row, own.size())) continue;
      const T value = entries.value<T>(p);
      own[row] = entries.declared.is_dense ? value : own[row] + value;  // a sum would lose -0
    }
  }
  return vectors;
}

template <class T>
Entries load_vectors(const RowLayout& layout, const NamedInput& input) {
  Communicator& ranks = *runtime_of(layout).communicator;
  Entries entries;
  ranks.share_errors(
      [&] { entries = input.read<T>("_b", std::bind_front(read_vector_entries<T>, layout)); });
  require_in_range<T>(input, ranks, entries, true);
  return entries;
}

/// Gives a matrix its shape, or refuses what its file declares.
using Shaper = std::function<Shape(const InputFile&, const Reader&, const Declared&)>;

template <class T>
CsrMatrix<T> load_matrix(const Runtime& runtime, const NamedInput& input, const Shaper& shape_of) {
  std::optional<Shape> shape;
  Entries entries;
  const auto read = [&](const InputFile& file, Reader& reader) {
    return reader.matrix([&](const Declared& declared) {
      require_scalar_holds<T>(file, declared);
      require_within_limits(file, declared, runtime.communicator->size());
      shape = shape_of(file, reader, declared);
      Wanted wanted = own_rows(shape->rows, !declared.is_dense);
      if (!state_of(shape->rows).natural_row) wanted.shared_by = runtime.communicator.get();
      return wanted;
    });
  };
  runtime.communicator->share_errors([&] { entries = input.read<T>("", read); });
  require_in_range<T>(input, *runtime.communicator, entries, false);
  // NOLINTBEGIN(bugprone-unchecked-optional-access): a reader always calls its chooser
  if constexpr (std::is_same_v<T, double>) {
    return CsrMatrix<T>::from_coo(*shape, entries.rows, entries.columns, entries.values);
  } else {
    std::vector<T> values;
    runtime.communicator->share_errors([&] { values.resize(entries.values.size()); });
    for (std::size_t p = 0; p < values.size(); ++p) values[p] = entries.value<T>(p);
    return CsrMatrix<T>::from_coo(*shape, entries.rows, entries.columns, values);
  }
  // NOLINTEND(bugprone-unchecked-optional-access)
}

int stored_block_size(const Runtime& runtime, const NamedInput& input, const Reader& reader,
                      const Declared& matrix) {
  const bool is_inside = reader.block_size() > 0;
  const GlobalIndex size =
      is_inside ? reader.block_size() : input.block_size("-matload_block_size");
  if (size == 0 || matrix.height == 0) return 1;
  if (matrix.height % size == 0 && matrix.width % size == 0) return static_cast<int>(size);
  runtime.warn(fmt::format(
      "{}{} was not used: its block size of {} does not divide the {} x {} matrix", input.name(),
      is_inside ? "'s ISTL_STRUCT" : ".info", size, matrix.height, matrix.width));
  return 1;
}

}  // namespace
}  // namespace detail

FileContents inspect_file(const Context& context, const std::filesystem::path& path) {
  detail::Runtime& runtime = detail::state_of(context);
  const detail::NamedInput input(runtime, path);
  FileContents contents;
  runtime.communicator->share_errors([&] { contents = input.contents(); });
  return contents;
}

template <class T>
CsrMatrix<T> read_matrix(const Context& context, const std::filesystem::path& path) {
  using namespace detail;
  Runtime& runtime = state_of(context);
  const Event event(*runtime.device, "MatLoad", Event::whole_scope);
  const int given = read_block_size(context.options());
  const NamedInput input(runtime, path);
  return load_matrix<T>(
      runtime, input,
      [&](const InputFile& /*file*/, const Reader& reader, const Declared& declared) {
        const int block_size =
            given > 0 ? given : stored_block_size(runtime, input, reader, declared);
        return Shape(RowLayout(context, declared.height, block_size),
                     RowLayout(context, declared.width, block_size));
      });
}

template <class T>
CsrMatrix<T> read_matrix_like(const Shape& shape, const std::filesystem::path& path) {
  using namespace detail;
  Runtime& runtime = runtime_of(shape.rows);
  const Event event(*runtime.device, "MatLoad", Event::whole_scope);
  for (const RowLayout& layout : {shape.rows, shape.columns}) {
    if (state_of(layout).boxed_grid()[0] > 0)
      reject("a matrix can't be read into the layout of a grid that is split into boxes");
  }
  return load_matrix<T>(
      runtime, NamedInput(runtime, path),
      [&](const InputFile& file, const Reader& /*reader*/, const Declared& declared) {
        if (declared.height == shape.rows.size() && declared.width == shape.columns.size())
          return shape;
        file.fail("the matrix is {} x {} where {} x {} is needed", declared.height, declared.width,
                  shape.rows.size(), shape.columns.size());
      });
}

template <class T>
std::vector<Vector<T>> read_vectors(const RowLayout& layout, const std::filesystem::path& path) {
  using namespace detail;
  const Event event(device_of(layout), "VecLoad", Event::whole_scope);
  const Entries entries = load_vectors<T>(layout, NamedInput(runtime_of(layout), path));
  std::vector<Vector<T>> vectors = as_vectors<T>(layout, entries);
  while (entries.right_hand_sides > 0 && std::ssize(vectors) > entries.right_hand_sides)
    vectors.pop_back();
  return vectors;
}

template <class T>
std::optional<Vector<T>> read_first_guess(const RowLayout& layout,
                                          const std::filesystem::path& path) {
  using namespace detail;
  const Event event(device_of(layout), "VecLoad", Event::whole_scope);
  const NamedInput input(runtime_of(layout), path);
  bool may_have_one = true;
  runtime_of(layout).communicator->share_errors([&] {
    if (input.can_be_read_twice()) may_have_one = input.contents().vectors_after_matrix > 1;
  });
  if (!may_have_one) return std::nullopt;
  const Entries entries = load_vectors<T>(layout, input);
  if (entries.right_hand_sides != 1 || entries.declared.width < 2) return std::nullopt;
  return std::move(as_vectors<T>(layout, entries)[1]);
}

template <class T>
Vector<T> read_coordinates(const Context& context, const std::filesystem::path& path) {
  using namespace detail;
  Runtime& runtime = state_of(context);
  const Event event(*runtime.device, "VecLoad", Event::whole_scope);
  const NamedInput input(runtime, path);
  Entries entries;
  GlobalIndex axes = 0;
  runtime.communicator->share_errors([&] {
    entries = input.read<T>("_coord", [&](const InputFile& file, Reader& reader) {
      return reader.table([&](const Declared& declared) {
        require_scalar_holds<T>(file, declared);
        require_within_limits(file, declared, context.ranks());
        return all_entries;
      });
    });
    // PETSc keeps them in one vector, node after node.
    const auto [height, width, count, is_dense, is_complex] = entries.declared;
    axes = width == 1 ? std::max(input.block_size("-vecload_block_size"), 1) : width;
    if (axes < 1 || axes > 3 || (height * width) % axes != 0) {
      fail(Error::Kind::file,
           "{}: coordinates have a row for each node and a column for each of 1 to 3 axes, but "
           "these are {} x {}",
           input.name(), height, width);
    }
  });
  const GlobalIndex width = std::exchange(entries.declared.width, 1);
  for (std::size_t p = 0; p < entries.rows.size(); ++p)
    entries.rows[p] = (entries.rows[p] * width) + std::exchange(entries.columns[p], 0);
  return std::move(
      as_vectors<T>(RowLayout(context, entries.declared.height * width, static_cast<int>(axes)),
                    entries)
          .front());
}

KRAIT_INSTANTIATE_FUNCTION(read_coordinates)
KRAIT_INSTANTIATE_FUNCTION(read_matrix_like)
KRAIT_INSTANTIATE_FUNCTION(read_first_guess)
KRAIT_INSTANTIATE_FUNCTION(read_matrix)
KRAIT_INSTANTIATE_FUNCTION(read_vectors)

}  // namespace krait
