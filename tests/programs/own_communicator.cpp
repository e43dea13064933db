// A program that runs MPI itself, gives Krait a part of its ranks, has a message under way, and
// ends MPI before one of its contexts.

#include <sstream>
#include <vector>

#include <krait/krait.hpp>
#include <krait/mpi.hpp>

namespace {

/// Each rank adds the same matrix, whose rows sum to 4.
void solve_on(MPI_Comm ranks, int argc, const char* const* argv) {
  const krait::Context context = krait::make_context(ranks, argc, argv);
  const std::vector rows{0, 0, 1, 1, 2, 2, 3, 3};
  const std::vector columns{0, 3, 1, 2, 2, 1, 3, 0};
  const std::vector<double> values{3, 1, 3, 1, 3, 1, 3, 1};
  const auto matrix =
      krait::CsrMatrix<double>::from_coo(krait::RowLayout(context, 4), rows, columns, values);
  krait::Vector x = matrix.make_vector();
  krait::LinearSolver(matrix).solve(matrix.make_vector(1), x);
  std::ostringstream line;
  line << context.ranks() << " ranks: |x| = " << x.norm();
  context.print_line(line.str());
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &part);
  MPI_Comm_rank(part, &rank);

  // This would take the first of Krait's messages, if they shared the communicator.
  int received = 0;
  MPI_Request any_message = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, part, &any_message);
  solve_on(part, argc, argv);
  const int sent = 42;
  MPI_Send(&sent, 1, MPI_INT, rank, 0, part);
  MPI_Wait(&any_message, MPI_STATUS_IGNORE);

  MPI_Comm_free(&part);
  krait::Context late("-device cpu -log_view");
  MPI_Finalize();
  try {
    late.finish();
  } catch (const krait::Error& error) {
    return error.kind() == krait::Error::Kind::communication && received == sent ? 0 : 1;
  }
  return 1;
}
