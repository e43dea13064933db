# Sparse direct solvers. All are optional, and loaded on first use.

# Lets libkrait find a library there when it runs.
function(krait_search_at_run_time folder)
  if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    target_link_options(krait_objects INTERFACE "$<HOST_LINK:LINKER:-rpath,${folder}>")
    set_property(TARGET krait APPEND PROPERTY INSTALL_RPATH ${folder})
  endif()
endfunction()

# The Python package loads KLU and MUMPS through empty libraries that are linked with them. So tools
# such as auditwheel see that it needs them, and may rename them.
set(link_suffix _for_krait.so)
function(krait_add_link name file)
  file(CONFIGURE OUTPUT link.c CONTENT "typedef int not_empty;\n")
  add_library(${name}_for_krait MODULE ${CMAKE_CURRENT_BINARY_DIR}/link.c)
  target_link_libraries(${name}_for_krait PRIVATE -Wl,--no-as-needed ${file})
  set_target_properties(${name}_for_krait PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${name}_for_krait DESTINATION krait/lib COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

# Sets `result` to what follows "libdmumps" in the name of that build's file. MUMPS's structure
# changes with each version, so it must be the one beside the header.
function(krait_find_mumps result name)
  find_library(MUMPS_${name}_LIBRARY ${name} NO_DEFAULT_PATH PATHS ${MUMPS_INCLUDE_DIR}/..
               PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib lib64)
  set(${result} "" PARENT_SCOPE)
  if(MUMPS_${name}_LIBRARY MATCHES "\\.so$")
    file(REAL_PATH ${MUMPS_${name}_LIBRARY} file)
    cmake_path(GET file PARENT_PATH folder)
    krait_search_at_run_time(${folder})
    string(REGEX REPLACE ".*/libdmumps" "" suffix ${file})
    set(${result} ${suffix} PARENT_SCOPE)
  endif()
endfunction()

find_path(MUMPS_INCLUDE_DIR dmumps_c.h)
if(MUMPS_INCLUDE_DIR)
  krait_find_mumps(alone dmumps_seq)
  krait_find_mumps(across_ranks dmumps)
endif()
if(alone AND SKBUILD)
  foreach(scalar s d c z)
    string(REPLACE /libdmumps /lib${scalar}mumps file ${MUMPS_dmumps_seq_LIBRARY})
    if(EXISTS ${file})
      krait_add_link(${scalar}mumps ${file})
    endif()
  endforeach()
  set(alone ${link_suffix})
endif()
if(alone OR across_ranks)
  target_include_directories(krait_objects SYSTEM PRIVATE ${MUMPS_INCLUDE_DIR})
  target_compile_definitions(krait_objects PUBLIC KRAIT_MUMPS_ALONE="${alone}"
                             KRAIT_MUMPS_ACROSS_RANKS="${across_ranks}")
else()
  message(STATUS "Krait: building without MUMPS, so direct solves of large meshes on the CPU are slow")
endif()

# KLU's structures change only with its major version, which is part of the file's name.
find_path(KLU_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse)
find_library(KLU_LIBRARY klu)
if(KLU_INCLUDE_DIR AND KLU_LIBRARY MATCHES "\\.so$")
  file(REAL_PATH ${KLU_LIBRARY} file)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" klu_file ${file})
  cmake_path(GET klu_file PARENT_PATH folder)
  cmake_path(GET klu_file FILENAME name)
  krait_search_at_run_time(${folder})
  target_include_directories(krait_objects SYSTEM PRIVATE ${KLU_INCLUDE_DIR})
  if(SKBUILD)
    krait_add_link(klu ${KLU_LIBRARY})
    set(name libklu${link_suffix})
  endif()
  target_compile_definitions(krait_objects PUBLIC KRAIT_KLU="${name}")
else()
  message(STATUS "Krait: building without KLU, so direct solves with little fill are slower")
endif()

if(KRAIT_WITH_CUDA)
  file(GLOB wheels ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia/cu13/lib
       $ENV{VIRTUAL_ENV}/lib/python*/site-packages/nvidia/cu13/lib)
  find_path(KRAIT_CUDSS_DIR libcudss.so.1 HINTS ${wheels} $ENV{CONDA_PREFIX}/lib
            DOC "The folder of libcudss.so.1, if the loader would not find it")
  if(KRAIT_CUDSS_DIR)
    krait_search_at_run_time(${KRAIT_CUDSS_DIR})
  endif()
endif()
