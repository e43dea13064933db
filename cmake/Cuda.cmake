# Sets KRAIT_WITH_CUDA.

set(KRAIT_WITH_CUDA OFF)
if(KRAIT_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(KRAIT_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
    if(KRAIT_NVCC)
      set(CMAKE_CUDA_COMPILER "${KRAIT_NVCC}" CACHE FILEPATH "The CUDA compiler")
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    set(KRAIT_WITH_CUDA ON)
  elseif(NOT KRAIT_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "KRAIT_CUDA is on, but nvcc was not found. Set CMAKE_CUDA_COMPILER.")
  endif()
endif()

if(KRAIT_WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE capabilities RESULT_VARIABLE no_gpu ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" architectures "${capabilities}")
    list(TRANSFORM architectures REPLACE "\\." "")
    list(REMOVE_DUPLICATES architectures)
    if(no_gpu OR NOT architectures)
      set(architectures 75-virtual)  # PTX, which the driver compiles for any later GPU
      if(SKBUILD)  # as on a cluster's login node; that compiling takes long
        list(APPEND architectures 90-real)
      endif()
    endif()
    set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to compile for")
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)

  set(CMAKE_CUDA_STANDARD 20)
  message(STATUS "Krait: building the CPU and CUDA back ends, for ${CMAKE_CUDA_ARCHITECTURES}")
elseif(KRAIT_CUDA)
  message(STATUS "Krait: no CUDA toolkit was found, so building the CPU back end only")
else()
  message(STATUS "Krait: building the CPU back end only")
endif()

# In the cache, for a project that adds Krait as a subdirectory.
set(KRAIT_WITH_CUDA ${KRAIT_WITH_CUDA} CACHE INTERNAL "")
