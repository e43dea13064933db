// Times Krait on the systems that a PETSc program on a grid has solved, which it wrote with
// -ksp_view_mat binary:MATRICES -ksp_view_rhs binary:VECTORS.

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <vector>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

namespace {

using Matrix = krait::CsrMatrix<double>;

/// Krait's own reader takes only the first matrix of a file.
class BigEndianFile {
 public:
  explicit BigEndianFile(const std::string& path) : file_(path, std::ios::binary) {}

  bool has_more() { return file_.peek() != std::ifstream::traits_type::eof(); }

  template <class Number>
  std::vector<Number> read(std::size_t count) {
    std::vector<Number> numbers(count);
    if (!file_.read(reinterpret_cast<char*>(numbers.data()),
                    static_cast<std::streamsize>(count * sizeof(Number)))) {
      throw std::runtime_error("a file of PETSc's is missing or ends early");
    }
    for (Number& number : numbers) {
      if constexpr (std::endian::native == std::endian::little)
        std::ranges::reverse(std::as_writable_bytes(std::span(&number, 1)));
    }
    return numbers;
  }

 private:
  std::ifstream file_;
};

/// All have the pattern of the first.
void read_next(BigEndianFile& file, const krait::RowLayout& layout,
               std::unique_ptr<Matrix>& matrix) {
  const std::int32_t entries = file.read<std::int32_t>(4).back();
  std::vector<std::int32_t> offsets{0};
  for (const std::int32_t length : file.read<std::int32_t>(layout.size()))
    offsets.push_back(offsets.back() + length);
  const std::vector columns = file.read<std::int32_t>(entries);
  const std::vector values = file.read<double>(entries);
  if (matrix) matrix->set_values(values);
  if (!matrix)
    matrix = std::make_unique<Matrix>(Matrix::from_csr(layout, offsets, columns, values));
}

/// As ex56 gives them, with z running fastest.
krait::Vector<double> coordinates_of(const krait::Grid& grid) {
  krait::Vector<double> coordinates(grid.layout());
  const krait::View entries = coordinates.write();
  for (krait::Index node = 0; node < grid.layout().local_size() / 3; ++node) {
    const krait::GridPoint point = grid.point(node);
    const double spacing = 1.0 / (grid.size(0) - 1);
    std::ranges::copy(std::array{point.k * spacing, point.j * spacing, point.i * spacing},
                      &entries[3 * node]);
  }
  return coordinates;
}

/// Another context's array on the device, as a program's own would be.
template <class T>
std::span<T> lent(const krait::View<const T>& view) {
  return {const_cast<T*>(view.data()), view.size()};
}

/// Prints the seconds of set-up and solve, the iterations, and the norms of the residual and of b.
/// As in the plug-in, the clock starts with the arrays on the device and cuBLAS loaded.
int replay(krait::Context& context) {
  const krait::Options& options = context.options();
  BigEndianFile matrices(options.text("-matrices", "", "PETSc's file of matrices"));
  BigEndianFile vectors(options.text("-vectors", "", "PETSc's file of right-hand sides"));
  const std::vector size(options.integer("-axes", 3, "The grid's dimensions"),
                         options.integer("-points", 2, "Along each axis"));
  const int fields = options.integer("-fields", 1, "At each point");
  const krait::Grid grid(context, size, fields);
  std::optional<krait::Vector<double>> coordinates;
  if (options.flag("-rigid_motions", false, "Whether they are the near-null space"))
    coordinates = coordinates_of(grid);

  // Assembly would leave the solver a pool of memory to draw on, so it has a context of its own.
  const krait::Context program(context.uses_cuda() ? "-device cuda" : "-device cpu");
  const krait::RowLayout rows(program, grid.layout().size(), fields);
  std::unique_ptr<Matrix> assembled;
  std::unique_ptr<Matrix> matrix;
  std::unique_ptr<krait::LinearSolver<double>> solver;
  krait::Vector<double> b(grid.layout());
  krait::Vector<double> x(grid.layout());
  while (matrices.has_more()) {
    read_next(matrices, rows, assembled);
    const krait::LinearSolver loads_cublas(*assembled, "-pc_type gamg");
    vectors.read<std::int32_t>(2);
    std::ranges::copy(vectors.read<double>(rows.size()), b.write().data());
    const double b_norm = b.norm();  // which leaves b on the device

    constexpr krait::Memory device = krait::Memory::device;
    const std::span values = lent(assembled->read_values(device));
    const auto start = std::chrono::steady_clock::now();
    if (matrix) {
      matrix->set_values(values, device);
    } else {
      matrix = std::make_unique<Matrix>(
          Matrix::wrap(grid.layout(), lent(assembled->read_offsets(device)),
                       lent(assembled->read_columns(device)), values, device));
      if (coordinates) matrix->set_near_null_space(krait::rigid_body_modes(*coordinates));
      solver = std::make_unique<krait::LinearSolver<double>>(*matrix);
    }
    const krait::SolveResult result = solver->solve(b, x);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    context.print_line(fmt::format("{} {} {} {}", taken.count(), result.iterations,
                                   result.true_residual_norm, b_norm));
    if (!result.converged()) return 1;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, replay); }
