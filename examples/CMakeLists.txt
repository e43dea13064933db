foreach(example convection_diffusion elasticity ex19 ex5 poisson)
  add_executable(${example})
  krait_device_sources(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Krait::krait fmt::fmt)
endforeach()

add_executable(stokes stokes.cpp)
target_link_libraries(stokes PRIVATE Krait::krait fmt::fmt)
