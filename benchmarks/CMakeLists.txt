add_executable(diffusion)
krait_device_sources(diffusion diffusion.cpp)
target_link_libraries(diffusion PRIVATE Krait::krait fmt::fmt)
