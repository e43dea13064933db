find_package(GTest CONFIG)
if(NOT TARGET GTest::gmock)
  message(WARNING "Krait: GoogleTest with gMock was not found, so the tests are left out. "
                  "scripts/test installs it; -DBUILD_TESTING=OFF silences this.")
  return()
endif()
include(GoogleTest)

add_executable(failing_kernel)
krait_device_sources(failing_kernel programs/failing_kernel.cpp)
target_link_libraries(failing_kernel PRIVATE Krait::krait)

add_executable(krait_tests
  support/backend.cpp
  support/program.cpp
  support/reference.cpp
  cavity_test.cpp
  command_line_test.cpp
  gmres_test.cpp
  host_grid_test.cpp
  linear_solver_test.cpp
  matrix_test.cpp
  mirror_test.cpp
  newton_test.cpp
  options_test.cpp
  preconditioner_test.cpp
  profile_test.cpp
  vector_test.cpp
)
krait_device_sources(krait_tests grid_test.cpp)
target_include_directories(krait_tests PRIVATE .)
target_link_libraries(krait_tests PRIVATE Krait::krait krait_internals GTest::gmock GTest::gtest_main)
target_compile_options(krait_tests PRIVATE -O1)  # they take longer to compile than to run
add_dependencies(krait_tests ex19 failing_kernel)
gtest_discover_tests(krait_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

add_test(NAME Profile.JsonMatchesText
         COMMAND ${CMAKE_COMMAND} -DEX19=$<TARGET_FILE:ex19> -P ${CMAKE_CURRENT_SOURCE_DIR}/json_profile.cmake)
