# Finds a BLAS and LAPACK with 32-bit integers. One with 64-bit integers has the same names, and
# would link.

set(BLA_SIZEOF_INTEGER 4)
find_package(LAPACK REQUIRED)

if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCSourceRuns)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LIBRARIES LAPACK::LAPACK)
  set(CMAKE_REQUIRED_QUIET ON)
  unset(KRAIT_LAPACK_HAS_WIDE_INTEGERS CACHE)  # the user may have chosen another
  check_c_source_runs("
    void ilaver_(int*, int*, int*);
    int main(void) {
      int major[2] = {-1, -1}, minor[2], patch[2];
      ilaver_(major, minor, patch);
      return major[1] == -1;
    }" KRAIT_LAPACK_HAS_WIDE_INTEGERS)
  cmake_pop_check_state()
  if(KRAIT_LAPACK_HAS_WIDE_INTEGERS)
    message(FATAL_ERROR "Krait calls BLAS and LAPACK with 32-bit integers, but ${LAPACK_LIBRARIES} "
                        "takes 64-bit ones. Choose an LP64 build with BLA_VENDOR or CMAKE_PREFIX_PATH.")
  endif()
endif()
