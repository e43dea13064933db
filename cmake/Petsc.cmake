# Sets KRAIT_WITH_PETSC.

set(KRAIT_WITH_PETSC OFF)
if(KRAIT_PETSC)
  find_package(PkgConfig QUIET)
  if(PkgConfig_FOUND AND KRAIT_WITH_MPI AND NOT KRAIT_SANITIZE)
    set(ENV{PKG_CONFIG_PATH} "$ENV{PETSC_DIR}/$ENV{PETSC_ARCH}/lib/pkgconfig:$ENV{PKG_CONFIG_PATH}")
    pkg_check_modules(KRAIT_PETSC_LIBRARY QUIET IMPORTED_TARGET PETSc>=3.18)
  endif()
  if(KRAIT_PETSC_LIBRARY_FOUND)
    include(CheckCSourceCompiles)
    include(CheckSymbolExists)
    set(CMAKE_REQUIRED_INCLUDES ${KRAIT_PETSC_LIBRARY_INCLUDE_DIRS})
    set(CMAKE_REQUIRED_QUIET ON)
    check_symbol_exists(PETSC_USE_COMPLEX petscconf.h KRAIT_PETSC_IS_COMPLEX)
    check_symbol_exists(PETSC_HAVE_MPIUNI petscconf.h KRAIT_PETSC_LACKS_MPI)
    if(KRAIT_MPI_IS_OPEN_MPI)
      set(signs_of_other_mpi "defined(PETSC_HAVE_MPICH) || defined(PETSC_HAVE_MPICH_NUMVERSION)")
    else()
      set(signs_of_other_mpi "defined(PETSC_HAVE_OPENMPI) || defined(PETSC_HAVE_OMPI_MAJOR_VERSION)")
    endif()
    check_c_source_compiles("#include <petscconf.h>
      #if ${signs_of_other_mpi}
      #error
      #endif
      int main(void) { return 0; }" KRAIT_PETSC_HAS_SAME_MPI)
    unset(CMAKE_REQUIRED_INCLUDES)
    if((KRAIT_COMPLEX OR NOT KRAIT_PETSC_IS_COMPLEX) AND NOT KRAIT_PETSC_LACKS_MPI AND KRAIT_PETSC_HAS_SAME_MPI)
      set(KRAIT_WITH_PETSC ON)
    endif()
  endif()
  if(NOT KRAIT_WITH_PETSC AND NOT KRAIT_PETSC STREQUAL "AUTO")
    message(FATAL_ERROR "KRAIT_PETSC is on, but it needs MPI, pkg-config, and a PETSc from 3.18 on that is "
                        "built with the same MPI. A complex one needs KRAIT_COMPLEX too. Set PETSC_DIR and "
                        "PETSC_ARCH, or PKG_CONFIG_PATH.")
  endif()
endif()
if(KRAIT_WITH_PETSC)
  message(STATUS "Krait: building the plug-in for PETSc ${KRAIT_PETSC_LIBRARY_VERSION}")
else()
  message(STATUS "Krait: building no PETSc plug-in")
endif()
