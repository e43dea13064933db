// Solves a system with over 2^31 entries on one GPU: 27-point diffusion with a known solution.

#include <chrono>
#include <cstddef>
#include <span>

#include <fmt/core.h>
#include <thrust/device_vector.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/scan.h>

#include <krait/krait.hpp>

namespace {

using krait::GlobalIndex;
using krait::Index;

/// Run it first without `columns`, for the rows' lengths.
struct WriteRow {
  int side;
  GlobalIndex* offsets;
  Index* columns = nullptr;
  double* values = nullptr;
  double* b = nullptr;  // for which x is all ones

  __device__ bool is_inside(int place) const { return place >= 0 && place < side; }

  __device__ void operator()(Index row) const {
    GlobalIndex p = offsets[row];
    GlobalIndex diagonal = 0;
    double to_neighbours = 0;
    double to_walls = 0;
    for (int arm = 0; arm < 27; ++arm) {
      const int i = (row % side) + (arm % 3) - 1;
      const int j = (row / side % side) + (arm / 3 % 3) - 1;
      const int k = (row / side / side) + (arm / 9) - 1;
      if (!is_inside(i) || !is_inside(j) || !is_inside(k)) {
        ++to_walls;
        continue;
      }
      const Index column = i + (side * (j + (side * k)));
      const double weight = column == row ? 0 : 1 + ((row + column) % 5);
      if (column == row) diagonal = p;
      to_neighbours += weight;
      if (columns != nullptr) {
        columns[p] = column;
        values[p] = -weight;
      }
      ++p;
    }
    if (columns == nullptr) {
      offsets[row] = p;
      return;
    }
    values[diagonal] = to_neighbours + to_walls;
    b[row] = to_walls;
  }
};

template <class T>
std::span<T> span_of(thrust::device_vector<T>& array) {
  return {array.data().get(), array.size()};
}

int measure(krait::Context& context) {
  const int side = context.options().integer("-side", 440, "Grid points along each axis",
                                             {.least = 2, .most = 1000});
  const Index rows = side * side * side;
  const thrust::counting_iterator<Index> first_row(0);
  thrust::device_vector<GlobalIndex> offsets(rows + 1);
  thrust::for_each_n(first_row, rows, WriteRow{side, offsets.data().get()});
  thrust::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin());
  const auto entries = static_cast<std::size_t>(GlobalIndex{offsets.back()});
  thrust::device_vector<Index> columns(entries);
  thrust::device_vector<double> values(entries);
  const krait::RowLayout layout(context, rows);
  krait::Vector<double> b(layout);
  context.synchronize();
  thrust::for_each_n(first_row, rows,
                     WriteRow{side, offsets.data().get(), columns.data().get(), values.data().get(),
                              b.write(krait::Memory::device).data()});

  const auto start = std::chrono::steady_clock::now();
  const auto seconds = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const auto matrix = krait::CsrMatrix<double>::wrap(layout, span_of(offsets), span_of(columns),
                                                     span_of(values), krait::Memory::device);
  const double assembled = seconds();
  krait::Vector x = matrix.make_vector();
  krait::LinearSolver solver(
      matrix, "-ksp_type cg -pc_type jacobi -ksp_rtol 1e-8 -ksp_norm_type unpreconditioned");
  const krait::SolveResult result = solver.solve(b, x);
  const double solved = seconds();
  const krait::Vector ones = matrix.make_vector(1);
  x.axpy(-1, ones);
  context.print_line(fmt::format("{} {} {} {} {} {}", rows, matrix.entries(), result.iterations,
                                 assembled, solved - assembled, x.norm() / ones.norm()));
  return result.converged() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) { return krait::run_program(argc, argv, measure); }
