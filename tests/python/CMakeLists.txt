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
krait_add_pytest(Package package KRAIT_BUILD_DIR=${PROJECT_BINARY_DIR})
if(KRAIT_WITH_PETSC)
  krait_add_pytest(Petsc petsc KRAIT_PLUGIN=$<TARGET_FILE:krait_petsc>)
endif()
