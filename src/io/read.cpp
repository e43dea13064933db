#include <algorithm>
#include <ranges>

#include <krait/io.hpp>

#include "backend/event.hpp"
#include "core/scalar.hpp"
#include "io/readers.hpp"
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

bool is_complex_file(const std::filesystem::path& path) {
  InputFile file(path, nullptr);
  return is_petsc_binary(file) ? petsc_binary_is_complex(file) : matrix_market_is_complex(file);
}

/// Whether to read a PETSc file as complex. A pipe can't be looked at first, and is taken to be
/// T's.
template <class T>
bool petsc_values_are_complex(const std::filesystem::path& path) {
  return is_complex<T> && (!is_regular_file(path) || is_complex_file(path));
}

template <class T>
void require_scalar_holds(const InputFile& file, const Declared& declared) {
  if (is_complex<T> || !declared.is_complex) return;
  file.fail("the values are complex: {}", how_to_read_complex);
}

/// Where a row of the file lies on this rank, or -1.
Index local_row(const RowLayout& layout, GlobalIndex row) {
  if (!state_of(layout).natural_row) return static_cast<Index>(row - layout.first_row());
  const auto rows = std::views::iota(0, layout.local_size());
  const auto found = std::ranges::lower_bound(rows, row, {}, state_of(layout).natural_row);
  return found != rows.end() && natural_row(layout, *found) == row ? *found : -1;
}

template <class T>
Entries read_vector_entries(const RowLayout& layout, const std::filesystem::path& path,
                            bool only_binary) {
  InputFile file(path, runtime_of(layout).progress.get());
  const auto choose = [&](const Declared& declared) {
    require_scalar_holds<T>(file, declared);
    if (declared.height != layout.size()) {
      file.fail("it has {} rows where {} are needed", declared.height, layout.size());
    }
    if (declared.width > most_vectors) file.fail("it has more than {} vectors", most_vectors);
    const double values =
        static_cast<double>(declared.height) * static_cast<double>(declared.width);
    if (!declared.is_dense && declared.width > 1) require_filled(file, declared, values);
    const Index n = layout.local_size();
    if (n == 0) return Wanted{};
    return Wanted{.first_row = natural_row(layout, 0),
                  .end_row = natural_row(layout, n - 1) + 1,
                  .zeros = true};
  };
  if (is_petsc_binary(file))
    return read_petsc_vectors(file, petsc_values_are_complex<T>(path), choose);
  return only_binary ? Entries() : read_matrix_market(file, choose);
}

template <class T>
std::vector<Vector<T>> load_vectors(const RowLayout& layout, const std::filesystem::path& path,
                                    bool only_binary, Entries& entries) {
  const Event event(device_of(layout), "VecLoad", Event::whole_scope);
  runtime_of(layout).communicator->share_errors(
      [&] { entries = read_vector_entries<T>(layout, path, only_binary); });

  std::vector<Vector<T>> vectors(entries.declared.width, Vector<T>(layout));
  for (Vector<T>& vector : vectors) std::ranges::fill(vector.write(), T{});
  for (std::size_t p = 0; p < entries.values.size(); ++p) {
    const Index row = local_row(layout, entries.rows[p]);
    if (row < 0) continue;
    const View<T> own = vectors[entries.columns[p]].update();
    const T value = entries.value<T>(p);
    own[row] = entries.declared.is_dense ? value : own[row] + value;  // a sum would lose -0
  }
  return vectors;
}

}  // namespace
}  // namespace detail

bool holds_complex_values(const Context& context, const std::filesystem::path& path) {
  bool holds = false;
  detail::state_of(context).communicator->share_errors(
      [&] { holds = detail::is_complex_file(path); });
  return holds;
}

template <class T>
CsrMatrix<T> read_matrix(const Context& context, const std::filesystem::path& path) {
  using namespace detail;
  const Runtime& runtime = state_of(context);
  const Event event(*runtime.device, "MatLoad", Event::whole_scope);
  const int block_size = std::max(1, read_block_size(context.options()));
  const auto layout_of = [&](GlobalIndex size) { return RowLayout(context, size, block_size); };

  Entries entries;
  runtime.communicator->share_errors([&] {
    InputFile file(path, runtime.progress.get());
    const auto choose = [&](const Declared& declared) {
      require_scalar_holds<T>(file, declared);
      require_within_limits(file, declared, context.ranks());
      const RowLayout rows = layout_of(declared.height);
      return Wanted{.first_row = rows.first_row(),
                    .end_row = rows.first_row() + rows.local_size(),
                    .zeros = !declared.is_dense};
    };
    entries = is_petsc_binary(file)
                  ? read_petsc_matrix(file, petsc_values_are_complex<T>(path), choose)
                  : read_matrix_market(file, choose);
  });

  const Shape shape(layout_of(entries.declared.height), layout_of(entries.declared.width));
  if constexpr (std::is_same_v<T, double>) {
    return CsrMatrix<T>::from_coo(shape, entries.rows, entries.columns, entries.values);
  } else {
    std::vector<T> values(entries.values.size());
    for (std::size_t p = 0; p < values.size(); ++p) values[p] = entries.value<T>(p);
    return CsrMatrix<T>::from_coo(shape, entries.rows, entries.columns, values);
  }
}

template <class T>
std::vector<Vector<T>> read_vectors(const RowLayout& layout, const std::filesystem::path& path) {
  detail::Entries entries;
  std::vector<Vector<T>> vectors = detail::load_vectors<T>(layout, path, false, entries);
  while (entries.follow_a_matrix && vectors.size() > 1) vectors.pop_back();
  return vectors;
}

template <class T>
std::optional<Vector<T>> read_first_guess(const RowLayout& layout,
                                          const std::filesystem::path& path) {
  detail::Entries entries;
  std::vector<Vector<T>> vectors = detail::load_vectors<T>(layout, path, true, entries);
  if (!entries.follow_a_matrix || vectors.size() < 2) return std::nullopt;
  return std::move(vectors[1]);
}

#define KRAIT_INSTANTIATE(T)                                                        \
  template std::optional<Vector<T>> read_first_guess(const RowLayout&,              \
                                                     const std::filesystem::path&); \
  template CsrMatrix<T> read_matrix(const Context&, const std::filesystem::path&);  \
  template std::vector<Vector<T>> read_vectors(const RowLayout&, const std::filesystem::path&);
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
