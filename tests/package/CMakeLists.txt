# A user's project: tests/package/test_routes.py copies it out of the checkout, with a tutorial.
cmake_minimum_required(VERSION 3.22)
project(User LANGUAGES ${LANGUAGE})

if(KRAIT_URL)
  include(FetchContent)
  FetchContent_Declare(Krait GIT_REPOSITORY ${KRAIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(Krait)
else()
  find_package(Krait 0.1 REQUIRED)
endif()

add_executable(app ${SOURCE})
target_link_libraries(app PRIVATE Krait::$<IF:$<STREQUAL:${LANGUAGE},Fortran>,fortran,krait>)
