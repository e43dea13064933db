add_library(krait_fortran STATIC krait_c.f90 krait_handles.F90 krait_eigen_handles.f90 krait.F90)
add_library(Krait::fortran ALIAS krait_fortran)
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(krait_fortran PROPERTIES EXPORT_NAME fortran POSITION_INDEPENDENT_CODE ON
                      Fortran_MODULE_DIRECTORY ${modules})
target_include_directories(krait_fortran INTERFACE $<BUILD_INTERFACE:${modules}>)
target_link_libraries(krait_fortran PUBLIC krait)
target_compile_options(krait_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-Wno-unused-dummy-argument>)  # a mold
if(KRAIT_WITH_MPI)
  target_compile_definitions(krait_fortran PRIVATE KRAIT_WITH_MPI)
endif()
if(KRAIT_WITH_MPI AND MPI_Fortran_HAVE_F08_MODULE)  # only for its type of communicator
  target_compile_definitions(krait_fortran PRIVATE KRAIT_WITH_MPI_F08)
  target_include_directories(krait_fortran PRIVATE ${MPI_Fortran_INCLUDE_DIRS} ${MPI_Fortran_MODULE_DIR})
endif()
