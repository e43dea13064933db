// Counts what each rank sends while Krait assembles Poisson's matrix on a square grid, sets up
// preconditioners, and iterates. It counts through MPI's profiling interface, and so takes nothing
// on trust from Krait.

#include <mpi.h>

#include <array>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include <fmt/core.h>

#include <krait/grid.hpp>
#include <krait/krait.hpp>

namespace {

struct Traffic {
  double messages = 0;
  double bytes = 0;
  double collectives = 0;
  std::set<int> targets;
};

Traffic& traffic() {
  static Traffic since_last_step;
  return since_last_step;
}

void count_message(int count, MPI_Datatype type, int to) {
  int size = 0;
  MPI_Type_size(type, &size);
  ++traffic().messages;
  traffic().bytes += static_cast<double>(count) * size;
  traffic().targets.insert(to);
}

/// Prints the mean and the largest over the ranks of each figure, less `before`, over `times`.
void report(const krait::Context& context, const std::string& step, const Traffic& before = {},
            int times = 1) {
  const Traffic& now = traffic();
  const std::array own{(now.messages - before.messages) / times, (now.bytes - before.bytes) / times,
                       static_cast<double>(now.targets.size()),
                       (now.collectives - before.collectives) / times};
  std::array<double, own.size()> sums{};
  std::array<double, own.size()> most{};
  MPI_Reduce(own.data(), sums.data(), own.size(), MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Reduce(own.data(), most.data(), own.size(), MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
  std::string line = step;
  for (std::size_t k = 0; k < own.size(); ++k)
    line += fmt::format(" {} {}", sums[k] / context.ranks(), most[k]);
  context.print_line(line);
  traffic() = {};
}

/// It goes edge by edge, so each rank also adds to rows of its neighbours.
krait::CsrMatrix<double> poisson_on(const krait::Grid& grid) {
  std::vector<krait::GlobalIndex> rows;
  std::vector<krait::GlobalIndex> columns;
  std::vector<double> values;
  const auto add = [&](krait::GlobalIndex row, krait::GlobalIndex column, double value) {
    rows.push_back(row);
    columns.push_back(column);
    values.push_back(value);
  };
  for (krait::Index p = 0; p < grid.layout().local_size(); ++p) {
    const krait::GridPoint point = grid.point(p);
    const krait::GlobalIndex here = grid.layout().first_row() + p;
    add(here, here, 4);
    for (const auto [i, j] : {std::array{point.i + 1, point.j}, std::array{point.i, point.j + 1}}) {
      if (i == point.mx || j == point.my) continue;
      add(here, grid.first_row_of(i, j), -1);
      add(grid.first_row_of(i, j), here, -1);
    }
  }
  return krait::CsrMatrix<double>::from_coo(grid.layout(), rows, columns, values);
}

/// The difference between two solves leaves out what a solve costs at its start and its end.
void report_iteration(const krait::Context& context, const krait::CsrMatrix<double>& matrix,
                      const std::string& step, const std::string& options) {
  constexpr int more = 4;
  const krait::Vector b = matrix.make_vector(1);
  krait::Vector x = matrix.make_vector();
  const auto solve = [&](int iterations) {
    krait::LinearSolver solver(
        matrix,
        fmt::format("{} -ksp_rtol 0 -ksp_converged_maxits -ksp_max_it {}", options, iterations));
    traffic() = {};
    solver.solve(b, x);
  };
  solve(3);
  const Traffic shorter = traffic();
  solve(3 + more);
  report(context, step, shorter, more);
}

int count_traffic(krait::Context& context) {
  const int side = context.options().integer("-side", 128, "Of a rank's square", {.least = 2}) *
                   static_cast<int>(std::lround(std::sqrt(context.ranks())));
  traffic() = {};
  const krait::Grid grid(context, {side, side}, 1);
  const krait::CsrMatrix matrix = poisson_on(grid);
  report(context, "assembly");
  const auto set_up = [&](const std::string& step, const std::string& options) {
    krait::LinearSolver(matrix, options).set_up();
    report(context, step);
  };
  set_up("asm", "-pc_type asm");
  for (const auto& [step, options] : {std::pair<std::string, std::string>("gamg", "-pc_type gamg"),
                                      {"classical", "-pc_type gamg -pc_gamg_type classical"},
                                      {"mg", "-pc_type mg"}}) {
    set_up(step + "_level", options + " -pc_mg_levels 2 -mg_coarse_pc_type jacobi");
    set_up(step, options);
  }
  report_iteration(context, matrix, "iteration", "-ksp_type cg -pc_type gamg");
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#define KRAIT_COUNT_SEND(name)                                                             \
  int name(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, \
           MPI_Request* request) {                                                         \
    count_message(count, type, to);                                                        \
    return P##name(data, count, type, to, tag, comm, request);                             \
  }
KRAIT_COUNT_SEND(MPI_Isend)
KRAIT_COUNT_SEND(MPI_Issend)

int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  ++traffic().collectives;
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  ++traffic().collectives;
  return PMPI_Ibarrier(comm, request);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  ++traffic().collectives;
  return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Allgather(const void* from, int count, MPI_Datatype type, void* to, int to_count,
                  MPI_Datatype to_type, MPI_Comm comm) {
  ++traffic().collectives;
  return PMPI_Allgather(from, count, type, to, to_count, to_type, comm);
}

/// Krait does not call it. If it did, that would be a message to every rank.
int MPI_Alltoall(const void* from, int count, MPI_Datatype type, void* to, int to_count,
                 MPI_Datatype to_type, MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  for (int rank = 0; rank < ranks; ++rank) count_message(to_count, to_type, rank);
  return PMPI_Alltoall(from, count, type, to, to_count, to_type, comm);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) { return krait::run_program(argc, argv, count_traffic); }
