#include "precond/direct/libraries.hpp"

#ifdef KRAIT_MUMPS_ALONE
#include <dlfcn.h>
#include <dmumps_c.h>

#include <algorithm>
#include <string>
#include <vector>

#include "backend/host_memory.hpp"
#include "core/errors.hpp"
#include "core/loaded_file.hpp"
#include "core/shared_library.hpp"

namespace krait::detail {
namespace {

constexpr const char* version_routine = "mumps_set_version_";

/// With less room than this, the loader may fail on a MUMPS that is sound.
constexpr std::size_t most_bytes_of_libraries = std::size_t{32} << 20;

/// MUMPS's structure changes between versions, and some distributions give every version's file
/// the same name. The structure's own field for the version moves too, so a routine is asked.
void require_version_of_header(const SharedLibrary& library) {
  std::string version(MUMPS_VERSION_MAX_LEN, ' ');
  library.function<void(char*, std::size_t)>(version_routine)(version.data(), version.size());
  version.erase(version.find_last_not_of(' ') + 1);
  if (version == MUMPS_VERSION) return;
  reject("version {} is installed, but Krait was built for {}. Build Krait again", version,
         MUMPS_VERSION);
}

/// The build for one process has stand-ins for MPI. The loader would prefer the program's real MPI
/// for Fortran, or its other MUMPS, as a PETSc program has. So MUMPS's files are bound to each
/// other. RTLD_DEEPBIND would also bind them to the C library's malloc, past jemalloc, tcmalloc or
/// ASan.
void bind_to_itself(const SharedLibrary& library, const std::string& function) {
  std::vector<LoadedFile> files;
  for (const char* member : {function.c_str(), version_routine, "mpi_comm_rank_"}) {
    if (const void* const address = library.find(member)) files.emplace_back(address);
  }
  const auto own_definition = [&](const char* name) {
    void* const address = library.find(name);
    const auto holds_it = [&](const LoadedFile& file) { return file.holds(address); };
    return std::ranges::any_of(files, holds_it) ? address : nullptr;
  };
  for (const LoadedFile& file : files) file.rebind(own_definition);
}

/// Whether the library uses the MPI of the process, and the program has no other MUMPS.
bool suits_the_ranks(const SharedLibrary& library, const std::string& function) {
  const void* const programs = dlsym(RTLD_DEFAULT, function.c_str());
  return library.find("PMPI_Comm_rank") == dlsym(RTLD_DEFAULT, "PMPI_Comm_rank") &&
         (programs == nullptr || programs == library.find(function.c_str()));
}

}  // namespace

MumpsLibrary load_mumps(char letter, bool across_ranks) {
  const std::string suffix = across_ranks ? KRAIT_MUMPS_ACROSS_RANKS : KRAIT_MUMPS_ALONE;
  if (suffix.empty()) return {.unavailable = Unavailable{.why = "Krait was built without it"}};
  const SharedLibrary library(fmt::format("lib{}mumps{}", letter, suffix), Error::Kind::device);
  if (library == nullptr) {
    require_room_to_map("MUMPS's libraries", most_bytes_of_libraries, "Raise that limit");
    return {.unavailable = Unavailable::of(library)};
  }
  const std::string function = fmt::format("{}mumps_c", letter);
  if (across_ranks && !suits_the_ranks(library, function))
    return {.unavailable = Unavailable{.why = "the program has another MPI or another MUMPS"}};
  try {
    require_version_of_header(library);
    if (!across_ranks) bind_to_itself(library, function);
    return {.function = library.address(function.c_str()), .unavailable = {}};
  } catch (const Error& error) {
    return {.unavailable = Unavailable{.why = error.what(), .is_installed = true}};
  }
}

}  // namespace krait::detail
#endif
