# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")

# Adds C++ files that hold loops for both back ends. nvcc compiles them if Krait has the CUDA back
# end and this project has enabled the CUDA language.
function(krait_device_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(KRAIT_WITH_CUDA AND CMAKE_CUDA_COMPILER_LOADED)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA)
    set_target_properties(${target} PROPERTIES CUDA_STANDARD 20)
  endif()
endfunction()
