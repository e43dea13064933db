# Most of the time that a small file takes goes to the same headers, which nvcc parses three times.
# So a group of files is compiled as one, unless KRAIT_UNITY is off.

# Sets `result` to the files to compile for the group `name`, which has the files that follow.
function(krait_unity result name)
  if(NOT KRAIT_UNITY)
    set(${result} ${ARGN} PARENT_SCOPE)
    return()
  endif()
  # GCC takes any included file for a header, and would warn of its unnamed namespace.
  set(lines "#ifndef __clang__\n#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"\n#endif\n")
  foreach(source ${ARGN})
    string(APPEND lines "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"  // NOLINT\n"
                        "#undef KRAIT_INSTANTIATE\n")
  endforeach()
  if(NOT is_RARE)
    string(APPEND lines "#ifdef __CUDACC__\n#include \"backend/cuda/preload.cuh\"\n#endif\n")
  endif()
  # Only under this name does Clang's analyzer look into the files that are included.
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/UnifiedSource-${name}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${lines}" @ONLY)
  set(${result} ${unit} PARENT_SCOPE)
endfunction()

# Adds a group to a target. DEVICE marks files with loops for both back ends. COLD marks those that
# only give orders, and gain nothing from the time that full optimisation takes. The kernels of a
# RARE group are loaded on first use, and not when the GPU is opened. Only an MPI group sees mpi.h,
# whose folder may hold the headers of another METIS or MUMPS too, as in a conda environment.
function(krait_add_group target name)
  cmake_parse_arguments(PARSE_ARGV 2 is "DEVICE;COLD;RARE;MPI" "" "")
  krait_unity(sources ${name} ${is_UNPARSED_ARGUMENTS})
  if(is_DEVICE)
    krait_device_sources(${target} ${sources})
  else()
    target_sources(${target} PRIVATE ${sources})
  endif()
  if(is_COLD)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:,Release>:-O1>)
  endif()
  if(is_MPI)
    list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE folders)
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS ${folders} ${MPI_CXX_COMPILE_OPTIONS})
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_DEFINITIONS ${MPI_CXX_COMPILE_DEFINITIONS})
  endif()
endfunction()
