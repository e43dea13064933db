// krait._mpi, the one part of the package that links MPI. It is imported only for a communicator.

#include <memory>

#include <nanobind/nanobind.h>

#include "core/mpi/mismatch.hpp"
#include "core/mpi/mpi_communicator.hpp"
#include "core/mpi/status.hpp"

namespace {

namespace nb = nanobind;
using Ranks = std::shared_ptr<krait::detail::Communicator>;

/// From a communicator's handle in Fortran, which is a plain integer in any MPI.
nb::capsule join(int handle) {
  krait::detail::mpi::require_matching_mpi();
  if (!krait::detail::mpi::is_running()) {
    throw nb::value_error(
        "Krait's MPI is not running. Krait and mpi4py must be built with the same MPI");
  }
  return {new Ranks(krait::detail::mpi::join(MPI_Comm_f2c(handle))),
          [](void* ranks) noexcept { delete static_cast<Ranks*>(ranks); }};
}

}  // namespace

NB_MODULE(_mpi, module) { module.def("join", join); }  // NOLINT
