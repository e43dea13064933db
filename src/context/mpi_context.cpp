#include <krait/mpi.hpp>

#include "context/start.hpp"
#include "core/internals.hpp"
#include "core/mpi/mismatch.hpp"
#include "core/mpi/mpi_communicator.hpp"

namespace krait::detail {

Context context_on(const void* communicator, int argc, const char* const* argv,
                   std::string_view options) {
  mpi::require_matching_mpi();  // before the handle is read, since another MPI's has another size
  return Internals::make<Context>(start_runtime(
      mpi::join(*static_cast<const MPI_Comm*>(communicator)), {argv, argv + argc}, options));
}

}  // namespace krait::detail
