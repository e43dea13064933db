# SPDX-License-Identifier: GPL-3.0-or-later
# The solver library for OpenFOAM, from an installed Krait. The script `install` runs this.

cmake_minimum_required(VERSION 3.22)
project(KraitFoam LANGUAGES CXX)

set(OPENFOAM_DIR $ENV{WM_PROJECT_DIR} CACHE PATH "The conda environment that holds OpenFOAM v2412")
set(sources ${OPENFOAM_DIR}/include/OpenFOAM-2412/src)
if(NOT EXISTS ${sources}/OpenFOAM/lnInclude/lduMatrix.H)
  message(FATAL_ERROR "There are no headers of conda-forge's OpenFOAM v2412 in '${OPENFOAM_DIR}'. "
                      "Activate its environment, or set OPENFOAM_DIR.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Krait REQUIRED)
if(NOT KRAIT_WITH_MPI)
  message(FATAL_ERROR "Build Krait with -DMPI_CXX_COMPILER=${OPENFOAM_DIR}/bin/mpicxx.")
endif()

add_library(kraitFoam MODULE src/controls.cpp src/couplings.cpp src/krait_solver.cpp src/stores.cpp
                             src/system.cpp src/system_files.cpp)
foreach(library OpenFOAM OSspecific/POSIX fileFormats meshTools surfMesh)
  target_include_directories(kraitFoam SYSTEM PRIVATE ${sources}/${library}/lnInclude)
endforeach()
target_include_directories(kraitFoam SYSTEM PRIVATE ${OPENFOAM_DIR}/include)  # for mpi.h
target_compile_definitions(kraitFoam PRIVATE OPENFOAM=2412 WM_DP WM_LABEL_SIZE=32 NoRepository)
target_compile_options(kraitFoam PRIVATE -Wall -Wextra)
target_link_libraries(kraitFoam PRIVATE Krait::krait ${OPENFOAM_DIR}/lib/libOpenFOAM.so
                                        ${OPENFOAM_DIR}/lib/libmeshTools.so)
# OpenFOAM closes its libraries before the process ends, while OpenMP's threads still run.
target_link_options(kraitFoam PRIVATE LINKER:-z,nodelete)
set_target_properties(kraitFoam PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS kraitFoam DESTINATION .)
