# Uses ccache if it is installed, unless a launcher is set. An empty one turns that off.

find_program(KRAIT_CCACHE ccache)
if(KRAIT_CCACHE AND PROJECT_IS_TOP_LEVEL)
  foreach(language C CXX CUDA)
    if(NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
      set(CMAKE_${language}_COMPILER_LAUNCHER ${KRAIT_CCACHE})
    endif()
  endforeach()
endif()
