# benchmarks/run builds these; they are not part of the default build.

add_executable(diffusion)
krait_device_sources(diffusion diffusion.cpp)
target_link_libraries(diffusion PRIVATE Krait::krait fmt::fmt)
add_custom_target(benchmarks DEPENDS diffusion elasticity ex19 krait-dense poisson)

if(KRAIT_WITH_CUDA)
  foreach(program dense plain_copy plain_gmres products)
    add_executable(${program} peers/${program}.cu)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${program} PRIVATE Krait::krait fmt::fmt CUDA::cublas CUDA::cusolver CUDA::cusparse)
    add_dependencies(benchmarks ${program})
  endforeach()
endif()
