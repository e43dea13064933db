// Open MPI and the MPICH family give their functions the same names, but a handle is a pointer in
// the one and an integer in the other. A program that mixes them links, and then crashes.

#include "core/mpi/mismatch.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/mpi/status.hpp"

namespace krait::detail::mpi {
namespace {

/// Only Open MPI and its derivatives define this symbol.
constexpr const char* mark_of_open_mpi = "ompi_mpi_comm_world";

#ifdef OPEN_MPI
std::string own_name() {
  return fmt::format("Open MPI {}.{}.{}", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
                     OMPI_RELEASE_VERSION);
}
bool is_foreign(void* library) { return dlsym(library, mark_of_open_mpi) == nullptr; }
#elif defined(MPICH_VERSION)
std::string own_name() { return "MPICH " MPICH_VERSION; }
bool is_foreign(void* library) { return dlsym(library, mark_of_open_mpi) != nullptr; }
#else  // such as a wrapper, which may load either family
std::string own_name() { return fmt::format("an MPI of version {}", MPI_VERSION); }
bool is_foreign(void* /*library*/) { return false; }
#endif

/// The file that holds a symbol, or nothing.
std::string_view file_of(const void* symbol) {
  Dl_info place{};
  return symbol != nullptr && dladdr(symbol, &place) != 0 ? place.dli_fname : "";
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* file, std::size_t /*size*/, void* list) {
        if (*file->dlpi_name != '\0')
          static_cast<std::vector<std::string>*>(list)->emplace_back(file->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

/// The start of the library's own account of itself, such as "MPICH Version: 4.3.2".
std::string name_of(void* library) {
  const auto ask =
      reinterpret_cast<int (*)(char*, int*)>(dlsym(library, "PMPI_Get_library_version"));
  if (ask == nullptr) return "another MPI";
  std::string text(8192, '\0');  // MPICH's limit, which is the larger
  int length = 0;
  ask(text.data(), &length);
  text.resize(std::min(text.find_first_of(std::string_view(",\n\0", 3)), text.size()));
  std::ranges::replace(text, '\t', ' ');
  const auto spaces = std::ranges::unique(text, [](char a, char b) { return a == ' ' && a == b; });
  text.erase(spaces.begin(), spaces.end());
  return text;
}

/// A foreign MPI that is merely loaded does no harm, unless Krait is about to call it.
void require_no_foreign_library(bool is_about_to_start) {
  const std::string_view called = file_of(reinterpret_cast<const void*>(&PMPI_Initialized));
  for (const std::string& file : loaded_libraries()) {
    const std::unique_ptr<void, int (*)(void*)> library(
        dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
    void* const query = library ? dlsym(library.get(), "PMPI_Initialized") : nullptr;
    if (query == nullptr || file_of(query) != file || !is_foreign(library.get())) continue;
    int has_started = 0;
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a null query was passed over
    reinterpret_cast<int (*)(int*)>(query)(&has_started);
    if (has_started == 0 && !(is_about_to_start && file == called)) continue;
    fail(Error::Kind::communication,
         "this program uses {} ({}), but Krait was built with {}. Build both with the same MPI; "
         "for Krait, set MPI_CXX_COMPILER to its mpicxx",
         name_of(library.get()), file, own_name());
  }
}

struct Launcher {
  const char* name;
  const char* variable;  // that holds the number of ranks

  /// 0 unless this launcher started the process.
  int ranks() const {
    const char* value = std::getenv(variable);
    const std::string_view text = value != nullptr ? value : "";
    int count = 0;
    std::from_chars(text.data(), text.data() + text.size(), count);
    return count;
  }

  [[noreturn]] void refuse() const {
    fail(Error::Kind::communication,
         "{} started {} ranks, but Krait was built with {}, which can't join them. Start the "
         "program with that MPI's launcher",
         name, ranks(), own_name());
  }
};

constexpr Launcher of_open_mpi{"Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE"};
constexpr Launcher of_mpich{"MPICH's mpiexec, or a launcher like it,", "PMI_SIZE"};

/// Open MPI's launcher speaks only PMIx, and an MPICH without that library aborts in MPI_Init.
void require_launcher_to_start() {
#ifdef MPICH_VERSION
  if (of_open_mpi.ranks() > 0 && of_mpich.ranks() == 0 &&
      dlsym(RTLD_DEFAULT, "PMIx_Init") == nullptr)
    of_open_mpi.refuse();
#endif
}

/// An MPI that starts, but does not understand its launcher, makes each process a world of its own.
void require_all_launched_ranks() {
  int ranks = 0;
  check(MPI_Comm_size(MPI_COMM_WORLD, &ranks), "looking at the ranks");
  for (const Launcher& launcher : {of_open_mpi, of_mpich}) {
    if (ranks == 1 && launcher.ranks() > 1) launcher.refuse();
  }
}

}  // namespace

void require_matching_mpi(bool is_about_to_start) {
  require_no_foreign_library(is_about_to_start);
  if (is_running()) {
    require_all_launched_ranks();
  } else if (is_about_to_start) {
    require_launcher_to_start();
  }
}

}  // namespace krait::detail::mpi
