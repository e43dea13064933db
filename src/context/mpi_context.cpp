#include <krait/mpi.hpp>

#include "context/start.hpp"
#include "core/internals.hpp"
#include "core/mpi/mpi_communicator.hpp"

namespace krait {

Context make_context(MPI_Comm communicator, int argc, const char* const* argv) {
  return detail::Internals::make<Context>(
      detail::start_runtime(detail::mpi::join(communicator), {argv, argv + argc}, {}));
}

Context make_context(MPI_Comm communicator, std::string_view options) {
  return detail::Internals::make<Context>(
      detail::start_runtime(detail::mpi::join(communicator), {}, options));
}

}  // namespace krait
