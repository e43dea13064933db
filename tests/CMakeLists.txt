find_package(GTest CONFIG)
if(NOT TARGET GTest::gmock)
  message(WARNING "Krait: GoogleTest with gMock was not found, so the tests are left out. "
                  "scripts/test installs it; -DBUILD_TESTING=OFF silences this.")
  return()
endif()
include(GoogleTest)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)  # the tests take longer to compile than to run

add_library(test_support STATIC)
krait_add_group(test_support support
  support/applications.cpp
  support/backend.cpp
  support/cavity.cpp
  support/full.cpp
  support/main.cpp
  support/program.cpp
  support/random_cases.cpp
  support/reference.cpp
)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC krait_objects GTest::gmock)

function(krait_add_suite name label)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE test_support krait_objects)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 600 LABELS ${label})
endfunction()

# These call the library, and hold on any number of ranks.
krait_add_suite(library_tests library)
if(KRAIT_COMPLEX)
  set(complex_tests complex_file_test.cpp complex_test.cpp)
endif()
krait_add_group(library_tests container_tests
  c_api_test.cpp
  c_extension_test.cpp
  embedding_test.cpp
  file_test.cpp
  index_set_test.cpp
  matrix_test.cpp
  mirror_test.cpp
  options_test.cpp
  profile_test.cpp
  reader_test.cpp
  sparse_product_test.cpp
  vector_test.cpp
)
krait_add_group(library_tests dense_tests
  dense_matrix_test.cpp
  direct_test.cpp
  factorization_test.cpp
  precision_test.cpp
  ${complex_tests}
)
krait_add_group(library_tests solver_tests
  gamg_test.cpp
  gmres_test.cpp
  linear_solver_test.cpp
  method_test.cpp
  nested_solver_test.cpp
  newton_test.cpp
  one_pass_test.cpp
  operator_test.cpp
  preconditioner_test.cpp
  real_matrix_test.cpp
  registration_test.cpp
  schwarz_test.cpp
  host_grid_test.cpp
)
krait_add_group(library_tests verdict_tests
  random_layer_test.cpp
  random_solve_test.cpp
  stopping_test.cpp
  verdict_test.cpp
)
krait_add_group(library_tests coupled_tests
  automatic_test.cpp
  field_split_test.cpp
  least_squares_test.cpp
  sparse_direct_test.cpp
)
krait_add_group(library_tests many_tests batch_test.cpp many_solves_test.cpp product_form_test.cpp
  wide_matrix_test.cpp)
krait_add_group(library_tests rank_tests out_of_memory_test.cpp ranks_test.cpp run_ahead_test.cpp)
krait_add_group(library_tests amg_tests amg_test.cpp)
krait_add_group(library_tests factor_tests DEVICE incomplete_factor_test.cpp)
krait_add_group(library_tests device_tests DEVICE
  arnoldi_kernel_test.cpp
  derivative_test.cpp
  grid_test.cpp
  multigrid_test.cpp
)

# These run whole programs.
if(KRAIT_WITH_MPI)
  set(mpirun_tests mpirun_test.cpp)
endif()
krait_add_suite(program_tests program)
krait_add_group(program_tests program_tests cavity_test.cpp command_line_test.cpp dense_tool_test.cpp
                example_test.cpp poisson_test.cpp tool_test.cpp tutorial_test.cpp ${mpirun_tests})
krait_add_group(program_tests guest_tests guest_test.cpp)
add_executable(failing_kernel)
krait_device_sources(failing_kernel programs/failing_kernel.cpp)
target_link_libraries(failing_kernel PRIVATE Krait::krait)
add_library(broken_driver MODULE programs/broken_driver.c)
add_library(other_mumps MODULE programs/other_mumps.c)
# A library that needs another, which the loader does not find.
add_library(lost_dependency SHARED programs/broken_driver.c)
add_library(needy_library MODULE programs/broken_driver.c)
target_link_libraries(needy_library PRIVATE -Wl,--no-as-needed lost_dependency)
set_target_properties(needy_library PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(program_tests convection_diffusion elasticity ex19 ex5 poisson stokes krait-dense krait-solve
                 broken_driver needy_library other_mumps failing_kernel tutorials)

add_test(NAME Profile.JsonMatchesText
         COMMAND ${CMAKE_COMMAND} -DEX19=$<TARGET_FILE:ex19> -P ${CMAKE_CURRENT_SOURCE_DIR}/json_profile.cmake)

add_subdirectory(python)

# The package's tests build these, as a user would. This tells clang-tidy how.
add_library(released_programs OBJECT EXCLUDE_FROM_ALL release/program.c release/program.cpp)
target_link_libraries(released_programs PRIVATE Krait::krait)

if(KRAIT_WITH_PETSC)
  # Its tests build these, as a user would. This tells clang-tidy how.
  add_library(petsc_scenes OBJECT EXCLUDE_FROM_ALL petsc/coupled.c petsc/scenes.c)
  target_link_libraries(petsc_scenes PRIVATE PkgConfig::KRAIT_PETSC_LIBRARY MPI::MPI_CXX)
endif()

if(KRAIT_WITH_MPI)
  # Open MPI must be told to run as root and to share cores, and it leaks memory of its own.
  set(mpirun env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
      OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
      ASAN_OPTIONS=detect_leaks=0 ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG})
  foreach(ranks 2 3)
    add_test(NAME Library.On${ranks}Ranks
             COMMAND ${mpirun} ${ranks} $<TARGET_FILE:library_tests> --gtest_brief=1)
    set_tests_properties(Library.On${ranks}Ranks PROPERTIES TIMEOUT 900 PROCESSORS ${ranks})
  endforeach()

  list(JOIN mpirun " " mpirun_words)
  target_compile_definitions(program_tests PRIVATE KRAIT_MPIRUN="${mpirun_words}")
  add_dependencies(program_tests traffic)
  foreach(program failing_rank own_communicator)
    add_executable(${program} programs/${program}.cpp)
    target_link_libraries(${program} PRIVATE Krait::krait MPI::MPI_CXX)
    add_dependencies(program_tests ${program})
  endforeach()
endif()

if(KRAIT_WITH_FORTRAN)
  add_subdirectory(fortran)
endif()
