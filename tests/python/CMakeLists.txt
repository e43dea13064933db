if(KRAIT_SANITIZE)
  return()
endif()
set(venv ${PROJECT_SOURCE_DIR}/.venv)
if(NOT EXISTS ${venv}/bin/pytest)
  message(STATUS "Krait: the tests that pytest runs are left out; scripts/test installs what they need")
  return()
endif()

# Runs a folder of tests/, with the variables that follow in its environment.
function(krait_add_pytest name folder)
  add_test(NAME ${name}.Pytest COMMAND ${venv}/bin/python3 -m pytest -q tests/${folder}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name}.Pytest PROPERTIES TIMEOUT 1500 ENVIRONMENT "${ARGN}"
                       ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${venv}/bin)
endfunction()

krait_add_pytest(Tools python KRAIT_EX19=$<TARGET_FILE:ex19> KRAIT_PLOT=${PROJECT_BINARY_DIR}/tools/krait-plot)
add_custom_target(tested_benchmarks ALL)
add_dependencies(tested_benchmarks interface_drivers)
krait_add_pytest(Package package KRAIT_BUILD_DIR=${PROJECT_BINARY_DIR})
if(KRAIT_WITH_PETSC)
  krait_add_pytest(Petsc bindings/petsc KRAIT_PLUGIN=$<TARGET_FILE:krait_petsc>)
endif()

# Debian installs a complex PETSc beside the real one. It gets a plug-in too, and the tests of numbers.
set(complex_petsc /usr/lib/petscdir/petsc-complex/lib/pkgconfig)
if(KRAIT_WITH_PETSC AND KRAIT_COMPLEX AND EXISTS ${complex_petsc}/PETSc.pc)
  pkg_check_modules(KRAIT_COMPLEX_PETSC REQUIRED QUIET IMPORTED_TARGET ${complex_petsc}/PETSc.pc)
  get_target_property(sources krait_petsc SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/bindings/petsc/)
  add_library(krait_petsc_complex MODULE ${sources})
  target_link_libraries(krait_petsc_complex PRIVATE Krait::krait PkgConfig::KRAIT_COMPLEX_PETSC MPI::MPI_CXX)
  target_compile_options(krait_petsc_complex PRIVATE -O0)
  # PETSc finds its function by the file's name.
  set_target_properties(krait_petsc_complex PROPERTIES OUTPUT_NAME krait_petsc UNITY_BUILD ON
                        UNITY_BUILD_BATCH_SIZE 0)
  krait_add_pytest(ComplexPetsc bindings/petsc KRAIT_PLUGIN=$<TARGET_FILE:krait_petsc_complex>
                   PKG_CONFIG_PATH=${complex_petsc} "PYTEST_ADDOPTS=-k 'krait_as or carry_over or coordinates'")
endif()
