# benchmarks/run builds these; they are not part of the default build.

add_executable(diffusion)
krait_device_sources(diffusion diffusion.cpp)
target_link_libraries(diffusion PRIVATE Krait::krait fmt::fmt)
add_custom_target(benchmarks DEPENDS diffusion elasticity ex19 krait-dense krait-solve poisson)

foreach(program krait_many krait_replay krait_whole)
  add_executable(${program} peers/${program}.cpp)
  target_link_libraries(${program} PRIVATE Krait::krait fmt::fmt)
  add_dependencies(benchmarks ${program})
endforeach()

if(KRAIT_WITH_MPI)
  add_executable(traffic traffic.cpp)
  target_link_libraries(traffic PRIVATE Krait::krait fmt::fmt MPI::MPI_CXX)
  add_dependencies(benchmarks traffic)
endif()

if(KRAIT_WITH_PETSC)
  add_executable(petsc_whole peers/petsc_whole.c)
  target_link_libraries(petsc_whole PRIVATE PkgConfig::KRAIT_PETSC_LIBRARY MPI::MPI_CXX)
  add_dependencies(benchmarks petsc_whole)
endif()

set(KRAIT_HYPRE_DIR "" CACHE PATH "Where a hypre to time beside Krait is installed")
find_path(hypre_headers HYPRE.h HINTS ${KRAIT_HYPRE_DIR} PATH_SUFFIXES include hypre NO_CACHE)
find_library(hypre_library HYPRE HINTS ${KRAIT_HYPRE_DIR} PATH_SUFFIXES lib lib64 NO_CACHE)
if(hypre_headers AND hypre_library)
  add_executable(hypre_whole peers/hypre_whole.cpp)
  target_include_directories(hypre_whole SYSTEM PRIVATE ${hypre_headers})
  target_link_libraries(hypre_whole PRIVATE Krait::krait fmt::fmt ${hypre_library}
    $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX> $<TARGET_NAME_IF_EXISTS:CUDA::cudart>
    $<TARGET_NAME_IF_EXISTS:CUDA::cusparse> $<TARGET_NAME_IF_EXISTS:CUDA::curand>
    $<TARGET_NAME_IF_EXISTS:CUDA::cublas> $<TARGET_NAME_IF_EXISTS:CUDA::cusolver>)
  add_dependencies(benchmarks hypre_whole)
endif()

if(KRAIT_WITH_CUDA)
  add_executable(wide wide.cu)
  target_link_libraries(wide PRIVATE Krait::krait fmt::fmt)
  add_dependencies(benchmarks wide)
  foreach(program dense direct plain_copy plain_gmres products)
    add_executable(${program} peers/${program}.cu)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${program} PRIVATE Krait::krait fmt::fmt CUDA::cublas CUDA::cusolver CUDA::cusparse)
    add_dependencies(benchmarks ${program})
  endforeach()
  target_include_directories(direct PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(direct PRIVATE ${CMAKE_DL_LIBS})
  if(KRAIT_CUDSS_DIR)
    set_property(TARGET direct APPEND PROPERTY BUILD_RPATH ${KRAIT_CUDSS_DIR})
  endif()
endif()
