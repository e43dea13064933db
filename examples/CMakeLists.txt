add_executable(ex19)
krait_device_sources(ex19 ex19.cpp)
target_link_libraries(ex19 PRIVATE Krait::krait fmt::fmt)
