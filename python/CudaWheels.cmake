# NVIDIA's wheels of the libraries in this build's toolkit. Sets `cuda_wheel_folders` to where pip
# puts them, and writes cuda-wheels.json for scripts/wheel.

set(cuda_wheel_folders "")
file(REMOVE ${PROJECT_BINARY_DIR}/cuda-wheels.json)
if(NOT KRAIT_WITH_CUDA)
  return()
endif()

set(cuda ${CUDAToolkit_VERSION_MAJOR})
if(cuda LESS 13)
  set(suffix -cu${cuda})
  set(cuda_wheel_folders cublas cusolver cu${cuda} nccl)
else()
  set(suffix "")
  set(cuda_wheel_folders cu${cuda} nccl)
endif()
list(TRANSFORM cuda_wheel_folders REPLACE ".+" "$ORIGIN/../nvidia/\\0/lib")

# Each library has a version of its own. Krait loads it by the major one.
function(krait_requirement library header)
  find_file(path ${header} PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(NOT path)  # the compiler finds it in another folder, as under conda
    find_file(path ${header} NO_CACHE REQUIRED)
  endif()
  file(READ ${path} text)
  foreach(part MAJOR MINOR)
    string(REGEX MATCH "#define +[A-Z]+_VER_${part} +([0-9]+)" line "${text}")
    set(${part} ${CMAKE_MATCH_1})
  endforeach()
  math(EXPR next "${MAJOR} + 1")
  set(${library} "nvidia-${library}${suffix}>=${MAJOR}.${MINOR},<${next}" PARENT_SCOPE)
endfunction()
krait_requirement(cublas cublas_api.h)
krait_requirement(cusolver cusolver_common.h)

file(REAL_PATH ${CUDAToolkit_BIN_DIR}/.. toolkit)
file(WRITE ${PROJECT_BINARY_DIR}/cuda-wheels.json
     "{\"major\": ${cuda}, \"toolkit\": \"${toolkit}\", \"requires\": [\"${cublas}\", \"${cusolver}\"]}\n")
