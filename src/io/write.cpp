#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <limits>
#include <span>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <krait/io.hpp>

#include "core/file_conflicts.hpp"
#include "core/output_file.hpp"
#include "io/input.hpp"
#include "io/readers.hpp"
#include "io/shared_file.hpp"
#include "matrix/sparse_matrix.hpp"
#include "vector/layout.hpp"

namespace krait {
namespace detail {
namespace {

namespace fs = std::filesystem;

template <class T>
void write_vector(SharedFile& file, const Vector<T>& vector, const Format& format) {
  const View<const T> values = vector.read();
  file.write_rows(
      [&](Index i, std::vector<Entry>& entries) {
        entries.push_back({natural_row(vector.layout(), i), 0, values[i]});
      },
      format);
}

/// A matrix's rows on the host.
template <class T>
class MatrixRows {
 public:
  explicit MatrixRows(const CsrMatrix<T>& matrix)
      : shape_(matrix.shape()),
        offsets_(matrix.read_offsets()),
        columns_(matrix.read_columns()),
        values_(matrix.read_values()) {
    Communicator& ranks = *runtime_of(shape_.rows).communicator;
    ByRank<GlobalIndex> answers;
    for (const auto& [rank, asked] :
         ask_owners(shape_.columns, state_of(matrix).pattern().ghosts)) {
      std::ranges::transform(asked, std::back_inserter(answers[rank]),
                             [&](Index column) { return natural_row(shape_.columns, column); });
    }
    ghosts_ = concatenated(ranks.deliver(std::move(answers)));
  }

  RowSource entries() const {
    return [this, own = shape_.columns.local_size()](Index i, std::vector<Entry>& list) {
      const GlobalIndex row = natural_row(shape_.rows, i);
      for (Index p = offsets_[i]; p < offsets_[i + 1]; ++p) {
        const Index j = columns_[p];
        list.push_back(
            {row, j < own ? natural_row(shape_.columns, j) : ghosts_[j - own], values_[p]});
      }
    };
  }

  /// One entry a row, whose column is the row's length.
  RowSource lengths() const {
    return [this](Index i, std::vector<Entry>& list) {
      list.push_back({natural_row(shape_.rows, i), offsets_[i + 1] - offsets_[i], 0});
    };
  }

 private:
  Shape shape_;
  View<const Index> offsets_;
  View<const Index> columns_;
  View<const T> values_;
  std::vector<GlobalIndex> ghosts_;  // their natural numbers
};

void append_big_endian(std::uint64_t value, std::size_t size, std::string& bytes) {
  while (size-- > 0) bytes += static_cast<char>((value >> (8 * size)) & 0xffU);
}

template <class T>
void append_binary_value(const Entry& entry, std::string& bytes) {
  append_big_endian(std::bit_cast<std::uint64_t>(entry.value.real()), sizeof(double), bytes);
  if (!is_complex<T>) return;
  append_big_endian(std::bit_cast<std::uint64_t>(entry.value.imag()), sizeof(double), bytes);
}

template <class T>
constexpr const char* market_field = is_complex<T> ? "complex" : "real";

/// Ends the line too.
template <class T>
void append_text_value(const Entry& entry, std::string& text) {
  fmt::format_to(std::back_inserter(text), "{}", entry.value.real());
  if (is_complex<T>) fmt::format_to(std::back_inserter(text), " {}", entry.value.imag());
  text += '\n';
}

/// In its pattern too. All ranks must call it.
template <class T>
bool is_hermitian(const SparseMatrix<T>& matrix) {
  if (matrix.shape().rows != matrix.shape().columns) return false;
  const SparseMatrix<T>& adjoint = matrix.adjoint();
  const auto same = [](const auto& one, const auto& other) {
    const auto these = one.read(Memory::host);
    const auto those = other.read(Memory::host);
    return std::ranges::equal(these, those);
  };
  const bool is_here = matrix.pattern().ghosts == adjoint.pattern().ghosts &&
                       same(matrix.pattern().offsets, adjoint.pattern().offsets) &&
                       same(matrix.pattern().columns, adjoint.pattern().columns) &&
                       same(matrix.values(), adjoint.values());
  return !runtime_of(matrix.shape().rows).communicator->any(!is_here);
}

/// Of all ranks, with the diagonal.
GlobalIndex count_lower_triangle(const RowLayout& layout, const RowSource& source) {
  GlobalIndex own = 0;
  std::vector<Entry> entries;
  for (Index row = 0; row < layout.local_size(); ++row, entries.clear()) {
    source(row, entries);
    own += std::ranges::count_if(entries, [](const Entry& e) { return e.column <= e.row; });
  }
  return runtime_of(layout).communicator->total(own);
}

/// Writes a header of PETSc's, and returns the bytes of its integers: 4 unless they need 8.
std::size_t write_petsc_header(SharedFile& file, std::initializer_list<GlobalIndex> numbers) {
  const std::size_t size = std::max(numbers) > std::numeric_limits<std::int32_t>::max() ? 8 : 4;
  std::string bytes;
  for (const GlobalIndex number : numbers) append_big_endian(number, size, bytes);
  file.write(bytes);
  return size;
}

template <class T>
const RowLayout& common_layout(std::span<const Vector<T>> vectors) {
  if (vectors.empty()) reject("there must be at least one vector to write");
  for (const Vector<T>& vector : vectors)
    require_layout(vector.layout(), vectors[0].layout(), "a vector to write");
  return vectors[0].layout();
}

template <class T>
void write_array(const fs::path& path, std::span<const Vector<T>> vectors) {
  SharedFile::create(common_layout(vectors), path, "VecView", [&](SharedFile& file) {
    file.write(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n", market_field<T>,
                           vectors[0].layout().size(), vectors.size()));
    for (const Vector<T>& vector : vectors) write_vector(file, vector, append_text_value<T>);
  });
}

template <class T>
void write_petsc_vectors(const fs::path& path, std::span<const Vector<T>> vectors) {
  SharedFile::create(common_layout(vectors), path, "VecView", [&](SharedFile& file) {
    for (const Vector<T>& vector : vectors) {
      write_petsc_header(file, {petsc_vector_id, vector.layout().size()});
      write_vector(file, vector, append_binary_value<T>);
    }
  });
}

}  // namespace
}  // namespace detail

void require_writable(const Context& context, const std::filesystem::path& path) {
  detail::state_of(context).communicator->share_errors([&] {
    if (context.rank() == 0) detail::OutputFile::require_writable(path);
  });
}

void require_separate_files(const Context& context, const std::vector<NamedFile>& inputs,
                            const std::vector<NamedFile>& outputs) {
  using enum detail::FileUse::Kind;
  detail::state_of(context).communicator->share_errors([&] {
    if (context.rank() != 0) return;
    std::vector<detail::FileUse> uses;
    for (const auto& [option, path] : inputs) {
      if (path.empty()) continue;
      for (const std::filesystem::path& file : detail::files_of_input(path))
        uses.push_back({.option = option, .path = file, .kind = read});
    }
    for (const auto& [option, path] : outputs)
      uses.push_back({.option = option, .path = path, .kind = replaced});
    detail::require_no_conflict(context.options(), std::move(uses));
  });
}

template <class T>
void write_matrix_market(const std::filesystem::path& path, const CsrMatrix<T>& matrix) {
  const auto& [rows, columns] = matrix.shape();
  detail::SharedFile::create(rows, path, "MatView", [&](detail::SharedFile& file) {
    const bool hermitian = detail::is_complex<T> && detail::is_hermitian(detail::state_of(matrix));
    const detail::MatrixRows<T> stored(matrix);
    file.write(fmt::format(
        "%%MatrixMarket matrix coordinate {} {}\n{} {} {}\n", detail::market_field<T>,
        hermitian ? "hermitian" : "general", rows.size(), columns.size(),
        hermitian ? detail::count_lower_triangle(rows, stored.entries()) : matrix.entries()));
    file.write_rows(stored.entries(), [&](const detail::Entry& entry, std::string& text) {
      if (hermitian && entry.column > entry.row) return;
      fmt::format_to(std::back_inserter(text), "{} {} ", entry.row + 1, entry.column + 1);
      detail::append_text_value<T>(entry, text);
    });
  });
}

template <class T>
void write_petsc_binary(const std::filesystem::path& path, const CsrMatrix<T>& matrix) {
  const auto& [rows, columns] = matrix.shape();
  detail::SharedFile::create(rows, path, "MatView", [&](detail::SharedFile& file) {
    const detail::MatrixRows<T> stored(matrix);
    const std::size_t size = detail::write_petsc_header(
        file, {detail::petsc_matrix_id, rows.size(), columns.size(), matrix.entries()});
    const auto append_column = [size](const detail::Entry& entry, std::string& bytes) {
      detail::append_big_endian(entry.column, size, bytes);
    };
    file.write_rows(stored.lengths(), append_column);
    file.write_rows(stored.entries(), append_column);
    file.write_rows(stored.entries(), detail::append_binary_value<T>);
  });
}

template <class T>
void write_matrix_market(const std::filesystem::path& path, const std::vector<Vector<T>>& vectors) {
  detail::write_array<T>(path, vectors);
}

template <class T>
void write_matrix_market(const std::filesystem::path& path, const Vector<T>& vector) {
  detail::write_array<T>(path, {&vector, 1});
}

template <class T>
void write_petsc_binary(const std::filesystem::path& path, const std::vector<Vector<T>>& vectors) {
  detail::write_petsc_vectors<T>(path, vectors);
}

template <class T>
void write_petsc_binary(const std::filesystem::path& path, const Vector<T>& vector) {
  detail::write_petsc_vectors<T>(path, {&vector, 1});
}

#define KRAIT_INSTANTIATE_FOR(...)                                                     \
  template void write_matrix_market(const std::filesystem::path&, const __VA_ARGS__&); \
  template void write_petsc_binary(const std::filesystem::path&, const __VA_ARGS__&);
#define KRAIT_INSTANTIATE(T)          \
  KRAIT_INSTANTIATE_FOR(CsrMatrix<T>) \
  KRAIT_INSTANTIATE_FOR(Vector<T>) KRAIT_INSTANTIATE_FOR(std::vector<Vector<T>>)
KRAIT_FOR_EACH_SCALAR(KRAIT_INSTANTIATE)

}  // namespace krait
