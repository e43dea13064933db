# The plug-in suits one build of PETSc. For another, configure this folder against an installed Krait.
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET Krait::krait)
  project(KraitPetsc LANGUAGES C CXX)
  include(GNUInstallDirs)
  find_package(Krait REQUIRED)
  set(KRAIT_COMPLEX ${KRAIT_WITH_COMPLEX})
  set(KRAIT_MPI ON)
  set(KRAIT_PETSC ON)
  include(../../../cmake/Mpi.cmake)
  include(../../../cmake/Petsc.cmake)
  add_compile_options($<$<CONFIG:>:-O2>)
endif()

add_library(krait_petsc MODULE
  attachments.cpp bridge.cpp callbacks.cpp contexts.cpp entries.cpp fingerprint.cpp given_options.cpp gpu.cpp
  grid_layout.cpp later_settings.cpp mesh.cpp method.cpp mirrored_matrix.cpp near_null_space.cpp
  pinned_arrays.cpp plan.cpp plugin.cpp spectrum.cpp unlisted_settings.cpp vectors.cpp
  internals/changed_settings.cpp internals/gamg.cpp internals/ksp.cpp internals/members.cpp internals/pc.cpp
  internals/sleeping_pc.cpp internals/watchers.cpp)
target_link_libraries(krait_petsc PRIVATE Krait::krait PkgConfig::KRAIT_PETSC_LIBRARY MPI::MPI_CXX ${CMAKE_DL_LIBS})
set_target_properties(krait_petsc PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN
                      INSTALL_RPATH_USE_LINK_PATH ON)
if(TARGET krait)
  set_target_properties(krait_petsc PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src)
endif()
install(TARGETS krait_petsc DESTINATION ${CMAKE_INSTALL_LIBDIR})
