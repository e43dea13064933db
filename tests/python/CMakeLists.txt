if(KRAIT_SANITIZE)
  return()
endif()
set(venv ${PROJECT_SOURCE_DIR}/.venv)
if(NOT EXISTS ${venv}/bin/pytest)
  message(STATUS "Krait: the tests of krait-plot are left out; scripts/test installs what they need")
  return()
endif()

add_test(NAME Plot.Pytest COMMAND ${venv}/bin/python3 -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Plot.Pytest PROPERTIES TIMEOUT 600 ENVIRONMENT
                     "KRAIT_EX19=$<TARGET_FILE:ex19>;KRAIT_PLOT=${PROJECT_BINARY_DIR}/tools/krait-plot")
